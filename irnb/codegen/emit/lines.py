"""Assembly: the lines that an emitter writes and the assembler encodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final, NamedTuple

from irnb.ir.instructions import Instr

# Marks a symbol as the C library's own, whatever else has its name: in the module, or among the externs.
LIBRARY: Final = "\0"


class Fix(NamedTuple):
    """A kind of relocation: how an address is put into code or data. A target lists its own in `elf.py`."""

    name: str  # ELF's name for it
    number: int  # and ELF's number
    is_call: bool = False
    uses_got: bool = False
    # A linker finds the instruction by its exact bytes, or by a relocation that has no operand to stand in.
    is_verbatim: bool = False
    includes_next_call: bool = False  # the linker rewrites this instruction and the call after it as one


# A whole address in data, on any target.
ABSOLUTE: Final = Fix("", 0)


class Relocation(NamedTuple):
    """The address of a symbol, or of some constant bytes, goes `offset` bytes into something."""

    fix: Fix
    target: str | bytes
    addend: int = 0
    offset: int = 0

    def moved_by(self, distance: int) -> Relocation:
        return Relocation(self.fix, self.target, self.addend, self.offset + distance)


@dataclass(eq=False, slots=True)
class Label:
    """`checks_budget` marks those that every endless run must pass again and again.

    One that `starts_loop` is worth aligning.
    """

    name: str
    checks_budget: bool = False
    starts_loop: bool = False
    offset: int = 0


class Frame(NamedTuple):
    """What an unwinder needs. `base`, or else the stack pointer, is `depth` bytes below where the
    stack pointer was on entry; and each `saved` register is kept so far below that."""

    base: int | None = None
    depth: int = 0
    saved: tuple[tuple[int, int], ...] = ()

    def pushed(self, size: int, *registers: int) -> Frame:
        """After the stack has grown by `size`, with these registers in its lowest words."""
        depth = self.depth + size
        return Frame(None, depth, (*self.saved, *[(r, depth - 8 * n) for n, r in enumerate(registers)]))

    def popped(self, size: int) -> Frame:
        """After the stack pointer has been set `size` above the base, restoring what lay there."""
        depth = self.depth - size
        return Frame(None, depth, tuple([each for each in self.saved if each[1] <= depth]))

    def based_on(self, register: int) -> Frame:
        return Frame(register, self.depth, self.saved)


@dataclass(eq=False, slots=True)
class Line:
    """One machine instruction.

    `text` is what the encoder sees, and holds no symbol; `shown` is for people, if it differs.
    A line with a `label` is a branch there, or takes its address. Control may leave for good
    at a line that `leaves`: a branch, call or return. `frame` is the state before the line runs;
    None is that of the line above. `number` says for which instruction of the machine IR it was
    written, counting in layout order; it is -1 for the prologue and for padding.
    """

    text: str
    origin: Instr | None = None
    rule: str = ""
    shown: str = ""
    label: Label | None = None
    relocation: Relocation | None = None
    leaves: bool = False
    offset: int = 0
    code: bytes = b""
    frame: Frame | None = None
    number: int = -1

    def __str__(self) -> str:
        return self.shown or self.text


@dataclass(eq=False, slots=True)
class JumpTable:
    """The distance from `label` to each target, in 32 bits."""

    label: Label
    targets: list[Label]


Item = Label | Line
