"""What each kind of op takes and gives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from irnb.gpu.descriptor import AtomicOp, BinOp, DataType, MemoryOrdering, UnOp
from irnb.gpu.descriptor import KernelOpKind as Kind

WARP: Final = 32


@dataclass(frozen=True, slots=True)
class Shape:
    """`operands` has a letter for each: v a value's id, s a slot, p a pool index, b a child, a an axis."""

    operands: str
    gives_value: bool
    detail: type | None = None
    needs_detail: bool = False


SHAPES: Final = {
    Kind.LITERAL: Shape("p", True),
    Kind.COPY: Shape("v", True),
    Kind.LOCAL_INVOCATION_ID: Shape("a", True),
    Kind.GLOBAL_INVOCATION_ID: Shape("a", True),
    Kind.WORKGROUP_ID: Shape("a", True),
    Kind.SUBGROUP_LOCAL_ID: Shape("", True),
    Kind.SUBGROUP_SIZE: Shape("", True),
    Kind.BUFFER_LENGTH: Shape("s", True),
    Kind.LOAD_GLOBAL: Shape("sv", True, int),
    Kind.LOAD_SHARED: Shape("sv", True, int),
    Kind.LOAD_CONSTANT: Shape("sv", True, int),
    Kind.STORE_GLOBAL: Shape("svv", False, int),
    Kind.STORE_SHARED: Shape("svv", False, int),
    Kind.BIN_OP: Shape("vv", True, BinOp, True),
    Kind.UN_OP: Shape("v", True, UnOp, True),
    Kind.CAST: Shape("v", True, DataType, True),
    Kind.FMA: Shape("vvv", True),
    Kind.SELECT: Shape("vvv", True),
    Kind.ATOMIC: Shape("svv", True, AtomicOp, True),
    Kind.IF_THEN: Shape("vb", False),
    Kind.IF_THEN_ELSE: Shape("vbb", False),
    Kind.FOR_LOOP: Shape("vvb", False, str),
    Kind.LOOP_INDEX: Shape("", True, str),
    Kind.LOOP_CARRIER_INIT: Shape("v", False, str, True),
    Kind.LOOP_CARRIER: Shape("", True, str, True),
    Kind.LOOP_CARRIER_END: Shape("v", False, str, True),
    Kind.BLOCK: Shape("b", False),
    Kind.REGION: Shape("b", False, str),
    Kind.BARRIER: Shape("", False, MemoryOrdering),
    Kind.RETURN: Shape("", False),
}

IDS: Final = frozenset({Kind.LOCAL_INVOCATION_ID, Kind.GLOBAL_INVOCATION_ID, Kind.WORKGROUP_ID})
LOADS: Final = frozenset({Kind.LOAD_GLOBAL, Kind.LOAD_SHARED, Kind.LOAD_CONSTANT})
STORES: Final = frozenset({Kind.STORE_GLOBAL, Kind.STORE_SHARED})
WRITES: Final = STORES | {Kind.ATOMIC}
ACCESSES: Final = LOADS | WRITES
IFS: Final = frozenset({Kind.IF_THEN, Kind.IF_THEN_ELSE})
BLOCKS: Final = frozenset({Kind.BLOCK, Kind.REGION})
ARITHMETIC: Final = frozenset({Kind.COPY, Kind.BIN_OP, Kind.UN_OP, Kind.CAST, Kind.FMA, Kind.SELECT})
LEAVES: Final = IDS | {
    Kind.LITERAL,
    Kind.SUBGROUP_LOCAL_ID,
    Kind.SUBGROUP_SIZE,
    Kind.BUFFER_LENGTH,
    Kind.LOOP_INDEX,
}
PURE: Final = ARITHMETIC | LEAVES  # the same operands give the same result, and it never fails
REMOVABLE: Final = PURE | LOADS | {Kind.LOOP_CARRIER}


def operand_roles(kind: Kind, detail: object) -> str:
    return "svvv" if detail is AtomicOp.COMPARE_EXCHANGE and kind is Kind.ATOMIC else SHAPES[kind].operands
