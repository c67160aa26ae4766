import random

import pytest

import irnb
from tests.support import opcodes


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("bits", [5, 8, 16, 31, 32, 33, 48, 63, 64])
@pytest.mark.parametrize("op", ["sdiv", "udiv", "srem", "urem"])
def test_division_by_a_constant_needs_no_divide_and_is_exact(op, bits):
    rng, top = random.Random(bits), 1 << (bits - 1)
    least, most = (-top, top - 1) if op[0] == "s" else (0, 2 * top - 1)
    divisors = [
        2,
        8,
        3,
        7,
        10,
        14,
        most,
        most - 2,
        top - 1,
        rng.randint(3, most),
        *([-7, -4, least] if least else []),
    ]
    for divisor in divisors:
        module = irnb.parse(f"func @f(%x: i{bits}) -> i{bits} {{\n%y = {op} %x, {divisor}\nret %y\n}}")
        optimized = irnb.optimize(module, "divide")
        assert op not in opcodes(optimized["f"])
        edge = max(1, most // abs(divisor) * abs(divisor))
        for x in {least, least + 1, 0, most, edge, edge - 1, max(least, 1 - edge), rng.randint(least, most)}:
            quotient = truncated(x, divisor)
            expected = quotient if op.endswith("div") else x - quotient * divisor
            assert (irnb.run(optimized, "f", x).value - expected) % (2 * top) == 0, (x, divisor)


@pytest.mark.parametrize(
    ("op", "divisor"), [("sdiv", 12), ("sdiv", -6), ("sdiv", -128), ("udiv", 20), ("udiv", 7)]
)
def test_an_exact_division_takes_one_narrow_product(op, divisor):
    module = irnb.parse(f"func @f(%x: i8) -> i8 {{\n%y = {op}.exact %x, {divisor}\nret %y\n}}")
    optimized = irnb.optimize(module, "divide")
    assert set(opcodes(optimized["f"])) <= {"ashr", "lshr", "mul", "sub", "ret"}
    for x in range(-128, 128) if op == "sdiv" else range(256):
        if x % divisor == 0:
            assert irnb.run(optimized, "f", x).value == x // divisor
