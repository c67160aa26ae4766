"""What a function promises about all that happens while it runs.

`memory(...)`, and `readonly` and its kin on a parameter, limit accesses. `noalias` says that what is
reached through one pointer, and written at all, is reached through no other. `captures(none)` says that
a pointer does not outlive the call. To check them, a pointer remembers the parameters that it is based on.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Final, Literal, TypeAlias

import z3

from irnb.frontend.llvm import vocabulary
from irnb.frontend.llvm.annotations import READ, WRITE, Attribute, Attributes, Prototype, find
from irnb.research.prover.objects import is_among, same_object
from irnb.research.prover.values import (
    FALSE,
    UNBASED,
    UNTRACED,
    Expr,
    Scalar,
    all_of,
    any_of,
    negate,
    settle,
)

if TYPE_CHECKING:
    from irnb.research.prover.execution import Execution

Capture: TypeAlias = Literal["stored", "returned", "exposed", "passed", "compared", "compared with null"]

ANY: Final = READ | WRITE
_OLDER: Final = {
    "readnone": (0, 0, 0),
    "readonly": (READ, READ, READ),
    "writeonly": (WRITE, WRITE, WRITE),
    "argmemonly": (ANY, 0, 0),
    "inaccessiblememonly": (0, ANY, 0),
    "inaccessiblemem_or_argmemonly": (ANY, ANY, 0),
}
_FOLLOWED: Final = ("noalias", "captures", "nocapture", "readnone", "readonly", "writeonly", "nofree")
# What only an unknown function could break. Each is taken on trust where the first side says it too.
_CLAIMS: Final = vocabulary.CONVENTIONS | {
    *("nosync", "norecurse", "nocallback", "mustprogress", "allocsize", "noalias", "dead_on_unwind", "inreg")
}


@dataclass(frozen=True, slots=True)
class Effects:
    """What may be done to the memory behind pointer arguments, to inaccessible memory, and to the rest."""

    argument: int = ANY
    inaccessible: int = ANY
    other: int = ANY

    @staticmethod
    def of(attributes: Attributes) -> Effects:
        effects = Effects()
        for each in attributes:
            if each.name == "memory" or each.name in _OLDER:
                effects &= Effects(*_OLDER.get(each.name, each.numbers))
        return effects

    def __and__(self, more: Effects) -> Effects:
        return Effects(
            self.argument & more.argument, self.inaccessible & more.inaccessible, self.other & more.other
        )


def access_through(attributes: Attributes) -> int:
    """What the attributes of a pointer parameter allow."""
    return Effects.of(attributes).argument


def is_uncaptured(attributes: Attributes) -> bool:
    return any(str(each) in ("nocapture", "captures(none)") for each in attributes)


def claims(prototype: Prototype) -> set[str]:
    found = {str(each) for each in prototype.function if each.name in _CLAIMS}
    found |= {f"{each} on the result" for each in prototype.result if each.name not in vocabulary.ON_VALUES}
    for position, param in enumerate(prototype.params, start=1):
        partial = [each for each in param if each.name == "captures" and not is_uncaptured(param)]
        found |= {
            f"{each} on argument {position}" for each in param if each.name in _CLAIMS or each in partial
        }
    return found


@dataclass(slots=True, eq=False)
class _Parameter:
    """`leaked` is the condition that an unknown function or an integer may hold it."""

    bit: int
    pointer: Scalar
    attributes: Attributes
    leaked: Expr = FALSE


@dataclass(frozen=True, slots=True, eq=False)
class _Access:
    guard: Expr
    at: Scalar
    size: Expr
    kind: int


class Scope:
    """One running call of a function that has a body."""

    def __init__(self, execution: Execution, prototype: Prototype) -> None:
        self.execution, self.prototype = execution, prototype
        self.effects = Effects.of(prototype.function)
        self.parameters: list[_Parameter] = []
        self._older = len(execution.storage.keys)
        self._accesses: list[_Access] = []

    def follow(self, pointer: Scalar, attributes: Attributes) -> Scalar:
        if self.effects.argument == self.effects.other and not find(attributes, *_FOLLOWED):
            return pointer
        bit = self.execution.new_bit()
        self.parameters.append(_Parameter(bit, pointer, attributes))
        return replace(pointer, based=z3.simplify(pointer.based | bit))

    def is_own(self, at: Scalar) -> Expr:
        return is_among(at, list(self.execution.storage.keys)[self._older :])

    def _is_based(self, at: Scalar, parameter: _Parameter) -> Expr:
        if at.based is UNBASED:
            return FALSE
        is_untraced = all_of(parameter.leaked, settle(at.based & UNTRACED != 0))
        if is_untraced is not FALSE:
            is_untraced = all_of(is_untraced, same_object(at, parameter.pointer))
            self.execution.doubt(is_untraced, "a pointer may or may not be based on a parameter")
        is_traced = settle(at.based & parameter.bit != 0)
        return any_of(is_traced, all_of(is_untraced, self.execution.reading("based")))

    def forbids(self, at: Scalar, kind: int) -> Iterator[tuple[Expr, Attribute, int]]:
        """Each condition under which an access breaks a promise, with that promise and what it does allow."""
        based = [self._is_based(at, each) for each in self.parameters]
        for parameter, is_based in zip(self.parameters, based, strict=True):
            if not (allowed := access_through(parameter.attributes)) & kind:
                yield is_based, find(parameter.attributes, *_OLDER) or Attribute("readnone"), allowed
        if attribute := find(self.prototype.function, "memory", *_OLDER):
            is_exempt = any_of(self.is_own(at), self.execution.objects.is_constant(at))
            is_argument, effects = any_of(*based), self.effects
            for applies, allowed in ((is_argument, effects.argument), (negate(is_argument), effects.other)):
                if not allowed & kind:
                    yield all_of(applies, negate(is_exempt)), attribute, allowed

    def forbids_freeing(self, at: Scalar) -> Expr:
        found = [self._is_based(at, each) for each in self.parameters if find(each.attributes, "nofree")]
        return any_of(*found, negate(self.is_own(at)) if find(self.prototype.function, "nofree") else FALSE)

    def check(self, guard: Expr, at: Scalar, size: Expr, kind: int) -> None:
        execution = self.execution
        for broken, attribute, allowed in self.forbids(at, kind):
            if allowed == WRITE:  # LLVM's releases differ on whether it may then be read
                execution.perhaps(guard, broken, attribute)
            else:
                execution.require(guard, broken, attribute)
        unique = [each for each in self.parameters if find(each.attributes, "noalias")]
        if not unique or set(list(execution.storage.keys)[self._older :]).issuperset(at.candidates):
            return
        for earlier in self._accesses:
            if not (kind | earlier.kind) & WRITE or (same := same_object(at, earlier.at)) is FALSE:
                continue
            gap = at.term - earlier.at.term
            overlap = all_of(
                earlier.guard, same, settle(z3.Or(z3.ULT(gap, earlier.size), z3.ULT(-gap, size)))
            )
            for each in unique:
                differs = settle(self._is_based(at, each) != self._is_based(earlier.at, each))
                execution.require(guard, all_of(overlap, differs), find(each.attributes, "noalias"))
        self._accesses.append(_Access(guard, at, size, kind))

    def is_unshared(self, at: Scalar) -> Expr:
        """Whether no unknown function may write here, since it is reached through a `noalias` pointer."""
        unique = [each for each in self.parameters if find(each.attributes, "noalias")]
        return any_of(*(all_of(self._is_based(at, each), negate(each.leaked)) for each in unique))

    def leak(self, guard: Expr, pointer: Scalar) -> None:
        for each in self.parameters:
            each.leaked = any_of(each.leaked, all_of(guard, self._is_based(pointer, each)))

    def capture(self, guard: Expr, pointer: Scalar, how: Capture) -> None:
        """LLVM does not say at which moment a capture is undefined, so no proof rests on one."""
        for each in self.parameters:
            attribute = find(each.attributes, "captures", "nocapture")
            if attribute is None or _may_capture(str(attribute), how):
                continue
            broken = self._is_based(pointer, each)
            is_plain = how in ("stored", "returned") and is_uncaptured(each.attributes)
            if is_plain and not self.execution.is_before:
                is_captured = all_of(broken, negate(pointer.poison), self.execution.reading("lenient"))
                self.execution.require(guard, is_captured, attribute)
            self.execution.perhaps(guard, broken, attribute, doubts=how in ("stored", "returned", "exposed"))


def _may_capture(text: str, how: Capture) -> bool:
    general, _, returned = text.removeprefix("captures").strip("()").partition("ret:")
    parts = set((returned if how == "returned" and returned else general).replace(",", " ").split())
    if how == "compared with null":
        return not parts.isdisjoint(("address", "address_is_null"))
    return parts.issuperset(("address",) if how == "compared" else ("address", "provenance"))
