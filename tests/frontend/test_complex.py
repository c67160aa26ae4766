"""Complex products and quotients have the bits that gcc's run-time library gives on x86_64."""

import itertools
import random

import pytest

import irnb
from tests.codegen.linking import execute, gcc

PROGRAM = r"""
#include <stdio.h>
static const TYPE operands[][4] = { OPERANDS };
static void show(_Complex TYPE z) {
    double parts[] = {__real__ z, __imag__ z};
    for (int i = 0; i < 2; i++) parts[i] == parts[i] ? printf("%a ", parts[i]) : printf("nan ");
}
int main(void) {
    for (unsigned i = 0; i < sizeof operands / sizeof *operands; i++) {
        const TYPE *v = operands[i];
        _Complex TYPE x = __builtin_complex(v[0], v[1]), y = __builtin_complex(v[2], v[3]);
        show(x * y), show(x / y), show(v[0] / y), show(x / v[2]), show(v[0] * y), puts("");
    }
}
"""
UNDERFLOWING = [  # Smith's method alone loses a part of each quotient
    ["1e307", "1e-307", "1e205", "1e-205"],
    ["0x1p-1074", "0x1p-1074", "0x1p-1073", "0x1p-1074"],
    ["0x1p-1023", "0x1p1023", "0x1p677", "0x1p-677"],
]


def operands(least, most, count):
    """Special values in every position, and then numbers whose exponents crowd at the ends of the range."""
    rng = random.Random(0)
    yield from itertools.product(["-0.0", "1.5", "__builtin_inf()", '__builtin_nan("")'], repeat=4)
    yield from UNDERFLOWING
    ranges = [(least, most), (least, least + 60), (most - 60, most), (most - 1, most), (-60, 5)]
    for _ in range(count):
        yield [
            f"{rng.choice('+-')}0x1.{rng.getrandbits(20):05x}p{rng.randint(*rng.choice(ranges))}"
            for _ in "abcd"
        ]


@pytest.mark.parametrize(("type_", "least", "most"), [("double", -1074, 1023), ("float", -149, 127)])
def test_against_gcc(type_, least, most, tmp_path):
    rows = ",\n".join("{" + ", ".join(row) + "}" for row in operands(least, most, 1000))
    (tmp_path / "a.c").write_text(PROGRAM.replace("TYPE", type_).replace("OPERANDS", rows))
    gcc("x86_64", "a.c", "-o", "reference", cwd=tmp_path)
    result = irnb.run(irnb.optimize(irnb.load(tmp_path / "a.c")), "main", target="x86_64")
    assert result.stdout.splitlines() == execute("x86_64", tmp_path / "reference").splitlines()
