"""The process that holds the wgpu device. It is run as a script, and imports nothing of irnb.

It answers on its original standard output, in pickles: first with the adapter's name, and then each
request with the buffers' new bytes. An exception's text takes the place of either.
"""

import os
import pickle
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wgpu import GPUDevice  # type: ignore[import-untyped, unused-ignore]


def _dispatch(
    device: "GPUDevice", code: str | bytes, buffers: list[tuple[str, bytes]], groups: tuple[int, ...]
) -> list[bytes]:
    import wgpu

    usage = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_SRC
    made = [device.create_buffer_with_data(data=data, usage=usage) for _, data in buffers]
    # An "auto" layout would drop the bindings that the shader does not use.
    stage = wgpu.ShaderStage.COMPUTE
    layout = device.create_bind_group_layout(
        entries=[
            {"binding": n, "visibility": stage, "buffer": {"type": kind}}
            for n, (kind, _) in enumerate(buffers)
        ]
    )
    group = device.create_bind_group(
        layout=layout, entries=[{"binding": n, "resource": {"buffer": each}} for n, each in enumerate(made)]
    )
    pipeline = device.create_compute_pipeline(
        layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
        compute={"module": device.create_shader_module(code=code), "entry_point": "main"},
    )
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, group)
    compute.dispatch_workgroups(*groups)
    compute.end()
    device.queue.submit([encoder.finish()])
    return [bytes(device.queue.read_buffer(each)) for each in made]


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # drivers print

    def answer(value: object, failure: str = "") -> None:
        pickle.dump((value, failure), answers)
        answers.flush()

    try:
        import wgpu

        adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        device = adapter.request_device_sync()
    except Exception as error:  # noqa: BLE001
        answer(None, f"no device: {error}")
        return
    answer(f"{adapter.info['device']}, {adapter.info['backend_type']}")
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        try:
            answer(_dispatch(device, *pickle.load(sys.stdin.buffer)))
        except Exception as error:  # noqa: BLE001
            answer(None, str(error) or type(error).__name__)


if __name__ == "__main__":
    _serve()
