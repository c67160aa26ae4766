"""The back end's choices: what is spilled and where, addresses in loops, carries, and layout."""

import re
from pathlib import Path

import pytest

import irnb
from irnb.codegen.target import target_named
from irnb.driver.back_end import compile_function

TARGETS = ["x86_64", "aarch64"]
PROGRAMS = Path(__file__).parent.parent / "programs"


def mnemonics(module, name, target):
    code = compile_function(module[name], target_named(target)).code
    return [line.text.split()[0] for line in code.lines]


def loop_with_rare_call(count):
    """So many sums are carried round a loop that no target has a callee-saved register for each."""
    sums = range(count)
    phis = "\n".join(f"%s{k}: i64 = phi [entry: {k}], [latch: %t{k}]" for k in sums)
    steps = "\n".join(f"%t{k} = add %s{k}, %i" for k in sums)
    total = "\n".join(f"%u{k + 1} = xor %u{k}, %t{k}" for k in sums)
    return irnb.parse(f"""
        func @rare() {{
          ret
        }}
        func @f(%n: i64) -> i64 {{
        entry:
          jmp loop
        loop:
          %i: i64 = phi [entry: %n], [latch: %next]
          {phis}
          %is_odd_one = eq %i, 7
          br %is_odd_one, call, latch
        call:
          call @rare()
          jmp latch
        latch:
          {steps}
          %next = sub %i, 1
          %more = ne %next, 0
          br %more, loop, done
        done:
          %u0: i64 = copy 0
          {total}
          ret %u{count}
        }}""")


@pytest.mark.parametrize("target", TARGETS)
def test_values_are_spilled_around_a_rare_call_and_not_in_its_loop(target):
    module = loop_with_rare_call(11)
    executable = irnb.compile(module, target)
    short, long = (executable.run("f", n) for n in (10, 110))
    assert long.value == irnb.run(module, "f", 110).value
    assert (long.instructions - short.instructions) / 100 <= 11 + 5  # the sums, and two tests
    machine = compile_function(module["f"], target_named(target)).machine
    assert {block.name for block in machine.blocks for i in block.instrs if i.rule == "reload"} == {"call"}


SUM = """
global @numbers: [i32; 8] = [1, 2, 4, 8, 16, 32, 64, 128]
func @f(%from: i64, %to: i64, %shift: i64) -> i32 {
entry:
  jmp loop
loop:
  %i: i64 = phi [entry: %from], [loop: %next]
  %sum: i32 = phi [entry: 0], [loop: %more]
  %k = add %i, %shift
  %offset = shl %k, 2
  %p = ptradd @numbers, %offset
  %x: i32 = load %p
  %more = add %sum, %x
  %next = add %i, 1
  %again = TEST %next, %to
  br %again, loop, done
done:
  ret %more
}"""


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("test", ["slt", "ult", "ne"])
def test_a_loop_over_an_array_computes_no_address(target, test):
    module = irnb.parse(SUM.replace("TEST", test))
    executable = irnb.compile(module, target)
    inputs = [(0, 8, 0), (0, 1, 0), (2, 5, 3), (9, 11, -9)]
    inputs += {
        "slt": [(3, 3, 0), (3, -9, 1), (-4, 2, 4)],
        "ult": [(3, 0, 0), (-3, 5, 4)],
        "ne": [(-2, 2, 2)],
    }[test]
    for each in inputs:
        assert executable.run("f", *each).value == irnb.run(module, "f", *each).value
    one, eight = (executable.run("f", 0, n, 0).instructions for n in (1, 8))
    assert eight - one == 7 * 4


def test_one_instruction_gives_two_results():
    module = irnb.load(PROGRAMS / "carries.ir")
    on_x86, on_arm = (mnemonics(module, "add_wide", target) for target in TARGETS)
    assert "adc" in on_x86 and "cmp" not in on_x86
    assert "adds" in on_arm and "cmp" not in on_arm
    assert [name for name in mnemonics(module, "halves", "x86_64") if "mul" in name] == ["mul"]
    assert mnemonics(module, "digits", "x86_64").count("idiv") == 1
    assert mnemonics(module, "digits", "aarch64").count("sdiv") == 1


def test_a_count_in_memory_is_tested_by_the_flags_of_its_update():
    module = irnb.parse("""
        global @count: i32 = 3
        func @f() -> i32 {
        entry:
          jmp loop
        loop:
          %n: i32 = phi [entry: 0], [loop: %m]
          %m = add %n, 10
          %old: i32 = load @count
          %new = sub %old, 1
          store @count, %new
          %last = eq %new, 0
          br %last, done, loop
        done:
          ret %m
        }""")
    assert irnb.compile(module, "x86_64").run("f").value == 30
    assert not {"test", "cmp"} & set(mnemonics(module, "f", "x86_64"))


@pytest.mark.parametrize("target", TARGETS)
def test_each_case_of_an_interpreter_has_its_own_dispatch(target):
    cases = "\n".join(f"case{k}:\n%a{k} = mul %x, {2 * k + 11}\njmp loop" for k in range(1, 4))
    module = irnb.parse(f"""
        func @f(%program: i64) -> i64 {{
        entry:
          jmp loop
        loop:
          %x: i64 = phi [entry: 1], [case1: %a1], [case2: %a2], [case3: %a3]
          %code: i64 = phi [entry: %program], [case1: %rest], [case2: %rest], [case3: %rest]
          %rest = lshr %code, 3
          %op = and %code, 7
          switch %op, never, [0: done], [1: case1], [2: case2], [3: case3]
        {cases}
        never:
          unreachable
        done:
          ret %x
        }}""")
    executable = irnb.compile(module, target)
    assert executable.run("f", 0o1323).value == 13 * 17 * 15 * 17
    assert len(re.findall(r"\b(?:jmp r|br x)", executable.asm)) >= 3


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("low", [-32768, -32767])
def test_a_clamp_whose_trunc_is_in_one_arm_saturates(target, low):
    module = irnb.parse(f"""
        func @f(%n: i32) -> i16 {{
          %all: <8 x i32> = splat %n
          %product = mul %all, <1, -1, 3, -3, 200, -200, 0, 7>
          %x = ashr %product, 4
          %too_large = sgt %x, 32767
          %raised = smax %x, {low}
          %cut: <8 x i16> = trunc %raised
          %clamped = select %too_large, 32767, %cut
          %mixed = mul %clamped, <1, 3, 5, 7, 9, 11, 13, 15>
          %r = reduce_add %mixed
          ret %r
        }}""")
    executable = irnb.compile(module, target)
    for n in (0, 5000, 524272, 524288, 524304, -524288, 10_000_000):
        assert executable.run("f", n).value == irnb.run(module, "f", n).value
    assert bool(re.search("pcmpgt|cmgt", executable.asm)) == (low != -32768)
