"""The arguments that a va_list holds, in the layout of the process's ABI."""

from __future__ import annotations

from irnb.ir.layout import ABIS, VA_LIST_SIZE, align_up
from irnb.ir.semantics.meaning import Datum
from irnb.ir.types import I32, PTR, Type
from irnb.ir.va_list import VA_LISTS
from irnb.ir.values import to_signed
from irnb.runtime.process import Arguments, Fault, Process


def next_address(process: Process, va_list: int, type_: Type) -> int:
    """Step the list at an address past one argument, and say where that is."""
    fields = VA_LISTS.get(process.abi)
    if fields is not None:
        bank = fields.bank(type_)
        offset = to_signed(process.load_integer(va_list + bank.offset, I32), 32)
        if offset < bank.end:
            process.store(va_list + bank.offset, I32, offset + bank.step & I32.mask)
            return process.load_integer(va_list + bank.base, PTR) + offset
        va_list += fields.stack
    address = process.load_integer(va_list, PTR)
    process.store(va_list, PTR, address + align_up(process.layout.size(type_), ABIS[process.abi][0]))
    return address


def _scratch(process: Process) -> int:
    return process.reserve("a va_list", bytes(32))


class VaList(Arguments):
    """A list that was passed to the library. It steps a copy, and leaves the caller's as it is."""

    def __init__(self, process: Process, va_list: int) -> None:
        self._process, self._copy = process, process.state(_scratch)
        # On 32-bit x86, C passes the list itself. A module of 8-byte pointer slots passes its address.
        self._has_short_pointers = ABIS[process.abi][0] < process.layout.pointer_size
        if process.abi in VA_LISTS or self._has_short_pointers:
            process.copy(self._copy, va_list, VA_LIST_SIZE[process.abi])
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
