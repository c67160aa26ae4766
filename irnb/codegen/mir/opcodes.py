"""A row of an opcode table, which says what a machine instruction takes and what it does.

Each target has such a table in its folder, and `instructions` has the rows that all of them share.

A row's `shapes` gives a word for each operand. Its letters are the kinds that may stand there:

    r  an integer register          i  an immediate       h  a shift or extension of the operand before
    v  a float or vector register   c  a condition        s  a symbol
    m  memory, or a spill slot      t  fixed text, such as `xzr`

`=` marks a result, and `|` separates alternatives. So "=r r ri | =r r r h" takes both
`add x0, x1, #2` and `add x0, x1, x2, lsl #3`. Sizes belong to the operands, not to the row.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, Flag, auto
from functools import cached_property
from typing import Final, Self

# Whether the result must end up where operand 1 was, as on x86. The emitter may move operand 1 there
# first, so a pattern gives the other operands of a TIED row the role LATE.
FREE: Final = 0
TIED: Final = 1
COMMUTES: Final = 2  # or where operand 2 was, unless that is read late


class Effect(Flag):
    """What an instruction does besides computing its results.

    If a row has a memory operand, its memory effects are on that operand, and an instruction
    with a register in that place has none.
    """

    NONE = 0
    READS_FLAGS = auto()
    WRITES_FLAGS = auto()
    READS_MEMORY = auto()
    WRITES_MEMORY = auto()
    CALL = auto()
    TERMINATOR = auto()


@dataclass(frozen=True, slots=True)
class Shape:
    kinds: str
    is_result: bool


class Opcode:
    """`latency` is roughly the cycles until the result is ready, on a recent core and without a load.

    `reads` and `writes` are the registers that it uses without naming them. Where two rows share a
    mnemonic, their names differ after a colon, as `mov` and `mov:store` do. An emitter must
    write it with its mnemonic, unless `spellings` gives others or is empty. Only the verifier reads that.
    """

    __slots__ = (
        *("name", "mnemonic", "shapes", "forms", "latency", "tie", "reads", "writes", "spellings"),
        *("reads_flags", "writes_flags", "reads_memory", "writes_memory", "is_call", "is_terminator"),
    )

    def __init__(
        self,
        name: str,
        shapes: str,
        effects: Effect = Effect.NONE,
        latency: int = 1,
        tie: int = FREE,
        reads: tuple[int, ...] = (),
        writes: tuple[int, ...] = (),
        spellings: tuple[str, ...] | None = None,
    ) -> None:
        self.name, self.mnemonic, self.shapes = name, name.partition(":")[0], shapes
        self.spellings = (self.mnemonic,) if spellings is None else spellings
        self.forms = [
            [Shape(word.removeprefix("="), "=" in word) for word in form.split()]
            for form in shapes.split("|")
        ]
        self.latency, self.tie, self.reads, self.writes = latency, tie, reads, writes
        self.reads_flags = Effect.READS_FLAGS in effects
        self.writes_flags = Effect.WRITES_FLAGS in effects
        self.reads_memory = Effect.READS_MEMORY in effects
        self.writes_memory = Effect.WRITES_MEMORY in effects
        self.is_call = Effect.CALL in effects
        self.is_terminator = Effect.TERMINATOR in effects

    def __repr__(self) -> str:
        return self.name

    def __deepcopy__(self, _: object) -> Self:
        """Opcodes are compared by identity, so a copy of a function shares them."""
        return self


class Condition(Enum):
    """A target's condition codes, numbered so that flipping the last bit gives the opposite."""

    @cached_property
    def opposite(self) -> Self:
        return type(self)(self.value ^ 1)

    def __str__(self) -> str:
        return self.name.lower()
