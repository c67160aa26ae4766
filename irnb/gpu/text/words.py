"""The vocabulary that the reader and the printer share."""

from __future__ import annotations

from typing import Final

from irnb.gpu.descriptor import AtomicOp, BindingVisibility, BinOp, MemoryClass, UnOp
from irnb.gpu.descriptor import KernelOpKind as Kind

WORD: Final = r"[^\W\d]\w*+"
AXES: Final = ("x", "y", "z")
COMPONENTS: Final = ("x", "y", "z", "w")

# From the loosest to the tightest. As in Rust and unlike C, `a & 1 == 0` compares `a & 1`.
_LEVELS = (
    {"||": BinOp.OR},
    {"&&": BinOp.AND},
    {"==": BinOp.EQ, "!=": BinOp.NE, "<": BinOp.LT, "<=": BinOp.LE, ">": BinOp.GT, ">=": BinOp.GE},
    {"|": BinOp.BIT_OR},
    {"^": BinOp.BIT_XOR},
    {"&": BinOp.BIT_AND},
    {"<<": BinOp.SHL, ">>": BinOp.SHR},
    {"+": BinOp.ADD, "-": BinOp.SUB},
    {"*": BinOp.MUL, "/": BinOp.DIV, "%": BinOp.MOD},
)
INFIX: Final = {mark: op for level in _LEVELS for mark, op in level.items()}
PRECEDENCE: Final = {op: rank for rank, level in enumerate(_LEVELS) for op in level.values()}
PREFIX: Final = {"-": UnOp.NEGATE, "~": UnOp.BIT_NOT, "!": UnOp.LOGICAL_NOT}
MARKS: Final[dict[object, str]] = {op: mark for table in (INFIX, PREFIX) for mark, op in table.items()}

FUNCTIONS: Final[dict[str, BinOp | UnOp]] = {op.value: op for op in (*BinOp, *UnOp) if op not in MARKS}
ATOMICS: Final = {op.value: op for op in AtomicOp}
THREAD_IDS: Final = {
    "local_id": Kind.LOCAL_INVOCATION_ID,
    "global_id": Kind.GLOBAL_INVOCATION_ID,
    "workgroup_id": Kind.WORKGROUP_ID,
}
SUBGROUP: Final = {"subgroup_local_id": Kind.SUBGROUP_LOCAL_ID, "subgroup_size": Kind.SUBGROUP_SIZE}
MODES: Final = {
    "in": (MemoryClass.GLOBAL, BindingVisibility.READ_ONLY),
    "out": (MemoryClass.GLOBAL, BindingVisibility.WRITE_ONLY),
    "inout": (MemoryClass.GLOBAL, BindingVisibility.READ_WRITE),
    "const": (MemoryClass.CONSTANT, BindingVisibility.READ_ONLY),
    "uniform": (MemoryClass.UNIFORM, BindingVisibility.READ_ONLY),
}
# Everything else, `in`, `out` and `min` included, is free to be a name.
RESERVED: Final = frozenset(
    "let var if else for return true false inf nan workgroup_size".split() + [*THREAD_IDS, *SUBGROUP]
)
