"""Loops that O2 removes altogether, and whose result stays the same."""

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


@pytest.mark.parametrize("iterations", [1, 3, 8])
def test_a_short_constant_loop_is_unrolled(iterations):
    assert in_loops(after(looped("%s = xor %s, %k\n%s = add %s, %i", bound=iterations), "O2", 0, 77)) == []


@pytest.mark.parametrize(("n", "k"), [(0, 0), (1, 0), (1, 1), (13, 12), (13, 13)])
def test_a_filling_loop_becomes_memset(n, k):
    body = "%w: i64 = sext %i\n%o = mul %w, 4\n%p = ptradd @a, %o\nstore %p, i32 -1"
    read = "%v = place_read (*@a: [i32; 20])[%k]\nret %v"
    func = after("global @a: [i32; 20]\n" + looped(body).replace("ret %s", read), "O2", n, k)
    assert "memset" in opcodes(func) and in_loops(func) == []
