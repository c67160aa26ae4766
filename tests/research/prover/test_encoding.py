"""The prover's encoding of every opcode, against the interpreter."""

import itertools
from random import Random

import pytest
import z3

from irnb.ir import ops
from irnb.ir.semantics.meaning import HIGH, POISON, Undefined, all_poison, datum_of
from irnb.ir.types import F32, F64, I1, I8, I32, I64, PTR, ByteType, array_of, byte_type, int_type, struct_of
from irnb.ir.values import const
from irnb.research.behaviour.outcome import refines
from irnb.research.generator.numbers import interesting
from irnb.research.prover.opcodes import encode
from irnb.research.prover.replay import visible
from irnb.research.prover.solver import Witness
from irnb.research.prover.universe import Side, Universe
from irnb.research.prover.values import NO_OBJECT, Scalar, build, leaves
from irnb.rules.terms import TYPE_CHECKS

SCALARS = [I1, int_type(5), I8, I32, I64, F32, F64, *map(byte_type, (5, 32, 64)), PTR]
PAIR, TRIPLE = struct_of([I8, F32]), array_of(I32, 3)
AGGREGATES = {
    ops.FIELD_GET: [((PAIR, I32), F32)],
    ops.INDEX_GET: [((TRIPLE, I8), I32), ((TRIPLE, I1), I32)],
    ops.INSERTVALUE: [((PAIR, F32, I32), PAIR)],
}
COMPUTING = [op for op in ops.TABLE.values() if op.takes_scalars or op in AGGREGATES]


def typings(op):
    if op in AGGREGATES:
        return AGGREGATES[op]
    slots = {slot.variable: slot for slot in (op.result, *op.operands) if slot.variable}
    choices = [[t for t in [*SCALARS, PAIR] if slot.admits(t)] for slot in slots.values()]
    found = []
    for chosen in itertools.product(*choices):
        named = dict(zip(slots, chosen, strict=True))
        *operands, result = (slot.fixed or named[slot.variable] for slot in (*op.operands, op.result))
        if op not in TYPE_CHECKS or TYPE_CHECKS[op](operands[0], result):
            found.append((tuple(operands), result))
    return Random(0).sample(found, min(len(found), 20))


def flag_choices(op):
    """None, each alone, and all. The rest need objects or choices, and are tested on whole functions."""
    plain = op.flags & ~(ops.INBOUNDS | ops.NSZ | ops.REWRITING)
    return sorted({0, plain, *(1 << n for n in range(plain.bit_length()) if plain >> n & 1)})


def draw(random, type_, small):
    if not type_.bits:
        return tuple(draw(random, type_.member(n), False) for n in range(len(type_)))
    if random.random() < 0.06:
        return all_poison(type_)
    datum = random.randrange(min(66, type_.mask + 1)) if small else datum_of(interesting(random, type_))
    if isinstance(type_, ByteType) and random.random() < 0.4:
        spoiled = interesting(random, type_).bits
        return spoiled << HIGH | datum & ~spoiled
    return datum


def flat(datum):
    return [leaf for member in datum for leaf in flat(member)] if isinstance(datum, tuple) else [datum]


def bindings(universe, value, datum):
    if isinstance(value.type, ByteType):
        parts = datum & value.type.mask | datum >> HIGH, datum >> HIGH  # ones under the poison
        return zip(
            (value.term, value.poison), (z3.BitVecVal(part, value.type.bits) for part in parts), strict=True
        )
    known = 3 if datum is POISON else const(value.type, datum).bits
    return [
        (value.term, universe.literal(value.type, known).term),
        (value.poison, z3.BoolVal(datum is POISON)),
    ]


@pytest.mark.parametrize("op", COMPUTING, ids=str)
def test_the_encoding_means_what_the_op_table_says(op):
    """Operands are unknowns while it is encoded, as in a proof, but now and then one is a constant."""
    random, cases = Random(1), typings(op)
    for (operands, result), flags in itertools.product(cases, flag_choices(op)):
        if flags & ops.FAST and op.lenient and result not in (F32, F64):
            continue
        meaning = ops.evaluator(op, result, operands, flags, 64)
        for _ in range(max(4, (12 if op.flags else 36) // len(cases))):
            small = [False] + [type_.text[0] == "i" and random.random() < 0.4 for type_ in operands[1:]]
            data = [draw(random, *each) for each in zip(operands, small, strict=True)]
            if op in (ops.FIELD_GET, ops.INSERTVALUE):
                data[-1] = 1
            try:
                poisoned = not op.lenient and any(datum is POISON for datum in data)
                expected = visible(all_poison(result) if poisoned else meaning(*data), result)
            except Undefined:
                expected = Undefined
            got = encoded(op, operands, result, flags, data, op in AGGREGATES or random.random() < 0.3)
            if op in (ops.BITCAST, ops.BITINSERT) and any(datum != datum for datum in data):
                continue  # the payload is a choice
            assert refines(expected, got) and refines(got, expected), (operands, result, flags, data)


def encoded(op, operands, result, flags, data, last_is_constant):
    universe = Universe()

    def unknown(type_):
        value = universe.new_input(type_)
        return Scalar(type_, value.term, value.poison, NO_OBJECT)

    args = [build(type_, unknown) for type_ in operands]
    pairs = [
        pair
        for value, datum in zip(leaves(tuple(args)), flat(tuple(data)), strict=True)
        for pair in bindings(universe, value, datum)
    ]
    for n in [0, 1] if op is ops.FREM else [-1] * (last_is_constant and bool(operands[-1].bits)):
        term, poison = (z3.simplify(z3.substitute(part, *pairs)) for part in (args[n].term, args[n].poison))
        args[n] = Scalar(operands[n], term, poison)
    value, undefined = encode(Side(universe, "side"), op, result, args, flags)

    def evaluate(term):
        return z3.substitute(z3.substitute_funs(term, *universe.definitions.values()), *pairs)

    solver = z3.SimpleSolver()
    solver.check()
    witness = Witness(solver.model())  # it chooses zeros, as the interpreter does
    if witness.holds(evaluate(undefined)):
        return Undefined
    parts = [
        witness.datum(Scalar(v.type, evaluate(v.term), evaluate(v.poison)), universe) for v in leaves(value)
    ]
    return visible(parts[0] if result.bits else tuple(parts), result)
