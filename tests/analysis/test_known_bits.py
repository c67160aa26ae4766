"""The transfer functions, by Z3 and by the op table's meanings; and the analysis, on whole functions."""

from random import Random

import pytest

import irnb
from irnb.analysis.bit_transfers import TRANSFERS, KnownBits, transfer
from irnb.analysis.known_bits import KnownBitsAnalysis
from irnb.ir import Cursor, ops
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.values import Const, const_bits
from irnb.research.generator.numbers import interesting
from tests.analysis.symbolic import find_mistake, flag_sets, typing


@pytest.mark.parametrize("op", TRANSFERS, ids=str)
def test_z3_proves_a_transfer_function(op):
    """At 4 bits; benchmarks/known_bits.py does the same at other widths."""
    for flags in flag_sets(op):
        assert find_mistake(op, 4, flags) is None


@pytest.mark.parametrize(
    ("op", "wrong"),
    [
        (ops.ADD, lambda _, width, flags, args: transfer(ops.ADD, width, ops.NSW, args)),
        (ops.ASHR, lambda _, width, flags, args: transfer(ops.LSHR, width, flags, args)),
        (ops.MUL, lambda _, width, flags, args: KnownBits(width, 0, 0, args[0].nonzero and args[1].nonzero)),
        (ops.SLT, lambda _, width, flags, args: transfer(ops.ULT, width, flags, args)),
    ],
)
def test_z3_finds_a_planted_mistake(op, wrong):
    assert find_mistake(op, 4, 0, wrong) is not None


@pytest.mark.parametrize("op", TRANSFERS, ids=str)
def test_a_transfer_function_at_any_width(op):
    random, informative = Random(0), 0
    for _ in range(150):
        (operands, result), flags = typing(op, random.choice([1, 2, 7, 32, 64])), random.getrandbits(16)
        flags &= op.flags & ~ops.FAST
        values = [interesting(random, type_) for type_ in operands]
        if random.random() < 0.5:
            values[-1] = const_bits(operands[-1], random.randrange(operands[-1].bits))
        args = []
        for value in values:
            seen = random.choice([value.type.mask, interesting(random, value.type).bits])
            args.append(KnownBits(value.type.bits, seen & ~value.bits, seen & value.bits, value.bits != 0))
        known, actual = transfer(op, result.bits, flags, args), evaluate(op, result, values, flags)
        if isinstance(actual, Const):
            assert not actual.bits & known.zeros and not ~actual.bits & known.ones, (values, args)
            assert actual.bits or not known.nonzero
            informative += known.unknown != result.mask
    assert informative


def loop(start, *body):
    lines = "\n".join(f"  {line}" for line in body)
    func = irnb.parse(f"""
func @f(%x: i8, %c: i1) -> i8 {{
entry:
  jmp loop
loop:
  %i: i8 = phi [entry: {start}], [loop: %next]
{lines}
  br %c, loop, done
done:
  ret %i
}}""")["f"]
    return {instr.result.name: instr for instr in func.instructions() if instr.result}


@pytest.mark.parametrize(
    ("start", "body", "expected"),
    [
        (0, ["%next = add.nsw %i, 4"], "0?????00"),
        (0, ["%next = add %i, 4"], "??????00"),
        (1, ["%next = add %i, 2"], "???????1"),
        (0, ["%up = add %i, 1", "%next = and %up, 15"], "0000????"),
        (100, ["%next = lshr %i, 1"], "0???????"),
        (5, ["%next = select %c, %i, 7"], "000001?1"),
        (0, ["%up = add.nsw %i, 4", "%next = freeze %up"], "????????"),
        ("%x", ["%next = and %i, 1"], "????????"),
    ],
)
def test_a_phi(start, body, expected):
    for first in ("i", "next"):
        instrs, analysis = loop(start, *body), KnownBitsAnalysis()
        analysis.of(instrs[first].result)
        assert repr(analysis.of(instrs["i"].result)) == expected


def test_facts_go_with_the_flag_that_they_rested_on():
    instrs, analysis = loop(0, "%odd = or %i, 1", "%next = add.nsw %i, 4"), KnownBitsAnalysis()
    assert repr(analysis.of(instrs["odd"].result)) == "0?????01"
    old = instrs["next"]
    analysis.replace(old, Cursor(old).value("add", *old.args))
    assert repr(analysis.of(instrs["odd"].result)) == "??????01"


def test_a_long_chain_needs_no_recursion():
    chain = [f"%v{n + 1} = add.nsw %v{n}, 2" for n in range(3001)]
    instrs = loop(0, "%v0 = copy %i", *chain, "%next = copy %v3001")
    assert repr(KnownBitsAnalysis().of(instrs["next"].result)) == "0??????0"
