"""Where a variable of the source is, at one place in a run.

No pass keeps track of variables. The program as written says which value a variable has at each
instruction, and registers keep their names. What remains is to know when a register of that name
still holds that very value, which depends on what the passes may have done: see `Fidelity`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Final, TypeAlias

from irnb.analysis.accesses import READS
from irnb.analysis.calls import callees_of
from irnb.analysis.loops import loop_forest
from irnb.analysis.reaching_values import Merge, Reaching, ReachingValues, Unknown
from irnb.analysis.variables import (
    Position,
    SourceVariables,
    holder_of,
    is_version_of,
    named_values,
    position,
    stem,
    variables_of,
)
from irnb.frontend import formats
from irnb.ir import ops
from irnb.ir.function import Form, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.module import Module
from irnb.ir.origin.prototype import Variable, is_scalar
from irnb.ir.semantics.meaning import Datum, datum_of
from irnb.ir.values import Const, Local, Reg, Value
from irnb.runtime.debugger.lines import Activation

if TYPE_CHECKING:
    from irnb.runtime.debugger.subject import Subject

# These remove and replace instructions, but move none, and leave all stores to memory that stays.
_KEEP_ORDER: Final = frozenset(
    {"ssa", "promote", "sroa", "fold", "sccp", "dce", "simplify-cfg", "inline", "remove-unused", "ranges"}
    | {"tail-recursion", "unfold", "drop-assumptions", "lower-places", "divide"}
)
_ONLY_PROMOTE: Final = _KEEP_ORDER - {"inline", "tail-recursion", "unfold"}


class Fidelity(IntEnum):
    REORDERED = 0  # only constants, parameters, and values that a call computes at most once
    MERGED = 1  # as below, but a recursive function's frame may stand for several of its calls
    IN_ORDER = 2  # memory is up to date, and so is each register that is left
    AS_WRITTEN = 3

    @staticmethod
    def after(passes: Sequence[str] | None) -> Fidelity:
        """None stands for passes that nobody knows."""
        names = {name.partition("<")[0] for name in passes or ()}
        if passes is None or not names <= _KEEP_ORDER:
            return Fidelity.REORDERED
        return (
            Fidelity.AS_WRITTEN
            if not names
            else Fidelity.IN_ORDER
            if names <= _ONLY_PROMOTE
            else Fidelity.MERGED
        )


class Missing(Enum):
    UNSET = "not set yet"
    LOST = "optimized out"
    STALE = "its memory may be out of date"
    UNTRACKED = "not tracked in machine code"


@dataclass(frozen=True, slots=True)
class InMemory:
    pointer: int


@dataclass(frozen=True, slots=True)
class Held:
    """`holder` names the register, or is empty for a constant."""

    datum: Datum
    holder: str = ""


Whereabouts: TypeAlias = InMemory | Held | Missing


def as_written(module: Module, target: str | None = None) -> Module | None:
    """The module that the source of `module` gives, before any pass or edit. Nobody may edit it."""
    if all(func.is_as_imported for func in module) and target in (None, module.abi):
        return module if module.prototypes else None
    if module.recipe is not None and module.abi is not None:
        return module.recipe.read(target or module.abi)
    sources = {func.location.source for func in module if func.location}
    if len(sources) == 1 and module.prototypes and formats.detect(source := sources.pop()) == "place":
        return formats.read(source, "place")
    return None


class Locator:
    """`written` is what `as_written` gives, and `fidelity` says what has been made of it since."""

    def __init__(self, written: Module, fidelity: Fidelity) -> None:
        self.written, self.fidelity = written, fidelity
        self._owners = SourceVariables(written)
        self._functions: dict[str, _Written] = {}

    def source_function(self, call: Activation) -> Function | None:
        """The function whose line the call has reached, which may have been inlined into it."""
        own = self.written.functions.get(call.function)
        if own is None or own.is_external or (call.instr and not self._as_written(own).originals(call.instr)):
            return self._owners.owner(call.instr.location) if call.instr else None
        return own

    def variables(self, call: Activation, subject: Subject) -> Iterator[tuple[Variable, Whereabouts]]:
        """Those that are in scope, in the order of their declarations."""
        if call.instr is None or (func := self.source_function(call)) is None:
            return
        written, fidelity = self._as_written(func), self.fidelity
        is_own = is_version_of(call.function, func.name) and (
            fidelity >= Fidelity.IN_ORDER or not written.is_recursive
        )
        originals = written.originals(call.instr)
        for variable in variables_of(func):
            holder = holder_of(variable, written.values)
            if holder is None or not originals or not written.is_in_scope(variable, originals[0]):
                continue
            values = {written.value(variable, holder, instr) for instr in originals}
            value = values.pop() if len(values) == 1 else Unknown.OPAQUE
            if value is Unknown.UNSET:
                yield variable, Missing.UNSET
            elif (
                is_own
                and variable.is_in_memory
                and (found := self._in_memory(holder, written, call, subject))
            ):
                yield variable, found
            elif isinstance(value, Const) and is_scalar(variable.type) and not _is_address(variable, holder):
                yield variable, Held(datum_of(value, written.func.module.layout.pointer_size * 8))
            else:
                is_usable = is_own and is_scalar(variable.type) and not _is_address(variable, holder)
                found = self._in_register(value, written, call, subject) if is_usable else None
                yield (
                    variable,
                    found or (Missing.UNTRACKED if fidelity is Fidelity.AS_WRITTEN else Missing.LOST),
                )

    def _as_written(self, func: Function) -> _Written:
        if func.name not in self._functions:
            self._functions[func.name] = _Written(func)
        return self._functions[func.name]

    def _in_memory(
        self, holder: Value, written: _Written, call: Activation, subject: Subject
    ) -> Whereabouts | None:
        if isinstance(holder, Local):
            pointer: Datum | None = subject.address_of_local(call, holder)
        else:
            held = self._in_register(holder, written, call, subject)
            pointer = held.datum if held else None
        if not isinstance(pointer, int):
            return None
        return Missing.STALE if self.fidelity is Fidelity.REORDERED else InMemory(pointer)

    def _in_register(
        self, value: Reaching, written: _Written, call: Activation, subject: Subject
    ) -> Held | None:
        func = subject.function(call)
        is_reordered = self.fidelity is Fidelity.REORDERED
        if func.form is not Form.SSA:
            return None
        if isinstance(value, Merge) and not is_reordered:
            phis = [phi for block in func.blocks if block.name == value.block.name for phi in block.phis]
            wanted = value.local.name, value.local.content, position(value.block.location)
            regs = [
                phi.reg for phi in phis if (stem(phi.reg.name), phi.type, position(phi.location)) == wanted
            ]
        elif isinstance(value, Reg):
            regs = (
                [*func.params] if value.instr is None else [i.result for i in func.instructions() if i.result]
            )
            regs = [reg for reg in regs if reg.name == value.name and reg.type is value.type]
            regs = [reg for reg in regs if not is_reordered or written.is_computed_once_as(value, reg)]
        else:
            return None
        return subject.read_register(call, regs[0]) if len(regs) == 1 else None


def _is_address(variable: Variable, holder: Value) -> bool:
    """Whether a register holds its address, as for an `inout` parameter."""
    return variable.is_in_memory and not isinstance(holder, Local)


class _Written:
    """One function as written."""

    def __init__(self, func: Function) -> None:
        self.func, self.values, self._reaching = func, named_values(func), ReachingValues(func)
        self._by_position: dict[Position | None, list[Instr]] = {}
        for instr in func.instructions():
            if instr.op is not ops.PHI:
                self._by_position.setdefault(position(instr.location), []).append(instr)
        # The lines of LLVM text are not those of the C that its metadata describes.
        self._has_scopes = func.imported is None or func.imported.text.c is not None

    @cached_property
    def is_recursive(self) -> bool:
        functions, reached, pending = self.func.module.functions, set[str](), [self.func.name]
        while pending:
            fresh = set(callees_of(functions[pending.pop()])) - reached
            reached |= fresh
            pending += fresh
        return self.func.name in reached

    def originals(self, instr: Instr) -> list[Instr]:
        """The instructions that a later one may have come from."""
        there = self._by_position.get(position(instr.location), [])
        return [each for each in there if each.id == instr.id] or there

    def is_in_scope(self, variable: Variable, instr: Instr) -> bool:
        at, scope = instr.location, variable.scope
        if variable.name.startswith("__vla_expr"):  # clang's own, for the length of an array
            return False
        if not (at and scope and self._has_scopes):
            return True
        return scope.start <= (at.line, at.column) <= scope.end

    def value(self, variable: Variable, holder: Value, instr: Instr) -> Reaching:
        if not isinstance(holder, Local):
            is_set = holder.instr is None or self._reaching.dominates(holder.instr, instr)
            return self._reaching.through_reads(holder) if is_set else Unknown.UNSET
        value = self._reaching.at(holder, instr)
        if (
            variable.scope
            and self._has_scopes
            and self._is_of_an_earlier_iteration(variable.scope.start, value, instr)
        ):
            return Unknown.UNSET
        return self._reaching.through_reads(value)

    def _is_of_an_earlier_iteration(self, declared: tuple[int, int], value: Reaching, instr: Instr) -> bool:
        """A variable that is declared in a loop is a new one each time round, though it has the same slot."""
        if not isinstance(value, Merge):
            return False
        loop, first = (
            loop_forest(self.func).innermost[value.block.id],
            self._reaching.first_write(value.local),
        )
        if first and first.location and (first.location.line, first.location.column) <= declared:
            return not self._reaching.precedes(first, instr)  # this is its initializer
        start = value.block.instrs[0].location
        return bool(loop and loop.header is value.block and start and start.line < declared[0])

    def is_computed_once_as(self, value: Reg, later: Reg) -> bool:
        """Whether `value` is in no loop, and a register of the optimized code is computed as it is."""
        before, after = value.instr, later.instr
        if before is None or after is None:
            return before is after
        if isinstance(before, Phi) or (before.id, before.op) != (after.id, after.op):
            return False
        if any(loop_forest(each.func).depth[each.parent.id] for each in (before, after)):
            return False
        # A pass may reuse an instruction for another value, as in regrouping a sum.
        operands = [str(self._reaching.through_reads(arg)) for arg in before.args]
        return before.op is ops.CALL or before.op in READS or operands == list(map(str, after.args))
