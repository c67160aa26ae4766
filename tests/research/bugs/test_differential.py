"""A sample. benchmarks/differential.py runs thousands of seeds."""

import pytest

import irnb
from irnb.codegen.target import DEFAULT_TARGETS, TARGET_NAMES
from irnb.ir import ops
from irnb.ir.function import Form
from irnb.ir.types import IntType
from irnb.passes.base import SSA, FunctionPass
from irnb.research.bugs.differential import differences
from irnb.research.generator import generate

PROGRAMS, SIZE = 40, 70


@pytest.mark.parametrize("first", range(0, PROGRAMS, 10))
def test_every_pass_and_target_agrees_with_the_interpreter(first):
    found = [
        str(each)
        for seed in range(first, first + 10)
        for each in differences(generate(seed, SIZE), targets=DEFAULT_TARGETS if seed % 5 else TARGET_NAMES)
    ]
    assert not found, "\n".join(found)


def test_no_pass_assumes_the_width_of_a_pointer():
    programs = [generate(seed, SIZE, pointer_size=4) for seed in range(PROGRAMS, PROGRAMS + 6)]
    assert [str(each) for program in programs for each in differences(program, targets=["x86"])] == []


def test_the_programs_cover_the_language():
    functions = [func for seed in range(200) for func in generate(seed, SIZE).module()]
    instructions = [instr for func in functions for instr in func.instructions()]
    assert {instr.opcode for instr in instructions} == set(ops.TABLE)
    assert {instr.type.bits for instr in instructions if isinstance(instr.type, IntType)} == set(range(1, 65))
    assert {func.form for func in functions} == {Form.LINEAR, Form.SSA}
    assert max(len(func.params) for func in functions) > 12


def test_a_seed_fixes_the_program():
    assert repr(generate(7)) == repr(generate(7)) != repr(generate(8))  # an input may be NaN


def test_a_wrong_pass_is_found():
    def forget_signs(func, log):
        for instr in func.instructions():
            if instr.op is ops.SEXT:
                cursor = irnb.ir.Cursor(instr)
                instr.replace_with(cursor.value("zext", instr.args[0], type=instr.type))

    passes = ["ssa", FunctionPass("forget-signs", SSA, forget_signs)]
    found = [each for seed in range(3) for each in differences(generate(seed), passes, ())]
    assert found
    assert all(each.where.endswith("forget-signs") for each in found)
