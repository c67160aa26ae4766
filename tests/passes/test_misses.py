"""A trace says why a call was not inlined, and why a read was not hoisted."""

import pytest

import irnb

BIG = "".join(f"x = x * {n} ^ x >> {n % 7 + 1}; " for n in range(3, 300, 2))
CALLS = [
    ("int g(int);", "body is not in this module"),
    ("int (*g)(int);", "callee is not known"),
    ("__attribute__((noinline)) int g(int x) { return x; }", "marked noinline"),
    ("int g(int x, ...) { return x; }", "variable number of arguments"),
    ("int g(int x) { return x < 2 ? x : g(x - 1) ^ g(x - 2) * x; }", "calls itself"),
    ("void h(int *); int g(int x) { int a[999]; h(a); return a[x]; }", "bytes of stack"),
    (f"int g(int x) {{ {BIG} return x; }}", "this call may add"),
]
READS = [
    ("for (int i = 0; i < n; i++) a[i] = *p;", "on line 2 may change what it reads"),
    ("for (int i = 0; i < n; i++) s += p[i];", "computed anew in each iteration"),
    ("for (int i = 0; i < n; i++) s += *(volatile int *)p;", "it is volatile"),
    ("for (int i = 0; i < n; i++) if (i * i == 49) s += *p;", "reading its address early might fail"),
    ("for (int i = 0; i < n; i++) s += *p * i;", None),
    ("for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) s += p[i] * j;", None),
]


def misses(text, name):
    steps = [step for step in irnb.trace(irnb.parse(text, "c")).steps if step.name == name]
    return [c.reason for c in steps[0].changes if c.function == "f" and not c.done]


@pytest.mark.parametrize(("callee", "words"), CALLS, ids=[words for _, words in CALLS])
def test_a_call_that_stays_has_its_reason(callee, words):
    [reason] = misses(f"{callee} int f(int x) {{ return g(x) + 1; }}", "inline")
    assert reason.startswith("not inlined: ") and words in reason


@pytest.mark.parametrize(("loop", "words"), READS)
def test_a_read_that_stays_has_its_reason_and_one_that_moves_has_none(loop, words):
    reasons = misses(f"int f(int *a, int *p, int n, int s) {{\n{loop}\nreturn s; }}", "hoist")
    assert [words in reason for reason in reasons] == ([True] if words else [])
