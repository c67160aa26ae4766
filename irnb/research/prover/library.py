"""The functions of the C library that the prover knows, and the names of those that it does not."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Final

import z3

from irnb.frontend.llvm.annotations import READ, WRITE, Attribute, Prototype, find
from irnb.ir.instructions import Call
from irnb.ir.types import F32, F64, I8, I32, I64, PTR, VOID, Type
from irnb.research.prover import nans
from irnb.research.prover.objects import CLEAN, Cell, moved, same_object
from irnb.research.prover.scopes import Effects
from irnb.research.prover.values import (
    FALSE,
    TRUE,
    Expr,
    Scalar,
    Symbolic,
    all_of,
    any_of,
    choose_scalar,
    either,
    negate,
    nonzero,
    number,
    scalar,
    settle,
    with_poison,
)
from irnb.runtime.libc.table import FUNCTIONS

if TYPE_CHECKING:
    from irnb.research.prover.execution import Execution

_HEAP_ALIGN: Final = 8  # what every malloc gives to a block that is as large
_MAX_KNOWN_BYTES: Final = 1024  # of a string or a comparison; after them, the function counts as unknown
_MAX_OPEN_BYTES: Final = 8  # of those that are not constants
# With irnb's own library: the families of C, POSIX and C++ in which a compiler may know what a function does.
_RESERVED = re.compile(
    r"_.*|objc_.*|(?:mem|str|stp|wcs|wmem|pthread_|posix_|ato|hton|ntoh).*|.*(?:printf|scanf|alloc|_unlocked|64)"
    r"|f?(?:put|get)[cs]|f(?:open|dopen|close|read|write|seeko?|tello?|flush|eof|error|ileno|stat\w*|lockfile|ls.*|fs.*)"
    r"|is(?:ascii|digit)|to(?:ascii)|access|bcmp|bcopy|bzero|chmod|chown|(?:open|close)dir|ctermid|exec[lv]\w*|fork"
    r"|get(?:env|itimer|login_r|pwnam|timeofday|char)|l?stat|lchown|mkdir|mktime|p?open|pclose|p?read|p?write|readlink"
    r"|realpath|reallocf|reallocarray|remove|rename|rmdir|setitimer|system|times|tmpfile|uname|unlink|unsetenv|utimes?"
    r"|(?:a?(?:sin|cos|tan)h?|atan2|c?abs|cbrt|ceil|copysign|erfc?|exp(?:2|10|m1)?|fabs|fdim|floor|fma|fmax|fmin|fmod"
    r"|frexp|hypot|ilogb|ldexp|[lt]gamma|log(?:2|10|1p|b)?|modf|nan|nearbyint|next\w+|pow|remainder|remquo|l*rint"
    r"|l*round|roundeven|scalbl?n|sincos|sqrt|trunc)[fl]?"
)


def is_library_name(name: str) -> bool:
    return name in FUNCTIONS or _RESERVED.fullmatch(name) is not None


@dataclass(frozen=True, slots=True)
class _Use:
    """One call. `unknown` makes it as that of an unknown function, under a guard."""

    execution: Execution
    guard: Expr
    instr: Call
    unknown: Callable[[Expr], Symbolic]

    def demand(self, value: Scalar) -> Scalar:
        return scalar(
            self.execution.demand(self.guard, value, Attribute("noundef", location=self.instr.location))
        )


def call_library(
    execution: Execution, guard: Expr, instr: Call, name: str, args: Sequence[Symbolic], prototype: Prototype
) -> Symbolic | None:
    """None if it is not a known function, or is not declared as that."""
    if name not in _MODELS or find(prototype.function, "noreturn"):
        return None
    result, params, needs, model = _MODELS[name]
    size = execution.module.layout.intptr
    types = [size if each is None else each for each in (result, *params)]
    if [arg.type for arg in instr.args[1:]] != types[1:] or instr.type not in (types[0], VOID):
        return None
    effects = Effects.of(prototype.function)
    for scope in execution.scopes:
        effects &= Effects(inaccessible=scope.effects.inaccessible)
    if effects & needs != needs or (name == "free" and find(prototype.function, "nofree")):
        return None
    if instr.type is VOID and result is not VOID and needs is not _ALLOCATES:
        return None

    def unknown(rest: Expr) -> Symbolic:
        execution.doubt(rest, f"it follows @{name} only so far")
        quiet = (Attribute("memory", (READ, 0, 0)), Attribute("willreturn"), Attribute("nounwind"))
        params = ((Attribute("nocapture"),),) * len(args)
        return execution.calls.call(
            rest, instr, name, args, Prototype(params, (Attribute("noundef"),), quiet)
        )

    return model(_Use(execution, guard, instr, unknown), *map(scalar, args[1:]))


def _malloc(use: _Use, size: Scalar) -> Scalar:
    return _allocate(use, use.demand(size).term, FALSE, is_cleared=False)


def _calloc(use: _Use, count: Scalar, size: Scalar) -> Scalar:
    a, b = use.demand(count).term, use.demand(size).term
    return _allocate(
        use, z3.simplify(a * b), settle(z3.Not(z3.BVMulNoOverflow(a, b, False))), is_cleared=True
    )


def _allocate(use: _Use, size: Expr, overflows: Expr, is_cleared: bool) -> Scalar:
    """It may fail on either side, but the first side may count on that only if memory is short for both."""
    execution = use.execution
    align = min(_HEAP_ALIGN, 1 << max((number(size) or 1).bit_length() - 1, 0))
    contents = (lambda _: Cell(CLEAN)) if is_cleared else execution.unwritten(number(size))
    pointer, is_too_large = execution.allocate_bytes(use.guard, size, align, contents, is_heap=True)
    may_fail = z3.And(
        execution.objects.is_memory_short, execution.side.choice("failure", z3.BitVecSort(1)) == 1
    )
    return choose_scalar(
        any_of(overflows, is_too_large, may_fail), execution.universe.literal(PTR, 0), pointer
    )


def _free(use: _Use, pointer: Scalar) -> Symbolic:
    execution, storage = use.execution, use.execution.storage
    pointer = use.demand(pointer)
    guard = all_of(use.guard, negate(execution.is_null(pointer)))
    at = execution.access(guard, pointer, execution.objects.offset(0), WRITE)
    execution.require(guard, any_of(nonzero(at.term), negate(storage.is_from_malloc(at))))
    for scope in execution.scopes:
        execution.require(guard, scope.forbids_freeing(at), Attribute("nofree", location=use.instr.location))
    storage.frees.append(lambda other: all_of(guard, same_object(other, at)))
    execution.calls_free = True
    return ()


def _byte(execution: Execution, at: Scalar, offset: int) -> Scalar:
    return scalar(execution.memory.load(moved(at, offset), I8))


def _strlen(use: _Use, string: Scalar) -> Scalar:
    execution, goes_on, open_bytes = use.execution, use.guard, 0
    ends: list[Expr] = []
    while goes_on is not FALSE and open_bytes < _MAX_OPEN_BYTES // 2 and len(ends) < _MAX_KNOWN_BYTES:
        at = execution.access(goes_on, moved(string, len(ends)), execution.objects.offset(1), READ)
        why = Attribute("strlen", location=use.instr.location)
        byte = scalar(execution.demand(goes_on, _byte(execution, at, 0), why))
        ends.append(settle(byte.term == 0))
        if number(z3.simplify(byte.term)) is None:
            open_bytes += 1
        goes_on = all_of(goes_on, negate(ends[-1]))
    result = execution.universe.literal(use.instr.type, len(ends))
    if goes_on is not FALSE:
        longer = scalar(use.unknown(goes_on))
        result = choose_scalar(z3.UGT(longer.term, len(ends)), longer, result)
    for length, ends_here in reversed(list(enumerate(ends))):
        result = choose_scalar(ends_here, execution.universe.literal(use.instr.type, length), result)
    return result


def _compare(is_ordered: bool, use: _Use, one: Scalar, other: Scalar, size: Scalar) -> Scalar:
    """Only the sign of the result is fixed, and for bcmp only whether it is zero."""
    execution, count = use.execution, use.demand(size).term
    guard = all_of(use.guard, nonzero(count))
    places = [execution.access(guard, pointer, count, READ) for pointer in (one, other)]
    goes_on, is_less, is_more, poisoned, offset, open_bytes = TRUE, FALSE, FALSE, FALSE, 0, 0
    while (goes_on := all_of(goes_on, settle(z3.UGT(count, offset)))) is not FALSE:
        if open_bytes >= _MAX_OPEN_BYTES or offset >= _MAX_KNOWN_BYTES:
            break
        a, b = (_byte(execution, at, offset) for at in places)
        poisoned = any_of(poisoned, all_of(goes_on, any_of(a.poison, b.poison)))
        is_less = any_of(is_less, all_of(goes_on, settle(z3.ULT(a.term, b.term))))
        is_more = any_of(is_more, all_of(goes_on, settle(z3.UGT(a.term, b.term))))
        goes_on, offset = all_of(goes_on, settle(a.term == b.term)), offset + 1
        if number(a.term) is None or number(b.term) is None or number(count) is None:
            open_bytes += 1
    chosen, unit = execution.side.choice("difference", z3.BitVecSort(32)), z3.BitVecVal(1, 32)
    below, above = (z3.If(chosen < 0, chosen, -unit), z3.If(chosen > 0, chosen, unit))
    if not is_ordered:
        below = above = z3.If(chosen != 0, chosen, unit)
    term = either(is_less, below, either(is_more, above, z3.BitVecVal(0, 32)))
    result = with_poison(execution.universe.sound(I32, term), poisoned)
    if execution.is_before and places[0].object.eq(places[1].object) and places[0].term.eq(places[1].term):
        execution.doubt(all_of(use.guard, goes_on), "it follows memcmp only so far")
    elif goes_on is not FALSE:
        is_beyond = scalar(execution.undefs.zeroed(replace(result, poison=goes_on))).poison
        result = choose_scalar(is_beyond, scalar(use.unknown(all_of(use.guard, is_beyond))), result)
    return result


def _first_set(use: _Use, value: Scalar) -> Scalar:
    term = z3.BitVecVal(0, 32)
    for bit in reversed(range(value.type.bits)):
        term = z3.If(z3.Extract(bit, bit, value.term) == 1, z3.BitVecVal(bit + 1, 32), term)
    return with_poison(use.execution.universe.sound(I32, z3.simplify(term)), value.poison)


def _real(compute: Callable[..., Expr], use: _Use, *args: Scalar) -> Scalar:
    side = use.execution.side
    if len(args) > 1:
        term = side.universe.costly("fma", compute, *(a.term for a in args))
    else:
        term = compute(args[0].term)
    result = with_poison(side.universe.sound(args[0].type, term), any_of(*(arg.poison for arg in args)))
    return nans.computed(side, args, result) if side.keeps_nans else result


_NOTHING, _READS, _ALLOCATES = Effects(0, 0, 0), Effects(READ, 0, 0), Effects(0, READ | WRITE, 0)
_ROUNDINGS: Final = {"floor": z3.RTN, "ceil": z3.RTP, "trunc": z3.RTZ, "round": z3.RNA, "roundeven": z3.RNE}
_SUFFIXES: Final = (("", F64), ("f", F32))

# The result, the parameters, what it must be allowed to do, and the model. None is the type of sizes.
_MODELS: Final[dict[str, tuple[Type | None, tuple[Type | None, ...], Effects, Callable[..., Symbolic]]]] = {
    "malloc": (PTR, (None,), _ALLOCATES, _malloc),
    "calloc": (PTR, (None, None), _ALLOCATES, _calloc),
    "free": (VOID, (PTR,), _ALLOCATES, _free),
    "strlen": (None, (PTR,), _READS, _strlen),
    "memcmp": (I32, (PTR, PTR, None), _READS, partial(_compare, True)),
    "bcmp": (I32, (PTR, PTR, None), _READS, partial(_compare, False)),
    "ffs": (I32, (I32,), _NOTHING, _first_set),
    "ffsl": (I32, (None,), _NOTHING, _first_set),
    "ffsll": (I32, (I64,), _NOTHING, _first_set),
    **{
        name + suffix: (type_, (type_,), _NOTHING, partial(_real, partial(z3.fpRoundToIntegral, mode())))
        for name, mode in _ROUNDINGS.items()
        for suffix, type_ in _SUFFIXES
    },
    **{
        "fma" + suffix: (type_, (type_,) * 3, _NOTHING, partial(_real, partial(z3.fpFMA, z3.RNE())))
        for suffix, type_ in _SUFFIXES
    },
}
