"""Arguments and memory to run a function on: those that Z3 found, or random ones."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from random import Random

from irnb.ir.function import Function
from irnb.ir.module import Module
from irnb.ir.semantics.meaning import HIGH, LOW_MASK, POISON, Datum, Undefined, datum_of
from irnb.ir.types import PTR, AggregateType, Type, byte_type
from irnb.ir.values import const, symbol, to_signed
from irnb.research.behaviour.outcome import Outcome, byte_value, stopped
from irnb.research.counterexample import Pointer, Region
from irnb.research.generator.numbers import interesting
from irnb.research.prover.replay import visible
from irnb.research.prover.tracing import Ran, Tracer
from irnb.runtime.externs import takes_scalars
from irnb.runtime.interpreter import Interpreter
from irnb.runtime.libc.table import FUNCTIONS
from irnb.runtime.process import Exit, Limits, World
from irnb.support.diagnostics import Trap

MAX_OBJECT_SIZE = 4096
_BUDGET = 20_000
_PATIENCE = 50  # the second function may take so many times as long
_BYTE = byte_type(8)
_LIMITS = re.compile(r"the run (went over|printed more)|stack overflow|.* do(es)? not fit in ")


class OutOfResources(Exception):  # noqa: N818
    """A run met one of the interpreter's limits, which says nothing about the program."""


@dataclass(frozen=True, slots=True)
class Scenario:
    """`buffers` are the sizes of new objects. `contents` are bytes or pointers, in those or in globals.

    The buffers in `constants` cannot be written.
    """

    args: tuple[object, ...]
    buffers: dict[str, int] = field(default_factory=dict)
    contents: dict[Pointer, int | Pointer] = field(default_factory=dict)
    constants: tuple[str, ...] = ()

    def inputs(self, func: Function) -> dict[str, object]:
        """As `irnb.run` takes them where it can: a pointer to the start of a buffer is a bytearray."""
        data = {name: bytearray(size) for name, size in self.buffers.items()}
        extra: dict[str, object] = {f"*{name}": "a constant" for name in self.constants}
        for at, content in self.contents.items():
            if at.object in data and isinstance(content, int) and not content >> HIGH:
                data[at.object][at.offset] = content
            else:
                extra[f"[{at}]"] = visible(content, _BYTE) if isinstance(content, int) else content
        inputs: dict[str, object] = {}
        for reg, arg in zip(func.params, self.args, strict=True):
            if isinstance(arg, Pointer):
                inputs[reg.name] = data.pop(arg.object) if arg == Pointer(reg.name, 0) else arg
            else:
                inputs[reg.name] = visible(_datum(arg, {}), reg.type)
        return inputs | data | extra

    def regions(self, module: Module) -> tuple[Region, ...]:
        """The buffers, and the globals that do not hold their initial values."""
        cells: dict[str, list[object]] = {label: [0] * size for label, size in self.buffers.items()}
        for at, content in self.contents.items():
            if at.object not in cells:
                variable = module.globals[at.object.removeprefix("@")]
                data = b"" if variable.external else variable.contents(module.layout).data
                size = min(MAX_OBJECT_SIZE, module.layout.size(variable.type))
                cells[at.object] = list(data[:size].ljust(size, b"\0"))
            held: list[object] = [content] * module.layout.pointer_size
            if isinstance(content, int):
                held = [byte_value(8, content & LOW_MASK, content >> HIGH)]
            if at.offset + len(held) <= len(cells[at.object]):
                cells[at.object][at.offset : at.offset + len(held)] = held
        return tuple(Region(label, tuple(each), label in self.constants) for label, each in cells.items())

    def run(
        self,
        name: str,
        names: Mapping[str, str],
        module: Module,
        patient: bool = False,
        trace: list[Ran] | None = None,
    ) -> Outcome:
        """`names` has what to call each private symbol that can be seen, so that it may be renamed.

        Each instruction that runs is added to `trace`.
        """
        calls: list[str] = []
        limits = Limits(_BUDGET * (_PATIENCE if patient else 1), output=1 << 16)
        machine = (Interpreter if trace is None else Tracer)(
            module, limits, World(externs=_stand_ins(module, calls))
        )
        starts = {label: machine.allocate(size) for label, size in self.buffers.items()}
        sizes = dict(self.buffers)
        for each in (*module.globals, *module.functions):
            variable = module.globals.get(each)
            if "internal" in module.attributes_of(each) and each not in names:
                continue
            label = "@" + names.get(each, each)
            starts[label] = machine.address_of(symbol(each))
            if variable is not None and not (variable.constant or variable.external):
                sizes[label] = min(MAX_OBJECT_SIZE, module.layout.size(variable.type))
        labels = {start >> HIGH: label for label, start in starts.items()}

        def describe(pointer: int) -> object:
            label = labels.get(pointer >> HIGH)
            return (
                Pointer(label, to_signed(pointer - starts[label] & LOW_MASK, HIGH)) if label else "a pointer"
            )

        def cells(label: str) -> list[object]:
            return [visible(machine.load(starts[label] + n, _BYTE), _BYTE) for n in range(sizes[label])]

        if isinstance(machine, Tracer) and trace is not None:
            machine.trace, machine.show = trace, partial(visible, describe=describe)
        try:
            for at, content in self.contents.items():
                if at.object in starts:
                    type_ = PTR if isinstance(content, Pointer) else _BYTE
                    machine.store(starts[at.object] + at.offset, type_, _datum(content, starts))
            for label in self.constants:
                machine.objects[starts[label] >> HIGH].writable = False
            machine.is_constructed = True  # the scenario says what the globals hold
            result = machine.call(name, [_datum(arg, starts) for arg in self.args])
            value = visible(result, module[name].signature.result, describe)
            memory = {label: cells(label) for label in sizes if starts[label] >> HIGH in machine.objects}
        except Trap as trap:
            if _LIMITS.match(trap.diagnostics[0].message):
                raise OutOfResources from None
            machine.finish()
            trap.stdout = machine.stdout.decode("utf-8", "replace")
            return stopped(module, trap)
        except Exit as exited:
            value, memory = f"exit({exited.status})", {}
        except Undefined as fault:
            return Outcome(fault=str(fault))
        machine.finish()
        return Outcome(value, machine.stdout.decode("utf-8", "replace"), memory, calls=calls)


def _stand_ins(module: Module, calls: list[str]) -> dict[str, Callable[..., int]]:
    """An external function that the C library lacks is one that notes each call, and returns 0."""

    def note(func: Function, *args: object) -> int:
        if not func.attributes & {"pure", "readonly"}:
            shown = [
                "..." if reg.type is PTR else repr(arg)
                for reg, arg in zip(func.signature.params, args, strict=True)
            ]
            calls.append(f"{func.name}({', '.join(shown)})")
        return 0

    return {
        name: partial(note, func)
        for name, func in module.functions.items()
        if func.is_external and name not in FUNCTIONS and takes_scalars(func.signature)
    }


def _datum(arg: object, starts: dict[str, int]) -> Datum:
    if isinstance(arg, Pointer):
        start = starts.get(arg.object, 0)
        return start & ~LOW_MASK | start + arg.offset & LOW_MASK
    if isinstance(arg, tuple):
        return tuple(_datum(member, starts) for member in arg)
    assert isinstance(arg, int | float | type(POISON))
    return arg


def samples(func: Function, count: int) -> Iterator[Scenario]:
    """Small numbers first, since they often count a loop's iterations."""
    random = Random(0)
    for attempt in range(count):
        buffers: dict[str, int] = {}
        limit = 2 + attempt * attempt // 2 if attempt < count // 2 else None
        args = tuple(_draw(random, reg.type, reg.name, buffers, limit) for reg in func.params)
        if attempt % 4 == 3 and (pointers := [arg for arg in args if isinstance(arg, Pointer)]):
            args = tuple(pointers[0] if arg in pointers else arg for arg in args)  # they all alias
        contents: dict[Pointer, int | Pointer] = {
            Pointer(label, n): random.randrange(256)
            for label in buffers
            for n in range(0, 256, 1 + attempt % 2 * 3)
        }
        yield Scenario(args, buffers, contents)
        if not func.params:
            return


def _draw(random: Random, type_: Type, name: str, buffers: dict[str, int], limit: int | None) -> object:
    if isinstance(type_, AggregateType):
        return tuple(_draw(random, type_.member(n), f"{name}_{n}", buffers, limit) for n in range(len(type_)))
    if type_ is PTR:
        buffers[name] = 512
        return Pointer(name, 0)
    return datum_of(const(type_, random.randrange(limit)) if limit else interesting(random, type_))
