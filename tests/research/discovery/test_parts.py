"""The parts of discovery: NumPy's meanings against the op table, and the simplifier of sums against NumPy."""

import time
from random import Random

import pytest

from irnb.ir import ops
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import int_type
from irnb.ir.values import Const, const_bits
from irnb.research.discovery.evaluation import OPCODES, Evaluator, Values, array
from irnb.research.discovery.expressions import CASTS, Expr, Fact, Fragment, Rewrite, apply, literal, variable
from irnb.research.discovery.linear import simplify_sum
from irnb.research.discovery.synthesis import search
from irnb.research.discovery.vectors import Vectors
from irnb.research.generator.numbers import interesting

X, Y, Z = (variable(name, 32) for name in "xyz")


@pytest.mark.parametrize("op", sorted(OPCODES, key=str), ids=str)
def test_numpy_computes_what_the_op_table_does(op):
    random = Random(0)
    for bits in (8, 24) if op in (ops.ZEXT, ops.SEXT) else (8, 24, 64):
        args = [variable(f"v{n}", bits) for n in range(len(op.operands))]
        args[0] = variable("c", 1) if op is ops.SELECT else args[0]
        node = apply(op.name, *args)
        node = node._replace(bits=5 if op is ops.TRUNC else 40) if op.name in CASTS else node
        pick = [
            lambda type_: interesting(random, type_),
            lambda type_: const_bits(type_, random.randrange(2)),
        ]
        rows = [[random.choice(pick)(int_type(arg.bits)) for arg in args] for _ in range(40)]
        inputs = {arg: Values(array(*(row[n].bits for row in rows))) for n, arg in enumerate(args)}
        for flags in {0, *(1 << n for n in range(32) if op.flags >> n & 1 and op is not ops.SELECT)}:
            values, poison = Evaluator(inputs)(node._replace(flags=flags))
            for n, row in enumerate(rows):
                expected = evaluate(op, int_type(node.bits), row, flags)
                got = None if poison[n % len(poison)] else int(values[n])
                assert got == (expected.bits if isinstance(expected, Const) else None), (row, flags)


def test_a_simplified_sum_is_the_same_sum():
    random, shorter = Random(0), 0

    def term():
        made = apply(
            random.choice(["and", "or", "xor"]), *random.sample([X, Y, apply("xor", X, literal(-1, 32))], 2)
        )
        made = random.choice([made, made, Z, literal(7, 32), apply("and", made, literal(12, 32))])
        return apply(random.choice(["mul", "shl"]), made, literal(3, 32)) if random.random() < 0.2 else made

    for _ in range(30):
        total = X
        for _ in range(4):
            total = apply(random.choice(["add", "sub"]), total, term())
        simple = simplify_sum(total)
        assert Vectors([]).passes(Rewrite(total, simple))
        shorter += simple.size() < total.size()
    assert shorter > 20


def c(value):
    return literal(value, 32)


def flagged(node, flags):
    return node._replace(flags=flags)


@pytest.mark.parametrize(
    ("root", "facts", "expected"),
    [
        # Constants and widths become general, and flags and facts go unless the proof needs them.
        (
            apply("xor", apply("xor", X, c(5)), c(48)),
            [Fact(X, 0, c(1))],
            "xor(xor(x, A), B) => xor(x, A ^ B)",
        ),
        (apply("sub", flagged(apply("add", X, Y), ops.NSW), Y), [], "sub(add(x, y), y) => x"),
        (
            apply("lshr", flagged(apply("shl", X, c(3)), ops.NUW | ops.NSW), c(3)),
            [],
            "lshr(shl.nuw(x, C), C) => x",
        ),
        (apply("and", X, c(255)), [Fact(X, 0, c(-64))], "and(x, C) => x if known_zero(x, ~C)"),
        # This is `and`, but for poison in y.
        (apply("select", variable("x", 1), variable("y", 1), literal(0, 1)), [], None),
        # Nothing is gained while the operands have other users.
        (apply("or", *(apply("and", each, Z)._replace(shared=True) for each in (X, Y))), [], None),
        # Test vectors do not find the one input for which this is true.
        (apply("eq", Expr("bswap", 32, (apply("mul", X, c(0x9E3779B1)),)), c(0x12345678)), [], "not false"),
    ],
)
def test_a_fragment_gives_its_most_general_rule(root, facts, expected):
    found, _ = search([Fragment(root, tuple(facts))], [], "x86_64", time.time() + 1e4)
    texts = [each.rule.text for each in found]
    if expected == "not false":
        assert not any("=> false" in text for text in texts)
    else:
        assert texts == ([expected] if expected else [])
