"""A trap on poison names the instruction that made it, however far the poison has travelled."""

import pytest

import irnb

MAKE = "%bad = add.nsw %x, 2147483647"
BRANCH = "%c = eq %p, 0\n  br %c, yes, no\nyes:\n  ret 1\nno:\n  ret 0\n}"
HELPER = "func @id(%a: i32, %b: i32) -> i32 {\n  ret %b\n}\n"
JOURNEYS = {
    "arithmetic": "%q = mul %bad, 3\n  %p = xor %x, %q",
    "select": "%t = eq %x, %x\n  %u = xor %t, true\n  %p = select %u, %other, %bad",
    "a plain variable": "store $v, %bad\n  %p: i32 = load $v",
    "a call": "%p: i32 = call @id(%other, %bad)",
    "memory": "store $a, %other\n  store $a, %bad\n  memcpy $b, $a, 8\n"
    "  store $a, %other\n  %p: i32 = load $b",
    "a vector": "%s: <4 x i32> = splat %bad\n  %p = extract %s, 2",
    "phis": """jmp loop
loop:
  %p: i32 = phi [entry: %bad], [loop: %q]
  %q: i32 = phi [entry: %other], [loop: %p]
  %n: i32 = phi [entry: 0], [loop: %m]
  %m = add %n, 1
  %more = slt %m, 3
  br %more, loop, out
out:""",
}


def hint_of(module, *args, **options):
    with pytest.raises(irnb.Trap, match="poison") as caught:
        irnb.run(module, "f", *args, **options)
    assert caught.value.diagnostics[0].hint in str(caught.value)
    return caught.value.diagnostics[0].hint


def program(body):
    head = "func @f(%x: i32) -> i32 {\n  local $v: i32\n  local $a: [i32; 2]\n  local $b: [i32; 2]\nentry:"
    return irnb.parse(f"{HELPER}{head}\n  %other = shl %x, 40\n  {MAKE}\n  {body}\n  {BRANCH}")


@pytest.mark.parametrize("journey", JOURNEYS)
def test_it_is_followed_past_other_poison(journey):
    hint = hint_of(program(JOURNEYS[journey]), 5)
    assert MAKE in hint and ":10:" in hint and "from 5 and 2147483647" in hint


@pytest.mark.parametrize("local", ["$v", "$a"])
def test_memory_that_was_never_written(local):
    hint = hint_of(program(f"%r: i32 = load {local}\n  %p = add %r, 1"), 5)
    assert f"load {local}" in hint and "never written" in hint


def test_the_world_is_not_asked_twice():
    module = irnb.parse(
        """#include <stdio.h>
        int roll(void);
        int square(int n) { return n * n; }
        void f(void) { int n = roll(); puts("once"); printf("%d", square(n) + 1); }""",
        "c",
    )
    rolls = [3, 100_000]
    hint = hint_of(module, externs={"roll": rolls.pop})
    assert "mul.nsw" in hint and "in @square" in hint and "from 100000 and 100000" in hint and rolls == [3]
