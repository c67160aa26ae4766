"""The text of one function, in linear form or in SSA, and the values that are in scope."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import TypeVar

from irnb.ir.types import Type

_Choice = TypeVar("_Choice")


@dataclass(frozen=True, slots=True)
class Operand:
    """A register, a literal with its type, an address, or a place."""

    text: str
    type: Type

    def __str__(self) -> str:
        return self.text


@dataclass(eq=False, slots=True)
class Label:
    """`entries` has, for each predecessor, what the variables held at its end."""

    name: str
    entries: dict[str, dict[Operand, Operand]] = field(default_factory=dict)
    phis: dict[Operand, Operand] = field(default_factory=dict)

    def __str__(self) -> str:
        return self.name

    def lines(self) -> Iterator[str]:
        yield f"{self.name}:"
        for variable, result in self.phis.items():
            inputs = ", ".join(f"[{pred}: {held[variable]}]" for pred, held in self.entries.items())
            yield f"  {result}: {result.type} = phi {inputs}"


class Writer:
    """`held` maps each variable to its value: itself in linear form, any operand in SSA."""

    def __init__(self, random: Random, ssa: bool) -> None:
        self.random, self.ssa = random, ssa
        self.held: dict[Operand, Operand] = {}
        self.temporaries: list[Operand] = []
        self.block = Label("entry")
        self.body: list[str | Label] = [self.block]
        self.repeats = 1  # at most so often does the current block run in one call
        self.cost = 0  # at most so many instructions run in one call
        self._numbers = count()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, choices: Sequence[_Choice]) -> _Choice:
        return self.random.choice(choices)

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def lines(self) -> Iterator[str]:
        for item in self.body:
            yield from item.lines() if isinstance(item, Label) else ["  " + item]

    def effect(self, opcode: str, *operands: object) -> None:
        self.body.append(f"{opcode} {', '.join(map(str, operands))}".rstrip())
        self.cost += self.repeats

    def compute(self, type_: Type, opcode: str, *operands: object) -> Operand:
        result = Operand(self.fresh("%t"), type_)
        self.effect(f"{result}: {type_} = {opcode}", *operands)
        return result

    def declare(self, value: Operand) -> Operand:
        variable = Operand(self.fresh("%v"), value.type)
        self.assign(variable, value)
        return variable

    def assign(self, variable: Operand, value: Operand) -> None:
        if not self.ssa:
            self.effect(f"{variable}: {variable.type} = copy", value)
        self.held[variable] = value if self.ssa else variable

    @contextmanager
    def scope(self, repeats: int = 1) -> Iterator[None]:
        """Code that may be skipped, so that what it defines is not available afterwards."""
        temporaries, variables, before = len(self.temporaries), set(self.held), self.repeats
        self.repeats *= repeats
        yield
        self.repeats = before
        del self.temporaries[temporaries:]
        self.held = {variable: value for variable, value in self.held.items() if variable in variables}

    def label(self, stem: str) -> Label:
        return Label(self.fresh(stem))

    def leave(self, opcode: str, operands: Sequence[object], targets: Sequence[Label]) -> None:
        self.effect(opcode, *operands)
        for target in targets:
            target.entries[self.block.name] = dict(self.held)

    def jump(self, target: Label) -> None:
        self.leave("jmp", [target], [target])

    def branch(self, condition: Operand, if_true: Label, if_false: Label) -> None:
        self.leave("br", [condition, if_true, if_false], [if_true, if_false])

    def enter(self, label: Label, more_edges: bool = False) -> None:
        """Begin a block that something already jumps to. With `more_edges`, later code may too."""
        self.block = label
        self.body.append(label)
        first, *others = label.entries.values()
        self.held = {v: value for v, value in first.items() if all(v in other for other in others)}
        for variable, value in self.held.items():
            if self.ssa and (more_edges or any(other[variable] != value for other in others)):
                self.held[variable] = label.phis[variable] = Operand(self.fresh("%p"), variable.type)
