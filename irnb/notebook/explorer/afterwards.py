"""What a run left in its arguments: each `inout` one, and each array or struct that it changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from irnb.ir.origin.prototype import bind, has_result_place, parameter_types
from irnb.ir.origin.source_types import Array, Integer, Opaque, Pointer, Real, Record, SourceType, members
from irnb.ir.origin.source_values import Elements, format_value, load_value
from irnb.ir.semantics.meaning import HIGH, POISON, Datum, from_raw
from irnb.ir.types import PTR, Type
from irnb.research.behaviour.outcome import Bits
from irnb.research.behaviour.run_lines import EngineRun
from irnb.support.names import encode, quote_bytes

_MAX_SIZE = 4096  # bytes that are shown of an array


def arguments_afterwards(run: EngineRun, args: Sequence[object]) -> Iterator[str]:
    """Such as "v = Vec2 { x: 4, y: 2 }"."""
    func, binding = run.func, bind(run.func)
    first = 1 if has_result_place(func) else 0
    names = [slot.name for slot in binding.params] if binding else [reg.name for reg in func.params[first:]]
    inouts = {
        reg.name
        for reg, param in zip(func.params, func.signature.params, strict=True)
        if param.mode == "inout"
    }
    for number, (name, type_, arg) in enumerate(
        zip(names, parameter_types(func), args, strict=False), start=1
    ):
        cells = run.seen.outcome.memory.get(f"argument {number}")
        if not cells or "freed" in list(cells[:1]):
            continue
        if name in inouts:
            yield f"{name} = {_spelled(_value(cells, type_), type_)}"
        elif isinstance(arg, str):
            if (
                all(isinstance(cell, int) for cell in cells)
                and (text := _bytes(cells)) != encode(arg) + b"\0"
            ):
                yield f"{name} = {quote_bytes(text.partition(bytes(1))[0])}"
        elif isinstance(type_, Pointer) and (element := _element(type_, arg)).size:
            length = min(len(cells), max(_MAX_SIZE, element.size)) // element.size
            whole = Array("", length * element.size, element, length)
            value = _value(cells, whole)
            assert isinstance(value, tuple)
            given = arg.writable().tolist() if isinstance(arg, Elements) else arg
            if list(_numbers(value)) != list(_numbers(given))[: len(list(_numbers(value)))]:
                is_one = length == 1 and isinstance(element, Record)
                shown = _spelled(value[0], element) if is_one else _spelled(value, whole)
                yield f"{name} = {shown}{' …' if whole.size < len(cells) else ''}"


def _element(pointer: Pointer, arg: object) -> SourceType:
    """Where the pointer does not say what it points to, the run line does."""
    if not (isinstance(pointer.pointee, Opaque) and isinstance(arg, Elements)):
        return pointer.pointee
    bits = int(arg.element[1:])
    if arg.element[0] == "f":
        return Real(arg.element, bits // 8)
    return Integer(arg.element, bits // 8, bits, "signed" if arg.element[0] == "i" else "unsigned")


def _bytes(cells: Sequence[object]) -> bytes:
    return bytes(
        cell if isinstance(cell, int) else cell.bits if isinstance(cell, Bits) else 0 for cell in cells
    )


def _value(cells: Sequence[object], type_: SourceType) -> object:
    """A pointer has its description in its first cell."""

    def load(offset: int, scalar: Type) -> Datum:
        part = cells[offset : offset + (scalar.bits + 7) // 8]
        if scalar is PTR and not isinstance(part[0], int | Bits):
            return part[0]  # type: ignore[return-value]
        masks = bytes(
            0xFF if cell is POISON else cell.poison if isinstance(cell, Bits) else 0 for cell in part
        )
        bits, poison = (int.from_bytes(each, "little") & scalar.mask for each in (_bytes(part), masks))
        return from_raw(bits | poison << HIGH, scalar)

    return load_value(load, 0, type_)


def _numbers(value: object) -> Iterator[object]:
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _numbers(each)
    else:
        yield 0 if value is None else value


def _spelled(value: object, type_: SourceType) -> str:
    """As the run line could give it again."""
    if not (isinstance(value, tuple) and isinstance(type_, Array | Record)):
        return format_value(value, type_)
    parts = [
        (member.name, _spelled(each, member.type)) for member, each in zip(members(type_), value, strict=True)
    ]
    if isinstance(type_, Array):
        return f"[{', '.join(text for _, text in parts)}]"
    fields = ", ".join(f"{name}: {text}" if name else text for name, text in parts)
    return f"{type_.name.rpartition(' ')[2]} {{ {fields} }}"
