"""A counterexample in the terms of the source: as `irnb.run` takes its inputs and gives its results."""

from __future__ import annotations

from dataclasses import replace
from typing import Final

from irnb.ir.function import Function
from irnb.ir.origin.prototype import Slot, bind, result_type
from irnb.ir.origin.source_types import Array, Pointer, SourceType, plain
from irnb.ir.origin.source_values import format_value, value_in_bytes, value_in_registers
from irnb.ir.semantics.meaning import HIGH, POISON, Datum, all_poison
from irnb.ir.types import AggregateType, Type
from irnb.research.behaviour.outcome import Bits
from irnb.research.counterexample import Counterexample, Region

_MAX_ELEMENTS: Final = 16


def as_declared(found: Counterexample, func: Function) -> Counterexample:
    """`found` has an input for each IR parameter, and then others for memory."""
    layout, binding = func.module.layout, bind(func)
    if binding is None:
        types = {reg.name: plain(reg.type, layout) for reg in func.params}
        return replace(
            found, _types=types | found._types, _result_type=found._result_type or result_type(func)
        )
    inputs: dict[str, object] = {}
    declared: dict[str, SourceType] = {}
    if binding.result.address is not None:
        name = func.params[binding.result.address].name
        inputs[name] = found.inputs[name]
    for slot in binding.params:
        regs = [
            func.params[n] for n in ([n for n, _ in slot.pieces] if slot.address is None else [slot.address])
        ]
        given = [(found.inputs[reg.name], reg.type) for reg in regs]
        name = slot.name or (regs[0].name if regs else f"argument {len(inputs) + 1}")
        if (value := _value(slot, given, func)) is None:
            inputs |= {reg.name: found.inputs[reg.name] for reg in regs}
            declared |= {reg.name: slot.type for reg in regs if isinstance(slot.type, Pointer)}
        else:
            inputs[name], declared[name] = value, slot.type
    params = {reg.name for reg in func.params}
    inputs |= {name: value for name, value in found.inputs.items() if name not in params}
    endings = []
    for ending in (found.before, found.after):
        value = _declared_result(ending, func)
        endings.append(ending if value is None else value)
    before, after = endings if repr(endings[0]) != repr(endings[1]) else (found.before, found.after)
    memory = tuple(_with_reading(region, declared.get(region.name), func) for region in found.memory)
    return replace(
        found,
        inputs=inputs,
        before=before,
        after=after,
        memory=memory,
        _types=declared,
        _result_type=binding.result.type,
    )


def _declared_result(ending: object, func: Function) -> object:
    """None unless the ending is a value that has another form in the source."""
    binding = bind(func)
    if binding is None or not binding.result.pieces:
        return None
    return _value(binding.result, [(ending, func.signature.result)], func)


def _with_reading(region: Region, pointer: SourceType | None, func: Function) -> Region:
    """What a pointer parameter points to is also shown as an array of its pointee."""
    data = bytes(cell for cell in region.cells if isinstance(cell, int))
    if not isinstance(pointer, Pointer) or not 0 < pointer.pointee.size <= len(data) == len(region.cells):
        return region
    element = pointer.pointee
    array = Array("", len(data), element, min(len(data) // element.size, _MAX_ELEMENTS))
    values = format_value(value_in_bytes(array, data, func.module.layout), array)
    return replace(region, reading=f"as {element}: {values}")


def _value(slot: Slot, given: list[tuple[object, Type]], func: Function) -> object:
    """None where it is best left as it is: a pointer, a place, or words that say what happened."""
    if slot.address is not None:
        memory, is_place = given[0][0], func.signature.params[slot.address].mode
        if is_place or not isinstance(memory, bytearray):
            return None
        return value_in_bytes(slot.type, bytes(memory), func.module.layout)
    if isinstance(slot.type, Pointer):
        return None
    try:
        data = [(as_datum(value, type_), type_) for value, type_ in given]
    except TypeError:
        return None
    return value_in_registers(slot, data, func.module.layout)


def as_datum(value: object, type_: Type) -> Datum:
    """Raises TypeError for a pointer into an object, and for words."""
    if value is POISON:
        return all_poison(type_)
    if isinstance(value, tuple) and isinstance(type_, AggregateType):
        return tuple(as_datum(member, type_.member(n)) for n, member in enumerate(value))
    if isinstance(value, Bits):
        return value.bits | value.poison << HIGH
    if isinstance(value, int | float):
        return value & type_.mask if isinstance(value, int) else value
    raise TypeError
