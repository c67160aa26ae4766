"""The machine IR: target instructions over structured operands, in SSA until allocation.

Registers are numbers. 0-31 are the target's integer registers, 32-63 its float registers, which
also hold vectors, and the rest are virtual.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from typing import Final, TypeAlias

from irnb.codegen.mir.opcodes import Condition, Effect, Opcode
from irnb.ir.instructions import Instr
from irnb.ir.values import Const, Symbol, VectorConst
from irnb.passes.vector.pieces import VECTOR_BYTES

FIRST_FLOAT: Final = 32
FIRST_VIRTUAL: Final = 64

# When an operand's register is in use: plain ints, since the allocator's inner loops test them.
USE: Final = 0  # read before any result is written, so it may share a register with one
LATE: Final = 1  # still read after a result is written
DEF: Final = 2
EARLY: Final = 3  # written before the operands have all been read

_LEAVES, _ANY_MEMORY = Effect.TERMINATOR, Effect.READS_MEMORY | Effect.WRITES_MEMORY
_pseudo = partial(Opcode, spellings=())  # each target writes these in a way of its own

# The rows that every target's opcode table has. A copy may touch a stack slot, but no other
# instruction has the address of that.
COPY: Final = _pseudo("copy", "=rvm rvm")
# The immediate of a call or return is how many bytes of arguments the callee pops.
CALL: Final = _pseudo("call", "sr | sr i", Effect.CALL | Effect.WRITES_FLAGS | _ANY_MEMORY, latency=3)
TAIL_CALL: Final = _pseudo("tail_call", "sr", Effect.CALL | _LEAVES | _ANY_MEMORY)
RETURN: Final = _pseudo("return", " | i", _LEAVES)
TRAP: Final = _pseudo("trap", "", _LEAVES)
JUMP: Final = _pseudo("jump", "", _LEAVES)
# It goes to the first successor if its condition holds of the flags, a register or a bit of one.
BRANCH: Final = _pseudo("branch", "c | c r | c r i", _LEAVES | Effect.READS_FLAGS)
# It goes to the successor that its last operand picks, and may have a temporary before that.
TABLE: Final = _pseudo("table", "r | =r r", _LEAVES | Effect.WRITES_FLAGS, latency=6)
# It stands on an edge from a block that has no frame.
PROLOGUE: Final = _pseudo("prologue", "", Effect.WRITES_FLAGS | Effect.WRITES_MEMORY)
# The stack pointer counts as memory, so that no access moves past these.
ALLOCA: Final = _pseudo("alloca", "=r r", Effect.WRITES_FLAGS | _ANY_MEMORY, latency=3)
STACK_SAVE: Final = _pseudo("stack_save", "=r", Effect.READS_MEMORY)
STACK_RESTORE: Final = _pseudo("stack_restore", "r", Effect.WRITES_MEMORY)


class Area(Enum):
    FRAME = "frame"
    INCOMING = "incoming"  # the caller's stack arguments
    OUTGOING = "outgoing"  # those of the call being made


@dataclass(eq=False, slots=True)
class Slot:
    """Stack memory. `offset` is within its area; for `FRAME` it is settled after allocation."""

    size: int = 8
    align: int = 8
    area: Area = Area.FRAME
    offset: int = 0
    name: str = ""


@dataclass(frozen=True, slots=True)
class SlotAddress:
    slot: Slot


Fixed: TypeAlias = Const | VectorConst | Symbol | SlotAddress  # a value that can be rematerialized anywhere
Where: TypeAlias = int | Slot | Fixed

NO_REGISTER: Final = -1


class R:
    """One mention of a register, `size` bytes of which count. Allocation fills in `where`.

    If it is `flexible`, that may be a stack slot. With `NO_REGISTER`, `where` is given from the
    start: a constant to copy from, or either end of a move that the allocator added.
    """

    __slots__ = ("flexible", "id", "role", "size", "where")

    def __init__(self, id_: int, size: int = 8, role: int = USE, flexible: bool = False) -> None:
        self.id = id_
        self.size = size
        self.role = role
        self.flexible = flexible
        self.where: Where = id_

    def __repr__(self) -> str:
        return f"v{self.id}" if self.id >= FIRST_VIRTUAL else str(self.where)


def at(where: Where, role: int = USE, size: int = 8) -> R:
    """An operand that the allocator has no say in."""
    operand = R(NO_REGISTER, size, role)
    operand.where = where
    return operand


@dataclass(slots=True)
class Mem:
    """`size` bytes at `base + index * scale + offset`.

    The base is a register, a stack slot, a symbol, or bytes that are put in read-only memory.
    `extend` is "sxtw" or "uxtw" for an AArch64 index of 32 bits, and "pre" or "post" for a base that steps.
    """

    base: R | Slot | Symbol | bytes | None
    offset: int = 0
    index: R | None = None
    scale: int = 1
    size: int = 0
    extend: str = ""


@dataclass(frozen=True, slots=True)
class Shift:
    """A shift or extension that an instruction applies to the operand before this one, as in `lsl #3`."""

    kind: str
    amount: int | None = None

    def __str__(self) -> str:
        return self.kind if self.amount is None else f"{self.kind} #{self.amount}"


Operand: TypeAlias = R | Mem | Symbol | Condition | Shift | int | str


class MInstr:
    """`regs` lists every register mention, with those of the opcode's row and the `implicit`
    ones, such as a call's arguments, after those that the assembly names.

    `origin` is the IR instruction that it came from, and `rule` says how it was chosen.
    """

    __slots__ = ("op", "operands", "origin", "regs", "rule")

    def __init__(
        self,
        op: Opcode,
        operands: Sequence[Operand],
        origin: Instr | None = None,
        rule: str = "",
        implicit: Sequence[R] = (),
    ) -> None:
        self.op = op
        self.operands = operands
        self.origin = origin
        self.rule = rule
        regs: list[R] = []
        self.regs = regs
        for operand in operands:
            if type(operand) is R:
                regs.append(operand)
            elif type(operand) is Mem:
                if type(operand.base) is R:
                    regs.append(operand.base)
                if operand.index is not None:
                    regs.append(operand.index)
        if op.reads or op.writes:
            regs += [R(register) for register in op.reads] + [R(register, 8, DEF) for register in op.writes]
        if implicit:
            regs += implicit

    def __repr__(self) -> str:
        return f"{self.op} {', '.join(map(str, self.operands))}"


@dataclass(slots=True)
class MPhi:
    """Each input is a virtual register, a `Fixed`, or None for poison."""

    result: int
    inputs: dict[MBlock, int | Fixed | None]


@dataclass(eq=False, slots=True)
class MLoop:
    """The blocks of a loop are neighbours in the function's order."""

    first: MBlock
    last: MBlock
    parent: MLoop | None


@dataclass(eq=False, slots=True)
class MBlock:
    """`succs` has an entry for each way out, so a block may appear in it twice.

    A block that the allocator put on an edge names the `edge_from` block that phis know it by.
    """

    name: str
    frequency: float = 1.0
    loop: MLoop | None = None
    phis: list[MPhi] = field(default_factory=list)
    instrs: list[MInstr] = field(default_factory=list)
    succs: list[MBlock] = field(default_factory=list)
    preds: list[MBlock] = field(default_factory=list)
    edge_from: MBlock | None = None
    has_frame: bool = True

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False, slots=True)
class MFunction:
    name: str
    blocks: list[MBlock] = field(default_factory=list)
    is_float: list[bool] = field(default_factory=lambda: [n >= FIRST_FLOAT for n in range(FIRST_VIRTUAL)])
    vectors: set[int] = field(default_factory=set)  # the float registers of which all 16 bytes count
    names: dict[int, str] = field(default_factory=dict)  # the IR register behind a virtual one
    constants: dict[int, Fixed] = field(default_factory=dict)  # registers that only ever hold one
    confined: dict[int, tuple[int, ...]] = field(default_factory=dict)  # to only some of their kind
    homes: dict[int, Slot] = field(default_factory=dict)  # of parameters that may be spilled in place
    slots: list[Slot] = field(default_factory=list)
    word: int = 8  # the bytes in an integer register
    max_frameless: int = 80  # instructions; any more may well want the saved registers
    outgoing_size: int = 0
    makes_calls: bool = False
    moves_stack: bool = False  # by alloca, so that slots need a base register of their own
    reentered: bool = False  # by longjmp, so that no two values may share a slot

    def new_register(self, is_float: bool = False) -> int:
        self.is_float.append(is_float)
        return len(self.is_float) - 1

    def new_vector(self) -> int:
        self.vectors.add(register := self.new_register(is_float=True))
        return register

    def size_of(self, register: int) -> int:
        """The bytes that a spill of a virtual register must keep."""
        if register in self.vectors:
            return VECTOR_BYTES
        return 8 if self.is_float[register] else self.word

    def new_slot(self, size: int = 8, align: int = 8, name: str = "") -> Slot:
        self.slots.append(Slot(size, align, name=name))
        return self.slots[-1]
