"""Machine code for vectors against the interpreter. benchmarks/vector_code.py runs many more programs."""

import random

import pytest

import irnb
from tests.codegen.vector_programs import TYPINGS, each_operation, idioms, mixed


@pytest.mark.parametrize(("start", "length"), [(0, 2), (1, 4), (2, 8), (3, 4)])
def test_each_operation_on_each_type_of_lane(start, length):
    assert each_operation(0, length, TYPINGS[start::4]).mismatches() == []


@pytest.mark.parametrize(("length", "registers"), [(2, 5), (4, 5), (8, None), (16, 6), (12, None)])
def test_mixed_programs_with_loops_and_calls(length, registers):
    assert mixed(length, length).mismatches(registers) == []


@pytest.mark.parametrize("length", [4, 8, 16])
def test_saturation_averages_and_long_sums(length):
    assert idioms(length, length).mismatches() == []


@pytest.mark.parametrize(("target", "wide"), [("x86_64", "xmmword"), ("aarch64", " q")])
def test_blocks_are_copied_and_filled_with_vectors(target, wide):
    sizes, lines = (15, 16, 17, 31, 32, 47, 64, 100, 128), []
    for n, size in enumerate(sizes):
        lines += [
            f"%{name}{n} = ptradd %p, {600 * n + at}"
            for name, at in (("a", 1), ("b", 150), ("c", 300), ("d", 305))
        ]
        lines += [
            f"memcpy %b{n}, %a{n}, {size}",
            f"memset %a{n}, {17 * n}, {size}",
            f"memmove %d{n}, %c{n}, {size}",
        ]
    module = irnb.parse("func @f(%p: ptr) {\n" + "\n".join(lines) + "\nret\n}")
    ours, expected = (bytearray(random.Random(0).randbytes(600 * len(sizes))) for _ in range(2))
    irnb.run(module, "f", expected)
    irnb.run(module, "f", ours, target=target)
    assert ours == expected
    assert wide in irnb.compile(module, target).asm
