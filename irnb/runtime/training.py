"""A training run: count the edges and calls of a module, by running a copy with counters in the emulator.

The counters are added to the IR, so the counts are exact, and belong to the module's own blocks
whatever the back end makes of them. A count that follows from others gets no counter, as in
Ball and Larus, "Optimally Profiling and Tracing Programs". A call may never return, or return
twice, so what comes after one is always counted.
"""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

from irnb.analysis.calls import mentions, symbols_in
from irnb.driver.manager import run_passes
from irnb.ir import ops
from irnb.ir.checks.dominance import reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.edit.edges import split_edge
from irnb.ir.function import Block, Function, calls_in
from irnb.ir.instructions import Call
from irnb.ir.module import Module
from irnb.ir.types import I64, PTR, Type
from irnb.ir.values import NULL, Symbol, Value, const, symbol
from irnb.passes.base import SSA, ModulePass
from irnb.passes.profile.counts import FunctionCounts, Profile, Site, source_digests
from irnb.runtime.calling import run_function
from irnb.runtime.emulator.execution import COUNTERS, Emulator
from irnb.runtime.executable import Executable
from irnb.runtime.flat import READ, WRITE
from irnb.runtime.process import Limits, World

# The pass manager prepares a module for this as it will for the profile's own pass.
_PREPARE: Final = ModulePass("prepare", SSA, lambda module, log: None)
_SIZE: Final = 8  # of a counter


def train(
    module: Module,
    target: str,
    name: str,
    args: Sequence[object],
    argv: Sequence[str] | None,
    limits: Limits,
    world: World,
) -> Profile:
    sources, module = source_digests(module), module.copy()
    module.recipe = None
    run_passes(module, _PREPARE)
    functions = {func.name: FunctionCounts.empty(func) for func in module}
    instrumenter = _Instrumenter(module)
    plans = {func.name: instrumenter.instrument(func) for func in module}
    run_passes(module, "O1")
    machine = Executable(module, target)._start(limits, world, native=False)
    assert isinstance(machine, Emulator)
    memory = machine.map(COUNTERS, _SIZE * instrumenter.count, READ | WRITE)
    result = run_function(machine, name, args, argv)
    counters = struct.unpack_from(f"<{instrumenter.count}Q", memory)
    for function, plan in plans.items():
        _read(plan, counters, functions[function])
    return Profile(module.abi, sources, functions, result.value, result.stdout)


@dataclass(frozen=True, slots=True)
class _CallPlan:
    """A call through a pointer has a counter for each of its `candidates`, from `row` on."""

    site: Site
    counter: int | None
    callee: str
    candidates: Sequence[str] = ()
    row: int = 0


@dataclass(slots=True)
class _BlockPlan:
    """Which counter has each count. With None, the call or edge runs as often as the block."""

    name: str
    calls: list[_CallPlan] = field(default_factory=list)
    edges: list[tuple[str, int | None]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Plan:
    entries: int
    blocks: list[_BlockPlan]  # in reverse postorder


@dataclass(frozen=True, slots=True)
class _Candidates:
    """The functions with the same parameters whose addresses are taken.

    Before a call through a pointer, the caller stores that pointer in the counter `target`, and the
    address of its own counters in `row`. A candidate that finds itself there counts the call.
    """

    names: list[str]
    target: int
    row: int


class _Instrumenter:
    def __init__(self, module: Module) -> None:
        self.count = 0
        self._layout = module.layout
        self._spare = self._new()  # counts what is of no interest
        groups: dict[tuple[Type, ...], list[str]] = defaultdict(list)
        for func in _address_taken(module):
            groups[tuple(param.type for param in func.params)].append(func.name)
        self._candidates = {
            key: _Candidates(names, self._new(), self._new()) for key, names in groups.items()
        }

    def instrument(self, func: Function) -> _Plan:
        func.attributes -= {"pure", "readonly"}
        order = reverse_postorder(func)
        rank = {block: n for n, block in enumerate(order)}
        blocks = [self._block(block, rank) for block in order]
        at = Cursor(func.entry.after_phis)
        candidates = self._candidates.get(tuple(param.type for param in func.params))
        if candidates is not None and func.name in candidates.names:
            self._count_callee(at, candidates)
        return _Plan(self._counter(at), blocks)

    def _block(self, block: Block, rank: dict[Block, int]) -> _BlockPlan:
        plan, last = _BlockPlan(block.name), block.terminator
        for n, call in enumerate([instr for instr in block.instrs if isinstance(instr, Call)]):
            plan.calls.append(self._call(call, (block.name, n), self._counter(Cursor(call)) if n else None))
        at = Cursor(last)
        if last.op is ops.BR:  # the condition picks one of two counters, which takes no new block
            if_false = self._new(2)
            offset = at.value(ops.MUL, at.value(ops.ZEXT, last.args[0], type=self._layout.intptr), _SIZE)
            _increment(at, at.value(ops.PTRADD, _address(if_false), offset))
            plan.edges = [(last.targets[0].name, if_false + 1), (last.targets[1].name, if_false)]
        elif last.op is ops.JMP:
            follows = not plan.calls and rank[last.targets[0]] > rank[block]
            plan.edges = [(last.targets[0].name, None if follows else self._counter(at))]
        else:
            plan.edges = [
                (s.name, self._counter(Cursor(split_edge(block, s).terminator))) for s in block.succs
            ]
        return plan

    def _call(self, call: Call, site: Site, counter: int | None) -> _CallPlan:
        pointer = call.args[0]
        if isinstance(pointer, Symbol):
            return _CallPlan(site, counter, pointer.name)
        candidates = self._candidates.get(tuple(arg.type for arg in call.args[1:]))
        if candidates is None:
            return _CallPlan(site, counter, "")
        row = self._new(len(candidates.names))
        Cursor(call).effect(ops.STORE, _address(candidates.target), pointer)
        Cursor(call).effect(ops.STORE, _address(candidates.row), _address(row))
        return _CallPlan(site, counter, "", candidates.names, row)

    def _count_callee(self, at: Cursor, candidates: _Candidates) -> None:
        target, row = (at.value(ops.LOAD, _address(n), type=PTR) for n in (candidates.target, candidates.row))
        own = at.value(
            ops.PTRADD, row, const(self._layout.intptr, _SIZE * candidates.names.index(at.func.name))
        )
        is_meant = at.value(ops.EQ, target, symbol(at.func.name))
        _increment(at, at.value(ops.SELECT, is_meant, own, _address(self._spare)))
        at.effect(ops.STORE, _address(candidates.target), NULL)

    def _counter(self, at: Cursor) -> int:
        _increment(at, _address(counter := self._new()))
        return counter

    def _new(self, count: int = 1) -> int:
        self.count += count
        return self.count - count


def _address(counter: int) -> Value:
    return const(PTR, COUNTERS + _SIZE * counter)


def _increment(at: Cursor, address: Value) -> None:
    at.effect(ops.STORE, address, at.value(ops.ADD, at.value(ops.LOAD, address, type=I64), 1))


def _address_taken(module: Module) -> list[Function]:
    taken = {name for variable in module.globals for name in mentions(module, variable)}
    for func in module:
        uses = symbols_in(func).copy()
        uses.subtract(call.args[0].name for call in calls_in(func) if isinstance(call.args[0], Symbol))
        taken.update(+uses)
    return [func for func in module if func.name in taken]


def _read(plan: _Plan, counters: Sequence[int], counts: FunctionCounts) -> None:
    """An edge without a counter leads forwards, so each block's count is complete when its turn comes."""
    runs: dict[str, int] = defaultdict(int, {plan.blocks[0].name: counters[plan.entries]})
    for block in plan.blocks:
        for succ, counter in block.edges:
            if counter is not None:
                runs[succ] += counters[counter]
    for block in plan.blocks:
        if not (own := runs[block.name]):
            continue
        counts.blocks[block.name] = own
        for succ, counter in block.edges:
            if counter is None:
                runs[succ] += own
            if taken := own if counter is None else counters[counter]:
                counts.edges[block.name, succ] += taken
        for call in block.calls:
            callees = dict(
                zip(call.candidates, counters[call.row : call.row + len(call.candidates)], strict=True)
            )
            callees[call.callee] = (own if call.counter is None else counters[call.counter]) - sum(
                callees.values()
            )
            counts.callees.update({(call.site, name): count for name, count in callees.items() if count > 0})
