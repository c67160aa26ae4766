"""Alias analysis: whether two accesses can touch the same byte, and why.

Two addresses with one base are compared by their offsets and indices. Otherwise the question is
whether they can be in one object, which depends on where each pointer comes from and on whether
the object's address has escaped. These are the rules of LLVM's basic alias analysis; types are
never a reason.

An answer is for one moment: a register that both addresses use is taken to have one value. So a
caller that follows a back edge must stop where a register of the address is defined.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import Final, Literal

from irnb.analysis.accesses import Access, memory_accesses, pointers_in
from irnb.analysis.addresses import Span, Term, place_spans, span_at
from irnb.analysis.effects import ERRNO, ESCAPED, EVERYWHERE, Footprint, ModuleEffects
from irnb.ir import ops
from irnb.ir.function import Function
from irnb.ir.instructions import Instr, PlaceInstr
from irnb.ir.values import Const, Local, Symbol, Value, Variable


@dataclass(frozen=True, slots=True)
class Answer:
    """`must` means that the two certainly share a byte."""

    verdict: Literal["no", "may", "must"]
    reason: str


_EMPTY: Final = Answer("no", "one of them has no bytes")
_OFFSETS: Final = Answer("no", "they are at different offsets from one base")
_BOUNDS: Final = Answer("no", "an index cannot leave its array, and they are in different parts")
_STRIDES: Final = Answer("no", "whatever the indices are, they are different parts of an element")
_INDICES: Final = Answer("no", "their indices differ by a constant")
_OBJECTS: Final = Answer("no", "they are in different objects")
_YOUNGER: Final = Answer("no", "a parameter cannot point to an object that is made during the call")
_HIDDEN: Final = Answer("no", "the address of one never escapes, so the other pointer cannot reach it")
_TOO_LARGE: Final = Answer("no", "one is larger than the whole object that the other is in")
_SAME: Final = Answer("must", "they are the same bytes")
_INSIDE: Final = Answer("must", "one is a part of the other")
_PARTLY: Final = Answer("must", "they overlap in part")
_ANY_INDEX: Final = Answer("may", "it depends on the indices")
_ANY_SIZE: Final = Answer("may", "it depends on a size")
_ONE_OBJECT: Final = Answer("may", "they may be in the same object, at an unknown distance")
_UNKNOWN: Final = Answer("may", "nothing is known of where one pointer points, and the other is in its reach")

_INT_SIZE: Final = 4


@dataclass(eq=False, slots=True)
class Origin:
    """What a pointer was computed from. If it is `identified`, it is the start of an object.

    A `fresh` object is made during the call, and one `in_frame` dies with it. A `hidden` one is
    reached only through pointers that are seen to come from it. `size` bytes are always there.
    """

    root: Value
    identified: bool = False
    fresh: bool = False
    in_frame: bool = False
    hidden: bool = False
    constant: bool = False
    external: bool = False
    is_param: bool = False
    size: int | None = None


class Aliases:
    """Answers for one function. They stay true while a pass removes or moves its accesses."""

    def __init__(self, func: Function, effects: ModuleEffects) -> None:
        self.func, self.effects, self.layout = func, effects.seen_from(func), func.module.layout
        self.in_block, self._pointers = memory_accesses(func), pointers_in(func)
        self._origins: dict[Value, tuple[Origin, ...]] = {}
        self._of_root: dict[Value, Origin] = {}

    @cached_property
    def _is_reentered(self) -> bool:
        """After a longjmp the frame is read again, along an edge that the graph does not have."""
        return self.func.calls_returns_twice()

    def query(self, a: Instr, b: Instr) -> Answer:
        """Compare two loads, stores or places."""
        if a is b:
            return _SAME
        return self.compare(self.span_of(a), self.span_of(b))

    def span_of(self, instr: Instr) -> Span:
        if isinstance(instr, PlaceInstr):
            return place_spans(instr, self.layout)[-1]
        type_ = instr.type if instr.op is ops.LOAD else instr.args[1].type
        return span_at(instr.args[0], self.layout.stored_size(type_), self.layout)

    # Two spans

    def compare(self, a: Span, b: Span) -> Answer:
        if a.size == 0 or b.size == 0:
            return _EMPTY
        if a.base is b.base:
            return _by_distance(a, b) if a.terms == b.terms else self._by_indices(a, b)
        return self._by_objects(a.base, a.size, b.base, b.size)

    def _by_objects(self, a: Value, a_size: int | None, b: Value, b_size: int | None) -> Answer:
        answer = _OBJECTS
        for x in self.origins(a):
            for y in self.origins(b):
                if x is y:
                    return _ONE_OBJECT
                if x.identified and y.identified and not (x.external and y.external):
                    answer = _OBJECTS
                elif (x.fresh and y.is_param) or (y.fresh and x.is_param):
                    answer = _YOUNGER
                elif x.hidden or y.hidden:
                    answer = _HIDDEN
                elif (x.size is not None and x.size < (b_size or 0)) or (
                    y.size is not None and y.size < (a_size or 0)
                ):
                    answer = _TOO_LARGE
                else:
                    return _UNKNOWN
        return answer

    def _by_indices(self, a: Span, b: Span) -> Answer:
        if a.size is None or b.size is None:
            return _ANY_SIZE
        if a.lowest is not None and b.lowest is not None:
            distance = b.lowest - a.lowest
            if a.size + _sweep(a, 0) <= distance or b.size + _sweep(b, 0) <= -distance:
                return _BOUNDS
            for stride, _ in a.arrays + b.arrays:
                if stride and a.size + _sweep(a, stride) <= distance % stride <= stride - b.size - _sweep(
                    b, stride
                ):
                    return _STRIDES
        # The distance is a constant plus a multiple of `stride`. Where an address can wrap
        # around, that holds only for a power of two.
        different, width = a.terms ^ b.terms, self.layout.pointer_size * 8
        stride = gcd(*[term.scale for term in different])
        is_exact = all(term.value.type.bits + term.scale.bit_length() < width - 8 for term in different)
        if not is_exact:
            stride &= -stride
        distance = b.offset - a.offset
        if not stride or abs(distance) >> (width - 8):
            return _ANY_INDEX
        if a.size <= distance % stride <= stride - b.size:
            return _STRIDES
        if is_exact and len(different) == 2 and max(a.size - distance, b.size + distance) <= stride:
            if len(a.terms) == len(b.terms) and _never_equal(*different):
                return _INDICES
        return _ANY_INDEX

    # A span and an access, which may be a call

    def may_write(self, access: Access, span: Span) -> bool:
        if access.span is None:
            return self._reaches(access.instr, self.effects.of(access.instr).writes, span)
        return access.writes and self.compare(access.span, span).verdict != "no"

    def may_read(self, access: Access, span: Span) -> bool:
        if access.span is None:
            return self._reaches(access.instr, self.effects.of(access.instr).reads, span)
        return not access.writes and self.compare(access.span, span).verdict != "no"

    def always_continues(self, access: Access) -> bool:
        """Whether what follows is certain to run, with nothing seen from outside before it does."""
        if access.span is None:
            return access.instr.block is None or self.effects.of(access.instr).returns
        return not access.instr.flags & ops.VOLATILE

    def _reaches(self, call: Instr, footprint: Footprint, span: Span) -> bool:
        reach, names = footprint.reach, footprint.names
        for origin in self.origins(span.base):
            root = origin.root
            if isinstance(root, Symbol) and (reach == EVERYWHERE or root.name in names):
                return True
            if origin.hidden:
                continue
            if reach >= ESCAPED:
                return True
            if not origin.identified or origin.external:
                if (reach == ERRNO and (span.size or 0) <= _INT_SIZE) or not names <= self.effects.private:
                    return True
        return any(
            self._by_objects(call.args[position + 1], None, span.base, span.size).verdict != "no"
            for position in footprint.positions
        )

    # Objects

    def is_constant(self, span: Span) -> bool:
        origins = self.origins(span.base)
        return origins[0].constant and all(origin.constant for origin in origins)

    def is_in_frame(self, span: Span) -> bool:
        origins = self.origins(span.base)
        return origins[0].in_frame and all(origin.in_frame for origin in origins)

    def is_always_valid(self, span: Span) -> bool:
        """Whether reading it is defined at any time, which lets the read be made early."""
        origin = self.origins(span.base)[0]
        if origin.root is not span.base or origin.size is None or span.size is None or span.terms:
            return False
        return 0 <= span.offset <= origin.size - span.size

    def origins(self, pointer: Value) -> tuple[Origin, ...]:
        found = self._origins.get(pointer)
        if found is None:
            roots = self._pointers.roots(pointer)
            for root in roots:
                if root not in self._of_root:
                    self._of_root[root] = self._describe(root)
            found = self._origins[pointer] = tuple([self._of_root[root] for root in roots])
        return found

    def _describe(self, root: Value) -> Origin:
        origin = Origin(root)
        if isinstance(root, Symbol):
            variable = self.func.module.globals.get(root.name)
            origin.identified, origin.hidden = True, root.name in self.effects.private
            origin.constant = root.name in self.effects.constant
            origin.external = variable is None or variable.external
            if variable is not None and not variable.external:
                origin.size = self.layout.size(variable.type)
            return origin
        if isinstance(root, Local):
            origin.in_frame, origin.size = True, self.layout.size(root.content)
        elif root.instr is None and root in self.func.params:
            assert isinstance(root, Variable)
            position = next(n for n, param in enumerate(self.func.params) if param is root)
            origin.size = self.func.signature.params[position].passing.byval
            origin.in_frame = origin.size is not None
            origin.is_param = not origin.in_frame
        elif root.instr is not None and root.instr.op is ops.ALLOCA:
            origin.identified = origin.fresh = origin.in_frame = True
            return origin  # never hidden, since a stack_restore ends it without naming it
        if origin.in_frame or self.effects.is_fresh(root):
            assert isinstance(root, Variable)
            origin.identified = origin.fresh = True
            origin.hidden = not self._is_reentered and not self._pointers.escapes(
                root, root.uses, self.effects.keeps, by_return=False
            )
        return origin


def _by_distance(a: Span, b: Span) -> Answer:
    if a.offset > b.offset:
        a, b = b, a
    distance = b.offset - a.offset
    if a.size is not None and a.size <= distance:
        return _OFFSETS if distance < 1 << 30 else _ONE_OBJECT  # an address can wrap around
    if a.size is None or b.size is None:
        return _ANY_SIZE
    if not distance and a.size == b.size:
        return _SAME
    return _INSIDE if not distance or distance + b.size <= a.size else _PARTLY


def _sweep(span: Span, modulus: int) -> int:
    """How far its indices can move a place, leaving out those that move it by multiples of `modulus`."""
    return sum(most for stride, most in span.arrays if not modulus or stride % modulus)


def _never_equal(a: Term, b: Term) -> bool:
    """Whether two terms are `x` and `x + c`, scaled and extended alike, if the sum wraps or not."""

    def split(value: Value) -> tuple[Value, int]:
        instr = value.instr
        if instr is not None and instr.op is ops.ADD and instr.args and isinstance(instr.args[1], Const):
            return instr.args[0], instr.args[1].bits
        return value, 0

    (x, x_plus), (y, y_plus) = split(a.value), split(b.value)
    return a.scale == b.scale and a.signed == b.signed and x is y and x_plus != y_plus


def aliases(func: Function, whole: bool = True) -> Aliases:
    """For one function. To go through a module, share one `ModuleEffects`."""
    return Aliases(func, ModuleEffects(func.module, whole))
