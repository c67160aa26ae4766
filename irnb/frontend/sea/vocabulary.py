"""The types and opcodes of the sea text, for its reader and its writer."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Final

from irnb.ir import ops
from irnb.ir.types import F32, F64, I1, I8, I16, I32, I64, PTR, FloatType, Type


@dataclass(frozen=True, slots=True)
class SeaType:
    """There the type carries the sign; here the opcode does."""

    name: str
    ours: Type
    signed: bool = False

    def __str__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return isinstance(self.ours, FloatType)


BOOL: Final = SeaType("bool", I1)
ADDRESS: Final = SeaType("uintptr_t", PTR)
FLOATS: Final = {32: SeaType("float", F32, True), 64: SeaType("double", F64, True)}
SIGNED: Final = {t.bits: SeaType(f"int{t.bits}_t", t, True) for t in (I8, I16, I32, I64)}
UNSIGNED: Final = {t.bits: SeaType(f"uint{t.bits}_t", t) for t in (I8, I16, I32, I64)}
TYPES: Final = {
    type_.name: type_
    for type_ in (
        BOOL,
        ADDRESS,
        SeaType("char", I8, True),
        *FLOATS.values(),
        *SIGNED.values(),
        *UNSIGNED.values(),
    )
}

ALLOCA_ALIGN: Final = 16
MAX_ALIGN: Final = 4096


def data_align(size: int) -> int:
    """The text gives data no alignment, so it gets the most that its size is a multiple of."""
    return min(max(size & -size, 8), MAX_ALIGN)


@dataclass(frozen=True, slots=True)
class Prototype:
    """A `builtin` one names the C library's function, whatever the module defines."""

    params: tuple[SeaType, ...] = ()
    result: SeaType | None = None
    variadic: bool = False
    builtin: bool = False

    def __str__(self) -> str:
        params = ", ".join([*map(str, self.params), *(["..."] if self.variadic else [])]) or "void"
        return f"({params}): {self.result or 'void'}{' __builtin' if self.builtin else ''}"


# The library functions that are instructions of ours.
BUILTINS: Final = {
    "memcpy": ops.MEMCPY,
    "memmove": ops.MEMMOVE,
    "memset": ops.MEMSET,
    "sqrt": ops.FSQRT,
    "sqrtf": ops.FSQRT,
    "fmod": ops.FREM,
    "fmodf": ops.FREM,
}


class Role(Enum):
    CONSTANT = "A constant."
    FLOATING = "A computation, which floats."
    ATTACHED = "A value that belongs to the control node that is its first operand."
    HEAD = "A control node that starts a block."
    CHAINED = "An effect, which runs after the control node that is its first operand."
    TAIL = "A control node that ends a block."


OPERAND_KINDS: Final = {
    "c": "a control node",
    "d": "a value",
    "s": "a string",
    "n": "a number",
    "p": "a prototype",
}


@dataclass(frozen=True, slots=True)
class Shape:
    """`operands` has a letter for each: `c`ontrol, `d`ata, `s`tring, `n`umber, `p`rototype, or
    `_` for one that means nothing to us. The first `least` must be there, and the last letter
    repeats if it is `variable`.
    """

    role: Role
    operands: str = ""
    least: int = 0
    variable: bool = False
    typed: bool = False

    def __str__(self) -> str:
        words = [OPERAND_KINDS.get(kind, OPERAND_KINDS["c"]) for kind in self.operands]
        optional = [f"perhaps {word}" for word in words[self.least :]]
        return ", ".join(words[: self.least] + optional + (["..."] if self.variable else []))


def _shapes(role: Role, typed: bool, table: dict[str, str]) -> dict[str, Shape]:
    """In the table, `?` comes before the optional operands and `*` after one that repeats."""
    shapes: dict[str, Shape] = {}
    for names, letters in table.items():
        required, _, optional = letters.rstrip("*").partition("?")
        shape = Shape(role, required + optional, len(required), letters.endswith("*"), typed)
        shapes |= dict.fromkeys(names.split(), shape)
    return shapes


# fmt: off
SHAPES: Final = {
    **_shapes(Role.FLOATING, True, {
        "EQ NE LT GE LE GT ULT UGE ULE UGT ORDERED UNORDERED": "dd",
        "ADD SUB MUL OR AND XOR SHL SHR SAR ROL ROR MIN MAX ADD_OV SUB_OV MUL_OV": "dd",
        "DIV MOD": "dd?_",
        "NEG ABS NOT BSWAP CTPOP CTLZ CTTZ OVERFLOW VADDR": "d",
        "SEXT ZEXT TRUNC BITCAST INT2FP FP2INT FP2FP": "d",
        "COND": "ddd", "COPY": "d?n", "PI": "_d", "PROTO": "dp", "ARGVAL": "dn?n",
    }),
    **_shapes(Role.ATTACHED, True, {"PARAM": "c?sn", "VAR": "c?s", "PHI": "cd*"}),
    **_shapes(Role.HEAD, False, {
        "START": "?_", "BEGIN": "?c", "MERGE LOOP_BEGIN": "c*",
        "IF_TRUE IF_FALSE CASE_DEFAULT": "c?n", "CASE_VAL": "cd?n", "CASE_RANGE": "cdd",
    }),
    **_shapes(Role.CHAINED, True, {
        "LOAD LOAD_v VLOAD VLOAD_v ALLOCA": "cd", "VA_ARG": "cd?n", "BLOCK_BEGIN": "c",
    }),
    **_shapes(Role.CHAINED, False, {
        "STORE STORE_v VSTORE VSTORE_v VA_COPY": "cdd", "VA_START VA_END BLOCK_END": "cd",
        "AFREE": "cd?d", "CALL": "cd*",
    }),
    **_shapes(Role.TAIL, False, {
        "END TRAP": "c", "LOOP_END": "c?_", "IF SWITCH": "cd", "GUARD GUARD_NOT": "cdd",
        "RETURN": "c?d_", "UNREACHABLE": "c?__", "TAILCALL": "cd*",
    }),
}

REFUSED: Final = {
    **dict.fromkeys(("RLOAD", "RSTORE"), "names a register of the virtual machine that hosts the code"),
    **dict.fromkeys(("SNAPSHOT", "EXITCALL", "ENTRY"), "leaves or enters the host's virtual machine"),
    **dict.fromkeys(("TLS", "TLS_ADDR"), "reads the host's thread-local storage"),
    **dict.fromkeys(("IJMP", "IGOTO"), "jumps to a computed address"),
    **dict.fromkeys(("ASM", "ASM_OUT", "ASM_GOTO"), "is inline assembly"),
    "FRAME_ADDR": "depends on the layout of the stack frame",
}
# fmt: on
