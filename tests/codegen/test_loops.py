"""What the hot loops of tests/programs/loops.ir are compiled to. Its `run:` lines check their results."""

import re
from pathlib import Path

import irnb
from irnb.analysis.loops import loop_forest
from tests.support import check_runs

PATH = Path(__file__).parents[1] / "programs" / "loops.ir"
OPTIMIZED = irnb.optimize(irnb.load(PATH))


def in_loop(name):
    (loop,) = loop_forest(OPTIMIZED[name]).loops
    return [instr.opcode for block in loop.blocks for instr in block.instrs]


def assembly(name, target, module=OPTIMIZED):
    code = next(code for code in irnb.compile(module, target)._codes if code.name == name)
    return "\n".join(map(str, code.lines))


def test_a_round_reuses_what_the_last_one_loaded_or_stored():
    assert in_loop("hash").count("load") == 1
    assert "load" not in in_loop("prefix")


def test_a_counter_one_step_behind_another_is_not_kept():
    assert in_loop("prefix").count("phi") == 2  # the counter and the last element


def test_the_flags_of_a_subtraction_serve_only_where_it_cannot_overflow():
    plain = irnb.optimize(irnb.load(PATH), "O1")  # an unrolled loop has a further test, after its end
    assert "test" not in assembly("counts_down", "x86_64", plain)
    assert "subs" in assembly("counts_down", "aarch64", plain)
    assert "test" in assembly("wraps", "x86_64", plain)
    assert "subs" not in assembly("wraps", "aarch64", plain)


def test_aarch64_steps_a_pointer_in_the_load():
    assert re.search(r"ldrb w\d+, \[x\d+, #1\]!", assembly("hash", "aarch64"))


PAIRS = """
func @swap(%p: ptr) {
entry:
  %q = ptradd %p, 8
  %a: i64 = load{flag} %p
  %b: i64 = load{flag} %q
  store{flag} %p, %b
  store{flag} %q, %a
  ret
}
func @overwritten(%same: i64) -> i64 {
  local $a: [i64; 2]
entry:
  memset $a, 0, 16
  %p = ptradd $a, %same
  %second = ptradd $a, 8
  %x: i64 = load $a
  store %p, i64 5
  %y: i64 = load %second
  %r = sub %y, %x
  ret %r
}
; run: overwritten(8) == 5
"""


def test_aarch64_pairs_neighbours_but_no_volatile_ones_and_none_across_a_store():
    plain, volatile = (irnb.parse(PAIRS.replace("{flag}", flag)) for flag in ("", ".volatile"))
    assert re.findall(r"\b(?:ld|st)\w+", assembly("swap", "aarch64", plain)) == ["ldp", "stp"]
    assert re.findall(r"\b(?:ld|st)\w+", assembly("swap", "aarch64", volatile)) == [
        "ldr",
        "ldr",
        "str",
        "str",
    ]
    check_runs(PAIRS.replace("{flag}", ""))


def test_a_switch_with_a_table_for_every_value_tests_no_range():
    cases = ", ".join(f"[{n}: case{n}]" for n in range(5))
    arms = "".join(f"case{n}:\n  ret {n * n + 1}\n" for n in range(5))
    text = (
        f"func @pick(%x: i32) -> i32 {{\nentry:\n  %low = and %x, 7\n  switch %low, other, {cases}\n"
        f"{arms}other:\n  ret -1\n}}\n; run: pick(12) == 17\n; run: pick(-1) == -1\n; run: pick(8) == 1\n"
    )
    check_runs(text)
    assert "cmp" not in assembly("pick", "x86_64", irnb.parse(text))
