"""Chromium's WebGPU compiles the WGSL that we write, and runs it to the simulator's results."""

import itertools

import numpy as np
import pytest

from irnb import gpu
from tests.gpu.chromium import Chromium, RefusalError
from tests.gpu.examples import NAMES, example, kernel_of
from tests.gpu.generator import Generator, differences


@pytest.fixture(scope="module")
def chromium():
    with Chromium() as running:
        yield running


def test_examples_and_random_kernels_compile(chromium):
    kernels = [example(name).kernel for name in NAMES] + [Generator(seed).kernel for seed in range(30, 60)]
    assert not any(chromium.refusal(gpu.wgsl.emit(kernel)) for kernel in kernels)
    assert "uniform control flow" in chromium.refusal(
        "var<private> p: bool; @compute @workgroup_size(2) fn main() { if p { workgroupBarrier(); } }"
    )


@pytest.mark.parametrize("seed", [0, 1, 2, 81])  # the last two need predication
def test_random_kernels_agree(seed, chromium):
    chromium.check(seed)


def test_extreme_floats(chromium):
    texts = ["3.4028235e38", "-3.4028235e38", "7.038531e-26", "1.1754944e-38", "inf", "-inf"]
    stores = "\n".join(f"o[{n}] = {text}" for n, text in enumerate(texts))
    kernel = kernel_of(f"if x[0] < inf {{ barrier() }}\n{stores}", "o: out f32[6], x: in f32[]", "1")
    assert "if (" in gpu.wgsl.emit(kernel).split("workgroupBarrier")[0], "the barrier stays in its branch"
    assert not differences(chromium.run(kernel, {"x": [1]}), gpu.run(kernel, {"x": [1]}).buffers)


ROTATE = "s[t] += t + 1; barrier(); let next = s[(t + 1) % 8]; barrier(); s[t] = next"
UNPROVEN = {
    "a flag in shared memory": f"if t == 0 {{ n[0] = x[g] }}; barrier()\n"
    f"if n[0] > 2 {{ {ROTATE} }} else {{ barrier(); s[t] = 7 + atomic_add(o[global_id.x], 1) }}",
    "a bound in shared memory": f"if t == 0 {{ n[0] = x[g] }}; barrier()\n"
    f"for i in -1..i32(n[0]) {{ {ROTATE}; for j in 0..u32(i + 1) {{ {ROTATE}; s[t] += j }} }}",
    "an id that all share": f"if t / 8 + local_id.y == g {{ {ROTATE} }}",
    "a return that all take": f"for i in 0..4000000000 {{ {ROTATE}; barrier(); let done = s[0] > 9 * x[g]\n"
    "barrier(); o[global_id.x] += i; if done { return } }",
    "a return that some take": "for i in 0..3 { if t + i > 7 { return }; o[global_id.x] += 10 }\n"
    "s[t] = t; barrier(); o[global_id.x] += s[(t + 1) % 8]",
    "trips that differ": "for i in t..6 { s[t] += i; barrier() }",
}


@pytest.mark.parametrize("name", UNPROVEN)
def test_barriers_that_wgsl_cannot_prove_uniform(name, chromium, wgpu):
    head = "shared s: u32[8]; shared n: u32[1]; let t = local_id.x; let g = workgroup_id.x"
    kernel = kernel_of(f"{head}\n{UNPROVEN[name]}\no[global_id.x] += s[t]", "o: inout u32[16], x: in u32[]")
    buffers = {"x": [3, 1]}
    expected = gpu.simulate(kernel, buffers, 2)
    assert not expected.races and expected.buffers["o"].any()
    assert not differences(chromium.run(kernel, buffers, 2), expected.buffers)
    assert not differences(gpu.run(kernel, buffers, 2, target="wgsl").buffers, expected.buffers)


def exceeded(kernel):
    return [limit.name for limit in gpu.wgsl.audit(kernel).limits if limit.used > limit.allowed]


def test_all_of_the_workgroup_memory_can_be_used(chromium):
    def with_words(count):
        return kernel_of(
            f"shared a: u32[{count}]; shared b: u32[1]; shared c: u32[2]\n"
            "if local_id.x == 0 { a[9] = 1; b[0] = 2; c[1] = 4 }; barrier()\n"
            "o[local_id.x] = a[9] + b[0] + c[1]",
            "o: out u32[8]",
        )

    assert not exceeded(with_words(4093)) and np.all(chromium.run(with_words(4093))["o"] == 7)
    assert exceeded(with_words(4094)) == ["bytes of workgroup memory"]
    with pytest.raises(RefusalError, match="workgroup storage"):
        chromium.run(with_words(4094))


@pytest.mark.parametrize("opener", ["if x[0] > 0 {", "for i in 0..2 {", "if x[0] > 0 { o[1] = 1 } else {"])
def test_the_audit_knows_how_deep_chromium_nests(opener, chromium):
    kernels = (kernel_of(f"{opener * n} o[0] = x[1] {'}' * n}") for n in itertools.count(60))
    fits, beyond = next(pair for pair in itertools.pairwise(kernels) if exceeded(pair[1]))
    assert not chromium.refusal(gpu.wgsl.emit(fits))
    assert "depth" in chromium.refusal(gpu.wgsl.emit(beyond))
