"""The arguments that a va_list holds, in the layout of the process's ABI."""

from __future__ import annotations

from irnb.ir.abi import abi_named
from irnb.ir.layout import align_up
from irnb.ir.semantics.meaning import Datum
from irnb.ir.types import I32, PTR, Type
from irnb.ir.values import to_signed
from irnb.runtime.process import Arguments, Fault, Process


def next_address(process: Process, va_list: int, type_: Type) -> int:
    """Step the list at an address past one argument, and say where that is."""
    abi = abi_named(process.abi)
    if abi.va_list.banks:
        bank = abi.va_list.bank(type_)
        offset = to_signed(process.load_integer(va_list + bank.offset, I32), 32)
        if offset < bank.end:
            process.store(va_list + bank.offset, I32, offset + bank.step & I32.mask)
            return process.load_integer(va_list + bank.base, PTR) + offset
        va_list += abi.va_list.stack
    address = process.load_integer(va_list, PTR)
    process.store(va_list, PTR, address + align_up(process.layout.size(type_), abi.pointer_size))
    return address


class VaList(Arguments):
    """A list that was passed to the library. It steps a copy, and leaves the caller's as it is."""

    def __init__(self, process: Process, va_list: int) -> None:
        abi = abi_named(process.abi)
        self._process, self._copy = process, process.static("a va_list", bytes(align_up(abi.va_list.size, 8)))
        # C passes a list that is a plain pointer by value. A module of wider pointers passes its address.
        self._has_short_pointers = abi.pointer_size < process.layout.pointer_size
        if abi.va_list.banks or self._has_short_pointers:
            process.copy(self._copy, va_list, abi.va_list.size)
        else:
            process.store(self._copy, PTR, va_list)

    def _next(self, type_: Type) -> Datum:
        type_ = I32 if type_ is PTR and self._has_short_pointers else type_
        return self._process.load(next_address(self._process, self._copy, type_), type_)

    def integer(self, type_: Type) -> int:
        if not isinstance(value := self._next(type_), int):
            raise Fault("the C library found poison in a va_list")
        return value

    def real(self, type_: Type) -> float:
        if not isinstance(value := self._next(type_), float):
            raise Fault("the C library found poison in a va_list")
        return value
