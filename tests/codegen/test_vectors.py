"""Machine code for vectors against the interpreter. benchmarks/vector_code.py runs many more programs."""

import random

import pytest

import irnb
from irnb.codegen.mir.instructions import MFunction
from irnb.codegen.regalloc.priority import _Priority
from irnb.codegen.regalloc.resolve import _Resolver
from irnb.codegen.target import target_named
from irnb.ir import ops
from irnb.ir.types import I32, vector_of
from irnb.ir.values import uniform
from tests.codegen.vector_programs import TYPINGS, each_operation, idioms, mixed


@pytest.mark.parametrize(("start", "length"), [(0, 2), (1, 4), (2, 4), (3, 2)])
def test_each_operation_on_each_type_of_lane(start, length):
    assert each_operation(0, length, TYPINGS[start::4]).mismatches() == []


@pytest.mark.parametrize(("length", "registers"), [(4, 5), (8, None), (12, 6)])
def test_mixed_programs_with_loops_and_calls(length, registers):
    assert mixed(length, length).mismatches(registers) == []


@pytest.mark.parametrize("length", [4, 16])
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


@pytest.mark.parametrize("target", ["x86_64", "aarch64"])
def test_the_lowered_ir_means_what_the_program_did(target):
    program = idioms(1, 16, count=2)
    module = irnb.parse(program.text())
    steps = irnb.trace(module, "O0", target=target).steps
    lowered = next(step.module for step in steps if step.name == "split-vectors")
    assert any(instr.op.name in ops.BACK_END for instr in lowered["f"].instructions())
    outputs = [bytearray(program.written) for _ in range(2)]
    for each, out in zip((module, lowered), outputs, strict=True):
        irnb.run(each, "f", bytearray(program.data), out)
    assert outputs[0] == outputs[1]


ACROSS_A_CALL = """
extern func @g()
func @f(%p: ptr) {
  %v: <4 x i32> = load %p
  call @g()
  store %p, %v
  ret
}
"""


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (_Priority, "_preferences", lambda self, part, _: list(self.occupancy.bank(part.bundle))),
        (_Resolver, "_size", lambda *_: 8),
        (MFunction, "size_of", lambda *_: 8),
    ],
)
def test_the_checker_notices_when_half_a_vector_is_lost(monkeypatch, owner, name, fault):
    monkeypatch.setattr(owner, name, fault)
    with pytest.raises(irnb.Error, match="bad register allocation"):
        irnb.compile(irnb.parse(ACROSS_A_CALL), "aarch64")


SUM = """
func @f(%p: ptr, %q: ptr) -> i32 {{
  %a: <16 x {lane}> = load %p
  %b: <16 x {lane}> = load %q
  %x: <16 x i32> = {how} %a
  %y: <16 x i32> = {how} %b
  {term}
  %total = reduce_add %term
  ret %total
}}
"""


@pytest.mark.parametrize(
    ("lane", "how", "term", "on_x86", "on_arm"),
    [
        ("i16", "sext", "%term = mul %x, %y", "pmaddwd", "smlal2"),
        ("i8", "zext", "%d = sub %x, %y\n%term = abs %d", "psadbw", "uabd"),
    ],
)
def test_long_sums_take_their_own_instructions(lane, how, term, on_x86, on_arm):
    module = irnb.parse(SUM.format(lane=lane, how=how, term=term))
    assert on_x86 in irnb.compile(module, "x86_64").asm
    assert on_arm in irnb.compile(module, "aarch64").asm


def test_costs_follow_what_each_target_selects():
    eight = vector_of(I32, 8)

    def costs(op, second):
        return [target_named(name).cost(op, eight, [eight, second]) for name in ("x86_64", "aarch64", "x86")]

    assert costs(ops.ADD, eight) == costs(ops.SHL, uniform(eight, 3)) == [2, 2, 8]
    on_x86, on_arm, _ = costs(ops.SHL, eight)
    assert on_x86 > 8 > on_arm
