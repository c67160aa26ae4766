"""The polynomial normal form, against Z3 at a width where it needs no help."""

from random import Random

import pytest
import z3

import irnb
from irnb.research.prover.polynomials import are_equal

X, Y = z3.BitVecs("x y", 3)
COMMON = [
    z3.BitVecRef.__add__,
    z3.BitVecRef.__sub__,
    z3.BitVecRef.__and__,
    z3.BitVecRef.__or__,
    z3.BitVecRef.__xor__,
]
RARE = [z3.BitVecRef.__mul__, z3.BitVecRef.__lshift__, z3.URem, z3.LShR]


def term(random, depth):
    if not depth:
        return random.choice([X, Y, X, Y, ~X, -Y, z3.BitVecVal(random.randrange(8), 3)])
    return random.choice(COMMON * 3 + RARE)(term(random, depth - 1), term(random, random.randrange(depth)))


def test_what_it_calls_equal_is_equal():
    random = Random(0)
    terms = [term(random, 2) for _ in range(30)]
    solver, equal = z3.Solver(), 0
    for a in terms:
        b, c = random.choice(terms), random.choice(terms)
        for left, right in [((a | b) + (a & b), a + b), (~a << b, -(a + 1 << b)), (a | b, a ^ c), (a, b)]:
            if are_equal(left, right):
                equal += 1
                assert solver.check(left != right) == z3.unsat, (left, right)
    assert 60 <= equal < 90


@pytest.mark.parametrize(
    "text",
    [
        "add(mul(or(x, y), and(x, y)), mul(and(x, xor(y, -1)), and(xor(x, -1), y))) => mul(x, y)",
        "sub(mul(or(x, y), C), mul(and(x, y), C)) => mul(xor(x, y), C)",
    ],
)
def test_an_identity_of_products_is_proved_at_every_width(text):
    assert irnb.rule(text).verdict.widths == (1, 8, 16, 32, 64)


def test_equal_values_do_not_excuse_poison():
    assert irnb.rule("add(or(x, y), and(x, y)) => add.nsw(x, y)").verdict.status == "refuted"
    assert irnb.rule("mul(x, 0) => sub(shl(1, x), shl(1, x))").verdict.status == "refuted"
