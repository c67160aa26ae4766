"""Every computing opcode at many widths, on registers and constants: machine against interpreter."""

import itertools
import math
import random

import numpy as np
import pytest

import irnb
from irnb.ir import ops
from irnb.ir.semantics.evaluate import evaluate
from irnb.ir.types import F32, F64, FloatType, IntType, int_type
from irnb.ir.values import Const, const, const_bits
from tests.support import TARGETS

INTS = [int_type(bits) for bits in (1, 3, 8, 16, 24, 32, 33, 64)]
REALS = [0.0, -0.0, 1.0, -1.5, 0.1, 255.9, 2.0**31, 2.0**63, 1e30, 1e-40, math.inf, -math.inf, math.nan]
NUMERIC = [
    op
    for op in ops.TABLE.values()
    if op.meaning
    and all(any(map(slot.admits, (*INTS, F32, F64))) for slot in (*op.operands, op.result))
    and op is not ops.BITCAST
]


def samples(type_, rng):
    if isinstance(type_, FloatType):
        return [const(type_, value) for value in REALS]
    top = 1 << (type_.bits - 1)
    values = [0, 1, 2, 3, 7, -1, -2, top, top - 1, top + 1, type_.bits - 1, 255, 4096, 0xFFFFFFFF]
    return [const_bits(type_, value) for value in values + [rng.getrandbits(64) for _ in range(3)]]


def typings(op):
    slots = [*op.operands, op.result]
    variables = {slot.variable: slot for slot in slots if not slot.fixed}
    choices = [[t for t in (*INTS, F32, F64) if slot.admits(t)] for slot in variables.values()]
    for chosen in itertools.product(*choices):
        bound = dict(zip(variables, chosen, strict=True))
        *operands, result = [slot.fixed or bound[slot.variable] for slot in slots]
        wrong_way = {ops.TRUNC: result.bits >= operands[0].bits, ops.BSWAP: result.bits % 8}
        wrong_way |= dict.fromkeys((ops.ZEXT, ops.SEXT), result.bits <= operands[0].bits)
        if not wrong_way.get(op):
            yield operands, result


@pytest.mark.parametrize("op", NUMERIC, ids=str)
def test_targets_compute_what_the_op_table_says(op):
    """Register operands come from memory with junk above them; results are stored in a row."""
    rng, lines, inputs, expected = random.Random(op.name), [], [], []
    for operands, result in typings(op):
        pools = [samples(type_, rng) for type_ in operands]
        for _ in range(8 if len(operands) == 1 and op.result.variable == "R" else 24):
            args = [rng.choice(pool) for pool in pools]
            if not isinstance(answer := evaluate(op, result, args), Const):
                continue
            n, texts = len(expected), []
            for arg in args:
                if rng.random() < 0.3:
                    texts.append(f"{arg.type} {arg}")
                    continue
                k = len(inputs)
                inputs.append((rng.getrandbits(64) << arg.type.bits | arg.bits) % 2**64)
                lines.append(f"%p{k} = ptradd %in, {8 * k}")
                if isinstance(arg.type, IntType) and arg.type.bits < 64:
                    lines += [f"%w{k}: i64 = load %p{k}", f"%a{k}: {arg.type} = trunc %w{k}"]
                else:
                    lines.append(f"%a{k}: {arg.type} = load %p{k}")
                texts.append(f"%a{k}")
            lines += [f"%r{n}: {result} = {op} {', '.join(texts)}", f"%q{n} = ptradd %out, {8 * n}"]
            if isinstance(result, IntType) and result.bits < 64:
                lines += [f"%z{n}: i64 = zext %r{n}", f"store %q{n}, %z{n}"]
            else:
                lines.append(f"store %q{n}, %r{n}")
            expected.append((answer, args))
    module = irnb.parse("func @f(%in: ptr, %out: ptr) {\n" + "\n".join(lines) + "\nret\n}")
    for target in TARGETS:
        out = np.zeros(len(expected), np.uint64)
        irnb.run(module, "f", np.array(inputs, np.uint64), out, target=target)
        for bits, (answer, args) in zip(out.tolist(), expected, strict=True):
            both_nan = math.isnan(answer.value) and math.isnan(const_bits(answer.type, bits).value)
            assert bits == answer.bits or both_nan, f"{op} {args[0].type} {args} on {target}"
