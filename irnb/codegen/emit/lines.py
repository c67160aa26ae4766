"""Assembly: the lines that an emitter writes and the assembler encodes."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Final

from irnb.ir.instructions import Instr

# Marks a symbol as the C library's own, whatever else has its name: in the module, or among the externs.
LIBRARY: Final = "\0"


class Fix(Enum):
    """How an address is put into code or data. The values are the names that ELF has for them."""

    ABSOLUTE = "ABS64"
    X86_RELATIVE = "R_X86_64_PC32"
    X86_CALL = "R_X86_64_PLT32"
    X86_GOT = "R_X86_64_REX_GOTPCRELX"  # which the linker may turn into a lea
    X86_TLS = "R_X86_64_TLSGD"
    I386_ABSOLUTE = "R_386_32"
    I386_CALL = "R_386_PLT32"
    I386_GOT = "R_386_GOT32X"
    I386_GOT_OFFSET = "R_386_GOTOFF"
    I386_GOT_BASE = "R_386_GOTPC"
    I386_TLS = "R_386_TLS_GD"
    ARM_CALL = "R_AARCH64_CALL26"
    ARM_JUMP = "R_AARCH64_JUMP26"
    ARM_PAGE = "R_AARCH64_ADR_PREL_PG_HI21"
    ARM_LOW = "R_AARCH64_ADD_ABS_LO12_NC"
    ARM_LOW32 = "R_AARCH64_LDST32_ABS_LO12_NC"
    ARM_LOW64 = "R_AARCH64_LDST64_ABS_LO12_NC"
    ARM_GOT_PAGE = "R_AARCH64_ADR_GOT_PAGE"
    ARM_GOT_LOW = "R_AARCH64_LD64_GOT_LO12_NC"
    ARM_TLS_PAGE = "R_AARCH64_TLSDESC_ADR_PAGE21"
    ARM_TLS_LOAD = "R_AARCH64_TLSDESC_LD64_LO12"
    ARM_TLS_ADD = "R_AARCH64_TLSDESC_ADD_LO12"
    ARM_TLS_CALL = "R_AARCH64_TLSDESC_CALL"


CALLS: Final = (Fix.X86_CALL, Fix.I386_CALL, Fix.ARM_CALL, Fix.ARM_JUMP)
THROUGH_GOT: Final = (Fix.X86_GOT, Fix.I386_GOT, Fix.ARM_GOT_PAGE, Fix.ARM_GOT_LOW)


@dataclass(frozen=True, slots=True)
class Relocation:
    """The address of a symbol, or of some constant bytes, goes `offset` bytes into something."""

    fix: Fix
    target: str | bytes
    addend: int = 0
    offset: int = 0


@dataclass(eq=False, slots=True)
class Label:
    """`checks_budget` marks those that every endless run must pass again and again.

    One that `starts_loop` is worth aligning.
    """

    name: str
    checks_budget: bool = False
    starts_loop: bool = False
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Frame:
    """What an unwinder needs. `base`, or else the stack pointer, is `depth` bytes below where the
    stack pointer was on entry; and each `saved` register is kept so far below that."""

    base: int | None = None
    depth: int = 0
    saved: tuple[tuple[int, int], ...] = ()

    def pushed(self, size: int, *registers: int) -> Frame:
        """After the stack has grown by `size`, with these registers in its lowest words."""
        depth = self.depth + size
        return Frame(None, depth, self.saved + tuple((r, depth - 8 * n) for n, r in enumerate(registers)))

    def popped(self, size: int) -> Frame:
        """After the stack pointer has been set `size` above the base, restoring what lay there."""
        depth = self.depth - size
        return Frame(None, depth, tuple(each for each in self.saved if each[1] <= depth))

    def based_on(self, register: int) -> Frame:
        return Frame(register, self.depth, self.saved)


@dataclass(eq=False, slots=True)
class Line:
    """One machine instruction.

    `text` is what the encoder sees, and holds no symbol; `shown` is for people, if it differs.
    A line with a `label` is a branch there, or takes its address. Control may leave for good
    at a line that `leaves`: a branch, call or return. `frame` is the state before the line runs;
    None is that of the line above.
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

    def __str__(self) -> str:
        return self.shown or self.text


@dataclass(eq=False, slots=True)
class JumpTable:
    """The distance from `label` to each target, in 32 bits."""

    label: Label
    targets: list[Label]


Item = Label | Line
