"""Machine code for vectors against the interpreter. benchmarks/vector_code.py runs many more programs."""

import pytest

from tests.codegen.vector_programs import TYPINGS, each_operation, mixed


@pytest.mark.parametrize(("start", "length"), [(0, 2), (1, 4), (2, 8), (3, 4)])
def test_each_operation_on_each_type_of_lane(start, length):
    assert each_operation(0, length, TYPINGS[start::4]).mismatches() == []


@pytest.mark.parametrize(("length", "registers"), [(2, 5), (4, 5), (8, None), (16, 6), (12, None)])
def test_mixed_programs_with_loops_and_calls(length, registers):
    assert mixed(length, length).mismatches(registers) == []
