"""A long vector's cost is worked out from that of one piece, which must agree with selecting it whole."""

import pytest

from irnb.codegen.costs import _measure
from irnb.codegen.target import target_named
from irnb.ir import ops
from irnb.ir.types import F32, I8, I16, I32, PTR, VOID, vector_of
from irnb.ir.values import const, uniform

BYTES, SHORTS, INTS, FLOATS = (vector_of(lane, 32) for lane in (I8, I16, I32, F32))


@pytest.mark.parametrize("name", ["x86_64", "aarch64"])
@pytest.mark.parametrize(
    ("op", "result", "operands"),
    [
        (ops.ADD, I32, (I32, const(I32, 77))),
        (ops.MUL, SHORTS, (SHORTS, uniform(SHORTS, 77))),
        (ops.LSHR, BYTES, (BYTES, uniform(BYTES, 3))),
        (ops.ZEXT, INTS, (BYTES,)),
        (ops.TRUNC, BYTES, (SHORTS,)),
        (ops.FDIV, FLOATS, (FLOATS, FLOATS)),
        (ops.STORE, VOID, (PTR, INTS)),
    ],
)
def test_a_cost_is_that_of_the_whole_instruction(name, op, result, operands):
    target = target_named(name)
    assert target.cost(op, result, operands) == _measure(target, op, result, operands) > 0
