"""Vectors, from the text to the prover. Generated programs take them through every pass and target."""

from random import Random

import numpy as np
import pytest

import irnb
from irnb.ir import ops
from irnb.ir.checks.verifier import check
from irnb.passes.base import SSA
from irnb.passes.ssa.conversion import convert
from irnb.passes.vector.pieces import VectorSupport
from irnb.passes.vector.scalarize import scalarize
from irnb.research.generator import generate
from irnb.research.generator.program import ENTRY
from irnb.runtime.debugger import Debugger

POISON = irnb.POISON


def function(body, params="%a: <4 x i8>, %b: <4 x i8>", result="<4 x i8>"):
    lines = body.replace("; ", "\n")
    return irnb.parse(f"func @f({params}) -> {result} {{\n{lines}\nret %r\n}}", "ir")


@pytest.mark.parametrize(
    ("body", "oracle"),
    [
        ("%r = mul %a, %b", np.multiply),
        ("%r = smin %a, %b", np.minimum),
        ("%r = ashr %a, <0, 1, 2, 7>", lambda a, b: a >> np.int8([0, 1, 2, 7])),
        ("%c = slt %a, %b; %r = select %c, %a, 5", lambda a, b: np.where(a < b, a, 5)),
        ("%r = shuffle %a, %b, <7, 0, 4, 0>", lambda a, b: np.concatenate([a, b])[[7, 0, 4, 0]]),
        ("%s = reduce_add %a; %r = splat %s", lambda a, b: [a.sum(dtype=np.int8)] * 4),
        (
            "%w: <2 x i16> = bitcast %a; %x = add %w, 255; %r = bitcast %x",
            lambda a, b: (a.view("<i2") + 255).view(np.int8),
        ),
    ],
)
def test_lanes_agree_with_numpy(body, oracle):
    a, b = np.int8([100, -128, 7, -3]), np.int8([3, -1, 90, -4])
    assert irnb.run(function(body), "f", a, b.tolist()).value == tuple(oracle(a, b))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = add.nsw %a, 126", (127, POISON, POISON, POISON)),
        ("%r = shl %a, <0, 8, 1, 1>", (1, POISON, 6, 8)),
        ("%r = insert %a, 0, 4", (POISON,) * 4),
        ("%r = shuffle %a, %b, <0, poison, 5, 4>", (1, POISON, 0, POISON)),
        ("%w: <2 x i16> = bitcast %b; %r = bitcast %w", (POISON, POISON, 0, 0)),
        ("%r = select <true, false, poison, true>, %a, %b", (1, 0, POISON, 4)),
    ],
)
def test_poison_stays_in_its_lane(body, expected):
    assert irnb.run(function(body), "f", [1, 2, 3, 4], [POISON, 0, 0, 0]).value == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%r = add %a, <1, 2>", "this vector has 2 lanes, but <4 x i8> is needed here"),
        ("%r = fadd %a, %b", "must be a float"),
        ("%w: <8 x i16> = zext %a; %r = copy %a", "zext goes lane by lane"),
        ("%r = shuffle %a, %b, <0, 1, 2, 8>", "numbered from 0 to 7"),
        ("%r = shuffle %a, %b, %a", "must be a constant vector of i32"),
        ("%s = reduce_fadd %a; %r = copy %a", "reduce_fadd needs floats"),
        ("%r = add %a, <1, 2, 3, %b>", "expected a constant"),
        ("%p: <2 x ptr> = load null; %r = copy %a", "integers or floats, not ptr"),
        ("%p: <0 x i8> = load null; %r = copy %a", "1 to 1024 lanes"),
        ("%w: i16 = bitcast %a; %r = copy %a", "bitcast keeps the width"),
    ],
)
def test_mistakes_are_named(body, message):
    with pytest.raises(irnb.Error, match=message):
        function(body)


@pytest.mark.parametrize("seed", [3, 7, 11, 15])
def test_any_choice_of_kept_instructions_keeps_the_meaning(seed):
    program, random = generate(seed, 30), Random(seed)
    module, split = program.module(), program.module()
    assert str(irnb.parse(str(module), "ir")) == str(module)
    selected = set(random.sample(list(ops.TABLE.values()), len(ops.TABLE) * 2 // 3))
    support = VectorSupport(lambda type_: type_.length in (2, 4), lambda op, *_: op in selected)
    for func in split:
        convert(func, SSA)
        scalarize(func, support)
    check(split)
    for args in program.inputs:
        assert irnb.run(split, ENTRY, *args).value == irnb.run(module, ENTRY, *args).value


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("%r = mul %a, <2, 4, 1, 8>", "%r = shl %a, <1, 2, 0, 3>", "proved"),
        ("%r = mul %a, <2, 4, 1, 8>", "%r = shl %a, <1, 2, 0, 2>", "refuted"),
        ("%r = shuffle %a, %b, <0, 5, 2, 3>", "%x = extract %b, 1; %r = insert %a, %x, 1", "proved"),
        ("%w: i32 = bitcast %a; %r = bitcast %w", "%r = copy %a", "proved"),
        ("%r = copy %a", "%w: i32 = bitcast %a; %r = bitcast %w", "refuted"),  # poison would spread
        (
            "%s = add %a, %b; %t = reduce_xor %s; %r = splat %t",
            "%s = add %b, %a; %u = shuffle %s, %s, <3, 6, 1, 0>; %t = reduce_xor %u; %r = splat %t",
            "proved",
        ),
    ],
)
def test_the_prover_goes_by_lanes(before, after, verdict):
    assert irnb.equivalent(function(before)["f"], function(after)["f"]).status == verdict


def test_a_proved_rule_applies_to_every_lane():
    shift = irnb.rule("mul(x, C) => shl(x, log2(C)) if is_pow2(C)")
    assert "shl %a, 3" in str(irnb.optimize(function("%r = mul %a, 8"), [shift]))
    assert "mul" in str(irnb.optimize(function("%r = mul %a, <8, 8, 3, 8>"), [shift]))


def test_the_debugger_shows_lanes():
    moment = Debugger(function("%r = add.nsw %a, 126"), "f", [[0, 1, 2, -6], [0] * 4]).at(1)
    assert "(126, 127, poison, 120)" in repr(moment)


def test_the_builder_takes_vectors():
    b = irnb.Builder()
    with b.function("f", "i32", v="<4 x i32>", x="i32") as (v, x):
        turned = b.op("shuffle", v * [1, 2, 3, 4] + x.to("<4 x i32>"), v, [3, 2, 1, 4])
        b.ret(b.op("reduce_add", b.op("select", turned > 10, b.op("insert", turned, 100, 0), 0)))
    assert irnb.run(b.module, "f", [1, 2, 3, 4], 5).value == 100 + 14


def test_bril_gets_scalars():
    module = function("%v: <2 x i64> = splat %x; %w = mul %v, <3, 4>; %r = reduce_add %w", "%x: i64", "i64")
    assert irnb.run(irnb.parse(irnb.dump(module, "bril"), "bril"), "f", 6).value == 42
