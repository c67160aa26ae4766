"""Where arguments and results travel. The conventions differ only in these facts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Final

from irnb.ir import ops
from irnb.ir.abi import Abi
from irnb.ir.edit.cursor import Cursor
from irnb.ir.layout import Layout, align_up
from irnb.ir.signature import Passing
from irnb.ir.types import I32, PTR, ArrayType, ByteType, FloatType, IntType, Type
from irnb.ir.values import Value, const

STACK_ALIGN: Final = 16
_REMEMBERED: Final = 512  # lists of arguments, of which a program has few


def stack_alignment(passing: Iterable[Passing]) -> int:
    """That of the stack pointer at a call with these arguments."""
    return max([STACK_ALIGN, *(each.align for each in passing if each.byval is not None)])


def is_wide(type_: Type) -> bool:
    """Whether a value takes a pair of 32-bit registers."""
    return type_.bits > 32 and isinstance(type_, IntType | ByteType)


@dataclass(frozen=True, slots=True)
class Piece:
    """One part of an argument or result: in a `register`, or else at a stack `offset`."""

    type: Type
    register: int | None
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Assignment:
    """The pieces of each argument, and how many registers and stack bytes they use up."""

    pieces: list[list[Piece]]
    ints: int
    floats: int
    stack: int


class Convention:
    abi: Abi
    int_arguments: tuple[int, ...]
    float_arguments: tuple[int, ...]
    int_results: tuple[int, ...]
    float_results: tuple[int, ...]
    sret_register: int | None = None  # None: it is an ordinary argument, and is returned too

    def __init__(self) -> None:
        self.word = self.abi.pointer_size  # the bytes in an integer register, and in an address
        self._assign_once = lru_cache(_REMEMBERED)(self._assign)

    def parts(self, type_: Type, layout: Layout) -> list[Type]:
        """What a value travels as: its scalars, with two words for each integer too wide for one."""
        leaves = [type_] if type_.bits else [leaf for _, leaf in layout.leaves(type_)]
        if self.word == 8:
            return leaves
        return [part for leaf in leaves for part in ((I32, I32) if is_wide(leaf) else (leaf,))]

    def stack_size(self, scalar: Type) -> int:
        return self.word if scalar is PTR or scalar.bits <= 32 else 8

    def assign(self, arguments: Sequence[tuple[Type, Passing]], layout: Layout) -> Assignment:
        """Equal arguments get the same object, which nobody may edit."""
        return self._assign_once(tuple(arguments), layout)

    def _assign(self, arguments: Sequence[tuple[Type, Passing]], layout: Layout) -> Assignment:
        free = {False: list(self.int_arguments), True: list(self.float_arguments)}
        stack, pieces = 0, []
        for type_, passing in arguments:
            parts = self.parts(type_, layout)
            banks = [free[isinstance(part, FloatType)] for part in parts]
            if passing.byval is not None:
                stack = align_up(stack, passing.align)
                pieces.append([Piece(type_, None, stack)])
                stack += align_up(passing.byval, self.word)
            elif passing.sret and self.sret_register is not None:
                pieces.append([Piece(type_, self.sret_register)])
            elif (
                self.abi.arrays_stay_together
                and isinstance(type_, ArrayType)
                and banks
                and len(banks[0]) < len(banks)
            ):
                banks[0].clear()
                stack = align_up(stack, min(passing.stack_align, STACK_ALIGN) or 1)
                pieces.append([Piece(leaf, None, stack + offset) for offset, leaf in layout.leaves(type_)])
                stack += align_up(layout.size(type_), 8)
            else:
                pieces.append([])
                for part, bank in zip(parts, banks, strict=True):
                    register = bank.pop(0) if bank else None
                    pieces[-1].append(Piece(part, register, stack))
                    stack += self.stack_size(part) if register is None else 0
        ints, floats = len(self.int_arguments) - len(free[False]), len(self.float_arguments) - len(free[True])
        return Assignment(pieces, ints, floats, stack)

    def results(self, type_: Type, layout: Layout) -> list[int] | None:
        """The register of each part, or None if the result goes through an `sret` address."""
        free = {False: list(self.int_results), True: list(self.float_results)}
        registers = []
        for part in self.parts(type_, layout):
            bank = free[isinstance(part, FloatType)]
            if not bank:
                return None
            registers.append(bank.pop(0))
        return registers

    @property
    def save_area_size(self) -> int:
        """A variadic function keeps its argument registers: integers in 8 bytes, floats in 16."""
        return 8 * len(self.int_arguments) + 16 * len(self.float_arguments)

    def start_va_list(
        self, at: Cursor, va_list: Value, saved: Value, stack: Value, named: Assignment
    ) -> None:
        """Emit `va_start`, given the save area and the first unnamed stack argument."""
        values = {self.abi.va_list.stack: stack}
        for bank, used in zip(self.abi.va_list.banks, (named.ints, named.floats), strict=False):
            values[bank.base] = at.offset(saved, bank.origin)
            values[bank.offset] = const(I32, bank.first + bank.step * used)
        for offset in sorted(values):
            at.effect(ops.STORE, at.offset(va_list, offset), values[offset])
