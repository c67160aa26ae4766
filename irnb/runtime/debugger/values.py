"""A run's variables as a tree of rows, by their source types. Only the open rows are looked into."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from itertools import islice
from typing import Final

from irnb.analysis.variables import is_version_of
from irnb.ir.origin.prototype import Variable
from irnb.ir.origin.source_types import Array, Field, Integer, Opaque, Pointer, Record, SourceType, members
from irnb.ir.origin.source_values import BYTE, format_value, load_member, scalar_value
from irnb.ir.semantics.meaning import HIGH, LOW_MASK, Datum
from irnb.ir.types import PTR
from irnb.runtime.debugger.lines import Activation, SourceLine
from irnb.runtime.debugger.locations import Fidelity, Held, InMemory, Locator, Missing, Whereabouts
from irnb.runtime.debugger.subject import Extent, Subject
from irnb.runtime.process import Fault
from irnb.support.diagnostics import plural
from irnb.support.names import quote_bytes

_MAX_CALLS, _MAX_ROWS, _MAX_DEPTH = 20, 3000, 100
_FEW_GLOBALS: Final = 20  # so many are listed unasked
_GROUP: Final = 100  # elements of an array that open together
_SUMMARY: Final = 36  # letters, after which the summary of a struct or array is cut short
_MAX_TEXT: Final = 200


@dataclass(frozen=True, slots=True)
class Row:
    """`path` names it for as long as its variable lives. `is_open` is None if there is nothing in it.

    A row of depth 0 heads a call, or the globals. One that is not `is_known` has a reason for its `value`.
    """

    path: str
    depth: int
    name: str
    type: str = ""
    value: str = ""
    note: str = ""
    is_open: bool | None = None
    is_known: bool = True
    line: SourceLine | None = None


@dataclass(frozen=True, slots=True)
class _Item:
    """A value in memory, as the member `field` of what is at `base`; or one that is held as `datum`."""

    field: Field
    base: int = 0
    datum: Datum | None = None

    @property
    def pointer(self) -> int:
        return self.base + self.field.offset


class Viewer:
    """`toggled` holds the paths that the user has opened, or has closed if they start open."""

    def __init__(self, subject: Subject, locator: Locator, toggled: Set[str]) -> None:
        self._subject, self._locator, self._toggled = subject, locator, toggled
        self._trusts_memory = locator.fidelity is not Fidelity.REORDERED
        has_returned = subject.ending and not subject.trapped
        calls = [] if has_returned else list(enumerate(subject.stack.calls, start=1))
        self._hidden_calls = len(calls) - _MAX_CALLS
        self._calls = [(n, call, [*self._variables(call)]) for n, call in calls[: -_MAX_CALLS - 1 : -1]]
        self._globals = [(Variable(name, type_), self._global(name)) for name, type_ in self._globals_of("")]
        everything = [*(each for _, _, found in self._calls for each in found), *self._globals]
        self._in_memory = [(v, at.pointer & LOW_MASK) for v, at in everything if isinstance(at, InMemory)]

    def rows(self) -> list[Row]:
        return list(islice(self._all_rows(), _MAX_ROWS))

    # Calls and their variables

    def _variables(self, call: Activation) -> Iterator[tuple[Variable, Whereabouts]]:
        yield from self._locator.variables(call, self._subject)
        if (func := self._locator.source_function(call)) is not None:
            for name, type_ in self._globals_of(func.name):
                yield Variable(name.split(".")[1], type_), self._global(name)

    def _globals_of(self, function: str) -> Iterator[tuple[str, SourceType]]:
        """clang calls a static local `function.name`, and the linker numbers a name that two files use."""
        written = self._locator.written
        for name in written.global_types:
            first, *rest = (word for word in name.split(".") if not word.isdigit())
            if first and not first.startswith("__") and (first if rest else "") == function:
                yield name, written.global_types[name]

    def _global(self, name: str) -> Whereabouts:
        pointer, variable = self._subject.address_of_global(name), self._locator.written.globals.get(name)
        if pointer is None or variable is None:
            return Missing.LOST
        return InMemory(pointer) if self._trusts_memory or variable.constant else Missing.STALE

    def _all_rows(self) -> Iterator[Row]:
        for number, call, variables in self._calls:
            func = self._locator.source_function(call)
            name, is_innermost = func.name if func else call.function, call is self._subject.stack.calls[-1]
            note = "" if is_version_of(call.function, name) else f"inlined into {call.function}"
            heading = Row(f"{number} {name}", 0, f"{name}()", note=note, line=call.line)
            yield from self._group(heading, variables, is_innermost)
        if self._hidden_calls > 0:
            yield Row("more", 0, f"… {plural(self._hidden_calls, 'more call')}")
        if self._globals:
            yield from self._group(
                Row("globals", 0, "globals"), self._globals, len(self._globals) <= _FEW_GLOBALS
            )

    def _group(
        self, heading: Row, variables: Sequence[tuple[Variable, Whereabouts]], starts_open: bool
    ) -> Iterator[Row]:
        is_open = starts_open != (heading.path in self._toggled)
        yield replace(heading, is_open=is_open if variables else None)
        for number, (variable, at) in enumerate(variables if is_open else ()):
            name, field = variable.name, Field(variable.name, variable.type, 0)
            namesakes = [other for other, _ in variables if other.name == name]
            note = f"of line {variable.scope.start[0]}" if len(namesakes) > 1 and variable.scope else ""
            earlier = sum(other.name == name for other, _ in variables[:number])
            path = f"{heading.path}/{name}" + "'" * earlier
            if isinstance(at, Missing):
                yield Row(path, 1, name, str(variable.type), at.value, note, is_known=False)
            elif isinstance(at, Held):
                note = note or (
                    f"in {at.holder}" if at.holder and self._locator.fidelity < Fidelity.AS_WRITTEN else ""
                )
                yield from self._tree(path, 1, _Item(field, datum=at.datum), note)
            else:
                yield from self._tree(path, 1, self._with_length(_Item(field, at.pointer)), note)

    # The tree under one value

    def _tree(self, path: str, depth: int, item: _Item, note: str = "") -> Iterator[Row]:
        field, inside = item.field, self._inside(item)
        is_open = None if inside is None or depth >= _MAX_DEPTH else path in self._toggled
        type_ = f"{field.type} : {field.width}" if field.width else str(field.type)
        text = self._text(item, _SUMMARY)
        if (
            isinstance(field.type, Pointer)
            and inside is not None
            and not is_open
            and not text.endswith(('"', "…"))
        ):
            text += f" → {self._text(inside, _SUMMARY)}"
        yield Row(path, depth, field.name, type_, text, note, is_open)
        if is_open and inside is not None:
            whole = inside.field.type
            if isinstance(whole, Array):
                yield from self._elements(path, depth + 1, inside.pointer, whole, range(whole.length))
            elif isinstance(whole, Record):
                for number, member in enumerate(whole.fields):
                    part = self._with_length(_Item(replace(member, name=f".{member.name}"), inside.pointer))
                    yield from self._tree(f"{path}.{member.name or number}", depth + 1, part)
            else:
                yield from self._tree(f"{path}*", depth + 1, inside)

    def _elements(self, path: str, depth: int, start: int, array: Array, indices: range) -> Iterator[Row]:
        """A long array opens in groups, and a longer one in groups of groups."""
        step = 1
        while len(indices) > step * _GROUP:
            step *= _GROUP
        for first in indices[::step]:
            group = range(first, min(first + step, indices.stop))
            if step == 1:
                element = Field(f"[{first}]", array.element, first * array.element.size)
                yield from self._tree(f"{path}[{first}]", depth, _Item(element, start))
                continue
            name, part = f"[{first}…{group[-1]}]", replace(array, length=len(group))
            summary = self._text(_Item(Field(name, part, first * array.element.size), start), _SUMMARY)
            yield Row(path + name, depth, name, value=summary, is_open=path + name in self._toggled)
            if path + name in self._toggled:
                yield from self._elements(path, depth + 1, start, array, group)

    def _with_length(self, item: _Item) -> _Item:
        """An array whose type gives it no length goes on to the end of its memory."""
        array = item.field.type
        if isinstance(array, Array) and not array.length and array.element.size:
            if (extent := self._subject.extent_of(item.pointer)) is not None:
                length = extent.bytes_from(item.pointer) // array.element.size
                sized = replace(array, size=length * array.element.size, length=length)
                return replace(item, field=replace(item.field, type=sized))
        return item

    def _inside(self, item: _Item) -> _Item | None:
        """What its row opens: itself if it has members, or all that it points to."""
        type_ = item.field.type
        if isinstance(type_, Array | Record):
            return item if next(members(type_), None) else None
        if not isinstance(type_, Pointer) or not self._trusts_memory or isinstance(type_.pointee, Opaque):
            return None
        pointer, element = self._pointer_in(item), type_.pointee
        if pointer is None or not element.size or (extent := self._subject.extent_of(pointer)) is None:
            return None
        _, length = self._target(pointer, element, extent)
        whole = element if length == 1 else Array(element.name, length * element.size, element, length)
        return _Item(Field(f"*{item.field.name.lstrip('.')}", whole, 0), pointer) if length else None

    # Text

    def _text(self, item: _Item, room: int) -> str:
        type_ = item.field.type
        if isinstance(type_, Array) and not type_.size:
            return "[…]"  # its length is not known
        if isinstance(type_, Array) and _is_text(type_.element):
            return self._string(item.pointer, type_.length)
        if isinstance(type_, Array | Record):
            parts: list[str] = []
            for member in members(type_):
                if (left := room - sum(len(part) + 2 for part in parts)) <= 0:
                    parts.append("…")
                    break
                label = f"{member.name}: " if isinstance(type_, Record) and member.name else ""
                parts.append(label + self._text(_Item(member, item.pointer), left))
            return ("[{}]" if isinstance(type_, Array) else "{{{}}}").format(", ".join(parts))
        if isinstance(type_, Pointer):
            return self._pointer_text(item, type_)
        try:
            value = load_member(self._subject.peek, item.base, item.field) if item.datum is None else None
        except Fault:
            return "?"
        return _scalar_text(value if item.datum is None else scalar_value(item.datum, type_), type_)

    def _pointer_in(self, item: _Item) -> int | None:
        try:
            datum = self._subject.peek(item.pointer, PTR) if item.datum is None else item.datum
        except Fault:
            return None
        return datum if isinstance(datum, int) else None

    def _pointer_text(self, item: _Item, type_: Pointer) -> str:
        pointer = self._pointer_in(item)
        if pointer is None or not pointer & LOW_MASK:
            return "poison" if pointer is None else "null"
        address, extent = f"{pointer & LOW_MASK:#x}", self._subject.extent_of(pointer)
        if extent is None:
            return f"{address} (dangling)" if self._subject.is_dangling(pointer) else address
        name, length = self._target(pointer, type_.pointee, extent)
        if _is_text(type_.pointee) and self._trusts_memory and length:
            return f"{name or address} {self._string(pointer, length)}"
        return name or (f"heap {address}" if extent.is_heap else address)

    def _target(self, pointer: int, pointee: SourceType, extent: Extent) -> tuple[str, int]:
        """How the source would spell a pointer, if it can, and how many elements lie from there on."""
        room = extent.bytes_from(pointer) // (pointee.size or 1)
        for variable, start in self._in_memory:
            if 0 <= (offset := (pointer & LOW_MASK) - start) < variable.type.size:
                name, length = _part_at(variable.type, offset, pointee)
                return (f"&{variable.name}{name}", min(length, room)) if length else ("", min(1, room))
        is_array = _is_text(pointee) or not extent.size % (pointee.size or 1)
        return extent.function, room if is_array else min(1, room)

    def _string(self, pointer: int, length: int) -> str:
        text = bytearray()
        for offset in range(min(length, _MAX_TEXT)):
            try:
                byte = self._subject.peek(pointer + offset, BYTE)
            except Fault:
                break
            if not isinstance(byte, int) or byte >> HIGH or not byte:
                break
            text.append(byte)
        return quote_bytes(bytes(text)) + ("…" if len(text) == _MAX_TEXT < length else "")


def _is_text(type_: SourceType) -> bool:
    return isinstance(type_, Integer) and type_.is_text


def _scalar_text(value: object, type_: SourceType) -> str:
    if isinstance(value, bytes):
        return f"0x{value[::-1].hex()}" if value else "?"
    if isinstance(type_, Integer) and isinstance(value, int):
        if name := next((name for name, number in type_.enumerators if type_.wrap(number) == value), None):
            return name
        if type_.is_text and 32 <= value < 127:
            return f"{value} {chr(value)!r}"
    return format_value(value, type_)


def _part_at(whole: SourceType, offset: int, wanted: SourceType) -> tuple[str, int]:
    """The projections that lead to a `wanted` at an offset, and how many of those follow each other there."""
    name, length = "", 1
    while offset or not (
        isinstance(wanted, Opaque) or (type(whole), whole.size) == (type(wanted), wanted.size)
    ):
        if isinstance(whole, Array) and whole.element.size:
            index, offset = divmod(offset, whole.element.size)
            name, length, whole = f"{name}[{index}]", whole.length - index, whole.element
            continue
        fields = whole.fields if isinstance(whole, Record) else ()
        field = next((f for f in fields if 0 <= offset - f.offset < f.type.size and not f.width), None)
        if field is None:
            return "", 0
        name, length = name + (f".{field.name}" if field.name else ""), 1
        whole, offset = field.type, offset - field.offset
    return name, length
