"""Runs a kernel on NumPy arrays, and watches it."""

from __future__ import annotations

from dataclasses import dataclass

from irnb.gpu import warps
from irnb.gpu.kernel import KernelDescriptor
from irnb.gpu.lanes import Array
from irnb.gpu.launch import MAX_MEMORY, Buffers, Launch, Workgroups
from irnb.gpu.simulator.lockstep import DivergentBarrier, Machine, OutOfRange
from irnb.gpu.simulator.races import Race
from irnb.gpu.simulator.traffic import MeasuredAccess
from irnb.gpu.verifier import resolve


@dataclass(frozen=True, slots=True, eq=False)
class Simulation:
    """The buffers after a dispatch, and what it showed. `instructions` counts ops over all threads."""

    kernel: KernelDescriptor
    buffers: dict[str, Array]
    races: list[Race]
    divergent_barriers: list[DivergentBarrier]
    accesses: list[MeasuredAccess]
    instructions: int
    out_of_range: list[OutOfRange]  # of shared memory

    @property
    def faults(self) -> list[DivergentBarrier | Race | OutOfRange]:
        return [*self.divergent_barriers, *self.races, *self.out_of_range]

    def __repr__(self) -> str:
        lines = [f"{self.kernel.id}: {self.instructions:,} instructions"]
        lines += [str(fault) for fault in self.faults]
        return "\n".join(lines + [f"{access}: {measured_cost(access)}" for access in self.accesses])


def simulate(
    descriptor: KernelDescriptor,
    buffers: Buffers = None,
    workgroups: Workgroups = 1,
    *,
    max_instructions: int | None = None,
    max_memory: int = MAX_MEMORY,
) -> Simulation:
    """Run a dispatch on copies of `buffers`, looking for races and measuring every access."""
    tree = resolve(descriptor)
    launch = Launch(tree, buffers, workgroups, max_memory)
    machine = Machine(tree, launch, max_instructions, observe=True)
    machine.run()
    accesses = [meter.result() for meter in machine.meters.values()]
    divergent = list(machine.divergent.values())
    races, missed = machine.detector.races, list(machine.out_of_range.values())
    return Simulation(descriptor, launch.results(), races, divergent, accesses, machine.instructions, missed)


def measured_cost(access: MeasuredAccess) -> str:
    dropped = f"; {access.out_of_range:,} out of range" if access.out_of_range else ""
    if access.pattern is None:
        return "reached no memory" + dropped
    if access.way_count is not None:
        return warps.spell_conflict(access.way_count) + dropped
    return warps.spell_traffic(access.pattern, access.stride, access.sectors_per_warp or 0) + dropped
