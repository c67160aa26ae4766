"""What calls do to memory, and which globals the module keeps to itself.

Each function is summarized after its callees, as in Cooper and Kennedy, "Interprocedural
Side-Effect Analysis in Linear Time". A call around a recursion is taken to do anything.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Final

from irnb.analysis.accesses import memory_accesses, pointers_in
from irnb.analysis.calls import callees_first, callees_of, symbols_in
from irnb.analysis.loops import loop_forest
from irnb.ir import ops
from irnb.ir.function import Function, calls_in
from irnb.ir.instructions import Call, Instr
from irnb.ir.module import Module
from irnb.ir.types import PTR
from irnb.ir.values import Local, Symbol, Value

# How far an effect reaches without being handed a pointer. Each includes those before it.
NOWHERE: Final = 0
ERRNO: Final = 1
ESCAPED: Final = 2  # whatever an unknown pointer may point to
EVERYWHERE: Final = 3  # private globals too, as code that can call back into the module may

_MAX_NAMES: Final = 32


@dataclass(frozen=True, slots=True)
class Footprint:
    """Some memory: all within `reach`, the objects of the arguments at `positions`, and globals."""

    reach: int = NOWHERE
    positions: tuple[int, ...] = ()
    names: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.reach or self.positions or self.names)


@dataclass(frozen=True, slots=True)
class Effects:
    """What a call may do. One that may stop the program reads all that its caller's caller can see.

    It keeps no copy of the arguments at `borrowed`, unless as its result at `returned`.
    `returns` means always, and with no output on the way. `allocates` gives a new object.
    """

    reads: Footprint = Footprint()
    writes: Footprint = Footprint()
    borrowed: tuple[int, ...] = ()
    returned: tuple[int, ...] = ()
    returns: bool = False
    allocates: bool = False


ANYTHING: Final = Effects(Footprint(EVERYWHERE), Footprint(EVERYWHERE))
_NO_CALLBACKS: Final = Effects(Footprint(ESCAPED), Footprint(ESCAPED))
_PURE: Final = Effects(returns=True)
_READONLY: Final = Effects(Footprint(EVERYWHERE), returns=True)


def _library(arguments: str, reach: int = NOWHERE, allocates: bool = False) -> Effects:
    """A letter an argument: read, written, both, or not a pointer. A capital may be the result."""

    def positions(letters: str) -> tuple[int, ...]:
        return tuple(n for n, letter in enumerate(arguments) if letter in letters)

    reads, writes = Footprint(NOWHERE, positions("rRbB")), Footprint(reach, positions("wWbB"))
    return Effects(reads, writes, positions("rRwWbB"), positions("RWB"), True, allocates)


FREES: Final = _library("w")
ALLOCATES_ZEROS: Final = _library("--", ERRNO, allocates=True)

_MATH: Final = (
    "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp2 expm1 fmod hypot ldexp "
    "log log10 log1p log2 pow remainder sin sinh sqrt tan tanh"
)
_EXACT_MATH: Final = "ceil copysign fabs floor fmax fmin round trunc"
_LIBRARY: Final = {
    name: effects
    for names, effects in {
        "malloc aligned_alloc": _library("--", ERRNO, allocates=True),
        "calloc": ALLOCATES_ZEROS,
        "realloc": _library("b-", ERRNO, allocates=True),
        "strdup strndup": _library("r-", ERRNO, allocates=True),
        "free": FREES,
        "strlen strnlen": _library("r-"),
        "strcmp strncmp memcmp bcmp strspn strcspn": _library("rr-"),
        "strchr strrchr memchr": _library("R--"),
        "strstr strpbrk": _library("Rr"),
        "strcpy strncpy memcpy memmove": _library("Wr-"),
        "strcat strncat": _library("Br-"),
        "memset": _library("W--"),
        "abs labs llabs __errno_location __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc": _PURE,
        f"{_EXACT_MATH} {_EXACT_MATH.replace(' ', 'f ')}f": _PURE,
        f"{_MATH} {_MATH.replace(' ', 'f ')}f": _library("", ERRNO),
        "printf sprintf snprintf puts putchar getchar atoi atol atof strtol strtoul strtod": _NO_CALLBACKS,
        "tolower toupper rand srand clock time": _NO_CALLBACKS,
    }.items()
    for name in names.split()
}


class ModuleEffects:
    """A `private` global is only ever reached by its name. A `constant` one is never written.

    Passes keep what a function does, so the summaries stay true. After a pass, ask `seen_from`.
    """

    def __init__(self, module: Module, whole: bool = True) -> None:
        """Unless `whole`, no function's body is read, and the answers are those of the declarations."""
        self.module = module
        self.private: set[str] = set()
        self.constant = {name for name, variable in module.globals.items() if variable.constant}
        self._summaries: dict[str, Effects] = {}
        self._of_call: dict[Instr, Effects] = {}
        self._used_by: dict[str, frozenset[str]] = {}  # No pass gives a function a further private global.
        if not whole:
            return
        self._find_private()
        order = callees_first(module)
        called = {name for func in order for name in callees_of(func)}
        for func in order:
            if func.name in called and func.attributes.isdisjoint(("weak", "odr", "pure", "readonly")):
                self._summaries[func.name] = self._summarize(func)
        self._of_call.clear()  # around a recursion, more is known by now

    def seen_from(self, func: Function) -> ModuleEffects:
        """The same for a function as it is now, where a private global may have become too hard to follow."""
        view = object.__new__(ModuleEffects)
        vars(view).update(vars(self), _of_call={})
        if names := self._used_by.get(func.name, frozenset()) & self.private:
            view.private = self.private - _escaped_and_written(func, names)[0]
        return view

    def _find_private(self) -> None:
        module, written = self.module, set[str]()
        variables = module.globals.values()
        private = {each.name for each in variables if each.internal and not (each.external or each.constant)}
        private -= {*module.roots(), *(each.name for each in variables if each.keep or each.section)}
        for variable in variables if private else ():
            private -= {target.name for _, target in variable.contents(module.layout).addresses}
        for func in module:
            if private and (names := frozenset(private.intersection(symbols_in(func)))):
                self._used_by[func.name] = names
                escaped, changed = _escaped_and_written(func, names)
                private -= escaped
                written |= changed
        self.private = private
        self.constant |= private - written

    def of(self, instr: Instr) -> Effects:
        """The effects of a call, or of another instruction that has no span."""
        found = self._of_call.get(instr)
        if found is None:
            found = self._of_call[instr] = self._look_up(instr) if isinstance(instr, Call) else _NO_CALLBACKS
        return found

    def _look_up(self, instr: Call) -> Effects:
        callee = instr.callee
        if callee is None:
            return ANYTHING
        if (summary := self._summaries.get(callee.name)) is not None:
            return summary
        is_foreign = callee.is_external and callee.name not in self.module.aliases
        known = _LIBRARY.get(callee.name) if is_foreign and "nobuiltin" not in callee.attributes else None
        if known is _NO_CALLBACKS and "readonly" in callee.attributes:
            return Effects(Footprint(ESCAPED), returns=True)
        if known is not None and _passes_pointers(instr, known):
            return known
        if "pure" in callee.attributes:
            return _PURE
        return _READONLY if "readonly" in callee.attributes else ANYTHING

    def keeps(self, call: Call, position: int) -> bool:
        """Whether a call may hold on to one of its arguments."""
        effects = self.of(call)
        if position in effects.returned and call.result is not None and call.result.uses:
            return True
        return position not in effects.borrowed

    def is_fresh(self, root: Value) -> bool:
        """Whether a value is the address of a new block of the heap."""
        return isinstance(root.instr, Call) and bool(root.instr.args) and self.of(root.instr).allocates

    def _summarize(self, func: Function) -> Effects:
        found, in_block = pointers_in(func), memory_accesses(func)
        pointers = [(n, param) for n, param in enumerate(func.params) if param.type is PTR]
        borrowed = tuple(n for n, param in pointers if not found.escapes(param, param.uses, self.keeps))
        if any(self.of(call).writes.reach == EVERYWHERE for call in calls_in(func)):
            anything = Footprint(EVERYWHERE, borrowed)
            return Effects(anything, anything, borrowed)
        reads, writes = _Gathered(self, func), _Gathered(self, func)
        returns = True
        for block in func.blocks:
            for access in in_block[block]:
                instr = access.instr
                if access.span is not None:
                    (writes if access.writes else reads).roots.update(found.roots(access.span.base))
                    returns = returns and not instr.flags & ops.VOLATILE
                    continue
                effects = self.of(instr)
                returns = returns and effects.returns
                for gathered, footprint in ((reads, effects.reads), (writes, effects.writes)):
                    gathered.reach = max(gathered.reach, footprint.reach)
                    gathered.names |= footprint.names
                    for position in footprint.positions:
                        if isinstance(instr, Call) and instr.passing[position].byval is None:
                            gathered.roots.update(found.roots(instr.args[position + 1]))
        if any(block.terminator.op is ops.TRAP for block in func.blocks):
            reads.reach, returns = max(reads.reach, ESCAPED), False
        returns = returns and not loop_forest(func).loops
        return Effects(reads.footprint(), writes.footprint(), borrowed, returns=returns)


def _escaped_and_written(func: Function, names: frozenset[str]) -> tuple[set[str], set[str]]:
    """Which of these globals a function lets escape, and which it writes."""
    mentions: dict[Symbol, list[Instr]] = {}
    for instr in func.instructions():
        for arg in instr.args:
            if type(arg) is Symbol and arg.name in names:
                mentions.setdefault(arg, []).append(instr)
    escaped, written = set[str](), set[str]()
    for target, users in mentions.items():
        note = partial(written.add, target.name)
        if pointers_in(func).escapes(target, users, lambda call, position: True, on_write=note):
            escaped.add(target.name)
    return escaped, written


def _passes_pointers(call: Call, effects: Effects) -> bool:
    """Whether a call has pointers where the C function of that name takes them."""
    given = call.args[1:]
    return all(n < len(given) and given[n].type is PTR for n in effects.borrowed)


class _Gathered:
    """The reads, or the writes, of one function, on their way to a footprint."""

    def __init__(self, effects: ModuleEffects, func: Function) -> None:
        self.effects, self.func = effects, func
        self.reach = NOWHERE
        self.names: set[str] = set()
        self.roots: set[Value] = set()

    def footprint(self) -> Footprint:
        positions = []
        for position, param in enumerate(self.func.params):
            if param in self.roots:
                self.roots.remove(param)
                if self.func.signature.params[position].passing.byval is None:
                    positions.append(position)
        for root in self.roots:
            if isinstance(root, Symbol):
                self.names.add(root.name)
            elif not isinstance(root, Local) and not self.effects.is_fresh(root):
                self.reach = max(self.reach, ESCAPED)
        if self.reach == EVERYWHERE or len(self.names) > _MAX_NAMES:
            return Footprint(EVERYWHERE, tuple(positions))
        return Footprint(self.reach, tuple(positions), frozenset(self.names))
