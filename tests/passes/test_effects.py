"""Each pass does the job that it is there for, and the result still computes the same."""

import pytest

import irnb
from irnb.analysis.loops import loop_forest
from tests.support import opcodes, run_everywhere


def after(text, passes, *args):
    module = irnb.parse(text)
    optimized = irnb.trace(module, passes).module
    expected = irnb.run(module, "f", *args).value
    assert {result.value for result in run_everywhere(optimized, "f", *args).values()} == {expected}
    return optimized["f"]


def looped(body, bound="%n", result="%s"):
    return f"""func @f(%n: i32, %k: i32) -> i32 {{
    entry:
      %i: i32 = copy 0
      %s: i32 = copy 0
      jmp head
    head:
      %more = slt %i, {bound}
      br %more, body, done
    body:
      {body}
      %i = add.nsw %i, 1
      jmp head
    done:
      ret {result}
    }}"""


def in_loops(func):
    return [
        instr.opcode for loop in loop_forest(func).loops for block in loop.blocks for instr in block.instrs
    ]


def test_ssa_is_pruned():
    func = after(looped("%t = mul %i, %i\n%t = add %t, 1\n%s = add %s, %t"), "ssa", 4, 0)
    assert sorted(phi.result.name[0] for phi in func["head"].phis) == ["i", "s"]


def test_only_locals_that_do_not_escape_are_promoted():
    text = """noinline func @set(%p: ptr) {
      store %p, i32 5
      ret
    }
    func @f(%c: i1) -> i32 {
      local $private: i32
      local $shared: i32
    entry:
      place_write $private, 1
      %p = address_of $shared
      call @set(%p)
      br %c, more, done
    more:
      %q = address_of $private
      store %q, i32 2
      jmp done
    done:
      %a = place_read $private
      %b = place_read $shared
      %r = add %a, %b
      ret %r
    }"""
    assert [local.name for local in after(text, "promote", True).locals] == ["shared"]


def test_folding_reassociates_and_shares():
    text = """func @f(%x: i32) -> i32 {
      %a = add 2, %x
      %b = add %a, 3
      %c = add %x, 5
      %d = sub %b, %c
      ret %d
    }"""
    assert str(after(text, "fold,dce", 9).entry.first) == "ret 0"


def test_sccp_finds_a_constant_that_folding_cannot():
    text = looped("%s = sub 0, %s")
    assert "ret 0" not in str(after(text, "fold", 3, 0))
    assert "ret 0" in str(after(text, "sccp", 3, 0))


def test_dce_removes_a_dead_cycle_but_no_volatile_load():
    text = "global @g: i32\n" + looped("%s = mul %s, %k\n%v: i32 = load.volatile @g", result="%i")
    left = opcodes(after(text, "dce", 3, 0))
    assert "mul" not in left and "load" in left


def test_code_motion_hoists_what_is_invariant_and_sinks_what_is_needed_later():
    func = after(looped("%t = mul %k, %k\n%s = add %s, %t"), "float,gcm", 3, 5)
    assert "mul" not in in_loops(func)
    text = looped("%s = add %s, %i", result="%late").replace("%more =", "%late = mul %s, %s\n%more =")
    assert after(text, "float,gcm", 3, 5)["done"].first.opcode == "mul"


def test_scheduling_adds_each_pair_before_loading_the_next():
    loads = "\n".join(f"%v{n}: i32 = load.volatile @g" for n in range(4))
    sums = "%a = add %v0, %v1\n%b = add %a, %v2\n%c = add %b, %v3"
    text = f"global @g: i32 = 3\nfunc @f() -> i32 {{\n{loads}\n{sums}\nret %c\n}}"
    assert opcodes(after(text, "schedule")) == ["load", "load", "add", "load", "add", "load", "add", "ret"]


def test_rotation_leaves_one_branch_in_the_loop():
    assert in_loops(after(looped("%s = add %s, %i"), "rotate,simplify-cfg", 4, 0))[-3:] == [
        "add",
        "slt",
        "br",
    ]


@pytest.mark.parametrize("rounds", [1, 3, 8])
def test_a_short_constant_loop_is_unrolled(rounds):
    assert in_loops(after(looped("%s = xor %s, %k\n%s = add %s, %i", bound=rounds), "O2", 0, 77)) == []


def test_a_counter_is_widened_and_its_product_becomes_a_sum():
    body = "%w: i64 = sext %i\n%o = mul %w, 56\n%t: i32 = trunc %o\n%s = xor %s, %t"
    assert not {"sext", "mul"} & set(in_loops(after(looped(body), "induction,dce", 20, 0)))


def test_a_counter_that_may_wrap_is_not_widened():
    text = looped("%w: i64 = sext %i\n%t: i32 = trunc %w\n%s = xor %s, %t").replace("add.nsw", "add")
    assert "sext" in in_loops(after(text, "induction,dce", 20, 0))


SHORT_CIRCUIT = """func @f(%a: i32, %b: i32) -> i32 {
entry:
  %first = sgt %a, 0
  br %first, second, join
second:
  %q = sdiv %b, %a
  %test = sgt %q, 1
  jmp join
join:
  %both = phi [entry: false], [second: %test]
  %kept: i32 = phi [entry: 7], [second: %q]
  br %both, yes, no
yes:
  ret 1
no:
  %r = add %kept, %b
  ret %r
}"""


@pytest.mark.parametrize("args", [(0, 5), (2, 9), (2, 3)])
def test_threading_skips_a_decided_branch(args):
    func = after(SHORT_CIRCUIT, "thread,fold,simplify-cfg", *args)
    assert func["no"] in func.entry.succs


def test_if_conversion_runs_cheap_arms_but_never_a_division():
    cheap = SHORT_CIRCUIT.replace("sdiv", "sub").replace("[second: %q]", "[second: 7]")
    assert opcodes(after(cheap, "if-convert", 1, 5))[:4] == ["sgt", "sub", "sgt", "select"]
    assert "select" not in opcodes(after(SHORT_CIRCUIT, "if-convert", 0, 5))


def test_inlining_copies_byval_arguments_and_unused_functions_go():
    text = """internal func @bump(%p: ptr byval(4, 4)) -> i32 {
      %v: i32 = load %p
      %w = add %v, 1
      store %p, %w
      ret %w
    }
    func @f(%x: i32) -> i32 {
      local $v: i32
      store $v, %x
      %a = call @bump($v)
      %b = call @bump($v)
      %s = add %a, %b
      ret %s
    }"""
    func = after(text, "inline,remove-unused", 20)
    assert "call" not in opcodes(func) and "bump" not in func.module


DEEP = """func @f(%n: i64, %sum: i64) -> i64 {
entry:
  %stop = eq %n, 0
  br %stop, done, again
again:
  %m = sub %n, 1
  %s = add %sum, %n
  %r = call @CALLEE(%m, %s)
  jmp done
done:
  %result = phi [entry: %sum], [again: %r]
  ret %result
}
"""


@pytest.mark.parametrize("callee", ["f", "g"])
def test_tail_calls_need_no_stack(callee):
    text = (
        "noinline "
        + DEEP.replace("CALLEE", callee)
        + "noinline "
        + DEEP.replace("@f", "@g").replace("CALLEE", "f")
    )
    module = irnb.optimize(irnb.parse(text))
    for target in ("x86_64", "aarch64"):
        assert irnb.run(module, "f", 3_000_000, 0, target=target).value == 3_000_000 * 3_000_001 // 2


def test_no_tail_call_may_read_the_callers_frame():
    text = """noinline func @get(%p: ptr) -> i32 {
      %v: i32 = load %p
      ret %v
    }
    func @f(%x: i32) -> i32 {
      local $v: i32
      store $v, %x
      %r = call @get($v)
      ret %r
    }"""
    assert "call.tail" not in str(after(text, "O2", 4))


@pytest.mark.parametrize(("n", "k"), [(0, 0), (1, 0), (1, 1), (13, 12), (13, 13)])
def test_a_filling_loop_becomes_memset(n, k):
    body = "%w: i64 = sext %i\n%o = mul %w, 4\n%p = ptradd @a, %o\nstore %p, i32 -1"
    read = "%v = place_read (*@a: [i32; 20])[%k]\nret %v"
    func = after("global @a: [i32; 20]\n" + looped(body).replace("ret %s", read), "O2", n, k)
    assert "memset" in opcodes(func) and in_loops(func) == []


def test_a_value_that_only_rare_cases_need_stays_in_them():
    cases = "\n".join(f"c{n}: ret {n}" for n in range(2, 8))
    arms = ", ".join(f"[{n}: c{n}]" for n in range(1, 8))
    uses = "c0:\n%a = add %y, 1\nret %a\nc1:\n%b = add %y, 1\nret %b"
    func = after(
        f"func @f(%x: i32, %y: i32) -> i32 {{\nswitch %x, c0, {arms}\n{uses}\n{cases}\n}}", "float,gcm", 1, 4
    )
    assert [block.name for block in func.blocks if block.first.opcode == "add"] == ["c0", "c1"]
