"""Python's values as the arguments of a function whose source types are known.

Nothing is lost on the way in or out: a value is converted exactly, or the call is refused. The one
exception is that a single number rounds to the nearest float, as it does in C.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from irnb.ir.function import Function
from irnb.ir.layout import align_up
from irnb.ir.origin import source_types
from irnb.ir.origin.prototype import Binding, Slot, is_scalar
from irnb.ir.origin.source_types import (
    Array,
    Boolean,
    Complex,
    Field,
    Integer,
    Opaque,
    Pointer,
    Real,
    Record,
    SourceType,
    members,
)
from irnb.ir.origin.source_values import (
    BYTE,
    Fields,
    bitfield_type,
    load_value,
    register_type,
    value_in_registers,
)
from irnb.ir.semantics import floats
from irnb.ir.semantics.meaning import HIGH, POISON, Datum
from irnb.ir.types import I64
from irnb.runtime.buffers import Buffers
from irnb.runtime.pointees import Misfit, Pointees, is_memory
from irnb.support.diagnostics import Error, plural
from irnb.support.names import spell

if TYPE_CHECKING:
    from irnb.runtime.process import Process


def briefly(arg: object) -> str:
    if isinstance(arg, int) and arg.bit_length() > 200:
        return f"an integer of {arg.bit_length()} bits"
    try:
        return repr(arg)[:60]
    except ValueError:  # it holds an integer that is too long to print
        return f"this {type(arg).__name__}"


def unwrapped(arg: object) -> object:
    """A NumPy scalar, as Python's own."""
    return arg.item() if getattr(arg, "shape", None) == () and hasattr(arg, "item") else arg


def check_count(func: Function, args: Sequence[object], wanted: int) -> None:
    if len(args) != wanted:
        raise Error(f"@{spell(func.name)} takes {plural(wanted, 'argument')}, not {len(args)}")


def pointer_hint(refused: object) -> str:
    hint = "pass a NumPy array, bytearray, bytes, str or None"
    if isinstance(refused, tuple):
        hint += "; in a run line, give the type of the elements: i32[1, 2, 3]"
    return hint


class TypedCall:
    def __init__(self, buffers: Buffers, func: Function, binding: Binding) -> None:
        self._buffers, self._func, self._binding = buffers, func, binding
        self._process: Process = buffers.process
        self._pointees = Pointees(buffers)
        # For the id of each list that was passed: the type of its elements, and its address.
        self._lists: dict[int, tuple[SourceType, int]] = {}
        self._updates: list[Callable[[], object]] = []  # each brings one list up to date
        self._subject = ""  # the argument being read, as a message names it
        self._result_room = 0

    def arguments(self, args: Sequence[object]) -> list[Datum]:
        signature, slots, result = self._func.signature, self._binding.params, self._binding.result
        data: list[Datum] = [0] * len(signature.params)
        if result.address is not None and len(args) == len(slots) + 1 and is_memory(args[0]):
            slots = (result, *slots)  # the caller gives the memory for the result
        elif result.address is not None:
            data[result.address] = self._result_room = self._room(result.type)
        check_count(self._func, args, len(slots))
        for position, (arg, slot) in enumerate(zip(args, slots, strict=True), start=1):
            self._subject = f"argument {position} of @{spell(self._func.name)} is {slot.type}"
            try:
                self._pass(arg, slot, data)
            except Misfit as misfit:
                raise Error(f"{self._subject}, {misfit}", hint=misfit.hint) from None
        return data

    def value(self, returned: Datum | None) -> object:
        result = self._binding.result
        if self._result_room:
            return load_value(self._process.load, self._result_room, result.type)
        if result.type is source_types.VOID or result.address is not None:
            return None
        data = [] if returned is None else [(returned, self._func.signature.result)]
        return value_in_registers(result, data, self._process.layout)

    def write_back(self) -> None:
        self._pointees.write_back()
        for update in self._updates:
            update()

    def _pass(self, arg: object, slot: Slot, data: list[Datum]) -> None:
        params = self._func.signature.params
        if slot.address is None and is_scalar(slot.type):
            number = slot.pieces[0].number
            datum, register = self._scalar(arg, slot.type), params[number].type
            data[number] = datum & register.mask if isinstance(datum, int) and datum < 0 else datum
        elif slot.address is not None and is_memory(arg) and self._is_shared(slot):
            data[slot.address] = self._pointees.place(arg, slot.type, self._subject, whole=True)
        else:
            room = self._room(slot.type)
            self._store(room, slot.type, arg)
            if slot.address is not None:
                data[slot.address] = room
            for number, offset in slot.pieces:
                data[number] = self._process.load(room + offset, params[number].type)

    def _is_shared(self, slot: Slot) -> bool:
        """Whether the function works on the caller's memory. C works on a copy of a struct."""
        assert slot.address is not None
        return slot is self._binding.result or bool(self._func.signature.params[slot.address].mode)

    def _room(self, type_: SourceType) -> int:
        """A register may take a few bytes more than the value has."""
        if type_.size > self._process.limits.memory:
            raise Error(f"{type_} does not fit in the run's memory", hint="raise max_memory")
        return self._buffers.place(bytes(align_up(type_.size, 16)))

    # Numbers and pointers

    def _scalar(self, arg: object, type_: SourceType) -> Datum:
        """An integer keeps its sign here."""
        if arg is POISON:
            return POISON
        if isinstance(type_, Pointer):
            return self._pointer(arg, type_)
        arg = unwrapped(arg)
        if isinstance(type_, Real):
            return _real(arg, type_)
        least, most = (type_.least, type_.most) if isinstance(type_, Integer) else (0, 1)
        if not isinstance(arg, numbers.Integral):
            raise Misfit(f"and cannot be {briefly(arg)}")
        if not least <= int(arg) <= most:
            raise Misfit(f"and cannot be {briefly(arg)}", f"{type_} holds {least} to {most}")
        return int(arg)

    def _pointer(self, arg: object, type_: Pointer) -> int:
        if arg is None:
            return 0
        if isinstance(arg, numbers.Integral) and -(1 << 8 * type_.size - 1) <= int(arg) < 1 << 8 * type_.size:
            return int(arg) % (1 << 8 * type_.size)
        if isinstance(arg, str) or is_memory(arg):
            return self._pointees.place(arg, type_.pointee, self._subject)
        if (
            isinstance(arg, list | tuple | dict)
            and type_.pointee.size
            and not isinstance(type_.pointee, Opaque)
        ):
            return self._elements(arg, type_.pointee)
        raise Misfit(f"and cannot be {briefly(arg)}", pointer_hint(arg))

    def _elements(
        self, arg: list[object] | tuple[object, ...] | dict[object, object], element: SourceType
    ) -> int:
        """A pointer to several values, or to one struct. Lists and dicts show the writes afterwards."""
        if id(arg) in self._lists and not isinstance(arg, tuple):
            if self._lists[id(arg)][0] != element:
                raise Misfit(f"but the same {type(arg).__name__} is also given as {self._lists[id(arg)][0]}")
            return self._lists[id(arg)][1]
        is_one = isinstance(arg, dict) or (
            isinstance(element, Record) and 0 < _depth(arg) <= _type_depth(element)
        )
        whole = element if is_one else Array(element.name, element.size * len(arg), element, len(arg))
        address = self._buffers.place(bytes(whole.size))
        self._lists[id(arg)] = element, address
        self._store(address, whole, arg)
        self._updates.append(partial(self._update, arg, address, whole))
        return address

    def _update(self, arg: object, address: int, type_: SourceType) -> None:
        if not isinstance(arg, tuple) or not all(isinstance(each, numbers.Number) for each in arg):
            _updated(arg, load_value(self._process.load, address, type_), type_)

    # Values in memory

    def _store(self, address: int, type_: SourceType, arg: object) -> None:
        if isinstance(type_, Array | Record) and is_memory(arg):
            self._process.write(address, self._pointees.contents(arg, type_))
            return
        arg = arg if isinstance(type_, Pointer) else unwrapped(arg)
        if isinstance(type_, Array | Record):
            for member, value in _paired(type_, arg):
                try:
                    self._store_member(address, member, value)
                except Misfit as misfit:
                    part = f"{'member' if isinstance(type_, Record) else 'element'} {member.name}"
                    raise Misfit(f"whose {part} is {member.type}, {misfit}", misfit.hint) from None
        elif isinstance(type_, Complex):
            if not isinstance(arg, numbers.Complex) and arg is not POISON:
                raise Misfit(f"and cannot be {briefly(arg)}")
            parts = (arg.real, arg.imag) if isinstance(arg, numbers.Complex) else (arg, arg)
            for offset, part_value in zip((0, type_.part.size), parts, strict=True):
                self._store(address + offset, type_.part, part_value)
        elif isinstance(type_, Opaque):
            if not isinstance(arg, bytes) or len(arg) != type_.size:
                raise Misfit(f"and cannot be {briefly(arg)}", f"give its {type_.size} bytes")
            self._process.write(address, arg)
        elif isinstance(datum := self._scalar(arg, type_), int) and isinstance(type_, Integer | Boolean):
            self._process.write(address, datum.to_bytes(type_.size, "little", signed=datum < 0))
        elif is_scalar(type_):
            self._process.store(address, register_type(type_), datum)
        else:
            for offset in range(0, type_.size - 7, 8):
                self._process.store(address + offset, I64, POISON)

    def _store_member(self, address: int, member: Field, arg: object) -> None:
        if not member.width:
            self._store(address + member.offset, member.type, arg)
            return
        datum, mask = self._scalar(arg, bitfield_type(member)), (1 << member.width) - 1
        bits, poison = (datum & mask, 0) if isinstance(datum, int) else (0, mask)
        for n in range((member.shift + member.width + 7) // 8):  # the memory starts as zeros
            byte = self._process.load(at := address + member.offset + n, BYTE)
            assert isinstance(byte, int)
            ours, poisoned = (each << member.shift >> 8 * n & 0xFF for each in (bits, poison))
            self._process.store(at, BYTE, byte | ours | poisoned << HIGH)


def _real(arg: object, type_: Real) -> float:
    if not isinstance(arg, numbers.Integral | float):
        raise Misfit(f"and cannot be {briefly(arg)}")
    real = floats.nearest(arg if isinstance(arg, float) else int(arg), 8 * type_.size)
    if math.isinf(real) and real != arg:
        raise Misfit(f"and cannot be {briefly(arg)}", f"that is too large for {type_}")
    return real


def _paired(type_: Array | Record, arg: object) -> list[tuple[Field, object]]:
    """Members go by position or by name. A union takes one, which by position is its first."""
    fields = list(members(type_))
    count = min(1, len(fields)) if isinstance(type_, Record) and type_.is_union else len(fields)
    if arg is POISON:
        return [(field, POISON) for field in fields]
    if isinstance(arg, list | tuple) and len(arg) == count:
        return list(zip(fields, arg, strict=False))
    if isinstance(arg, dict) and isinstance(type_, Record):
        pairs = [(field, arg[field.name]) for field in fields if field.name in arg]
        if len(pairs) == len(arg) == count:
            return pairs
    if isinstance(type_, Array):
        raise Misfit(f"and cannot be {briefly(arg)}", f"give a list of {count}")
    names = ", ".join(field.name or "..." for field in fields)
    hint = f"give a dict with one of {names}" if type_.is_union else f"give a tuple: ({names})"
    raise Misfit(f"and cannot be {briefly(arg)}", hint)


def _updated(old: object, new: object, type_: SourceType) -> object:
    """What takes the place of `old`. Lists and dicts are edited, and what a pointer was made from stays."""
    if isinstance(type_, Pointer):
        return new if isinstance(old, int) or (old is None and new) else old
    if not (isinstance(type_, Array | Record) and isinstance(new, tuple)):
        return new
    parts = list(zip(members(type_), new, strict=True))
    if isinstance(old, Fields):
        return old
    if isinstance(old, dict):
        old.update({f.name: _updated(old[f.name], value, f.type) for f, value in parts if f.name in old})
        return old
    if not isinstance(old, list | tuple):
        return new
    items = [_updated(item, value, field.type) for item, (field, value) in zip(old, parts, strict=False)]
    if isinstance(old, list):
        old[:] = items
        return old
    return tuple(items)


def _depth(arg: object) -> int:
    """How many brackets open before the first number. A dict stands for a whole struct."""
    depth = 0
    while isinstance(arg, list | tuple) and arg and depth < 1000:
        arg, depth = arg[0], depth + 1
    return 1000 if isinstance(arg, dict) else depth


def _type_depth(type_: SourceType) -> int:
    first = next(members(type_), None) if isinstance(type_, Array | Record) else None
    return 0 if first is None else 1 + _type_depth(first.type)
