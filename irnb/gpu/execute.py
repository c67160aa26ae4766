"""Run a dispatch anywhere: on the simulator, as main IR on the interpreter or a CPU, or through wgpu."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

import numpy as np

from irnb import api
from irnb.codegen.target import TARGET_NAMES
from irnb.gpu.descriptor import AtomicOp
from irnb.gpu.descriptor import KernelOpKind as Kind
from irnb.gpu.device import DEVICE
from irnb.gpu.emitters import spirv, wgsl
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.lanes import Array
from irnb.gpu.launch import MAX_MEMORY, Buffers, Launch, Workgroups
from irnb.gpu.lowering import lower_tree
from irnb.gpu.rewrites.control import trip_count
from irnb.gpu.simulator.lockstep import Machine
from irnb.gpu.tree import Body, Tree
from irnb.gpu.verifier import resolve
from irnb.support.diagnostics import Error, did_you_mean
from irnb.support.registry import DEFAULT_TARGET

CPU_TARGETS: Final = ("interp", *TARGET_NAMES)
SHADER_TARGETS: Final = ("wgsl", "spirv")
TARGETS: Final = ("simulator", *CPU_TARGETS, *SHADER_TARGETS)

# Mesa's software driver silently ends a thread's loops after 65,535 passes through their tests.
_SOFTWARE_TRIPS = 65_000


@dataclass(frozen=True, slots=True, eq=False)
class KernelResult:
    """Every bound buffer after a dispatch. `instructions` is None for a shader; `device` says what ran it."""

    buffers: dict[str, Array]
    instructions: int | None
    device: str


def run(
    descriptor: KernelDescriptor,
    buffers: Buffers = None,
    workgroups: Workgroups = 1,
    *,
    target: str = "simulator",
    max_instructions: int | None = None,
    max_memory: int = MAX_MEMORY,
    max_seconds: float = 60.0,
) -> KernelResult:
    """Run the kernel as it is, on copies of `buffers`. A shader has no budget, but `max_seconds`."""
    check_target(target)
    if not isinstance(max_seconds, int | float) or not 0 < max_seconds < 1e6:
        raise Error(f"max_seconds must be a number above zero and below a million, not {max_seconds!r}")
    tree = resolve(descriptor)
    launch = Launch(tree, buffers, workgroups, max_memory)
    count: int | None = None
    if target in SHADER_TARGETS:
        if "llvmpipe" in DEVICE.adapter and _max_trips(tree.body) + _clearing_trips(tree) > _SOFTWARE_TRIPS:
            _check_trips(tree, Launch(tree, buffers, workgroups, max_memory), max_instructions)
        _run_shader(tree, launch, target, max_seconds)
    elif target in CPU_TARGETS:
        args: list[object] = []
        for buffer, data in launch.data.items():
            args += [data, len(data)] if buffer.count is None else [data]
        module = api.optimize(lower_tree(tree))
        limits = {"max_instructions": max_instructions, "max_memory": max_memory}
        count = api.run(module, "kernel", *args, *launch.groups, target=target, **limits).instructions  # type: ignore[arg-type]
    else:
        machine = Machine(tree, launch, max_instructions, observe=False)
        machine.run()
        count = machine.instructions
    return KernelResult(launch.results(), count, DEVICE.adapter if target in SHADER_TARGETS else target)


def check_target(target: str) -> None:
    if target not in TARGETS:
        hint = did_you_mean(target, TARGETS) or "there are " + ", ".join(TARGETS)
        raise Error(
            "irnb emits PTX, and does not run it" if target == "ptx" else f"unknown target {target}",
            hint=hint,
        )


def _run_shader(tree: Tree, launch: Launch, target: str, seconds: float) -> None:
    if target == "spirv":
        for arg in (arg for node in tree.body.walk() for arg in node.args):
            if arg.detail is AtomicOp.COMPARE_EXCHANGE:
                message = "wgpu cannot translate SPIR-V that reads the result of a compare-exchange"
                raise Error(message, arg.location, "the SPIR-V is valid; to run the kernel here, use wgsl")
    bindings = []
    for position, (buffer, data) in enumerate(launch.data.items()):
        if not len(data):
            raise Error(
                f"{buffer.name} is empty, and wgpu cannot bind an empty buffer", buffer.binding.location
            )
        buffer.binding.slot = position  # a slot may be beyond wgpu's limit, and the tree is our own
        kind = "uniform" if buffer.uniform else "storage" if buffer.writable else "read-only-storage"
        bindings.append((kind, data.tobytes() + bytes(-data.nbytes % 16 if buffer.uniform else 0)))
    code = wgsl.emit_tree(tree) if target == "wgsl" else spirv.emit_tree(tree)
    for data, result in zip(
        launch.data.values(), DEVICE.dispatch(code, bindings, launch.groups, seconds), strict=True
    ):
        data[:] = np.frombuffer(result, data.dtype, len(data))


def _max_trips(body: Body) -> int:
    """A bound on how often one thread comes to the test of a loop."""
    total = 0
    for node in body.nodes:
        inner = sum(map(_max_trips, node.bodies)) + (1 if node.detail is AtomicOp.COMPARE_EXCHANGE else 0)
        if node.kind is Kind.FOR_LOOP:
            trips = trip_count(node)
            inner = (inner + 1) * (1 + (1 << 32 if trips is None else trips))
        total += inner
    return total


def _clearing_trips(tree: Tree) -> int:
    return sum(buffer.words // tree.threads + 2 for buffer in tree.shared)


def _check_trips(tree: Tree, launch: Launch, budget: int | None) -> None:
    machine = Machine(tree, launch, budget, observe=False)
    machine.run()
    if machine.max_trips + _clearing_trips(tree) > _SOFTWARE_TRIPS:
        message = (
            f"a thread may loop {machine.max_trips:,} times, and {DEVICE.adapter} silently stops at 65,535"
        )
        raise Error(message, hint=f"spread the work over more threads, or run it on {DEFAULT_TARGET}")
