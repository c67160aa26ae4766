"""The tables of library functions and variables, and how a function is called."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Final, NamedTuple, TypeAlias, TypeVar

from irnb.codegen.emit.lines import LIBRARY
from irnb.ir.types import F64, I64, PTR, SCALARS, VOID, FloatType, Type
from irnb.ir.values import to_signed
from irnb.runtime.externs import call_python
from irnb.runtime.process import Arguments, Fault, Process
from irnb.support.diagnostics import did_you_mean
from irnb.support.names import readable


class Callback(NamedTuple):
    """A call from the library into the program, whose arguments are pointers unless `types` is given."""

    function: int
    args: tuple[int, ...] = ()
    result: Type = VOID
    types: tuple[Type, ...] = ()


@dataclass(frozen=True, slots=True)
class SetJump:
    """Note in `buffer` where this call returns to, and return 0."""

    buffer: int


@dataclass(frozen=True, slots=True)
class LongJump:
    """Return `value` from the call that `buffer` notes."""

    buffer: int
    value: int


# A function that calls back is a generator. It yields each call, and is sent the signed result,
# so that Python never recurses and a longjmp may simply drop it.
Routine: TypeAlias = Generator[Callback, int, int | None]
Returned: TypeAlias = int | float | tuple[int, int] | tuple[float, ...] | None
Outcome: TypeAlias = Returned | Routine | SetJump | LongJump
_Body = TypeVar("_Body", bound=Callable[..., Outcome])


@dataclass(frozen=True, slots=True)
class LibraryFunction:
    params: tuple[str, ...]
    body: Callable[..., Outcome]


_RUSTC_PREFIX: Final = re.compile(r"^_RNvCs\w+_7___rustc\d+_")  # which rustc gives its allocator's names
_THROWS: Final = re.compile(
    r"__cxa_(?:allocate_exception|(?:re)?throw|bad_)|_ZN?St(?:3__1)?\d+__throw_|std::(?:__1::)?__throw_"
)
# These are the words of Rust's functions that start a panic, mangled or not.
_PANICS: Final = re.compile(r"(?:_ZN|_R|\w+::).*(?:panic|_fail|handle_(?:alloc_)?error|capacity_overflow)")
ANY_LENGTH: Final = 1 << 62
FUNCTIONS: Final[dict[str, LibraryFunction]] = {}
VARIABLES: Final[dict[str, Callable[[Process], int]]] = {}  # each makes itself, and gives its address


def export(names: str, params: str) -> Callable[[_Body], _Body]:
    """Enter a function under each of `names`. It takes the process, and then its `params`.

    Those are IR types, whose integers arrive signed; `size` for a size_t and `long` for a long;
    and `...` for the `Arguments` that are left.
    """

    def enter(body: _Body) -> _Body:
        FUNCTIONS.update(dict.fromkeys(names.split(), LibraryFunction(tuple(params.split()), body)))
        return body

    return enter


def function_named(name: str) -> LibraryFunction | None:
    return FUNCTIONS.get(_RUSTC_PREFIX.sub("", name.removeprefix(LIBRARY)))


def missing(process: Process, name: str, library: str = "irnb's C library") -> Fault:
    if _THROWS.match(name):
        return Fault("the program threw a C++ exception", "irnb does not unwind, so nothing can catch it")
    if _PANICS.match(name) and "noreturn" in process.module.attributes_of(name):
        return Fault(f"the program panicked, by calling {readable(name)}")
    hint = did_you_mean(name, [*process.world.externs, *FUNCTIONS], "@")
    hint = hint or "define it, or give it as a Python function in externs="
    return Fault(f"{readable(name)} is not defined, and {library} does not have it", hint)


def parameter_types(process: Process, name: str, function: LibraryFunction) -> list[Type]:
    """The types of a library function's named parameters, as this module passes them."""
    declaration = process.module.functions.get(name)
    if declaration and not declaration.signature.passing(1)[0].sret:
        declared = [param.type for param in declaration.signature.params]
    else:
        declared = []
    types = []
    for position, word in enumerate(function.params):
        if word != "...":
            types.append(process.layout.intptr if word in ("size", "long") else SCALARS[word])
            is_integer = word != "ptr" and not isinstance(types[-1], FloatType)
            if is_integer and position < len(declared) and 0 < declared[position].bits < types[-1].bits:
                types[-1] = declared[position]  # the rest of its register is junk
    return types


def bind(process: Process, name: str, has_sret: bool) -> Callable[[Arguments], Outcome]:
    """How this process calls an external function. One that is missing faults when called.

    With `has_sret`, the first argument is where a struct is returned, as `div` does on 32-bit x86.
    """
    if name in process.world.externs and name in process.module.functions:
        return lambda arguments: call_python(process, name, arguments)
    if (function := function_named(name)) is None:

        def absent(_: Arguments) -> None:
            raise missing(process, name)

        return absent
    params = list(zip(function.params, parameter_types(process, name, function), strict=False))
    takes_rest = "..." in function.params

    def call(arguments: Arguments) -> Outcome:
        args: list[object] = []
        for word, type_ in params:
            if isinstance(type_, FloatType):
                args.append(arguments.real(type_))
            else:
                bits = arguments.integer(type_)
                args.append(bits if word == "size" or type_ is PTR else to_signed(bits, type_.bits))
        if takes_rest:
            args.append(arguments)
        return function.body(process, *args)

    def call_with_sret(arguments: Arguments) -> Outcome:
        room, outcome = arguments.integer(PTR), call(arguments)
        if isinstance(outcome, tuple):
            for n, member in enumerate(outcome):
                type_ = F64 if isinstance(member, float) else params[0][1]
                datum = member if isinstance(member, float) else member & type_.mask
                process.store(room + n * process.layout.size(type_), type_, datum)
        elif isinstance(outcome, int):
            process.store(room, I64, outcome & I64.mask)
        return room

    return call_with_sret if has_sret else call
