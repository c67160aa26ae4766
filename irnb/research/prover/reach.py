"""What one call of an unknown function is given and may touch, and how two such calls compare."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Final

import z3

from irnb.frontend.llvm.annotations import READ, WRITE, Attributes, find
from irnb.ir.instructions import Call
from irnb.ir.signature import Passing
from irnb.ir.types import VOID, Type
from irnb.research.prover.differences import differs, struct_differs
from irnb.research.prover.objects import Objects, is_among, same_object
from irnb.research.prover.values import (
    FALSE,
    LOCAL,
    TRUE,
    Expr,
    Scalar,
    Symbolic,
    all_of,
    any_of,
    leaves,
    negate,
    scalar,
    settle,
)

if TYPE_CHECKING:
    from irnb.research.prover.execution import Execution

FREE: Final = 4  # beside READ and WRITE
CAPTURE: Final = 8


@dataclass(frozen=True, slots=True, eq=False)
class Reach:
    """What a callee may do: through each pointer that it is given, to inaccessible memory, and to `other`.

    Other memory is all that a caller can point to, the private globals, and the locals that are `captured`.
    """

    pointers: tuple[tuple[Scalar, Mapping[int, Expr]], ...]
    inaccessible: int
    other: int
    captured: Mapping[int, Expr]

    def allows(self, objects: Objects, kind: int, at: Scalar) -> Expr:
        found = [all_of(may[kind], same_object(at, pointer)) for pointer, may in self.pointers]
        if self.other & kind:
            if min(at.candidates, default=LOCAL) < LOCAL:
                found.append(TRUE if max(at.candidates) < LOCAL else z3.ULT(at.object, LOCAL))
            calls_back = negate(objects.reading("lenient"))  # there may be no function for it to call
            found += [all_of(is_among(at, objects.hidden), calls_back), is_among(at, self.captured)]
        if (allowed := any_of(*found)) is FALSE:
            return FALSE
        return all_of(allowed, negate(objects.is_constant(at)))

    def without_writes(self) -> Reach:
        pointers = tuple((pointer, {**may, WRITE: FALSE, FREE: FALSE}) for pointer, may in self.pointers)
        return Reach(pointers, self.inaccessible & READ, self.other & READ, self.captured)

    def does(self, kind: int) -> bool:
        """Whether the callee may read, or write, anything at all."""
        is_through_pointer = any(may[kind] is not FALSE for _, may in self.pointers)
        return is_through_pointer or bool((self.inaccessible | self.other) & kind)


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    """One call: `args` has the bytes of what is passed by value, and `now` counts the writes before it."""

    instr: Call
    guard: Expr
    name: str
    target: Scalar
    args: tuple[Symbolic, ...]
    passing: tuple[Passing, ...]
    reach: Reach
    claims: frozenset[str]
    convention: frozenset[str]
    attributes: Attributes
    now: int

    def is_like(self, other: Request) -> bool:
        one, another = self.instr.type, other.instr.type
        return self._shape() == other._shape() and (one is another or VOID in (one, another))

    def objection_to(self, other: Request) -> str:
        """Why the other call may not stand for this one, by the words that are only compared."""
        if more := other.claims - self.claims:
            return f"it has no model of {min(more)}, which only the second side promises"
        if odd := self.convention ^ other.convention:
            return f"only one of the calls has {min(odd)}"
        return ""

    def _shape(self) -> tuple[list[list[Type]], list[Passing]]:
        types = [[leaf.type for leaf in leaves(arg)] for arg in self.args]
        return types, [each._replace(extend="") for each in self.passing]


def same_callee(execution: Execution, one: Request, other: Request) -> Expr:
    if one.name and other.name:
        return TRUE if one.name == other.name else FALSE
    return settle(execution.universe.address(one.target) == execution.universe.address(other.target))


def arguments_differ(old: Execution, before: Request, new: Execution, after: Request) -> Expr:
    """An argument that is extended to 32 bits has more bits than its type shows."""
    found = []
    for position, (arg, other) in enumerate(zip(before.args, after.args, strict=True)):
        was, now, maker = (
            before.passing[position],
            after.passing[position],
            before.instr.args[position + 1].instr,
        )
        # Clang marks each argument as noundef, unless it is a part of a struct.
        is_scalar = was.byval is None and maker and find(old.subject.exact.marks.get(maker, ()), "noundef")
        found.append((differs if is_scalar else struct_differs)(old, arg, new, other))
        if was.extend and was.extend != now.extend:
            found.append(all_of(negate(scalar(arg).poison), scalar(arg).term < 0 if now.extend else TRUE))
        elif now.extend and not was.extend:  # harmless to the machine, but not the same convention
            found.append(negate(old.reading("lenient")) if old.setting.is_llvm else FALSE)
    return any_of(*found)


def promises_more(objects: Objects, before: Reach, after: Reach, probe: Scalar) -> Expr:
    """Whether a callee can keep within the first reach, and not within the second."""
    if before.inaccessible & ~after.inaccessible:
        return TRUE
    after, found = replace(after, captured=before.captured), []
    for (_, was), (_, now) in zip(before.pointers, after.pointers, strict=True):
        found += [all_of(was[kind], negate(now[kind])) for kind in was if not was[kind].eq(now[kind])]
    if before.other & ~after.other:
        for kind in (READ, WRITE, FREE):
            found.append(
                all_of(before.allows(objects, kind, probe), negate(after.allows(objects, kind, probe)))
            )
    return any_of(*found)
