"""What a paper needs: other compilers, intervals, tables, records, and results that outlive an interrupt."""

import json
import math
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import irnb
from irnb.research.experiments import confidence
from tests.support import tool

SUM = "func @f(%x: i32) -> i32 {\n  %y = add %x, %x\n  %z = add %y, 0\n  ret %z\n}\n; run: f(2)\n"
MAIN = r"""
#include <stdio.h>
extern short scale[];
int pick(int, int);
static int calls;
__attribute__((constructor)) static void first(void) { calls = scale[1]++; }
int main(int argc, char **argv) {
    int sum = 0;
    for (int i = 0; i < 200; i++) sum += pick(i % 7, i) + calls++;
    fprintf(stderr, "%d %s\n", sum, argv[1]);
}
"""
PICK = """
short scale[] = {3, 4};
static int calls;
int pick(int op, int y) {
    switch (op) {
        case 0: y += K; case 1: y *= scale[1]; break; case 2: y ^= calls++; case 3: y--; break;
        case 4: return scale[0]++; case 5: y /= 3;
    }
    return y;
}
"""


@pytest.fixture
def here():
    with ThreadPoolExecutor(1) as executor:
        yield {"executor": executor, "progress": False}


def test_other_compilers_are_checked_counted_modelled_and_timed(here, tmp_path):
    for name in ("gcc", "aarch64-linux-gnu-gcc", "i686-linux-gnu-gcc"):
        tool(name)
    (tmp_path / "main.c").write_text(MAIN)
    (tmp_path / "pick.c").write_text(PICK)
    program = irnb.Program([tmp_path / "main.c", tmp_path / "pick.c"], cflags=["-DK=3"], argv=["word"])
    columns = [irnb.external(each) for each in ("gcc -O0", "gcc -O2", "clang -O2")]
    options = {"native": True, "model": irnb.Model(), "repeats": 1, **here}
    report = irnb.compare(program, columns, ["x86_64", "aarch64", "x86"], **options)
    assert not report.failures
    for slow, *fast in zip(*[iter(report.rows)] * 3, strict=True):
        assert all(2000 < row.instructions < slow.instructions and row.cycles < slow.cycles for row in fast)
    assert sum(row.native_seconds is not None for row in report.rows) == 3
    assert "clang version" in report.record["pipelines"]["clang -O2"]["versions"]["aarch64"]
    [row] = irnb.compare(program, irnb.external("gcc -UK -DK=4"), "x86_64", repeats=1, **here).rows
    assert "wrong result" in row.error


def test_only_clang_takes_a_program_that_is_not_c(here):
    tool("gcc")
    columns = [irnb.external("clang -O2"), irnb.external("gcc"), irnb.external("clang -no-such-flag")]
    clang, gcc, typo = irnb.compare(SUM, columns, "x86_64", repeats=1, **here).rows
    assert clang.instructions == 2 and "C source" in gcc.error and "no-such-flag" in typo.error
    with pytest.raises(irnb.Error, match="no compiler gccc"):
        irnb.external("gccc -O2")


@pytest.mark.parametrize(("ours", "theirs"), [(3, 0), (5, 5), (4, 40)])
def test_intervals_hold_the_true_ratio_19_times_in_20(ours, theirs):
    draw, hits = random.Random(0).lognormvariate, 0
    for _ in range(1000):
        factors = [([draw(1, 0.1) for _ in range(ours)], 1), ([draw(0, 0.2) for _ in range(theirs)], -1)]
        low, high = confidence.interval([each for each in factors if each[0]])
        hits += low < math.e < high
    assert 930 <= hits <= 980


def test_tables_and_records(here, tmp_path):
    columns = {"[a]_1\n%": "O0", r"\input{x} & $": "O1"}
    report = irnb.compare({"*~#": SUM}, columns, "x86_64", model=irnb.Model(width=2), repeats=3, **here)
    first, second = report.rows
    low, high = second.interval("compile_seconds")
    assert len(second.samples["compile_seconds"]) == 3 and low < second.compile_seconds < high
    [(key, (low, high))] = report.intervals("compile_seconds").items()
    assert low < report.geomean("compile_seconds")[key] < high and "±" in repr(report)
    _, record, *table = report.latex("cycles").splitlines()
    assert table[2] == r"x86\_64 & {[}a]\_1 \% & \textbackslash{}input\{x\} \& \$ \\"
    assert table[4] == rf"{{*}}\textasciitilde{{}}\# & {first.cycles} & {second.cycles} \\"
    assert json.loads(record[1:]) == report.record
    assert report.record["versions"]["irnb"] == irnb.__version__ and report.record["model"]["width"] == 2
    assert report.record["pipelines"][key[0]] == irnb.pipeline("O1")
    assert (
        report.latex(path=tmp_path / "t.tex") is None and (tmp_path / "t.tex").read_text() == report.latex()
    )
    with pytest.raises(irnb.Error, match="only a model"):
        irnb.compare(SUM, "O0", "x86_64", repeats=1, **here).geomean("cycles")


def test_search_lowers_cycles(here):
    found = irnb.search(
        SUM.replace("add %y, 0", "udiv %y, 1"),
        budget=3,
        start="O0",
        passes="fold",
        metric="cycles",
        seed=4,
        **here,
    )
    assert found.score < 0.5 and found.record["seed"] == 4


class Interrupting(ThreadPoolExecutor):
    """It presses Ctrl-C when so many tasks are done, and then holds the others back."""

    def __init__(self, count):
        super().__init__(1)
        self.left, self.released = count, threading.Event()

    def submit(self, *task):
        self.left -= 1
        return super().submit(*task) if self.left >= 0 else super().submit(self.interrupt, self.left == -1)

    def interrupt(self, is_first):
        if is_first and not self.released.wait(0.3):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        self.released.wait()

    def __exit__(self, *details):
        self.released.set()
        super().__exit__(*details)


@pytest.mark.parametrize("done", [0, 5])
def test_an_interrupted_study_gives_what_it_has(done):
    with Interrupting(done) as executor:
        report = irnb.compare(
            {"a": SUM, "b": SUM}, ["O0", "fold"], "x86_64", executor=executor, progress=False
        )
    assert report.interrupted and len(report.rows) == (3 if done else 0) and not report.failures
    assert len(report.geomean()) == (2 if done else 0) and "interrupted" in repr(report) + report.latex()
    with Interrupting(done) as executor:
        found = irnb.search(SUM, start="O0", executor=executor, progress=False)
    assert found.interrupted and len(found.trials) == (4 if done else 0) and "interrupted" in repr(found)
    with Interrupting(done) as executor:
        fuzzed = irnb.fuzz("dce", size=2, executor=executor, progress=False)
    assert fuzzed.interrupted and (fuzzed.count, fuzzed.failures) == (done, [])


def test_fuzz_takes_the_users_programs(here):
    wrong = irnb.rule("add(x, x) => x", force=True)
    programs = {
        "zero": (SUM, "f", 0),
        "two": SUM + "; run: f(0)\n",
        "typo": SUM.replace("add", "ad"),
        "undefined": SUM.replace("add %y", "udiv %y"),
    }
    report = irnb.fuzz(wrong, programs=programs, **here)
    [failure] = report.failures
    assert (report.count, report.changed, list(report.skipped)) == (2, 2, ["typo", "undefined"])
    assert (failure.program, failure.args, failure.seed) == ("two", (2,), None)
    small = irnb.reduce(failure.blame())
    assert repr(small) == str(small).rstrip() and "add %y, 0" not in repr(small)
    assert irnb.fuzz("dce", 1, programs=SUM, size=2, seed=7, **here).record["seed"] == 7


def test_reduce_keeps_a_pass_that_never_ends():
    @irnb.function_pass
    def stuck(func):
        while any(instr.opcode == "xor" for instr in func.instructions()):
            pass

    module = irnb.parse(SUM.replace("add %y, 0", "xor %y, 5"))
    found = irnb.blame(module, "f", 2, passes=["dce", stuck], timeout=0.3)
    assert found.culprit == "stuck" and "not ended" in found.reason
    assert [instr.opcode for instr in irnb.reduce(found)["f"].instructions()] == ["xor", "ret"]
