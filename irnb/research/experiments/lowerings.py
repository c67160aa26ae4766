"""Measure a place program under the old lowering, after `raise-places`, and with places.

No other pass runs, since an optimizer would mend much of what is to be shown.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Final

from irnb import api
from irnb.frontend.place import check_program
from irnb.frontend.place.lowering import lower
from irnb.frontend.place.slots import SlotStorage
from irnb.frontend.place.storage import PlaceStorage
from irnb.frontend.runs import RunLine
from irnb.ir import ops
from irnb.ir.edit.cursor import Cursor
from irnb.ir.function import Function
from irnb.ir.instructions import Instr, PlaceInstr
from irnb.ir.module import Global, Module
from irnb.ir.places import Deref
from irnb.ir.signature import Param, Signature
from irnb.ir.types import I64, PTR, AggregateType
from irnb.ir.values import symbol
from irnb.research.behaviour.invocation import Invocation
from irnb.research.behaviour.observation import Observation
from irnb.research.behaviour.outcome import stopped
from irnb.research.behaviour.reference import Reference
from irnb.runtime.process import Result
from irnb.support.diagnostics import Source, Trap

# One instruction of the old lowering may load thousands of elements, so the instruction budget
# alone would let a run, or the register allocator, go on for hours.
MAX_LOADS_RUN: Final = 5_000_000
MAX_LOADS_COMPILED: Final = 5_000


@dataclass(slots=True)
class Measured:
    """One run. `results` has each engine that ran it, and `element_loads` is None unless it ended.

    `wrong` says, for each target that departs from the interpreter, how it does.
    """

    results: dict[str, Result | Trap] = field(default_factory=dict)
    element_loads: int | None = None
    wrong: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Lowering:
    name: str
    module: Module
    code_sizes: dict[str, int] = field(default_factory=dict)  # bytes, for each target that compiled it
    runs: list[Measured] = field(default_factory=list)


def compare_lowerings(
    source: Source, runs: Sequence[RunLine], targets: Sequence[str], max_instructions: int | None = None
) -> list[Lowering]:
    program = check_program(source)
    old = lower(program, SlotStorage)
    lowerings = [
        Lowering("old", old),
        Lowering("old, raised", api.optimize(old, "raise-places")),
        Lowering("places", lower(program, PlaceStorage)),
    ]
    for lowering in lowerings:
        _measure(lowering, runs, targets, max_instructions)
    return lowerings


def element_loads(subject: Module | Function | Instr) -> int:
    """How many scalars the code reads out of arrays and structs. A memcpy is not counted."""
    if isinstance(subject, Module):
        return sum(map(element_loads, subject))
    if isinstance(subject, Function):
        return sum(map(element_loads, subject.instructions()))
    if not isinstance(subject, PlaceInstr):
        is_whole = subject.op is ops.LOAD and isinstance(subject.type, AggregateType)
        return subject.type.leaves if is_whole else 0
    count, holder = 0, subject.place.root
    for step in subject.place.steps:
        if isinstance(step, Deref):
            if isinstance(holder, AggregateType):
                count += 1
            holder = step.pointee
    reads = subject.op is ops.PLACE_READ and isinstance(holder, AggregateType)
    return count + (subject.type.leaves if reads else 0)


def with_every_load(module: Module) -> Module:
    """A copy whose whole-value loads are volatile. Else the back end would drop the unused elements."""
    copy = module.copy()
    for func in copy:
        for instr in func.instructions():
            if instr.op is ops.LOAD and isinstance(instr.type, AggregateType):
                instr.set_flags(ops.VOLATILE)
    return copy


def _measure(lowering: Lowering, runs: Sequence[RunLine], targets: Sequence[str], budget: int | None) -> None:
    module, executables = lowering.module, {}
    if element_loads(module) <= MAX_LOADS_COMPILED:
        executables = {target: api.compile(with_every_load(module), target) for target in targets}
    lowering.code_sizes = {target: len(executable.code) for target, executable in executables.items()}
    for run in runs:
        measured = Measured()
        lowering.runs.append(measured)
        call = Invocation(module[run.name].name, run.args)
        try:
            measured.element_loads = _loads_executed(module, run, budget)
            reference = Reference.interpreted(module, call, budget)
        except Trap as trap:
            reference = Reference(module, call, Observation(stopped(module, trap), trap))
        measured.results["interp"] = reference.seen.result
        for target, executable in executables.items():
            judgement = reference.judge(executable, budget)
            measured.results[target] = judgement.seen.result
            if measured.element_loads is not None and not judgement.seen.is_too_long:
                if problem := judgement.complaint("interpreter", target):
                    measured.wrong[target] = problem


def _loads_executed(module: Module, run: RunLine, budget: int | None) -> int:
    """Run a copy in which each block adds to a counter, from a function that hands the counter out."""
    copy = module.copy()
    func = copy[run.name]
    counter = symbol(copy.add_global(Global("loads.count", I64)).name)
    for each in copy:
        for block in each.blocks[:]:
            if loads := sum(map(element_loads, block.instrs)):
                at = Cursor(block.after_phis)
                total = at.value(ops.ADD, at.value(ops.LOAD, counter, type=I64), loads)
                at.effect(ops.STORE, counter, total)
                at.call(symbol("loads.check"), [total])

    check = copy.add_function("loads.check", Signature((Param(I64),)))
    at, within, over = Cursor(check.new_block("entry")), check.new_block("within"), check.new_block("over")
    at.branch(at.value(ops.ULE, check.params[0], MAX_LOADS_RUN), within, over)
    Cursor(within).ret()
    Cursor(over).trap(f"the run went over its budget of {MAX_LOADS_RUN:,} element loads")

    signature = replace(func.signature, params=(*func.signature.params, Param(PTR)))
    outer = copy.add_function(f"{func.name}.counted", signature, [reg.name for reg in func.params])
    at = Cursor(outer.new_block("entry"))
    result = at.call(symbol(func.name), outer.params[:-1], signature.result).result
    at.effect(ops.STORE, outer.params[-1], at.value(ops.LOAD, counter, type=I64))
    at.ret(result)

    count = bytearray(8)
    # Counting adds at most seven instructions to a block, which has at least two.
    api.run(copy, outer.name, *run.args, count, max_instructions=budget and 5 * budget + 5)
    return int.from_bytes(count, "little")
