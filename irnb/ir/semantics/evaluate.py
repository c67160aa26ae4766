"""Compute an opcode on constant operands, by the op table's meaning."""

from __future__ import annotations

from collections.abc import Sequence

from irnb.ir import ops
from irnb.ir.instructions import Instr
from irnb.ir.semantics.meaning import Undefined, constant_of, datum_of
from irnb.ir.types import Type
from irnb.ir.values import Const, Constant, Poison, Value, VectorConst, poison

_COMPUTABLE = (Const, VectorConst, Poison)


def evaluate(
    op: ops.Op, result: Type, args: Sequence[Value], flags: int = 0, pointer_bits: int = 64
) -> Constant | None:
    """The constant that the operation gives, or None if it is unknown or undefined.

    Undefined operations are left in the program, so that running it names them.
    """
    if op.meaning is None:
        return None
    kinds = set(map(type, args))
    if Poison in kinds and not op.lenient:
        return poison(result)
    if not kinds.issubset(_COMPUTABLE):
        return None
    data = [datum_of(arg, pointer_bits) for arg in args if isinstance(arg, _COMPUTABLE)]
    compute = ops.evaluator(op, result, tuple([arg.type for arg in args]), flags, pointer_bits)
    try:
        return constant_of(compute(*data), result)
    except Undefined:
        return None


def result_given(instr: Instr, args: Sequence[Value]) -> Value:
    """The constant that an instruction would give with these operands, or else its own register."""
    pointer_bits = instr.func.module.layout.pointer_size * 8
    return evaluate(instr.op, instr.type, args, instr.flags, pointer_bits) or instr.reg
