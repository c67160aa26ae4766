"""`irnb.profile`: its counts against the interpreter's, what they guide, and stale ones."""

import pickle
from collections import Counter

import pytest

import irnb
from irnb.research.generator import ENTRY, generate
from irnb.runtime.profile import profile as interpreted

JUMPY = """
#include <setjmp.h>
#include <stdlib.h>
static jmp_buf back;
static int twice(int x) { return 2 * x; }
static int fails(int x) { if (x % 3 == 0) longjmp(back, 1); return x; }
static int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
int (*table[])(int) = {twice, twice, twice, fails, abs};
int main(void) {
    static int i, sum, pair[] = {2, 1};
    setjmp(back);
    while (i < 100) {
        int n = i++;
        sum += twice(table[n % 5](n));
        switch (n % 4) { case 0: case 1: sum++; break; case 2: sum--; }
    }
    qsort(pair, 2, sizeof *pair, order);
    if (sum) exit(sum % 100);
    return twice(1);
}
"""


@pytest.fixture(scope="module")
def jumpy():
    module = irnb.parse(JUMPY, "c")
    return module, irnb.profile(module)


def test_counts_are_exact_around_longjmp_and_exit(jumpy):
    module, profile = jumpy
    expected = interpreted(module, "main")
    assert (profile.blocks, profile.value) == (expected.blocks, expected.result.value)
    thrown = sum(n % 5 == 3 and n % 3 == 0 for n in range(100))
    calls = {"_setjmp": 1, "twice": 60 + 100 - thrown, "fails": 20, "": 20, "qsort": 1, "exit": 1}
    assert profile.calls["main"] == calls
    assert (profile + profile).calls["fails"] == {"longjmp": 2 * thrown}


@pytest.mark.parametrize("seed", range(3))
def test_generated_programs_are_counted_and_guided_rightly(seed):
    program, target = generate(seed, 60), ("x86_64", "aarch64", "x86")[seed]
    module = irnb.optimize(program.module(), "ssa")
    first = program.inputs[0]
    profile = irnb.profile(module, ENTRY, *first, target=target)
    assert profile.blocks == interpreted(module, ENTRY, first).blocks
    for func in module:
        arrivals = Counter({func.entry.name: profile.blocks[func.name][func.entry.name]})
        for (_, succ), count in profile.edges[func.name].items():
            arrivals[succ] += count
        assert arrivals == profile.blocks[func.name]
    guided = irnb.compile(irnb.optimize(module, profile=profile), target)
    for args in program.inputs:
        assert guided.run(ENTRY, *args).value == irnb.run(module, ENTRY, *args).value


def test_a_hot_call_through_a_pointer_is_inlined(jumpy):
    module, profile = jumpy
    trace = irnb.trace(module, profile=pickle.loads(pickle.dumps(profile)))
    assert "60% of these calls go to @twice" in [change.reason for change in trace.steps[0].changes]
    assert "call @twice" not in str(trace.module)
    for target in ("interp", "x86_64", "x86"):
        assert irnb.run(trace.module, target=target).value == profile.value


def test_only_the_hot_one_of_two_calls_is_inlined():
    body = "".join(f"x = x * {n} + (x >> {n % 7 + 1});" for n in range(3, 40))
    module = irnb.parse(
        f"""unsigned big(unsigned x) {{ {body} return x; }}
        unsigned f(unsigned n) {{
            unsigned sum = 0;
            for (unsigned i = 0; i < n; i++) if (i == 5000) sum -= big(sum); else sum += big(i);
            return sum;
        }}""",
        "c",
    )
    profile = irnb.profile(module, "f", 100)
    plain, guided = irnb.optimize(module), irnb.optimize(module, profile=profile)
    assert [str(each["f"]).count("call @big") for each in (plain, guided)] == [2, 1]
    assert (
        irnb.run(guided, "f", 5002, target="x86_64").value
        == irnb.run(plain, "f", 5002, target="x86_64").value
    )


def test_a_stale_profile_is_an_error(jumpy):
    module, profile = jumpy
    irnb.optimize(irnb.parse("\n// moved\n" + JUMPY, "c"), (), profile=profile)
    irnb.optimize(irnb.parse(str(module)), (), profile=profile)
    edited = JUMPY.replace("2 * x", "3 * x")
    for use in (irnb.optimize, irnb.trace, irnb.compile, irnb.run):
        with pytest.raises(irnb.Error, match="stale: @twice has changed"):
            use(irnb.parse(edited, "c"), profile=profile)
    with pytest.raises(irnb.Error, match="stale"):
        irnb.optimize(irnb.parse(edited, "c", target="aarch64"), profile=profile)
    with pytest.raises(irnb.Error, match="guided by a profile already"):
        irnb.compile(irnb.optimize(module, "O1", profile=profile), profile=profile)
    with pytest.raises(irnb.Error, match="expected a profile"):
        irnb.optimize(module, profile={})
