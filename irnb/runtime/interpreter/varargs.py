"""Variadic arguments, laid out as the ABI does it, since clang expands `va_arg` itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from irnb.codegen.convention import STACK_ALIGN, stack_alignment
from irnb.ir.abi import abi_named
from irnb.ir.layout import align_up
from irnb.ir.semantics.meaning import Datum
from irnb.ir.signature import Passing
from irnb.ir.types import I32, PTR, Type
from irnb.runtime.process import Fault, Process, scalars

Argument: TypeAlias = tuple[Datum, Type, Passing]
Room: TypeAlias = Callable[[int, int], int]  # gives the address of stack memory of a size and an alignment


@dataclass(frozen=True, slots=True)
class Unnamed:
    """Where a call's saved registers and first unnamed stack argument are, and the registers named."""

    saved: int
    stack: int
    ints: int = 0
    floats: int = 0


def lay_out(process: Process, args: list[Argument], named: int, room: Room) -> Unnamed:
    if not abi_named(process.abi).va_list.banks:
        return _all_on_the_stack(process, args, named, room)
    from irnb.codegen.target import target_named

    convention, shapes = target_named(process.abi).convention, [arg[1:] for arg in args]
    whole, fixed = (convention.assign(part, process.layout) for part in (shapes, shapes[:named]))
    slots = {register: 8 * n for n, register in enumerate(convention.int_arguments)}
    slots |= {register: 8 * len(slots) + 16 * n for n, register in enumerate(convention.float_arguments)}
    saved = room(convention.save_area_size, STACK_ALIGN)
    stack = room(whole.stack, stack_alignment(passing for _, passing in shapes))
    for (datum, _, passing), pieces in zip(args[named:], whole.pieces[named:], strict=True):
        for piece, scalar in zip(pieces, scalars(datum), strict=True):
            address = stack + piece.offset if piece.register is None else saved + slots[piece.register]
            _put(process, address, (scalar, piece.type, passing))
    return Unnamed(saved, stack + fixed.stack, fixed.ints, fixed.floats)


def _all_on_the_stack(process: Process, args: list[Argument], named: int, room: Room) -> Unnamed:
    offsets, end, first_unnamed = [], 0, 0
    for number, (_, type_, passing) in enumerate(args):
        offsets.append(end if passing.byval is None else align_up(end, passing.align))
        size = process.layout.size(type_) if passing.byval is None else passing.byval
        end = offsets[-1] + align_up(size, process.layout.pointer_size)
        if number < named:
            first_unnamed = end
    stack = room(end, stack_alignment(passing for _, _, passing in args))
    for offset, arg in zip(offsets[named:], args[named:], strict=True):
        _put(process, stack + offset, arg)
    return Unnamed(0, stack + first_unnamed)


def _put(process: Process, address: int, arg: Argument) -> None:
    datum, type_, passing = arg
    if passing.byval is None:
        process.store(address, type_, datum)
    elif isinstance(datum, int):
        process.copy(address, datum, passing.byval)
    else:
        raise Fault("an address is poison")


def start(process: Process, va_list: int, unnamed: Unnamed) -> None:
    fields = abi_named(process.abi).va_list
    process.fill(va_list, 0, fields.size)
    process.store(va_list + fields.stack, PTR, unnamed.stack)
    for bank, used in zip(fields.banks, (unnamed.ints, unnamed.floats), strict=False):
        process.store(va_list + bank.base, PTR, unnamed.saved + bank.origin)
        process.store(va_list + bank.offset, I32, bank.first + bank.step * used & I32.mask)


def next_byval(process: Process, va_list: int, size: int, align: int) -> int:
    """Step the list at an address past an argument that was passed `byval`, and say where that is."""
    if align.bit_count() != 1:
        raise Fault(f"the alignment {align} is not a power of two")
    abi = abi_named(process.abi)
    field = va_list + abi.va_list.stack
    address = align_up(process.load_integer(field, PTR), align)
    process.store(field, PTR, address + align_up(size, abi.pointer_size))
    return address
