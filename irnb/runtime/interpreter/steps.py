"""A function made ready to run: each instruction becomes a closure over a list of values.

Constants and the addresses of locals have places in that list, like registers. A local
that is only ever read and written whole has its value there, and no memory. A floating node is
computed in each block that needs it, just before its first use there.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import TypeAlias

from irnb.ir import ops
from irnb.ir.checks.dominance import floating_behind, reverse_postorder
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Call, Instr, PlaceInstr, Terminator
from irnb.ir.places import Deref, Field, Subslice
from irnb.ir.semantics.meaning import LOW_MASK, POISON, Datum, datum_of
from irnb.ir.signature import PLAIN, Passing
from irnb.ir.types import PTR, AggregateType, FloatType, IntType, PointerType, Type
from irnb.ir.values import Const, Local, Poison, Symbol, Value, VectorConst, const_bits, to_signed
from irnb.runtime.interpreter.objects import Memory
from irnb.runtime.process import Fault, stop_message

Values: TypeAlias = list[Datum]
Step: TypeAlias = Callable[[Values], None]


class Machine(Memory, ABC):
    """What steps need of the interpreter that runs them, beside its memory."""

    @abstractmethod
    def address_of(self, address: Symbol) -> int: ...

    @abstractmethod
    def perform(self, instr: Instr, data: list[Datum]) -> Datum | None:
        """Carry out an instruction that has no closure of its own."""


@dataclass(eq=False, slots=True)
class Run:
    """Steps that follow each other, and then `last`, which `finish` carries out.

    For a jump `finish` gives the next run; it is None for a call, which `then` follows, and for
    a return. `size` is the number of its `instrs`, and `count` is how often it has run.
    `callee` is set for the common call: by name, of a function with a body, with plain arguments.
    """

    steps: list[Step] = field(default_factory=list)
    instrs: list[Instr] = field(default_factory=list)
    size: int = 0
    count: int = 0
    last: Instr | None = None
    finish: Callable[[Values], Run] | None = None
    operands: list[int] = field(default_factory=list)
    result: int | None = None
    then: Run | None = None
    callee: Function | None = None
    is_tail: bool = False
    arguments: list[tuple[int, Type, Passing]] = field(default_factory=list)


class Program:
    """With `stepwise`, each run is one instruction, or the phis of one edge."""

    def __init__(self, machine: Machine, func: Function, stepwise: bool = False) -> None:
        self.machine, self.func, self.layout, self._stepwise = machine, func, func.module.layout, stepwise
        self.initial: Values = []
        self.origins: dict[Step, Instr] = {}
        self.places: dict[Value, int] = {}
        self.runs: list[Run] = []
        self.params = [self.place(param) for param in func.params]
        self.locals = [
            (self.place(local), local, str(local), self.layout.size(local.content)) for local in func.locals
        ]
        self.held: set[Local] = set() if stepwise else set(filter(_is_plain_variable, func.locals))
        for local in self.held:
            self.initial[self.place(local)] = (
                datum_of(const_bits(local.content, 0)) if local.frozen else POISON
            )
        self.starts = {block: self._new_run() for block in reverse_postorder(func)}
        self.entry = self.starts[func.entry]
        for block, run in self.starts.items():
            self._translate(block, run)
        for run in self.runs:
            run.size = len(run.instrs)

    def _new_run(self) -> Run:
        self.runs.append(Run())
        return self.runs[-1]

    def place(self, value: Value) -> int:
        """Where a value is in a frame's list."""
        if value not in self.places:
            self.places[value] = len(self.initial)
            if isinstance(value, Symbol):
                self.initial.append(self.machine.address_of(value))
            elif isinstance(value, Const | Poison | VectorConst):
                self.initial.append(datum_of(value, 8 * self.layout.pointer_size))
            else:
                self.initial.append(POISON)
        return self.places[value]

    def _add(self, run: Run, instr: Instr) -> Run:
        """Gives the run for the instruction that follows."""
        run.steps.append(self._step(instr))
        run.instrs.append(instr)
        self.origins[run.steps[-1]] = instr
        if not self._stepwise:
            return run
        following = self._new_run()
        run.finish = lambda _: following
        return following

    def _translate(self, block: Block, run: Run) -> None:
        computed: set[Instr] = set()
        for instr in block.instrs[len(block.phis) :]:
            for node in floating_behind(instr.args, computed):
                run = self._add(run, node)
            if not isinstance(instr, Call | Terminator):
                run = self._add(run, instr)
                continue
            run.last, run.operands = instr, [self.place(arg) for arg in instr.args]
            run.instrs.append(instr)
            if isinstance(instr, Call):
                run.result = None if instr.result is None else self.place(instr.result)
                types = [arg.type for arg in instr.args[1:]]
                run.arguments = list(zip(run.operands[1:], types, instr.passing, strict=True))
                run.is_tail = instr.is_tail and set(instr.passing) <= {PLAIN}
                callee, by_value = instr.callee, any(each.byval is not None for each in instr.passing)
                if callee and not (
                    callee.is_external or callee.signature.variadic or by_value or run.is_tail
                ):
                    run.callee = callee
                run.then = self._new_run()
                run = run.then
            elif instr.op is not ops.RET:
                if instr.op is ops.JMP and instr.targets[0].phis and not self._stepwise:
                    self._edge(block, instr.targets[0], computed, run)
                    continue
                edges = {succ: self._edge(block, succ, computed) for succ in block.succs}
                run.finish = _finish(instr, run.operands, [edges[target] for target in instr.targets])

    def _edge(self, pred: Block, succ: Block, computed: set[Instr], run: Run | None = None) -> Run:
        """What happens on the way to `succ`: all its phis read, and then all write. It may end `run`."""
        phis, start = succ.phis, self.starts[succ]
        if not phis:
            return start
        first = edge = run or self._new_run()
        inputs = [phi.input(pred) for phi in phis]
        nodes = floating_behind(inputs, computed)
        computed.difference_update(nodes)
        for node in nodes:
            edge = self._add(edge, node)
        results, sources = [self.place(phi.reg) for phi in phis], [self.place(value) for value in inputs]
        moves = list(zip(results, sources, strict=True))

        def in_turn(values: Values) -> Run:
            for result, source in moves:
                values[result] = values[source]
            return start

        def at_once(values: Values) -> Run:
            for result, datum in zip(results, [values[source] for source in sources]):  # noqa: B905
                values[result] = datum
            return start

        edge.instrs += phis
        edge.last, edge.finish = pred.terminator, in_turn if set(results).isdisjoint(sources) else at_once
        return first

    def _step(self, instr: Instr) -> Step:
        machine, op = self.machine, instr.op
        args = [self.place(arg) for arg in instr.args]
        result = -1 if instr.result is None else self.place(instr.result)
        if op.meaning is not None:
            types = tuple([arg.type for arg in instr.args])
            compute = ops.evaluator(op, instr.type, types, instr.flags, self.layout.bits(PTR))
            if op in (ops.PTRTOINT, ops.BITCAST, ops.BITINSERT) and PTR in types and instr.type is not PTR:
                compute = _exposing(compute, types.index(PTR), machine.expose)
            if instr.flags & ops.INBOUNDS:
                compute = _in_bounds(compute, machine.encloses)
            return _computation(compute, result, args, op.lenient)
        if op is ops.ASSUME:
            return _assumption(args[0])
        if instr.args and instr.args[0] in self.held:
            return _move(args[0], args[1]) if instr.result is None else _move(result, args[0])
        if isinstance(instr, PlaceInstr):
            return self._place_step(instr, result, args)
        if op is ops.LOAD:
            return _computation(machine.loader(instr.type), result, args, lenient=True)
        if op is ops.STORE:
            store, (pointer, source) = machine.storer(instr.args[1].type), args
            return lambda values: store(values[pointer], values[source])

        def rare(values: Values) -> None:
            datum = machine.perform(instr, [values[arg] for arg in args])
            if datum is not None:
                values[result] = datum

        return rare

    def _place_step(self, instr: PlaceInstr, result: int, args: list[int]) -> Step:
        layout, machine = self.layout, self.machine
        walk = list(instr.place.walk())

        def walked(values: Values) -> Datum:
            pointer = values[args[0]]
            for step, whole, position in walk:
                if isinstance(step, Deref):
                    pointer = machine.loader(PTR)(pointer)
                    continue
                assert isinstance(whole, AggregateType)
                if isinstance(step, Field | Subslice):
                    number = step.index if isinstance(step, Field) else step.start
                elif isinstance(index := values[args[position]], int) and index < len(whole):
                    number = index
                else:
                    shown = (
                        to_signed(index, instr.args[position].type.bits) if isinstance(index, int) else index
                    )
                    raise Fault(f"the index {shown} is outside {whole}")
                if isinstance(pointer, int):
                    pointer = pointer & ~LOW_MASK | pointer + layout.offset(whole, number) & LOW_MASK
            return pointer

        address = walked if walk else itemgetter(args[0])
        if not walk and instr.op is ops.PLACE_READ:
            return _computation(machine.loader(instr.type), result, args, lenient=True)
        if instr.op is ops.PLACE_WRITE:
            store, source = machine.storer(instr.place.type), args[-1]
            return lambda values: store(address(values), values[source])
        load = machine.loader(instr.type) if instr.op is ops.PLACE_READ else None

        def read(values: Values) -> None:
            values[result] = load(address(values)) if load else address(values)

        return read


def _is_plain_variable(local: Local) -> bool:
    if not isinstance(local.content, IntType | FloatType | PointerType):
        return False
    for user in local.uses:
        reads = user.op in (ops.LOAD, ops.PLACE_READ)
        if not (reads or user.op in (ops.STORE, ops.PLACE_WRITE)) or (
            isinstance(user, PlaceInstr) and user.place.steps
        ):
            return False
        moved = user.result if reads else user.args[1]
        if moved is None or moved is local or moved.type is not local.content:
            return False
    return True


def _move(to: int, source: int) -> Step:
    def move(values: Values) -> None:
        values[to] = values[source]

    return move


def _exposing(
    compute: Callable[..., Datum], position: int, expose: Callable[[Datum], None]
) -> Callable[..., Datum]:
    def exposing(*data: Datum) -> Datum:
        expose(data[position])
        return compute(*data)

    return exposing


def _in_bounds(add: Callable[..., Datum], encloses: Callable[[int, int], bool]) -> Callable[..., Datum]:
    def checked(pointer: int, offset: int) -> Datum:
        moved = add(pointer, offset)
        return POISON if offset and isinstance(moved, int) and not encloses(pointer, moved) else moved

    return checked


def _assumption(place: int) -> Step:
    def check(values: Values) -> None:
        if values[place] != 1:
            raise Fault(f"what is assumed here is {'poison' if values[place] is POISON else 'false'}")

    return check


def _computation(compute: Callable[..., Datum], result: int, args: list[int], lenient: bool) -> Step:
    a, b = (args[0], args[-1]) if args else (result, result)

    def strict_unary(values: Values) -> None:
        x = values[a]
        values[result] = POISON if x is POISON else compute(x)

    def strict_binary(values: Values) -> None:
        x, y = values[a], values[b]
        values[result] = POISON if x is POISON or y is POISON else compute(x, y)

    def lenient_unary(values: Values) -> None:
        values[result] = compute(values[a])

    def lenient_ternary(values: Values) -> None:
        values[result] = compute(values[a], values[args[1]], values[b])

    def lenient_binary(values: Values) -> None:
        values[result] = compute(values[a], values[b])

    def general(values: Values) -> None:
        operands = [values[arg] for arg in args]
        values[result] = POISON if not lenient and POISON in operands else compute(*operands)

    if not 0 < len(args) <= (3 if lenient else 2):
        return general
    if lenient:
        return (lenient_unary, lenient_binary, lenient_ternary)[len(args) - 1]
    return strict_unary if len(args) == 1 else strict_binary


def _finish(last: Terminator, operands: list[int], targets: list[Run]) -> Callable[[Values], Run]:
    if last.op is ops.JMP:
        return lambda _: targets[0]
    cases: dict[Datum, Run] = dict(
        zip((1, 0), targets, strict=False) if last.op is ops.BR else zip(last.cases, targets[1:], strict=True)
    )

    place, default = next(iter(operands), 0), next(iter(targets), Run())

    def choose(values: Values) -> Run:
        chooser = values[place]
        if chooser is POISON:
            raise Fault(
                "a branch on poison",
                "poison comes from flags such as nsw, wide shifts, and unwritten locals",
            )
        return cases.get(chooser, default)

    def stop(_: Values) -> Run:
        raise Fault(stop_message(last))

    return choose if targets else stop
