"""Arguments and memory to run a function on: those that Z3 found, or random ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random

import z3

from irnb.ir.diagnostics import Trap
from irnb.ir.function import Function
from irnb.ir.meaning import HIGH, LOW_MASK, POISON, Datum, Undefined, datum_of
from irnb.ir.module import Module
from irnb.ir.types import PTR, AggregateType, Type, byte_type
from irnb.ir.values import const, symbol, to_signed
from irnb.research.generator.numbers import interesting
from irnb.research.outcome import Outcome, stopped
from irnb.research.prover.memory import Objects
from irnb.research.prover.replay import Pointer, visible
from irnb.research.prover.solver import Witness
from irnb.research.prover.values import LOCAL, Expr, Scalar, Symbolic
from irnb.runtime.externs import takes_scalars
from irnb.runtime.interpreter import Interpreter
from irnb.runtime.libc.table import FUNCTIONS
from irnb.runtime.process import Exit, Limits, World

_LARGEST = 4096
_BUDGET = 20_000
_PATIENCE = 50  # the second function may take so many times as long
_BYTE = byte_type(8)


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

    def run(self, name: str, module: Module, patient: bool = False) -> Outcome:
        calls: list[str] = []
        limits = Limits(_BUDGET * (_PATIENCE if patient else 1), output=1 << 16)
        machine = Interpreter(module, limits, World(externs=_stand_ins(module, calls)))
        starts = {label: machine.allocate(size) for label, size in self.buffers.items()}
        sizes = dict(self.buffers)
        for each in (*module.globals, *module.functions):
            starts["@" + each] = machine.address_of(symbol(each))
        for variable in module.globals.values():
            if not (variable.constant or variable.external):
                sizes["@" + variable.name] = min(_LARGEST, module.layout.size(variable.type))
        labels = {start >> HIGH: label for label, start in starts.items()}

        def describe(pointer: int) -> object:
            label = labels.get(pointer >> HIGH)
            return (
                Pointer(label, to_signed(pointer - starts[label] & LOW_MASK, HIGH)) if label else "a pointer"
            )

        def cells(label: str) -> list[object]:
            return [visible(machine.load(starts[label] + n, _BYTE), _BYTE) for n in range(sizes[label])]

        try:
            for at, content in self.contents.items():
                if at.object in starts:
                    machine.store(
                        starts[at.object] + at.offset,
                        PTR if isinstance(content, Pointer) else _BYTE,
                        _datum(content, starts),
                    )
            for label in self.constants:
                machine.objects[starts[label] >> HIGH].writable = False
            machine.is_constructed = True  # the scenario says what the globals hold
            result = machine.call(name, [_datum(arg, starts) for arg in self.args])
            value = visible(result, module[name].signature.result, describe)
            memory = {label: cells(label) for label in sizes if starts[label] >> HIGH in machine.objects}
        except Trap as trap:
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


def from_witness(
    witness: Witness, objects: Objects, func: Function, args: Sequence[Symbolic]
) -> list[Scenario]:
    """First with globals as they are initialized; then with what Z3 put in those that others can write."""
    universe, module = objects.universe, func.module
    labels = {id_: "@" + name for name, id_ in objects.symbols.items()}
    buffers: dict[str, int] = {}

    def pointer(object_: Expr, offset: Expr, hint: str) -> Pointer | int:
        id_ = witness.integer(object_)
        if not id_:
            return witness.integer(offset)
        if witness.holds(
            z3.And(universe.base(object_) + offset == 0, z3.UGT(offset, universe.size(object_)))
        ):
            return 0
        if id_ not in labels:
            labels[id_] = hint if hint not in buffers else f"{hint}{id_}"
            buffers[labels[id_]] = min(_LARGEST, witness.integer(universe.size(object_)))
        return Pointer(labels[id_], to_signed(witness.integer(offset), universe.pointer_bits))

    def argument(value: Symbolic, name: str) -> object:
        if not isinstance(value, Scalar):
            return tuple(argument(member, name + "_") for member in value)
        if value.type is PTR and not witness.holds(value.poison):
            return pointer(value.object, value.term, name)
        return witness.datum(value, universe)

    given = tuple(argument(value, reg.name) for value, reg in zip(args, func.params, strict=True))
    contents: dict[Pointer, int | Pointer] = {}
    for at, kind in objects.read_on_entry:
        id_, offset, cell = witness.integer(at.object), witness.integer(at.term), objects.outside(at)
        variable = module.globals.get(labels.get(id_, "")[1:]) if id_ in objects.sizes else None
        size = objects.sizes.get(id_) or buffers.get(labels.get(id_, ""), 0)
        if (
            id_ >= LOCAL
            or offset + (module.layout.pointer_size if kind else 1) > size
            or (variable and (variable.constant or variable.internal))
        ):
            continue
        where = Pointer(labels[id_], offset)
        if kind is None:
            contents.setdefault(
                where, witness.integer(cell.poison) << HIGH | witness.integer(cell.bits & ~cell.poison)
            )
        else:
            parts = [
                objects.outside(replace(at, term=at.term + n)).bits for n in range(module.layout.pointer_size)
            ]
            address = objects.offset(int.from_bytes(bytes(map(witness.integer, parts)), "little"))
            if isinstance(
                target := pointer(cell.object, address - universe.base(cell.object), "block"), Pointer
            ):
                contents[where] = target
    ordered = dict(sorted(contents.items(), key=lambda pair: isinstance(pair[1], Pointer)))
    plain = {at: content for at, content in ordered.items() if at.object in buffers}
    constants = tuple(
        label
        for id_, label in labels.items()
        if label in buffers
        and any(map(witness.holds, objects.hazards))
        and witness.holds(objects.is_read_only(id_))
    )
    return [Scenario(given, buffers, each, constants) for each in (plain, ordered)[: 1 + (plain != ordered)]]


def samples(func: Function, count: int) -> Iterator[Scenario]:
    """Small numbers first, since they often count a loop's rounds."""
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
