"""Branch weights: where they come from, that the passes keep them, and the frequencies that they give."""

import random

import pytest

import irnb
from irnb.analysis.frequency import frequencies
from irnb.ir.instructions import Call


def calls_per_entry(func):
    """How often each `mark(n)` is thought to run, by n."""
    found = {}
    for call in func.instructions():
        if isinstance(call, Call) and call.callee.name == "mark":
            n = call.args[1].value
            found[n] = found.get(n, 0) + frequencies(func)[call.block.id]
    return found


NEST = """
extern func @mark(i32)
func @f(%n: i32, %m: i32) count 2 hot 100 {
entry:
  %i: i32 = copy 0
  jmp outer
outer:
  %more = slt %i, %n
  br %more, start, done weights(40, 2)
start:
  %j: i32 = copy 0
  jmp inner
inner:
  %stop = sge %j, %m
  %go = xor %stop, true
  br %go, body, next weights(4000, 40)
body:
  call @mark(1)
  %j = add %j, 1
  %low = slt %j, 10
  br %low, inner, upper weights(1000, 3000)
upper:
  %high = sgt %j, 20
  br %high, inner, within weights(2000, 1000)
within:
  switch %j, inner, [15: found] weights(900, 100)
found:
  call @mark(2)
  jmp inner
next:
  call @mark(3)
  %i = add %i, 1
  jmp outer
done:
  ret
}
"""


@pytest.mark.parametrize("passes", ["O0", "O1", "O2"])
def test_the_passes_keep_the_frequencies(passes):
    module = irnb.optimize(irnb.parse(NEST), passes)
    assert calls_per_entry(module["f"]) == pytest.approx({1: 2000, 2: 50, 3: 20}, rel=0.01)
    assert str(irnb.parse(str(module))) == str(module)
    assert "count 2 hot 100" in str(irnb.trace(module, "O1").module)


def test_each_target_needs_one_weight():
    with pytest.raises(irnb.Error, match="this br has 2 targets, but 3 weights"):
        irnb.parse(NEST.replace("(40, 2)", "(40, 2, 1)"))


@pytest.mark.parametrize(
    ("body", "chance"),
    [
        ("if (__builtin_expect(a > 3, 0)) mark(1);", 1 / 2001),
        ("if (!__builtin_expect(a > 3, 0)) mark(1);", 2000 / 2001),
        ("if (__builtin_expect(a && b, 1)) mark(2); else mark(1);", 1 / 2001),
        ("if (__builtin_expect_with_probability(a, 0, 0.25)) mark(1);", 0.75),
        ("switch (__builtin_expect(a, 7)) { case 1: mark(2); break; case 7: mark(1); }", 2000 / 2002),
        ("if (a) { if (b) mark(2); mark(1); complain(); }", 1 / 2001),
    ],
)
def test_hints_in_c(body, chance):
    source = f"void mark(int); __attribute__((cold)) void complain(void); void f(int a, int b) {{ {body} }}"
    func = irnb.optimize(irnb.parse(source, "c"))["f"]
    assert calls_per_entry(func)[1] == pytest.approx(chance, rel=0.1)


def test_llvms_weights():
    module = irnb.parse("""
        define i32 @f(i32 %x, i1 %c) {
          br i1 %c, label %a, label %b, !prof !0
        a:
          switch i32 %x, label %b [
            i32 1, label %d
          ], !prof !1
        b:
          br i1 %c, label %d, label %d, !prof !2
        d:
          ret i32 0
        }
        !0 = !{!"branch_weights", !"expected", i32 3, i32 -1}
        !1 = !{!"branch_weights", i32 5, i32 6}
        !2 = !{!"branch_weights", i32 5}
    """)
    assert [block.terminator.weights for block in module["f"].blocks] == [(3, 2**32 - 1), (5, 6), (), ()]


@pytest.mark.parametrize("seed", range(6))
def test_a_switch_goes_to_the_same_case_whatever_its_weights(seed):
    chance = random.Random(seed)
    keys = [*range(6), *chance.sample(range(-60, 100, 7), 6)][: chance.randint(6, 12)]
    keys = list(dict.fromkeys(keys))
    weights = [chance.choice([0, 1, 10 ** chance.randint(1, 6)]) for _ in range(len(keys) + 1)]
    arms = ", ".join(f"[{key}: b{n}]" for n, key in enumerate(keys))
    blocks = "\n".join(f"b{n}:\n ret {n}" for n in range(len(keys)))
    code = irnb.compile(
        irnb.parse(f"""func @f(%x: i8) -> i32 {{
            switch %x, other, {arms} weights({str(weights)[1:-1]})
        {blocks}
        other:
            ret -1
        }}""")
    )
    for x in [*keys, -128, 6, 99]:
        assert code.run("f", x).value == (keys.index(x) if x in keys else -1)


@pytest.mark.parametrize("target", ["x86_64", "aarch64", "x86"])
@pytest.mark.parametrize("expected", [0, 1])
def test_the_expected_way_falls_through(target, expected):
    body = f"if (__builtin_expect(p[i] > 3, {expected})) yes(); else no();"
    source = f"void yes(void), no(void); void f(int *p, int n) {{ for (int i = 0; i < n; i++) {body} }}"
    words = irnb.compile(irnb.optimize(irnb.parse(source, "c", target=target)), target).asm.split()
    often, seldom = ("yes", "no") if expected else ("no", "yes")
    assert words.index(often) < words.index("ret") < words.index(seldom)
