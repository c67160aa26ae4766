"""Compute an opcode on constant operands, by the op table's meaning."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.semantics.meaning import Undefined, constant_of, datum_of
from irnb.ir.types import Type
from irnb.ir.values import Const, Constant, Poison, Value, VectorConst, poison

_COMPUTABLE = {Const, VectorConst, Poison}


def evaluate(
    op: ops.Op, result: Type, args: Sequence[Value], flags: int = 0, pointer_bits: int = 64
) -> Constant | None:
    """The constant that the operation gives, or None if it is unknown or undefined.

    Undefined operations are left in the program, so that running it names them.
    """
    if op.meaning is None:
        return None
    is_known = True
    for arg in args:
        if type(arg) is Poison and not op.lenient:
            return poison(result)
        is_known = is_known and type(arg) in _COMPUTABLE
    return _computed(op, result, flags, pointer_bits, *args) if is_known else None


@lru_cache(maxsize=4096)
def _computed(
    op: ops.Op, result: Type, flags: int, pointer_bits: int, *args: Const | VectorConst | Poison
) -> Constant | None:
    compute = ops.evaluator(op, result, tuple([arg.type for arg in args]), flags, pointer_bits)
    try:
        return constant_of(compute(*[datum_of(arg, pointer_bits) for arg in args]), result)
    except Undefined:
        return None


def result_given(instr: Instr, args: Sequence[Value]) -> Value:
    """The constant that an instruction would give with these operands, or else its own register."""
    pointer_bits = instr.func.module.layout.pointer_size * 8
    return evaluate(instr.op, instr.reg.type, args, instr.flags, pointer_bits) or instr.reg
