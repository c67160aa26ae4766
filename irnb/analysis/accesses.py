"""What a function reads and writes, block by block, and where its pointers come from and go."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Final

from irnb.analysis.addresses import Span, has_deref, place_spans, span_at
from irnb.ir import ops
from irnb.ir.function import Block, Function, analysis
from irnb.ir.instructions import Call, Instr, PlaceInstr
from irnb.ir.layout import Layout
from irnb.ir.types import Type
from irnb.ir.values import Const, Symbol, Value, symbol

READS: Final = frozenset({ops.LOAD, ops.PLACE_READ})
WRITES: Final = frozenset({ops.STORE, ops.PLACE_WRITE})
COPIES: Final = frozenset({ops.MEMCPY, ops.MEMMOVE})

_OPAQUE: Final = frozenset({ops.CALL, ops.VA_START, ops.VA_ARG, ops.VA_BYVAL, ops.VA_COPY, ops.STACK_RESTORE})
_TOUCHING: Final = READS | WRITES | COPIES | _OPAQUE | {ops.MEMSET, ops.ADDRESS_OF}
_ONLY_LOOKING: Final = READS | COPIES | ops.INT_COMPARISONS | {ops.MEMSET}
_MAX_CHOICES: Final = 16  # phis and selects behind one pointer
_MAX_ROOTS: Final = 4


class Access:
    """One read or write. An instruction may make several, as a memcpy does.

    A call, or the like, has no `span`. `type` is set for a plain load or store: one of a scalar,
    not volatile, that touches nothing else.
    """

    __slots__ = ("instr", "span", "type", "writes")

    def __init__(self, instr: Instr, span: Span | None, writes: bool, type_: Type | None = None) -> None:
        self.instr, self.span, self.writes, self.type = instr, span, writes, type_

    @property
    def value(self) -> Value:
        """What a load gives, or a store writes."""
        return self.instr.args[-1] if self.writes else self.instr.reg


def accesses_of(instr: Instr, layout: Layout) -> list[Access]:
    """The accesses of one instruction, in the order in which it makes them."""
    op, args = instr.op, instr.args
    if op is ops.LOAD or op is ops.STORE:
        type_ = instr.reg.type if op is ops.LOAD else args[1].type
        span = span_at(args[0], layout.stored_size(type_), layout)
        return [Access(instr, span, op is ops.STORE, type_ if type_.bits and not instr.flags else None)]
    if isinstance(instr, PlaceInstr):
        *pointers, span = place_spans(instr, layout)
        found, type_ = [Access(instr, pointer, False) for pointer in pointers], instr.place.type
        if op is not ops.ADDRESS_OF:
            is_plain = type_.bits and not instr.flags and not pointers
            found.append(Access(instr, span, op is ops.PLACE_WRITE, type_ if is_plain else None))
        return found
    if op is ops.MEMSET or op in COPIES:
        size = args[2].bits if isinstance(args[2], Const) else None
        write = Access(instr, span_at(args[0], size, layout), True)
        return [write] if op is ops.MEMSET else [Access(instr, span_at(args[1], size, layout), False), write]
    found = []
    if isinstance(instr, Call):
        for n, passing in enumerate(instr.passing):
            if passing.byval is not None:
                found.append(Access(instr, span_at(args[n + 1], passing.byval, layout), False))
    return [*found, Access(instr, None, True)] if op in _OPAQUE else found


class Accesses(dict[Block, list[Access]]):
    """The accesses of each block, which are listed when it is first looked up."""

    def __init__(self, func: Function) -> None:
        self._layout = func.module.layout

    def __missing__(self, block: Block) -> list[Access]:
        found = self[block] = []
        for instr in block.instrs:
            if instr.op in _TOUCHING:
                found += accesses_of(instr, self._layout)
        return found


class Pointers:
    """Where the pointers of one function come from, and where they go."""

    def __init__(self) -> None:
        self._roots: dict[Value, tuple[Value, ...]] = {}
        self._unmoved: dict[Value, Value] = {}

    def roots(self, pointer: Value) -> tuple[Value, ...]:
        """The values that a pointer may have been computed from, which it shares its object with.

        A choice among too many is a root of its own, and whatever flows into it escapes.
        """
        found = self._roots.get(pointer)
        if found is None:
            start = self._start_of(pointer)
            found = self._roots.get(start) or self._choices(start)
            self._roots[pointer] = self._roots[start] = found
        return found

    def _start_of(self, pointer: Value) -> Value:
        path: dict[Value, None] = {}
        while (instr := pointer.instr) is not None and _moves_pointer(instr) and pointer not in path:
            path[pointer] = None
            pointer = self._unmoved.get(pointer) or instr.args[0]
        if isinstance(pointer, Symbol) and pointer.offset:
            pointer = symbol(pointer.name)
        for passed in path:
            self._unmoved[passed] = pointer
        return pointer

    def _choices(self, start: Value) -> tuple[Value, ...]:
        found, seen, pending = [], {start}, [start]
        while pending:
            value = pending.pop()
            instr = value.instr
            if instr is None or not instr.args or (instr.op is not ops.PHI and instr.op is not ops.SELECT):
                found.append(value)
                continue
            for arg in instr.args[1:] if instr.op is ops.SELECT else instr.args:
                if (source := self._start_of(arg)) not in seen:
                    if len(seen) > _MAX_CHOICES:
                        return (start,)
                    seen.add(source)
                    pending.append(source)
        return tuple(found) if 0 < len(found) <= _MAX_ROOTS else (start,)

    def escapes(
        self,
        pointer: Value,
        users: Iterable[Instr],
        keeps: Callable[[Call, int], bool],
        by_return: bool = True,
        on_write: Callable[[], None] | None = None,
    ) -> bool:
        """Whether a pointer may get to where `roots` cannot follow it.

        `keeps` tells whether a call may hold on to the argument at a position. `on_write` is
        called for the writes through the pointer that are met on the way.
        """
        pending, seen = [(pointer, users)], {pointer}
        while pending:
            value, users = pending.pop()
            for user in users:
                op = user.op
                if on_write and op.effect is ops.Effect.WRITES and user.args[0] is value:
                    on_write()
                if op in _ONLY_LOOKING or (op is ops.RET and not by_return):
                    continue
                if op in WRITES:
                    if user.args[-1] is value:
                        return True
                elif isinstance(user, Call):
                    for position, arg in enumerate(user.args[1:]):
                        if arg is value and user.passing[position].byval is None and keeps(user, position):
                            return True
                elif _moves_pointer(user) or op is ops.PHI or op is ops.SELECT:
                    if user.reg not in seen:
                        if self.roots(user.reg) == (user.reg,):
                            return True
                        seen.add(user.reg)
                        pending.append((user.reg, user.reg.uses))
                elif op is not ops.ADDRESS_OF:
                    return True
        return False


def _moves_pointer(instr: Instr) -> bool:
    op = instr.op
    moves = op is ops.PTRADD or op is ops.COPY or (op is ops.ADDRESS_OF and not has_deref(instr))
    return moves and bool(instr.args)  # an erased instruction has none


@analysis
def memory_accesses(func: Function) -> Accesses:
    return Accesses(func)


@analysis
def pointers_in(func: Function) -> Pointers:
    return Pointers()
