"""Make a call on the interpreter or on machine code, and take down all that can be seen of it.

Engines put things at different addresses, so a pointer is taken down as an object and an offset.
Only the interpreter knows which words are pointers, and how large their objects are. It draws a
`Shape` of what the caller can reach, and the memory of every other run is read by that shape.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import count

from irnb.ir.origin import source_types
from irnb.ir.origin.prototype import bind, has_result_place, result_type
from irnb.ir.semantics.meaning import HIGH, LOW_MASK, Datum
from irnb.ir.types import PTR, AggregateType, ByteType, Type
from irnb.ir.values import symbol
from irnb.research.behaviour.outcome import Outcome, byte_value, stopped
from irnb.runtime.calling import PythonCall, to_python
from irnb.runtime.emulator.execution import IMAGE_BASE, Emulator
from irnb.runtime.interpreter import Interpreter
from irnb.runtime.interpreter.objects import Object
from irnb.runtime.process import Exit, Fault, Process, Result, scalars, trap_at
from irnb.support.diagnostics import Trap
from irnb.support.names import decode, spell

_RESULT = "the result"
RESULT_MEMORY = "the result's memory"


@dataclass(frozen=True, slots=True)
class Pointer:
    """A pointer, shown by its object."""

    object: str
    offset: int

    def __repr__(self) -> str:
        return f"a pointer to byte {self.offset} of {self.object}"


@dataclass(frozen=True, slots=True)
class Link:
    """A pointer at byte `at` of the object `holder`, or in scalar number `at` of the result.

    Without a `target`, it is to something dead or to the C library's own memory.
    """

    holder: str
    at: int
    target: Pointer | None


@dataclass(slots=True)
class Shape:
    """`arguments` names objects by the order in which a call places them, and `symbols` by name."""

    sizes: dict[str, int] = field(default_factory=dict)
    arguments: dict[str, int] = field(default_factory=dict)
    symbols: dict[str, str] = field(default_factory=dict)
    links: list[Link] = field(default_factory=list)  # each holder is reached before its own links come


@dataclass(frozen=True, slots=True)
class Observation:
    """`result` is what `irnb.run` would give or raise. `readings` are those that it took of the clocks."""

    outcome: Outcome
    result: Result | Trap
    shape: Shape | None = None
    readings: Sequence[int] = ()

    @property
    def instructions(self) -> int:
        return (self.result.instructions or 0) if isinstance(self.result, Result) else 0

    @property
    def is_too_long(self) -> bool:
        hint = self.result.diagnostics[0].hint if isinstance(self.result, Trap) else ""
        return "max_instructions" in hint or "max_seconds" in hint


def observe(
    process: Process, name: str, args: Sequence[object], argv: Sequence[str] | None, shape: Shape | None
) -> Observation:
    """Nothing is written back to `args`. It closes the process."""
    with closing(process):
        try:
            call = PythonCall(process, name, args, argv)
            datum: Datum | None = None
            try:
                datum = process.call(call.func.name, call.data)
                value = call.value(datum)
            except Exit as exited:
                value, process.exited = exited.status, True
        except (Trap, Fault) as error:
            trap = error if isinstance(error, Trap) else trap_at(None, error)
            trap.files = process.finish()
            trap.stdout, stderr = decode(bytes(process.stdout)), decode(bytes(process.stderr))
            return Observation(replace(stopped(process.module, trap), stderr=stderr), trap)
        result = process.result(value)
        shape = shape or _shape_of(call, len(args), datum)
        reader = _Reader(call, datum, shape)
        type_ = call.func.signature.result
        has_bytes = any(isinstance(each, ByteType) for _, each in process.layout.leaves(type_))
        if isinstance(value, tuple) and not has_bytes:
            value = reader.without_addresses(value)
        elif datum is not None and (type_ is PTR or has_bytes):
            # Python's value for these says too little: an address, or poison for a single such bit.
            value = reader.value(datum, type_, count())
        has_exited = process.exited and call.func.name != "main"
        outcome = Outcome(
            value, result.stdout, reader.memory(), stderr=result.stderr, files=result.files, exited=has_exited
        )
        return Observation(outcome, result, shape)


def _returned_pointers(call: PythonCall, datum: Datum | None) -> dict[int, int]:
    """By the number of the scalar. An ABI may return the pointers of a struct in integer registers."""
    if datum is None:
        return {}
    layout, fields = call.process.layout, list(source_types.leaves(result_type(call.func)))
    numbers = {each.offset for each in fields if not isinstance(each.type, source_types.Pointer)}
    # Where a union has a number in the same place, nobody knows which of the two it holds.
    offsets = {each.offset for each in fields} - numbers
    pairs = zip(scalars(datum), layout.leaves(call.func.signature.result), strict=False)
    return {
        n: each
        for n, (each, (offset, type_)) in enumerate(pairs)
        if isinstance(each, int) and (type_ is PTR or (type_ is layout.intptr and offset in offsets))
    }


def _shape_of(call: PythonCall, arguments: int, datum: Datum | None) -> Shape:
    process, shape = call.process, Shape()
    gives_memory = has_result_place(call.func) or call.func.signature.passing(1)[0].sret
    extra = 1 if gives_memory and len(call.data) > arguments else 0
    labels = [RESULT_MEMORY] * extra + [f"argument {n + 1}" for n in range(arguments)]
    given = dict(zip(labels, call.data, strict=True)) if len(labels) == len(call.data) else {}
    if not given and (binding := bind(call.func)) and len(binding.params) == arguments:
        for label, slot in zip(
            labels[extra:], binding.params, strict=True
        ):  # a struct took several parameters
            if isinstance(slot.type, source_types.Pointer) and slot.pieces:
                given[label] = call.data[slot.pieces[0].number]
    for number, start in enumerate(call.allocated):
        if isinstance(process, Interpreter):
            if start >> HIGH not in process.objects:  # the function has freed it
                continue
            size = len(process.objects[start >> HIGH].data)
        else:
            assert isinstance(process, Emulator)
            try:
                size = process.heap.size_of(start, "a read")
            except Fault:
                continue
        name = next(
            (label for label in given if given[label] == start), f"block {number + 1} of the arguments"
        )
        shape.sizes[name], shape.arguments[name] = size, number
    returned = _returned_pointers(call, datum)
    if isinstance(process, Interpreter):
        _follow_pointers(process, call, returned, shape)
    else:
        for at, pointer in returned.items():
            starts = {name: call.allocated[number] for name, number in shape.arguments.items()}
            shape.links.append(Link(_RESULT, at, _among(pointer, starts, shape.sizes)))
    return shape


def _follow_pointers(machine: Interpreter, call: PythonCall, returned: dict[int, int], shape: Shape) -> None:
    """Breadth first, from the result and the arguments."""
    module, word = machine.module, machine.layout.pointer_size
    names = {machine.objects[call.allocated[n] >> HIGH]: name for name, n in shape.arguments.items()}
    symbols = {f"@{spell(name)}": name for name in (*module.globals, *module.functions)}
    pending = list(names)

    def link(holder: str, at: int, pointer: int) -> None:
        try:
            found: Object | None = machine.object_of(pointer, "a look")
        except Fault:
            if not pointer >> HIGH:  # null, or a mere number
                return
            found = None
        if found is None or not (found.is_heap or found.name in symbols):
            shape.links.append(Link(holder, at, None))
            return
        if found not in names:
            # Only some ABIs give the result memory of its own, so that is not counted.
            number = len(names) if RESULT_MEMORY in shape.sizes else len(names) + 1
            names[found] = name = f"heap block {number}" if found.is_heap else found.name
            shape.sizes[name] = len(found.data)
            if not found.is_heap and found.writable:  # equal constants may be merged
                shape.symbols[name] = symbols[name]
            pending.append(found)
        shape.links.append(Link(holder, at, Pointer(names[found], (pointer & LOW_MASK) - found.base)))

    for at, pointer in returned.items():
        link(_RESULT, at, pointer)
    for found in pending:
        for at, pointer in sorted(found.pointers.items()):
            is_poison = found.poison is not None and any(found.poison[at : at + word])
            if int.from_bytes(found.data[at : at + word], "little") == pointer & LOW_MASK and not is_poison:
                link(names[found], at, pointer)


def _among(pointer: int, starts: Mapping[str, int], sizes: Mapping[str, int]) -> Pointer | None:
    offsets = ((name, (pointer & LOW_MASK) - (start & LOW_MASK)) for name, start in starts.items())
    return next((Pointer(name, offset) for name, offset in offsets if 0 <= offset <= sizes[name]), None)


class _Reader:
    """Finds a shape's objects in a process. One that has no name is where the first link to it says."""

    def __init__(self, call: PythonCall, datum: Datum | None, shape: Shape) -> None:
        self.process, self.sizes = call.process, shape.sizes
        self.starts = {name: call.allocated[n] for name, n in shape.arguments.items()}
        for name, each in shape.symbols.items():
            if (address := self._address_of(each)) is not None:
                self.starts[name] = address
        self.pointers: dict[str, dict[int, object]] = {}
        self._by_address: dict[int, object] = {}
        returned = _returned_pointers(call, datum)
        for link in shape.links:
            pointer = returned.get(link.at) if link.holder == _RESULT else self._load(link)
            if pointer is not None:
                described = self._describe(pointer, link.target)
                self.pointers.setdefault(link.holder, {})[link.at] = described
                if pointer & LOW_MASK:
                    self._by_address[pointer & LOW_MASK] = described

    def _address_of(self, name: str) -> int | None:
        process = self.process
        if isinstance(process, Interpreter):
            is_there = name in process.module.globals or name in process.module.functions
            return process.address_of(symbol(name)) if is_there else None
        if isinstance(process, Emulator) and name in process.image.symbols:
            section, offset = process.image.symbols[name]
            return IMAGE_BASE + section.start + offset
        return None

    def _load(self, link: Link) -> int | None:
        try:
            pointer = self.process.load(self.starts[link.holder] + link.at, PTR)
        except (KeyError, Fault):
            return None
        return pointer if isinstance(pointer, int) else None

    def _describe(self, pointer: int, expected: Pointer | None) -> object:
        if not pointer & LOW_MASK:
            return "null"
        if expected is None:
            return "a pointer"
        start = pointer - expected.offset
        if expected.object not in self.starts:
            if not isinstance(self.process, Interpreter | Emulator):  # glibc's heap is out of our reach
                return expected
            if self._cells(start, self.sizes[expected.object]) is not None:
                self.starts[expected.object] = start
        if self.starts.get(expected.object, 0) & LOW_MASK == start & LOW_MASK:
            return expected
        return _among(pointer, self.starts, self.sizes) or "a pointer to somewhere else"

    def _cells(self, start: int, size: int) -> Sequence[object] | None:
        """None if there is no such memory."""
        try:
            data = self.process.snapshot(start, size) if size else b""
        except Fault:
            return None
        if size and isinstance(self.process, Interpreter):
            found, offset = self.process.locate(start, size)
            if found.poison and any(poison := found.poison[offset : offset + size]):
                return [byte_value(8, bits, mask) for bits, mask in zip(data, poison, strict=True)]
        return data

    def memory(self) -> dict[str, Sequence[object]]:
        """A pointer stands in its first byte, and the others are zero."""
        memory, word = {}, self.process.layout.pointer_size
        for name, start in self.starts.items():
            cells = self._cells(start, self.sizes[name])
            if cells is None:
                cells = ["freed"] * self.sizes[name]
            elif name in self.pointers:
                cells = list(cells)
                for at, pointer in self.pointers[name].items():
                    cells[at : at + word] = [pointer, *bytes(word - 1)]
            memory[name] = cells
        return memory

    def without_addresses(self, value: object) -> object:
        """A struct as Python has it, with the pointers among its fields described."""
        if isinstance(value, tuple):
            return tuple(map(self.without_addresses, value))
        mask = (1 << self.process.layout.bits(PTR)) - 1
        return self._by_address.get(value & mask, value) if isinstance(value, int) else value

    def value(self, datum: Datum, type_: Type, numbers: Iterator[int]) -> object:
        """`numbers` counts the scalars of the result."""
        if isinstance(datum, tuple):
            assert isinstance(type_, AggregateType)
            return tuple(self.value(member, type_.member(n), numbers) for n, member in enumerate(datum))
        number = next(numbers)
        if isinstance(datum, int) and type_ is PTR:
            return self.pointers.get(_RESULT, {}).get(number, hex(datum & LOW_MASK) if datum else "null")
        if isinstance(datum, int) and isinstance(type_, ByteType) and datum >> HIGH:
            return byte_value(type_.bits, datum & LOW_MASK, datum >> HIGH)
        return to_python(datum, type_)
