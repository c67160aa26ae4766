"""The functions and globals that two sides name, as objects.

A name that others can see is the same object on both sides. A private global may have been renamed,
so it is paired by what it holds. One whose address is never taken is out of every caller's reach.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Final

import z3

from irnb.frontend.llvm.annotations import find
from irnb.ir import ops
from irnb.ir.instructions import Instr, PlaceInstr
from irnb.ir.module import Global, Module
from irnb.ir.places import Deref
from irnb.ir.values import Symbol, Value
from irnb.research.behaviour.outcome import functions_taken
from irnb.research.prover.execution import Execution
from irnb.research.prover.exports import initial_value
from irnb.research.prover.library import is_library_name
from irnb.research.prover.memory import byte_of
from irnb.research.prover.objects import CLEAN, Cell, CellAt, is_among, moved
from irnb.research.prover.values import (
    OBJECT_BITS,
    OUTSIDE,
    Expr,
    Scalar,
    Unsupported,
    all_of,
    any_of,
    number,
)

_MAX_TABLE: Final = 2048
_DERIVES: Final = (ops.PTRADD, ops.COPY, ops.SELECT, ops.PHI, ops.ADDRESS_OF)


@dataclass(slots=True)
class _Uses:
    """The symbols of a module that are read, written, and used in any other way."""

    read: set[str]
    written: set[str]
    taken: set[str]


class Symbols:
    """`renamed` gives the first side's name for each of the second's that differs.

    `unread` are the private variables that nothing ever reads, so that stores to them do not count.
    `unsure` are those whose address only the first side takes, which may then never get out.
    """

    def __init__(self, old: Execution, new: Execution) -> None:
        self.old, self.new, self.objects = old, new, old.objects
        self.renamed = _renamed(old, new)
        self.unread: set[int] = set()
        self._seem_unread: set[int] = set()
        # LLVM text is often cut from a larger module, whose other functions read and write its globals.
        self._may_be_excerpt = old.subject.is_llvm and new.subject.is_llvm
        self.unsure: set[int] = set()
        self._first_values: dict[int, CellAt] = {}
        has_private = any(
            _is_private(side.module, name) for side in (old, new) for name in side.subject.reached
        )
        self._uses = {
            side: _uses(side.module) if has_private else _Uses(set(), set(), set()) for side in (old, new)
        }
        for side in (old, new):
            for name in side.subject.reached:
                side.symbols[name] = self._declare(side, name)
        for side in (old, new):
            for name, id_ in side.symbols.items():
                self._fill(side, name, id_)

    def _both(self, side: Execution, name: str) -> list[tuple[Execution, str]]:
        """The symbol in each module that has it."""
        first = name if side is self.old else self.renamed.get(name, name)
        if side is self.old:
            second = next((new for new, old in self.renamed.items() if old == first), first)
        else:
            second = name
        pairs = [(self.old, first), (self.new, second)]
        return [
            (each, own)
            for each, own in pairs
            if own in each.module.globals and self._key(each, own) == self._key(side, name)
        ]

    def _key(self, side: Execution, name: str) -> Hashable:
        if side is self.new and name in self.renamed:
            return self._key(self.old, self.renamed[name])
        variable = side.module.globals.get(name)
        if variable and variable.internal and variable.constant:
            return (name, initial_value(side.module, variable))
        return name

    def _declare(self, side: Execution, name: str) -> int:
        objects, key, variable = self.objects, self._key(side, name), side.module.globals.get(name)
        known = objects.knows(key)
        if variable is None:
            id_ = objects.add(key, 1, 1, is_visible=True)
            objects.functions[id_] = objects.constants[id_] = None
            func = side.module.functions[name]
            prototype = side.subject.prototype(func)
            has_attributes = prototype.function or prototype.result or any(prototype.params)
            if not func.is_external or is_library_name(name) or has_attributes:
                objects.described[id_] = None
            if find(prototype.function, "unnamed_addr"):
                objects.mergeable.add(id_)
            objects.names.setdefault(id_, name)
            return id_
        both = self._both(side, name)
        hides = [_is_private(each.module, own) and own not in self._uses[each].taken for each, own in both]
        is_unwritten = all(hides) and not any(own in self._uses[each].written for each, own in both)
        is_constant = side.subject.is_read_only(name) or (is_unwritten and not self._may_be_excerpt)
        is_open = variable.external or variable.weak or variable.common
        size, align = side.module.layout.size(variable.type), side.subject.alignment(name)
        if known is not None and (
            objects.sizes.get(known, size) != size
            or (known in objects.constants) != is_constant
            or any(each.module.globals[own].thread_local != variable.thread_local for each, own in both)
        ):
            raise Unsupported(f"the two sides declare @{name} differently")
        if known is not None and objects.alignments[known] > align:
            raise Unsupported(f"the second side aligns @{name} less than the first")
        id_ = objects.add(key, None if is_open else size, align, is_visible=not all(hides))
        objects.names.setdefault(id_, name)
        if is_open:
            actual = side.universe.size(z3.BitVecVal(id_, OBJECT_BITS))
            side.universe.axioms.append(z3.UGE(actual, size))
            if size:
                side.doubt(actual != size, f"@{name} may be larger than it is declared")
        if is_constant:
            objects.constants[id_] = None
        if is_constant and find(side.subject.variable(name), "unnamed_addr"):
            objects.mergeable.add(id_)
        if all(hides):
            objects.hidden[id_] = None
            if not any(own in self._uses[each].read for each, own in both):
                (self._seem_unread if self._may_be_excerpt else self.unread).add(id_)
        elif variable.internal and not is_constant and (any(hides) or len(both) == 1):
            self.unsure.add(id_)
        return id_

    def _fill(self, side: Execution, name: str, id_: int) -> None:
        variable = side.module.globals.get(name)
        if variable is None or variable.external or variable.weak or variable.common:
            return
        if id_ in self.objects.constants:
            side.memory.initial[id_] = _table(side, variable)
            targets = [to.name for _, to in variable.contents(side.module.layout).addresses]
            side.memory.hold(self.objects.pointer(id_), frozenset(side.symbols[to] for to in targets))
        elif variable.internal:
            self._first_values.setdefault(id_, _table(side, variable))

    def labels(self) -> list[dict[str, str]]:
        """For each side, what the first calls each of its symbols that can be seen."""
        names = self.objects.names
        return [
            {name: names[id_] for name, id_ in side.symbols.items() if id_ not in self.unread}
            for side in (self.old, self.new)
        ]

    def doubts(self, probe: Scalar) -> Iterator[tuple[Expr, str]]:
        """Memory is taken to hold anything on entry, which is more than can be said of some globals."""
        objects, into_private = self.objects, "a pointer may be into a private global"
        tables = self.old.memory.initial.keys() & objects.names.keys()
        for at, _ in objects.read_on_entry:
            if OUTSIDE in at.candidates:
                yield is_among(at, tables - at.candidates), "a pointer may be into a constant"
                yield is_among(at, self.unsure - at.candidates), into_private
            for id_, first_value in self._first_values.items():
                if id_ in at.candidates or OUTSIDE in at.candidates:
                    cell, is_it = objects.outside(at), is_among(at, [id_])
                    if number(at.term) is not None or objects.sizes[id_] <= _MAX_TABLE:
                        is_it = all_of(is_it, z3.Or(cell.bits != first_value(at.term).bits, cell.poison != 0))
                    yield is_it, f"the private @{objects.names[id_]} may never hold what it would have to"
        yield is_among(probe, self._seem_unread), "only a private global that nothing reads differs"
        for value in self.old.universe.inputs:
            yield any_of(*(value.object == id_ for id_ in self.unsure)), into_private
        taken = [functions_taken(side.module, side.subject.reached) for side in (self.old, self.new)]
        if any(_is_private(self.old.module, name) for name in taken[0] - taken[1]) and taken[1] - taken[0]:
            yield z3.BoolVal(True), "a private function may have been renamed"
        exposed = [step.instr.args[0] for step in self.old.steps if step.instr.op is ops.PTRTOINT]
        functions = self.old.module.functions
        if any(taken[0] or (isinstance(each, Symbol) and each.name in functions) for each in exposed):
            yield z3.BoolVal(True), "the address of a function may be more aligned"

    def check_contents(self, pointers_go_out: bool) -> None:
        """A constant that is read by name holds what each side says. All else is taken to be alike."""
        old, new, layout = self.old, self.new, self.old.module.layout
        theirs = {id_: name for name, id_ in new.symbols.items()}
        pointed_at = {
            side.symbols[target.name]
            for side in (old, new)
            for name in side.symbols.keys() & side.module.globals.keys()
            for _, target in side.module.globals[name].contents(layout).addresses
        }
        for name, id_ in old.symbols.items():
            if name not in old.module.globals or id_ not in theirs:
                continue
            one, other = old.module.globals[name], new.module.globals.get(theirs[id_])
            if other is not None and initial_value(old.module, one) == initial_value(new.module, other):
                continue
            is_lost = any(side.may_use_any_address or side.memory.holds(id_) for side in (old, new))
            is_table = all(id_ in side.memory.initial for side in (old, new))
            if not is_table or pointers_go_out or is_lost or id_ in pointed_at:
                raise Unsupported(f"the two sides define @{name} differently")


def _is_private(module: Module, name: str) -> bool:
    attributes = module.attributes_of(name)
    return "internal" in attributes and attributes.isdisjoint(("keep", "available_externally"))


def _renamed(old: Execution, new: Execution) -> dict[str, str]:
    def left_over(side: Execution, other: Execution) -> dict[str, Hashable]:
        found: dict[str, Hashable] = {}
        for name in side.subject.reached:
            variable, partner = side.module.globals.get(name), other.module.globals.get(name)
            if variable is None or not variable.internal:
                continue
            contents = initial_value(side.module, variable)
            is_same = (
                partner is not None
                and name in other.subject.reached
                and initial_value(other.module, partner) == contents
            )
            if (variable.constant and not is_same) or partner is None:
                found[name] = contents, variable.constant
        return found

    unpaired, renamed = left_over(old, new), {}
    for name, contents in left_over(new, old).items():
        if partner := next((each for each, theirs in unpaired.items() if theirs == contents), None):
            renamed[name] = partner
            del unpaired[partner]
    return renamed


def _table(side: Execution, variable: Global) -> CellAt:
    layout = side.module.layout
    contents = variable.contents(layout)
    parts = {at + n: (target, n) for at, target in contents.addresses for n in range(layout.pointer_size)}

    def known(offset: int) -> Cell:
        if offset not in parts:
            return Cell(z3.BitVecVal(contents.data[offset] if offset < len(contents.data) else 0, 8))
        target, n = parts[offset]
        pointer = moved(side.objects.pointer(side.symbols[target.name]), target.offset)
        return Cell(byte_of(side.universe.address(pointer), side.objects.offset(n)), CLEAN, pointer.object)

    def cell(offset: Expr) -> Cell:
        if (place := number(offset)) is not None:
            return known(place)
        if len(contents.data) > _MAX_TABLE:
            raise Unsupported("a large constant is read at a computed place")
        result = Cell(CLEAN)
        for n, byte in enumerate(contents.data):
            if byte or n in parts:
                result = result.instead(offset == n, known(n))
        return result

    return cell


def _uses(module: Module) -> _Uses:
    uses = _Uses(set(), set(), set(module.roots()))
    for variable in module.globals.values():
        uses.taken.update(target.name for _, target in variable.contents(module.layout).addresses)
    for func in module:
        for instr in func.instructions():
            for arg in instr.args:
                if isinstance(arg, Symbol) and arg.name not in uses.taken and _is_private(module, arg.name):
                    _follow(uses, arg, instr)
    return uses


def _follow(uses: _Uses, symbol: Symbol, first: Instr) -> None:
    pending: list[tuple[Value, Instr]] = [(symbol, first)]
    seen: set[Value] = set()
    while pending:
        value, instr = pending.pop()
        op, positions = instr.op, instr.positions_of(value)
        steps = instr.place.steps if isinstance(instr, PlaceInstr) else ()
        is_copied = op in (ops.MEMCPY, ops.MEMMOVE) and 1 in positions
        if op in (ops.LOAD, ops.PLACE_READ) or is_copied or any(isinstance(step, Deref) for step in steps):
            uses.read.add(symbol.name)
        if op in (ops.STORE, ops.PLACE_WRITE, ops.MEMSET, ops.MEMCPY, ops.MEMMOVE):
            if positions[0] == 0:
                uses.written.add(symbol.name)
            if op in (ops.STORE, ops.PLACE_WRITE) and positions[-1] > 0:
                uses.taken.add(symbol.name)
        elif op in _DERIVES and instr.reg not in seen:
            seen.add(instr.reg)
            pending += [(instr.reg, user) for user in instr.reg.uses]
        elif op not in (*_DERIVES, ops.LOAD, ops.PLACE_READ, *ops.INT_COMPARISONS):
            uses.taken.add(symbol.name)
