"""The example kernels, with inputs and what NumPy makes of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from irnb import gpu

KERNELS = Path(__file__).with_name("kernels")
NAMES = sorted(path.stem for path in KERNELS.glob("*.kernel"))


@dataclass
class Example:
    kernel: gpu.KernelDescriptor
    buffers: dict
    workgroups: object
    output: str
    expected: np.ndarray


def example(name):
    rng, kernel = np.random.default_rng(8), gpu.load(KERNELS / f"{name}.kernel")

    def reals(*shape):
        return rng.uniform(0.5, 2, shape).astype(np.float32)

    if name == "saxpy":
        x, y = reals(1000), reals(1000)
        return Example(kernel, {"a": 2.5, "x": x, "y": y}, 16, "y", 2.5 * x + y)
    if name == "reduce":
        x = rng.integers(-1000, 1000, 320, dtype=np.int32)
        return Example(kernel, {"x": x, "sums": np.zeros(5)}, 5, "sums", x.reshape(5, 64).sum(axis=1))
    if name == "histogram":
        x = rng.integers(0, 2**32, 1000, dtype=np.uint32)
        return Example(kernel, {"x": x}, 16, "bins", np.bincount(x % 16, minlength=16))
    if name == "matmul":
        a, b = reals(24, 24), reals(24, 24)
        return Example(kernel, {"n": 24, "a": a, "b": b, "c": np.zeros_like(a)}, (3, 3), "c", a @ b)
    a = reals(64, 64)
    return Example(kernel, {"n": 64, "a": a, "b": np.zeros_like(a)}, (2, 2), "b", a.T)


def kernel_of(body, params="o: inout u32[8], x: in u32[]", size="8"):
    return gpu.parse(f"kernel k({params}) workgroup({size}) {{\n{body}\n}}")


def body_of(kernel):
    """Its statements, on one line."""
    return "; ".join(line.strip() for line in str(kernel).splitlines()[1:-1])
