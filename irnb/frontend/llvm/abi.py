"""What ties an imported module to the ABI that it was made for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Final

from irnb.frontend.llvm.types import holds_vector
from irnb.frontend.toolchain import toolchain_for
from irnb.ir import ops
from irnb.ir.abi import abi_named
from irnb.ir.instructions import Call
from irnb.ir.layout import align_up
from irnb.ir.module import Module
from irnb.ir.signature import Passing
from irnb.ir.types import AggregateType, ArrayType, FloatType, Type
from irnb.ir.values import Const, Symbol, symbol
from irnb.support.diagnostics import Diagnostic, Error, Location
from irnb.support.registry import DEFAULT_32_BIT_TARGET

_JUMPS = re.compile(r"_*(?:sig)?(?:set|long)jmp(?:_chk)?")
_TAKES_VA_LIST = re.compile(r"(?:__isoc\d\d_|__)?v(?:f|s|sn|as|d)?(?:printf|scanf)(?:_chk)?")
# Functions of the C library whose structs or constants differ between x86_64 and AArch64.
_DIFFERENT_LAYOUTS = re.compile(
    r"_*(?:[fl]?x?stat(?:at)?(?:64)?|n?ftw(?:64)?|epoll_(?:ctl|p?wait2?)|(?:get|set|make|swap)context"
    r"|fe(?:get|set|hold|update|clear|raise|test|enable|disable)\w+|pthread_(?:mutex|cond|attr|barrier)\w*"
    r"|(?:mtx|cnd)_\w+|semctl|ptrace|syscall)"
)
_OPENS: Final = {"open": 2, "open64": 2, "openat": 3, "openat64": 3}  # which operand holds the flags
_UNLIKE_OPEN_FLAGS: Final = 0o740000  # O_DIRECTORY, O_NOFOLLOW, O_DIRECT and O_LARGEFILE, in some order
# clang marks each argument noundef but the pieces of a struct, which may hold padding.
_STRUCT_PIECE = re.compile(r"<2 x float>|[(,] ?(?:float|double)[,)]|dead_on_return")

USED_WEAK_ALIAS = "a weak alias of a variable that its own module uses"


def splits_struct(declaration: str, attributes: Iterable[str]) -> bool:
    """Whether clang's declaration shows a struct that another ABI would put in other registers."""
    is_clangs = any("no-trapping-math" in each for each in attributes)  # LLVM's passes declare without it
    return is_clangs and _STRUCT_PIECE.search(declaration) is not None


def check_abi(module: Module, target: str, is_exported: bool = False) -> None:
    """Raise `Error` if the module would mean something else under `target`'s ABI.

    With `is_exported`, code from other compilers may call its functions.
    """
    if crossings := list(_vector_crossings(module, is_exported)):
        raise Error(crossings)
    if is_exported:
        check_conventions(module, target)
        if location := dict(module.ignored).get(USED_WEAK_ALIAS):
            message = f"irnb cannot put {USED_WEAK_ALIAS} in an object file"
            raise Error(message, location, "make it a weak variable, or an alias that is not weak")
    mine, theirs = module.layout.pointer_size, abi_named(target).pointer_size
    hint = f"compile its C source again, with target={target!r}"
    if mine != theirs and (module.abi is not None or mine < theirs):
        what = f"was made for {module.abi}, with" if module.abi else "has"
        raise Error(
            f"this module {what} {mine}-byte pointers, and cannot run on {target}, which has {theirs}",
            hint=hint
            if module.abi
            else f"leave out its layout line, or use target={DEFAULT_32_BIT_TARGET!r}",
        )
    if module.abi not in (None, target):
        refuse_ties(module, f"this module was made for {module.abi}, and cannot run on {target}", hint)


def check_conventions(module: Module, target: str) -> None:
    """We always use C's calling convention. Our own functions agree on that, but other code would not."""
    for word, location in module.ignored:
        if word in toolchain_for(target).foreign_conventions:
            message = f"irnb does not support the calling convention {word} between modules on {target}"
            raise Error(message, location, "delete the word if only this module's code makes such calls")


def _vector_crossings(module: Module, is_exported: bool) -> Iterator[Diagnostic]:
    """We pass a vector lane by lane, where other compilers put it in a vector register."""
    for func in module.functions.values():
        types = [func.signature.result, *(param.type for param in func.signature.params)]
        if not any(map(holds_vector, types)):
            continue
        message = f"irnb does not support passing vectors to or from external code, as @{func.name} does"
        hint = "pass a pointer to the vector"
        if func.is_external:
            users = (i for f in module for i in f.instructions() if symbol(func.name) in i.args)
            yield from (Diagnostic(message, user.location, hint) for user in islice(users, 1))
        elif is_exported and "internal" not in func.attributes:
            yield Diagnostic(message, func.location, hint + ", or make the function static")


def refuse_ties(module: Module, complaint: str, hint: str) -> None:
    first: dict[str, Location | None] = {}
    for reason, location in _ties(module):
        first.setdefault(reason, location)
    if first:
        raise Error(Diagnostic(f"{complaint}: it {reason}", at, hint) for reason, at in first.items())


def _ties(module: Module) -> Iterator[tuple[str, Location | None]]:
    for func in module:
        for instr in func.instructions():
            if instr.op in (ops.VA_START, ops.VA_ARG, ops.VA_BYVAL, ops.VA_COPY):
                yield "uses va_list", instr.location
            elif isinstance(instr, Call) and isinstance(callee := instr.args[0], Symbol):
                if module.defines(callee.name):
                    continue
                if _JUMPS.fullmatch(callee.name):
                    yield "uses jmp_buf", instr.location
                elif _TAKES_VA_LIST.fullmatch(callee.name):
                    yield "uses va_list", instr.location
                elif _DIFFERENT_LAYOUTS.fullmatch(callee.name) or _has_unlike_flags(callee.name, instr):
                    yield f"calls @{callee.name}, whose structs or constants differ there", instr.location
                elif _passes_aggregate(instr):
                    yield (
                        f"passes an aggregate to or from the external function @{callee.name}",
                        instr.location,
                    )


def _has_unlike_flags(name: str, call: Call) -> bool:
    flags = call.args[_OPENS[name]] if name in _OPENS and _OPENS[name] < len(call.args) else None
    return flags is not None and (not isinstance(flags, Const) or bool(flags.bits & _UNLIKE_OPEN_FLAGS))


def _passes_aggregate(call: Call) -> bool:
    return (
        (call.callee is not None and "splits_struct" in call.callee.attributes)
        or any(passing.byval is not None or passing.sret for passing in call.passing)
        or any(isinstance(type_, AggregateType) for type_ in (call.type, *(arg.type for arg in call.args)))
    )


def order_arguments(
    arguments: Sequence[tuple[Type, Passing]], pairs: Sequence[bool], module: Module
) -> list[int | None]:
    """Order and pad the arguments, so that each 128-bit integer in `pairs` lands where the ABI says.

    It is never split between a register and the stack, and is aligned to 16 there. Some ABIs
    also start it at an even register. None is an i64 of padding.
    """
    abi = None if module.abi is None else abi_named(module.abi)
    if abi is None or not abi.int_registers:
        return list(range(len(arguments)))
    free = {"int": abi.int_registers, "float": abi.float_registers}  # how many registers are left
    stack = 0  # the bytes that are used
    order: list[int | None] = []

    def place(number: int | None) -> None:
        nonlocal stack
        order.append(number)
        type_, passing = (module.layout.intptr, Passing()) if number is None else arguments[number]
        banks = ["float" if isinstance(leaf, FloatType) else "int" for _, leaf in module.layout.leaves(type_)]
        if passing.byval is not None:
            stack = align_up(stack, passing.align) + align_up(passing.byval, 8)
        elif (
            abi.arrays_stay_together
            and isinstance(type_, ArrayType)
            and banks
            and len(banks) > free[banks[0]]
        ):
            free[banks[0]] = 0
            stack = align_up(stack, min(passing.stack_align, 16) or 1)
            stack += align_up(module.layout.size(type_), 8)
        elif not (abi.has_sret_register and passing.sret):
            for bank in banks:
                if free[bank]:
                    free[bank] -= 1
                else:
                    stack += 8

    def is_word(number: int) -> bool:
        type_, passing = arguments[number]
        return bool(type_.bits) and not isinstance(type_, FloatType) and passing.byval is None

    early = None  # a later argument that takes the one register that a pair leaves
    for number, is_pair in enumerate(pairs):
        if is_pair and abi.pairs_start_even and free["int"] and (abi.int_registers - free["int"]) % 2:
            place(None)
        elif is_pair and free["int"] == 1:
            early = next(filter(is_word, range(number, len(arguments))), None)
            place(early)
        if is_pair and not free["int"] and stack % 16:
            place(None)
        if number != early:
            place(number)
    return order
