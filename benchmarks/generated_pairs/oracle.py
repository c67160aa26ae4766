"""Whether one generated function refines another, by running both on the interpreter with all inputs.

It shares nothing with the prover, nor with the reader of LLVM text. An input is the arguments, where
the pointers point, what memory holds, and what each call of the unknown function does.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Final

import irnb
from benchmarks.generated_pairs.generator import Program
from benchmarks.generated_pairs.ir_text import ir_module
from irnb.ir.semantics.meaning import HIGH, POISON, Datum
from irnb.ir.types import byte_type, int_type
from irnb.ir.values import symbol
from irnb.runtime.interpreter import Interpreter
from irnb.runtime.process import Exit, Limits, World

_BYTE: Final = byte_type(8)
_POISON_BYTE: Final = 0xFF << HIGH
_OTHER_BYTE: Final = 0xFF  # stands for all bytes that are no value of the narrow type


@dataclass(frozen=True, slots=True)
class Answer:
    """A call of the unknown function gives `value`, and leaves the byte `written` in @g."""

    value: Datum
    written: int


@dataclass(frozen=True, slots=True)
class Input:
    """`memory` has a byte for each address. A call for which no answer is left never returns."""

    args: tuple[Datum, ...]
    memory: dict[int, int]
    answers: tuple[Answer, ...]


@dataclass(frozen=True, slots=True)
class Seen:
    """What the outside sees at a call or at the return: the value handed over, and memory."""

    is_return: bool
    value: Datum | None
    memory: list[Datum]

    def allows(self, other: Seen) -> bool:
        return (
            self.is_return == other.is_return
            and (self.value is POISON or self.value == other.value)
            and all(map(_byte_allows, self.memory, other.memory))
        )


def _byte_allows(old: Datum, new: Datum) -> bool:
    assert isinstance(old, int) and isinstance(new, int)
    defined = ~(old >> HIGH) & 0xFF
    return not (new >> HIGH | old ^ new) & defined


class Oracle:
    def __init__(self, source: Program, target: Program) -> None:
        self.source, self.type = source, int_type(source.bits)
        self.calls = max(source.count("unknown"), target.count("unknown"))
        self.module = irnb.parse(ir_module(source, target, written_out=True), "ir")
        limits = Limits(instructions=10**12)
        self.machine = Interpreter(self.module, limits, World(externs={"unknown": self._unknown}))
        self.g, self.passed, self.chose = (
            self.machine.address_of(symbol(n)) for n in ("g", "passed", "chose")
        )
        self.runs = 0
        self._input = Input((), {}, ())
        self._seen: list[Seen] = []

    def counterexample(self) -> Input | None:
        """Whatever the second function may choose to do, the first must be able to choose it too."""
        choices = {}
        for name in ("src", "tgt"):
            extra = self.module[name].params[len(self.source.params) :]
            choices[name] = list(product(*(range(1 << reg.type.bits) for reg in extra)))
        for given in self._inputs():
            allowed = self._behaviours("src", given, choices["src"])
            if allowed is None:
                continue
            possible = self._behaviours("tgt", given, choices["tgt"])
            if possible is None or not all(any(_allows(old, new) for old in allowed) for new in possible):
                return given
        return None

    def _inputs(self) -> Iterator[Input]:
        numbers = range(1 << self.source.bits)
        values: list[Datum] = [*numbers, POISON]
        bytes_ = [*numbers, _POISON_BYTE, _OTHER_BYTE]
        answers = [Answer(*each) for each in product(values, bytes_ if "@g" in self.source.pointers else [0])]
        scripts = [script for length in range(self.calls + 1) for script in product(answers, repeat=length)]
        for pointers, cells in self._layouts():
            for contents in product(bytes_, repeat=len(cells)):
                memory = dict(zip(cells, contents, strict=True))
                for integers, script in product(product(values, repeat=len(self.source.integers)), scripts):
                    yield Input((*integers, *pointers), memory, script)

    def _layouts(self) -> Iterator[tuple[tuple[Datum, ...], list[int]]]:
        """A pointer is poison, null, outside its object, or at its own, a constant or a shared byte."""
        names = [name for name in self.source.pointers if name != "@g"]
        shared = [self.g] if "@g" in self.source.pointers else []
        domains: list[list[Datum]] = []
        cells = list(shared)
        for _ in names:
            own, constant = self.machine.allocate(1), self.machine.allocate(1)
            self.machine.objects[constant >> HIGH].writable = False
            cells += [own, constant]
            domains.append([POISON, 0, own + 1, *cells])
        for pointers in product(*domains):
            yield pointers, [cell for cell in cells if cell in pointers or cell in shared]

    def _behaviours(self, name: str, given: Input, choices: list[tuple[int, ...]]) -> list[list[Seen]] | None:
        """None if some run is undefined."""
        machine, found = self.machine, []
        machine.store(self.chose, _BYTE, 0)
        for chosen in choices:
            for address, byte in given.memory.items():
                cell = machine.objects[address >> HIGH]
                was_writable, cell.writable = cell.writable, True
                machine.store(address, _BYTE, byte)
                cell.writable = was_writable
            self._input, self._seen = given, []
            self.runs += 1
            try:
                self._see(True, machine.call(name, [*given.args, *chosen]))
            except Exit:
                pass
            except irnb.Trap:
                return None
            finally:
                machine.frames.clear()
            if self._seen not in found:
                found.append(self._seen)
            if not machine.load(self.chose, _BYTE):  # no poison was frozen, so all choices run alike
                break
        return found

    def _see(self, is_return: bool, value: Datum | None) -> None:
        self._seen.append(Seen(is_return, value, [self.machine.load(at, _BYTE) for at in self._input.memory]))

    def _unknown(self) -> None:
        self._see(False, self.machine.load(self.passed, self.type))
        if len(self._seen) > len(self._input.answers):
            raise Exit(0)
        answer = self._input.answers[len(self._seen) - 1]
        self.machine.store(self.passed, self.type, answer.value)
        self.machine.store(self.g, _BYTE, answer.written)


def _allows(old: list[Seen], new: list[Seen]) -> bool:
    return len(old) == len(new) and all(map(Seen.allows, old, new))
