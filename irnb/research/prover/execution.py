"""Symbolic execution of a function in any form: all paths at once, merged wherever they meet.

Calls are followed. A loop is followed for as long as constants decide it, and otherwise `unroll`
times; the paths that go on from there are `cut`.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

from irnb.analysis.loops import Loop, loop_forest
from irnb.ir import ops
from irnb.ir.dominance import floating_behind, reverse_postorder
from irnb.ir.function import Block, Form, Function
from irnb.ir.instructions import Call, Instr, PlaceInstr, Terminator
from irnb.ir.module import Module
from irnb.ir.places import Deref, Field, Subslice
from irnb.ir.types import PTR, VOID, AggregateType
from irnb.ir.values import Const, Poison, Symbol, Value
from irnb.research.prover.memory import Memory, Objects, moved
from irnb.research.prover.opcodes import encode, outside
from irnb.research.prover.solver import clock
from irnb.research.prover.universe import Side, is_on_stack
from irnb.research.prover.values import (
    FALSE,
    TRUE,
    Expr,
    Scalar,
    Symbolic,
    Unsupported,
    all_of,
    any_of,
    build,
    choose,
    leaves,
    negate,
    nonzero,
    number,
    resize,
)
from irnb.runtime.process import stop_message

_MOST_ROUNDS = 256  # of a loop that constants decide
_MOST_DEPTH = 24
_MOST_LEAVES = 1024
_LAST = 1 << 30  # in the order of blocks: after all of a loop's


@dataclass(frozen=True, slots=True, eq=False)
class Event:
    """A call of an external function, with what had happened by then: `writes`, and `undefined`."""

    guard: Expr
    number: Expr
    name: str
    args: tuple[Symbolic, ...]
    writes: int
    undefined: Expr


@dataclass(slots=True, eq=False)
class _Path:
    """`guard` is the condition of getting here."""

    guard: Expr
    values: dict[Value, Symbolic]


class Execution:
    def __init__(self, side: Side, objects: Objects, module: Module, unroll: int, stop: float) -> None:
        self.side, self.universe, self.objects, self.module = side, side.universe, objects, module
        self.unroll, self.stop = unroll, stop
        self.memory = Memory(side, objects, module)
        self.undefined = self.cut = FALSE
        self.traps: dict[str, Expr] = {}
        self.events: list[Event] = []
        self.repeats = False  # whether there was a loop or a recursion
        self.shows_stack = False  # whether the address of a local was made a number
        self._stack: list[Function] = []
        self._symbols: dict[str, Scalar] = {}

    def declare(self, name: str) -> None:
        """Every symbol must be declared before anything runs, so that pointer arguments may reach it."""
        variable, layout = self.module.globals.get(name), self.module.layout
        if variable is None:
            self._symbols[name] = self.objects.symbol(name, 0, True)
            return
        if variable.external:
            raise Unsupported(f"the size of the external @{name} is not known")
        self._symbols[name] = self.objects.symbol(name, layout.size(variable.type), variable.constant)
        if variable.constant and not variable.contents(layout).addresses:
            self.memory.add_table(self._symbols[name], variable.contents(layout).data)

    def require(self, guard: Expr, undefined: Expr) -> None:
        self.undefined = any_of(self.undefined, all_of(guard, undefined))

    def call(self, func: Function, args: Sequence[Symbolic], guard: Expr) -> tuple[Expr, Symbolic]:
        """The condition that it returns, and its result, which for void is the empty tuple."""
        if func in self._stack:
            self.repeats = True
        if self._stack.count(func) > min(self.unroll, 4) or len(self._stack) > _MOST_DEPTH:
            self.cut = any_of(self.cut, guard)
            return FALSE, ()
        self._stack.append(func)
        before = (self.cut, list(self.traps.values()))
        frame = _Frame(self, func)
        returns = frame.run(args, guard)
        self.memory.dead.update(frame.objects)
        self._stack.pop()
        if not returns:
            return FALSE, ()
        result = returns[0][1]
        for condition, value in returns[1:]:
            result = choose(condition, value, result)
        traps = list(self.traps.values())
        always = (
            before[0] is self.cut
            and len(traps) == len(before[1])
            and all(a is b for a, b in zip(traps, before[1], strict=True))
        )
        return guard if always else any_of(*(condition for condition, _ in returns)), result

    def call_external(self, call: Call, name: str, args: Sequence[Symbolic], guard: Expr) -> Symbolic:
        if any(is_on_stack(leaf.candidates) for arg in args for leaf in leaves(arg)):
            raise Unsupported(f"the address of a local goes to the external @{name}")
        writes = len(self.memory.log)
        number_ = self.memory.havoc(guard)
        self.events.append(Event(guard, number_, name, tuple(args), writes, self.undefined))
        names = (f"result{n}" for n in range(call.type.leaves))
        return (
            ()
            if call.type is VOID
            else build(call.type, lambda leaf: self.universe.unknown(leaf, next(names), number_))
        )

    def constant(self, value: Value) -> Symbolic:
        if isinstance(value, Symbol):
            return moved(self._symbols[value.name], value.offset)
        # In linear form, a register may be read before it is written.
        return (
            self.universe.constant(value)
            if isinstance(value, Const | Poison)
            else self.universe.all_poison(value.type)
        )


@dataclass(slots=True)
class _Rounds:
    """`open` counts the rounds of a loop that might have been the last."""

    total: int = 0
    open: int = 0
    may_leave: bool = False
    waiting: list[_Path] = field(default_factory=list)


class _Frame:
    """One call. Blocks run in reverse postorder, except that a loop is finished before what follows it."""

    def __init__(self, execution: Execution, func: Function) -> None:
        self.execution, self.func = execution, func
        self.side, self.memory, self.layout = execution.side, execution.memory, func.module.layout
        self.forest = loop_forest(func)
        self.objects: list[int] = []
        self._fixed: dict[Value, Symbolic] = {}
        self._returns: list[tuple[Expr, Symbolic]] = []
        self._rank = {block: n for n, block in enumerate(reverse_postorder(func))}
        self._rounds = {loop: _Rounds() for loop in self.forest.loops}
        self._arrived: dict[Block, list[_Path]] = {}
        self._queue: list[tuple[int, ...]] = []
        self._queued: dict[tuple[int, ...], Block | Loop] = {}
        execution.repeats |= bool(self.forest.loops)

    def run(self, args: Sequence[Symbolic], guard: Expr) -> list[tuple[Expr, Symbolic]]:
        func, path = self.func, _Path(guard, {})
        if func.signature.variadic:
            raise Unsupported(f"@{func.name} is variadic")
        for local in func.locals:
            self.side.site = (func.name, local.name)
            self._fixed[local] = self._allocate(self.layout.size(local.content), local.frozen)
        for reg, param, arg in zip(func.params, func.signature.params, args, strict=True):
            if param.passing.byval is not None:
                self.side.site = (func.name, reg.name)
                own = self._allocate(param.passing.byval, False)
                size = self.side.universe.literal(self.layout.intptr, param.passing.byval)
                self.execution.require(guard, self.memory.copy(guard, own, _scalar(arg), size, True))
                arg = own
            path.values[reg] = arg
        self._arrive(func.entry, path)
        while self._queue:
            item = self._queued.pop(heapq.heappop(self._queue))
            if isinstance(item, Loop):
                self._next_round(item)
            else:
                self._run_block(item, self._merge(self._arrived.pop(item)))
        return self._returns

    def _allocate(self, size: int, frozen: bool) -> Scalar:
        pointer = self.memory.allocate(size, frozen)
        self.objects += pointer.candidates
        return pointer

    # Control

    def _around(self, block: Block) -> list[Loop]:
        loops, loop = [], self.forest.innermost[block.id]
        while loop is not None:
            loops.append(loop)
            loop = loop.parent
        return loops[::-1]

    def _enqueue(self, item: Block | Loop) -> None:
        block = item if isinstance(item, Block) else item.header
        key = (
            *(self._rank[loop.header] for loop in self._around(block)),
            self._rank[block] if block is item else _LAST,
        )
        if key not in self._queued:
            self._queued[key] = item
            heapq.heappush(self._queue, key)

    def _arrive(self, block: Block, path: _Path) -> None:
        self._arrived.setdefault(block, []).append(path)
        self._enqueue(block)

    def _next_round(self, loop: Loop) -> None:
        rounds = self._rounds[loop]
        paths, rounds.waiting = rounds.waiting, []
        rounds.total, rounds.open, rounds.may_leave = rounds.total + 1, rounds.open + rounds.may_leave, False
        if rounds.open > self.execution.unroll or rounds.total > max(_MOST_ROUNDS, self.execution.unroll):
            self.execution.cut = any_of(self.execution.cut, *(path.guard for path in paths))
            return
        for inner in loop.children:
            self._rounds[inner].total = self._rounds[inner].open = 0
        for path in paths:
            self._arrive(loop.header, path)

    def _merge(self, paths: list[_Path]) -> _Path:
        merged = paths[0]
        for path in paths[1:]:
            kept = merged.values | path.values if self.func.form is Form.LINEAR else merged.values
            values = {
                reg: choose(path.guard, self._get(path, reg), self._get(merged, reg))
                for reg in kept
                if reg in path.values or self.func.form is Form.LINEAR
            }
            merged = _Path(any_of(merged.guard, path.guard), values)
        return merged

    def _run_block(self, block: Block, path: _Path) -> None:
        execution = self.execution
        computed: set[Instr] = set()
        for instr in block.instrs[len(block.phis) :]:
            for node in floating_behind(instr.args, computed):
                self._step(node, path)
            if not isinstance(instr, Terminator):
                self._step(instr, path)
            if path.guard is FALSE:
                return
        last = block.terminator
        if last.op is ops.RET:
            self._returns.append((path.guard, self._get(path, last.args[0]) if last.args else ()))
        elif last.op is ops.TRAP:
            execution.traps[stop_message(last)] = any_of(
                execution.traps.get(stop_message(last), FALSE), path.guard
            )
        elif last.op is ops.UNREACHABLE:
            execution.require(path.guard, TRUE)
        else:
            for succ, condition in self._conditions(last, path).items():
                if condition is not FALSE:
                    self._follow(block, succ, condition, path, computed)

    def _conditions(self, last: Terminator, path: _Path) -> dict[Block, Expr]:
        if last.op is ops.JMP:
            return {last.targets[0]: TRUE}
        chooser = _scalar(self._get(path, last.args[0]))
        self.execution.require(path.guard, chooser.poison)
        if (known := number(chooser.term)) is not None:
            return {last.target_for(known): TRUE}
        if last.op is ops.BR:
            tests = [nonzero(chooser.term), negate(nonzero(chooser.term))]
        else:
            tests = [chooser.term == key for key in last.cases]
            tests.insert(0, negate(any_of(*tests)))
        conditions: dict[Block, Expr] = {}
        for target, test in zip(last.targets, tests, strict=True):
            conditions[target] = any_of(conditions.get(target, FALSE), test)
        return conditions

    def _follow(self, pred: Block, succ: Block, condition: Expr, path: _Path, computed: set[Instr]) -> None:
        onward = _Path(all_of(path.guard, condition), dict(path.values))
        inputs = {phi.reg: phi.input(pred) for phi in succ.phis}
        for node in floating_behind(inputs.values(), set(computed)):
            self._step(node, onward)
        onward.values.update({reg: self._get(onward, value) for reg, value in inputs.items()})
        loops = self._around(pred)
        for loop in loops:
            self._rounds[loop].may_leave |= succ not in loop and not _is_dead_end(succ)
        again = next((loop for loop in loops if loop.header is succ), None)
        if again is None:
            self._arrive(succ, onward)
        else:
            self._rounds[again].waiting.append(onward)
            self._enqueue(again)

    # Instructions

    def _get(self, path: _Path, value: Value) -> Symbolic:
        if value in path.values:
            return path.values[value]
        if value not in self._fixed:
            self._fixed[value] = self.execution.constant(value)
        return self._fixed[value]

    def _step(self, instr: Instr, path: _Path) -> None:
        if clock() > self.execution.stop:
            raise Unsupported("the function is too long to follow in the time given")
        if instr.flags & ops.VOLATILE:
            raise Unsupported("it has a volatile access")
        if max([instr.type.leaves, *(arg.type.leaves for arg in instr.args)]) > _MOST_LEAVES:
            raise Unsupported("it holds a very large aggregate in a register")
        self.side.site = (self.func.name, instr.id)
        args, guard = [self._get(path, arg) for arg in instr.args], path.guard
        if isinstance(instr, Call):
            result, undefined = self._call(instr, args, path), FALSE
        elif instr.op.meaning is not None:
            result, undefined = encode(self.side, instr.op, instr.type, args, instr.flags)
            if any(isinstance(arg, Scalar) and is_on_stack(arg.candidates) for arg in args):
                self.memory.leaked |= instr.op in (ops.PTRTOINT, ops.BITCAST, ops.BITINSERT)
                self.execution.shows_stack |= instr.type is not PTR
        else:
            result, undefined = self._access(instr, args, guard)
        self.execution.require(guard, undefined)
        if instr.result is not None:
            path.values[instr.result] = result

    def _call(self, call: Call, args: list[Symbolic], path: _Path) -> Symbolic:
        callee, target = call.callee, _scalar(args[0])
        if callee is None and target.poison is FALSE and number(target.term) == 0:
            names = [
                name for name, id_ in self.execution.objects.symbols.items() if id_ == number(target.object)
            ]
            callee = self.func.module.functions.get(names[0]) if names else None
        if callee is None or not call.matches(callee.signature):
            raise Unsupported("it calls through a pointer")
        if callee.attributes & {"returns_twice", "weak"}:
            raise Unsupported(f"@{callee.name} is weak, or returns twice")
        if callee.is_external:
            return self.execution.call_external(call, callee.name, args[1:], path.guard)
        path.guard, result = self.execution.call(callee, args[1:], path.guard)
        return result

    def _access(self, instr: Instr, args: list[Symbolic], guard: Expr) -> tuple[Symbolic, Expr]:
        memory, op = self.memory, instr.op
        if op is ops.ALLOCA and (size := number(_scalar(args[0]).term)) is not None and size < 1 << 20:
            return self._allocate(size, True), _scalar(args[0]).poison
        if op is ops.MEMSET:
            return (), memory.fill(guard, *map(_scalar, args))
        if op in (ops.MEMCPY, ops.MEMMOVE):
            destination, source, length = map(_scalar, args)
            return (), memory.copy(guard, destination, source, length, op is ops.MEMMOVE)
        if op not in (ops.LOAD, ops.STORE) and not isinstance(instr, PlaceInstr):
            raise Unsupported(f"it has no model of {op}" + " with a computed size" * (op is ops.ALLOCA))
        pointer = self._address(instr, args, guard) if isinstance(instr, PlaceInstr) else _scalar(args[0])
        if op in (ops.STORE, ops.PLACE_WRITE):
            return (), memory.store(guard, pointer, args[-1], instr.args[-1].type)
        return (pointer, FALSE) if op is ops.ADDRESS_OF else memory.load(pointer, instr.type)

    def _address(self, instr: PlaceInstr, args: list[Symbolic], guard: Expr) -> Scalar:
        pointer = _scalar(args[0])
        for step, whole, position in instr.place.walk():
            if isinstance(step, Deref):
                loaded, undefined = self.memory.load(pointer, PTR)
                pointer = _scalar(loaded)
                self.execution.require(guard, undefined)
                continue
            assert isinstance(whole, AggregateType)
            if isinstance(step, Field | Subslice):
                pointer = moved(
                    pointer, self.layout.offset(whole, step.index if isinstance(step, Field) else step.start)
                )
            else:
                index = _scalar(args[position])
                self.execution.require(guard, outside(index, len(whole)))
                pointer = moved(
                    pointer, resize(index.term, self.layout.bits(PTR)) * self.layout.offset(whole, 1)
                )
        return pointer


def _scalar(value: Symbolic) -> Scalar:
    assert isinstance(value, Scalar)
    return value


def _is_dead_end(block: Block) -> bool:
    """A failed check does not make a loop's number of rounds any less known."""
    return block.terminator.op in (ops.TRAP, ops.UNREACHABLE)
