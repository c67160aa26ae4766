"""What ties an imported module to the ABI that it was made for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Final

from irnb.frontend.llvm.types import holds_vector
from irnb.ir import ops
from irnb.ir.diagnostics import Diagnostic, Error, Location
from irnb.ir.instructions import Call
from irnb.ir.layout import ABIS, align_up
from irnb.ir.module import Module
from irnb.ir.signature import Passing
from irnb.ir.types import AggregateType, ArrayType, FloatType, Type
from irnb.ir.values import Symbol, symbol

_TRIPLES: Final = {
    "x86_64": r"(?:x86_64|amd64)h?(?!.*(?:windows|mingw|cygwin|uefi|x32))(?:-.*)?",
    "aarch64": r"(?:aarch64|arm64)(?!.*(?:apple|darwin|macos|windows|ilp32))(?:-.*)?",
    "x86": r"(?:i[3-6]86|x86)(?!.*(?:apple|darwin|windows|mingw|cygwin))(?:-.*)?",
}
_INT_REGISTERS: Final = {"x86_64": 6, "aarch64": 8}
_FLOAT_REGISTERS: Final = 8
_JUMPS = re.compile(r"_*(?:sig)?(?:set|long)jmp(?:_chk)?")
_TAKES_VA_LIST = re.compile(r"(?:__isoc\d\d_|__)?v(?:f|s|sn|as|d)?(?:printf|scanf)(?:_chk)?")


def abi_of(triple: str) -> str | None:
    return next((abi for abi, pattern in _TRIPLES.items() if re.fullmatch(pattern, triple)), None)


def check_abi(module: Module, target: str, is_exported: bool = False) -> None:
    """Raise `Error` if the module would mean something else under `target`'s ABI.

    With `is_exported`, code from other compilers may call its functions.
    """
    if crossings := list(_vector_crossings(module, is_exported)):
        raise Error(crossings)
    mine, theirs = module.layout.pointer_size, ABIS[target][0]
    hint = f"compile its C source again, with target={target!r}"
    if mine != theirs and (module.abi is not None or mine < theirs):
        what = f"was made for {module.abi}, with" if module.abi else "has"
        raise Error(
            f"this module {what} {mine}-byte pointers, and cannot run on {target}, which has {theirs}",
            hint=hint if module.abi else "leave out its layout line, or use target='x86'",
        )
    if module.abi not in (None, target):
        refuse_ties(module, f"this module was made for {module.abi}, and cannot run on {target}", hint)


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
                elif any(p.byval is not None or p.sret for p in instr.passing) or any(
                    isinstance(type_, AggregateType) for type_ in (instr.type, *(a.type for a in instr.args))
                ):
                    yield (
                        f"passes an aggregate to or from the external function @{callee.name}",
                        instr.location,
                    )


def arrange(
    arguments: Sequence[tuple[Type, Passing]], pairs: Sequence[bool], module: Module
) -> list[int | None]:
    """Order and pad the arguments, so that each 128-bit integer in `pairs` lands where the ABI says.

    It is never split between a register and the stack, and is aligned to 16 there. On AArch64 it
    also starts at an even register. None is an i64 of padding.
    """
    if module.abi not in _INT_REGISTERS:
        return list(range(len(arguments)))
    most, is_arm = (_INT_REGISTERS[module.abi], _FLOAT_REGISTERS), module.abi == "aarch64"
    used, stack = [0, 0], 0  # of the integer and the float registers; bytes
    order: list[int | None] = []

    def place(number: int | None) -> None:
        nonlocal stack
        order.append(number)
        type_, passing = (module.layout.intptr, Passing()) if number is None else arguments[number]
        banks = [isinstance(leaf, FloatType) for _, leaf in module.layout.leaves(type_)]
        if passing.byval is not None:
            stack = align_up(stack, passing.align) + align_up(passing.byval, 8)
        elif (
            is_arm and isinstance(type_, ArrayType) and banks and used[banks[0]] + len(banks) > most[banks[0]]
        ):
            used[banks[0]] = most[banks[0]]
            stack = align_up(stack, min(passing.stack_align, 16) or 1)
            stack += align_up(module.layout.size(type_), 8)
        elif not (is_arm and passing.sret):
            for bank in banks:
                stack += 8 * (used[bank] >= most[bank])
                used[bank] += 1

    def is_word(number: int) -> bool:
        type_, passing = arguments[number]
        return bool(type_.bits) and not isinstance(type_, FloatType) and passing.byval is None

    early = None  # on x86_64, a later argument takes the one register that a pair leaves
    for number, is_pair in enumerate(pairs):
        if is_pair and is_arm and used[0] < most[0] and used[0] % 2:
            place(None)
        elif is_pair and used[0] == most[0] - 1:
            early = next(filter(is_word, range(number, len(arguments))), None)
            place(early)
        if is_pair and used[0] >= most[0] and stack % 16:
            place(None)
        if number != early:
            place(number)
    return order
