"""Chromium's WebGPU, on its software adapter: a second compiler of WGSL, and a stricter one than wgpu's."""

import contextlib
import functools
import http.server
import tempfile
import threading

import numpy as np

from irnb import gpu
from irnb.gpu.launch import Launch
from irnb.gpu.verifier import resolve
from tests.gpu.generator import GROUPS, Generator, differences
from tests.support import playwright, tool

FLAGS = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--enable-unsafe-swiftshader"]
# Generated kernels have nine storage buffers. Every other limit is WebGPU's default.
CONNECT = """async () => {
  const adapter = await navigator.gpu.requestAdapter();
  window.device = await adapter.requestDevice({requiredLimits: {maxStorageBuffersPerShaderStage: 9}});
}"""
DISPATCH = """async ({code, buffers, groups}) => {
  device.pushErrorScope("validation");
  const {STORAGE, UNIFORM, COPY_SRC, COPY_DST, MAP_READ} = GPUBufferUsage;
  const visibility = GPUShaderStage.COMPUTE;
  const usage = STORAGE | UNIFORM | COPY_SRC | COPY_DST;
  const layout = device.createBindGroupLayout({
    entries: buffers.map(({slot, type}) => ({binding: slot, visibility, buffer: {type}})),
  });
  const pipeline = device.createComputePipeline({
    layout: device.createPipelineLayout({bindGroupLayouts: [layout]}),
    compute: {module: device.createShaderModule({code}), entryPoint: "main"},
  });
  const refusal = await device.popErrorScope();
  if (refusal) return {refusal: refusal.message};
  const made = buffers.map(({words}) => {
    const buffer = device.createBuffer({size: 4 * words.length, usage});
    device.queue.writeBuffer(buffer, 0, new Uint32Array(words));
    return buffer;
  });
  const entries = made.map((buffer, n) => ({binding: buffers[n].slot, resource: {buffer}}));
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, device.createBindGroup({layout, entries}));
  pass.dispatchWorkgroups(...groups);
  pass.end();
  const copies = made.map((buffer) => {
    const copy = device.createBuffer({size: buffer.size, usage: COPY_DST | MAP_READ});
    encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
    return copy;
  });
  device.queue.submit([encoder.finish()]);
  await Promise.all(copies.map((copy) => copy.mapAsync(GPUMapMode.READ)));
  return {results: copies.map((copy) => [...new Uint32Array(copy.getMappedRange())])};
}"""
COMPILE = """async (code) => {
  device.pushErrorScope("validation");
  device.createShaderModule({code});
  return (await device.popErrorScope())?.message ?? "";
}"""


class RefusalError(AssertionError):
    pass


class _Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Chromium(contextlib.ExitStack):
    """WebGPU needs a secure context, so the page is an empty folder's listing, served on localhost."""

    def __enter__(self):
        chromium = tool("chromium", "chromium-browser", "google-chrome")
        with contextlib.ExitStack() as stack:
            handler = functools.partial(_Quiet, directory=stack.enter_context(tempfile.TemporaryDirectory()))
            server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
            browser = stack.enter_context(playwright()).chromium.launch(executable_path=chromium, args=FLAGS)
            stack.callback(browser.close)
            self.page = browser.new_page()
            self.page.goto(f"http://127.0.0.1:{server.server_port}/")
            self.page.evaluate(CONNECT)
            self.push(stack.pop_all())
        return self

    def refusal(self, code):
        """What the compiler has against the text, if anything."""
        return self.page.evaluate(COMPILE, code)

    def run(self, kernel, buffers=None, groups=1):
        """As `gpu.run(...).buffers`."""
        launch, bound = Launch(resolve(kernel), buffers, groups, 1 << 30), []
        for buffer, data in launch.data.items():
            kind = "uniform" if buffer.uniform else "storage" if buffer.writable else "read-only-storage"
            words = data.view(np.uint32).tolist() + [0] * (-len(data) % 4 if buffer.uniform else 0)
            bound.append({"slot": buffer.binding.slot, "type": kind, "words": words})
        request = {"code": gpu.wgsl.emit(kernel), "buffers": bound, "groups": list(launch.groups)}
        answer = self.page.evaluate(DISPATCH, request)
        if "refusal" in answer:
            raise RefusalError(answer["refusal"])
        for data, words in zip(launch.data.values(), answer["results"], strict=True):
            data.view(np.uint32)[:] = words[: len(data)]
        return launch.results()

    def check(self, seed):
        """A wild kernel compiles. A tame one, optimized for odd seeds, agrees with the simulator."""
        refusal = self.refusal(gpu.wgsl.emit(Generator(seed).kernel))
        assert not refusal, refusal
        case = Generator(seed, tame=True, divergent=True)
        expected = gpu.run(case.kernel, case.buffers, GROUPS).buffers
        kernel = gpu.run_all(case.kernel) if seed % 2 else case.kernel
        wrong = differences(self.run(kernel, case.buffers, GROUPS), expected, 1e-4)
        assert not wrong, wrong
