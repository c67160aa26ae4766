"""Ranges must hold every value that the interpreter computes, and be tight where loops need it."""

import itertools
import random

import pytest

import irnb
from irnb.analysis import intervals
from irnb.analysis.ranges import value_ranges
from irnb.ir import ops
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import I1, int_type
from irnb.ir.values import Const, const_bits

BITS = 4
I4 = int_type(BITS)


def some_range(rng):
    def one():
        low = rng.randrange(-8, 16)
        return intervals.wrapped(BITS, low, low + rng.choice([0, 1, 2, 5, 9, 15]))

    return rng.choice([intervals.meet, intervals.join, lambda a, b: a])(one(), one())


def inside(interval, constant):
    return (
        interval.umin <= constant.bits <= interval.umax and interval.smin <= constant.signed <= interval.smax
    )


def members(interval):
    return [const_bits(I4, n) for n in range(1 << BITS) if inside(interval, const_bits(I4, n))]


def by_name(table):
    return pytest.mark.parametrize("op", sorted(table, key=str), ids=str)


@by_name(intervals.BINARY)
def test_a_binary_result_is_in_its_range(op):
    rng = random.Random(1)
    for _ in range(150):
        a, b, flags = some_range(rng), some_range(rng), rng.randrange(4) & op.flags
        found = intervals.of_binary(op, a, b, flags)
        for pair in itertools.product(members(a), members(b)):
            result = evaluate(op, I4, pair, flags)
            assert not isinstance(result, Const) or inside(found, result), (a, b, flags, pair)


@by_name(intervals.UNARY)
def test_a_unary_result_is_in_its_range(op):
    rng, bits = random.Random(2), {ops.ZEXT: 6, ops.SEXT: 6, ops.TRUNC: 2}.get(op, BITS)
    for a in [some_range(rng) for _ in range(200)]:
        found = intervals.of_unary(op, a, bits)
        assert all(inside(found, evaluate(op, int_type(bits), [x])) for x in members(a)), a


@by_name(intervals.ORDERS)
def test_a_comparison_loses_no_value_and_no_outcome(op):
    rng, order = random.Random(3), intervals.ORDERS[op]
    for _ in range(200):
        a, b = some_range(rng), some_range(rng)
        left, possible = intervals.constrained(a, order, b), intervals.orders(a, b)
        for x, y in itertools.product(members(a), members(b)):
            holds = evaluate(op, I1, [x, y]).bits
            assert possible & (order if holds else ~order), (a, b, x, y)
            assert not holds or inside(left, x), (a, b, x, y)


def ranges_of(text, passes="ssa"):
    func = irnb.optimize(irnb.parse(text), passes)["f"]
    found = value_ranges(func)
    return {instr.result.name: str(found.of(instr.result)) for instr in func.instructions() if instr.result}


def counting(start, test, step):
    return f"""
    func @f() -> i32 {{
    entry:
      jmp loop
    loop:
      %i: i32 = phi [entry: {start}], [body: %next]
      %more = {test}
      br %more, body, done
    body:
      %next = {step}
      jmp loop
    done:
      ret %i
    }}"""


@pytest.mark.parametrize(
    ("start", "test", "step", "expected"),
    [
        (0, "slt %i, 8", "add %i, 1", "0..=8"),
        (0, "ne %i, 8", "add %i, 1", "0..=8"),
        (3, "ule %i, 20", "add %i, 4", "3..=24"),
        (7, "sge %i, 0", "add %i, -1", "-1..=7"),
        (9, "ne %i, 0", "add %i, -1", "0..=9"),
        (1, "ult %i, 100", "shl %i, 1", "1..=198"),
        (0, "ne %i, 7", "add %i, 2", "None"),  # it jumps over its limit
        (0, "sle %i, 2147483647", "add %i, 1", "None"),  # it wraps around
        (0, "sle %i, 2147483647", "add.nsw %i, 1", "0..=2147483647"),
    ],
)
def test_the_range_of_a_counter(start, test, step, expected):
    assert ranges_of(counting(start, test, step))["i"] == expected


def test_a_branch_says_nothing_of_a_floating_node():
    text = """
    func @f(%x: i32) -> i32 {
    entry:
      %small = ult %x, 8
      br %small, yes, no
    yes:
      %y = add %x, 1
      %low = and %x, 3
      %z = mul %y, %low
      ret %z
    no:
      ret 0
    }"""
    assert ranges_of(text) == {"small": "None", "y": "1..=8", "low": "0..=3", "z": "0..=24"}
    assert ranges_of(text, "float") == {"small": "None", "y": "None", "low": "0..=3", "z": "None"}


def test_a_register_with_several_definitions_has_no_range():
    text = "func @f() -> i32 {\nentry:\n  %x: i32 = copy 1\n  %x = add %x, 1\n  ret %x\n}"
    assert ranges_of(text, "O0") == {"x": "None"}
