"""The interface for reading and editing IR, as a pass does."""

from irnb.ir.checks.dominance import dominator_tree, reverse_postorder
from irnb.ir.edit.cursor import Cursor
from irnb.ir.flags import (
    DISJOINT,
    EXACT,
    FAST,
    INBOUNDS,
    NINF,
    NNAN,
    NNEG,
    NONZERO,
    NSW,
    NSZ,
    NUSW,
    NUW,
    SAMESIGN,
)
from irnb.ir.function import Block, Function
from irnb.ir.instructions import Instr, Phi
from irnb.ir.module import Module
from irnb.ir.text import printer  # noqa: F401 - it teaches `str` the IR
from irnb.ir.types import F32, F64, I1, I8, I16, I32, I64, PTR, Type, VectorType, int_type, vector_of
from irnb.ir.values import Const, Reg, Value, VectorConst, const, poison, uniform, vector_const

__all__ = [
    "DISJOINT",
    "EXACT",
    "F32",
    "F64",
    "FAST",
    "I1",
    "I8",
    "I16",
    "I32",
    "I64",
    "INBOUNDS",
    "NINF",
    "NNAN",
    "NNEG",
    "NONZERO",
    "NSW",
    "NSZ",
    "NUSW",
    "NUW",
    "PTR",
    "SAMESIGN",
    "Block",
    "Const",
    "Cursor",
    "Function",
    "Instr",
    "Module",
    "Phi",
    "Reg",
    "Type",
    "Value",
    "VectorConst",
    "VectorType",
    "const",
    "dominator_tree",
    "int_type",
    "poison",
    "reverse_postorder",
    "uniform",
    "vector_const",
    "vector_of",
]
