"""`irnb.profile`: its counts against the interpreter's, what they guide, and stale ones."""

import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import irnb
from irnb.analysis.frequency import run_count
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
    with pytest.raises(irnb.Error, match="stale"):
        irnb.optimize(irnb.parse("func @main() -> i32 { ret 0 }"), profile=profile)


def test_each_program_of_a_comparison_has_its_own_profile(tmp_path):
    programs = {}
    for name, shift in ("first", 9), ("second", 7):
        loop = f"for (int i = 0; i < 50; i++) if (i >> {shift} == 0) n += 2; else n *= 3;"
        (tmp_path / f"{name}.c").write_text(f"int n; int main(void) {{ {loop} }}")
        programs[name] = irnb.load(tmp_path / f"{name}.c")
    profiles = {name: irnb.profile(module) for name, module in programs.items()}
    with ThreadPoolExecutor(1) as executor:
        options = {"targets": "aarch64", "repeats": 1, "executor": executor, "progress": False}
        columns = {"plain": "O1", "guided": {name: [each, "O1"] for name, each in profiles.items()}}
        both = irnb.compare(programs, columns, **options)
        assert both.geomean()["guided", "aarch64"] < 1
        assert both.record["pipelines"]["guided"]["second"][0] == "profile"
        guided = irnb.compare(programs, "O1", profile=profiles, **options)
        assert [row.instructions for row in guided.rows] == [row.instructions for row in both.rows[1::2]]
        first, second = irnb.compare(programs, "O1", profile=profiles["first"], **options).rows
        assert first.error is None
        assert "stale" in second.error
        with pytest.raises(irnb.Error, match="no profile for the program second"):
            irnb.compare(programs, "O1", profile={"first": profiles["first"]}, **options)


LOOPS = """
int a[1000], b[1000];
int f(const unsigned char *code, int n) {
    static void *const labels[] = {&&scale, &&chain, &&done};
    int sum = 1;
    goto *labels[*code++];
scale:
    for (int i = 0; i < n; i++) a[i] = b[i] * 3;
    goto *labels[*code++];
chain:
    for (int i = 0; i < n; i++) sum = sum * 31 + a[i];
    goto *labels[*code++];
done:
    return sum;
}
"""


def test_the_weights_still_tell_the_work_after_dispatch_vectorizing_and_unrolling():
    module, args = irnb.parse(LOOPS, "c"), (bytes([0, 1, 1, 1] * 5 + [2]), 803)
    trace = irnb.trace(module, profile=irnb.profile(module, "f", *args))
    assert {"dispatch", "vectorize", "unroll-partly"} <= {step.name for step in trace.steps if step.edits}
    func, counted = trace.module["f"], irnb.profile(trace.module, "f", *args).blocks["f"]
    busy = [block for block in func.blocks if counted[block.name] >= 100]
    assert busy
    for block in busy:
        assert run_count(block) == pytest.approx(counted[block.name], rel=0.2)


def test_the_values_of_the_side_that_seldom_runs_are_spilled():
    def side(x, y, z):
        return f"{{ {x} += {y} ^ i; {y} += {z} * {x}; {z} ^= {x} >> 3; }}"

    source = f"""unsigned f(int n, int limit) {{
        unsigned a = 1, b = 2, c = 3, d = 4, e = 5, g = 6;
        for (int i = 0; i < n; i++) if (i < limit) {side(*"abc")} else {side(*"deg")}
        return a + b + c + d + e + g;
    }}"""
    module = irnb.optimize(irnb.parse(source, "c", target="aarch64"), "O1")
    first, second = (
        irnb.compile(module, "aarch64", registers=7, profile=irnb.profile(module, "f", 100, limit))
        for limit in (99, 1)
    )
    for better, worse, limit in ((first, second, 495), (second, first, 5)):
        assert better.run("f", 500, limit).instructions < 0.8 * worse.run("f", 500, limit).instructions
