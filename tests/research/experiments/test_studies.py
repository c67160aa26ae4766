import csv
import io
import math
import os
import signal
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib.figure
import numpy as np
import pytest

import irnb
from irnb.ir.ops import Effect
from irnb.research.experiments.workloads import workloads
from irnb.research.workers import Workers
from tests.support import check_runs

HALF = """
func @half(%x: i32) -> i32 {
entry:
  %y = smax %x, %x
  %h = sdiv %y, 2
  ret %h
}
; run: half(-3)
"""


@pytest.fixture
def here():
    with ThreadPoolExecutor(1) as executor:
        yield {"executor": executor, "progress": False}


def test_the_shipped_programs_state_the_right_results():
    state, drawn = 1, []
    for _ in range(80):
        state = (state * 1103515245 + 12345) % 2**32
        drawn.append((state >> 16) % 1000)
    matrix = np.fromfunction(lambda i, j: i + 2 * j, (8, 8))
    known = {
        "crc": zlib.crc32(bytes(range(200))) - 2**32,
        "sort": sum(n * value for n, value in enumerate(sorted(drawn))),
        "matrix": (matrix @ matrix).sum(),
    }
    shipped = workloads(None)
    assert len(shipped) >= 8
    for each in shipped:
        check_runs(each.source.text, pipelines=["O0"])
        assert each.name not in known or each.source.text.endswith(f"== {known[each.name]}\n")


def test_compare_tabulates_what_run_and_compile_give(here, tmp_path):
    report = irnb.compare(["sieve", "crc"], ["O0", ["O1", "dce"]], repeats=1, **here)
    assert len(report.rows) == 8 and not report.failures
    module = irnb.optimize(irnb.parse(workloads(["sieve"])[0].source.text), "O1,dce")
    row = next(r for r in report.rows if (r.program, r.pipeline, r.target) == ("sieve", "O1,dce", "aarch64"))
    assert row.instructions == irnb.run(module, "sieve", 1000, target="aarch64").instructions
    assert row.code_size == len(irnb.compile(module, "aarch64").code) and row.compile_seconds > 0
    counts = [r.instructions for r in report.rows if r.target == "x86_64"]
    assert report.geomean()["O1,dce", "x86_64"] == pytest.approx(
        math.sqrt(counts[1] / counts[0] * counts[3] / counts[2])
    )
    assert report.csv(tmp_path / "rows.csv") is None  # or a notebook would echo it
    read = list(csv.DictReader(io.StringIO((tmp_path / "rows.csv").read_text())))
    assert [(r["pipeline"], int(r["instructions"])) for r in read] == [
        (r.pipeline, r.instructions) for r in report.rows
    ]
    ax = report.chart(ax=matplotlib.figure.Figure().subplots())
    assert ax.patches[-1].get_height() == report.geomean()["O1,dce", "x86_64"]
    assert "geomean" in repr(report)


def test_a_failing_program_is_a_row(here):
    halve = irnb.rule("halve: sdiv(x, 2) => ashr(x, 1)", force=True)
    programs = {
        "odd": irnb.parse(HALF),
        "even": (HALF, "half", 4),
        "typo": HALF.replace("smax", "max"),
        "missing": "nowhere.ir",
        "undefined": HALF.replace("%y, 2", "%y, 0"),
    }
    report = irnb.compare(programs, {"plain": "O0", "$mine$": [halve]}, "x86_64", **here)
    errors = {row.program: row.error for row in report.rows if row.pipeline == "$mine$"}
    assert errors.pop("even") is None and len(report.failures) == 7
    for error, words in zip(
        errors.values(), ["before: -1; after: -2", "unknown opcode", "cannot read", "by zero"], strict=True
    ):
        assert words in error
    assert report.geomean()["$mine$", "x86_64"] < 1 and "wrong result of half(-3)" in repr(report)


def test_native_time_on_request(here):
    rows = irnb.compare(HALF, ["O0"], native=True, **here).rows
    assert sorted(row.native_seconds is None for row in rows) == [False, True]


def test_search_finds_a_better_order_and_never_a_wrong_one(here):
    halve = irnb.rule("halve: sdiv(x, 2) => ashr(x, 1)", force=True)
    found = irnb.search(HALF, budget=10, start="O0", passes=["fold", "dce", halve], **here)
    assert found.score < 1 and "fold" in found.passes and len(found.trials) == 10
    assert any(trial.error for trial in found.trials)
    runs = [
        irnb.run(irnb.optimize(irnb.parse(HALF), each), "half", -3, target="x86_64")
        for each in ("O0", found.passes)
    ]
    assert runs[1].value == -1 and runs[1].instructions / runs[0].instructions == pytest.approx(found.score)


def test_fuzz_says_whether_a_pass_was_tested_at_all(here):
    idle = irnb.fuzz(irnb.function_pass(lambda func: None), 3, size=20, **here)
    assert (idle.changed, idle.failures) == (0, []) and "untested" in repr(idle)
    busy = irnb.fuzz("fold", 3, size=20, **here)
    assert (busy.changed, busy.failures) == (3, [])


@pytest.mark.parametrize("overlooked", ["store", "call"])
def test_fuzz_finds_a_pass_that_overlooks_a_write(here, overlooked):
    @irnb.function_pass
    def remember(func):
        for block in func.blocks:
            stored = {}
            for instr in block.instrs:
                if instr.op.effect is Effect.WRITES and instr.opcode != overlooked:
                    stored.clear()
                if instr.opcode == "store":
                    stored[instr.args[0]] = instr.args[1]
                elif instr.opcode == "load" and not instr.flags:
                    if (value := stored.get(instr.args[0])) and value.type is instr.type:
                        instr.replace_with(value)

    assert any(irnb.fuzz(remember, 1, seed=seed, **here).failures for seed in range(100))


SCRIPT = """
import os, irnb

@irnb.function_pass
def swap(func):
    for instr in func.instructions():
        if instr.opcode == "rotl":
            instr.replace_with(irnb.ir.Cursor(instr).value("rotr", *instr.args))

@irnb.function_pass
def dies(func):
    os._exit(1)

@irnb.function_pass
def hangs(func):
    while True:
        pass

report = irnb.fuzz(swap, 2, size=10)
print(len(report.failures), report.failures[0].blame().culprit)
for row in irnb.compare(%r, ["O0", [dies]], "x86_64").rows:
    print(row.error)
print(irnb.fuzz(hangs, 1, size=10, timeout=1).failures[0].reason)
"""


def test_local_processes_take_the_passes_of_a_script_and_outlive_them(tmp_path):
    (tmp_path / "study.py").write_text(SCRIPT % HALF)
    root = Path(irnb.__file__).parents[1]
    path = os.pathsep.join([str(root), str(root / "widgets")])
    done = subprocess.run(
        [sys.executable, "study.py"],
        env=os.environ | {"PYTHONPATH": path},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.stdout.splitlines() == [
        "2 swap",
        "None",
        "the process that ran it died",
        "it took more than 1 s",
    ], done.stderr
    assert "compare" in done.stderr  # the progress bar


def test_a_worker_leaves_ctrl_c_to_its_owner():
    """The whole process group gets the signal, and a worker that heeded it would print a traceback."""

    def interrupted():
        signal.raise_signal(signal.SIGINT)
        return "went on"

    with Workers(None, timeout=60, label="", total=1, progress=False) as workers:
        assert workers.map([interrupted]) == ["went on"]


def test_a_dask_cluster_serves():
    from distributed import Client, LocalCluster

    @irnb.function_pass
    def unsigned(func):
        for instr in func.instructions():
            if instr.opcode == "sdiv":
                instr.replace_with(irnb.ir.Cursor(instr).value("udiv", *instr.args))

    rule = irnb.rule("same: smax(x, x) => x")
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        there = {"executor": client.get_executor(), "progress": False}
        rows = irnb.compare(HALF, ["O0", [rule], [unsigned]], "x86_64", **there).rows
        assert rows[1].instructions < rows[0].instructions and "wrong result" in rows[2].error
        assert irnb.fuzz([rule], 2, size=10, **there).failures == []
        assert irnb.search(HALF, budget=2, start="O0", passes=[rule], **there).score < 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: irnb.compare(pipelines=["O4"]), "unknown pass O4"),
        (lambda: irnb.compare(targets="arm"), "arm"),
        (lambda: irnb.compare([3]), "a program is a module"),
        (lambda: irnb.compare(executor=4), "concurrent.futures.Executor"),
        (lambda: irnb.search(metric="instruction"), "did you mean instructions"),
        (lambda: irnb.fuzz("dce", 0), "above zero"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(irnb.Error, match=message):
        call()


def test_a_project_gets_its_arguments_input_and_files(here, tmp_path):
    (tmp_path / "count.c").write_text(
        "#include <stdio.h>\nint count(FILE *f) { int n = 0; while (getc(f) != EOF) n++; return n * K; }"
    )
    (tmp_path / "main.c").write_text("""#include <stdio.h>
        int count(FILE *);
        int main(int argc, char **argv) {
            fprintf(fopen("out", "w"), "%d", count(fopen(argv[1], "r")) + count(stdin) + 7);
        }
    """)

    def program(text, typed):
        paths = [tmp_path / "main.c", tmp_path / "count.c"]
        return irnb.Program(paths, cflags=["-DK=3"], argv=["in"], stdin=typed, files={"in": text})

    @irnb.function_pass
    def spoil(func):
        for instr in func.instructions():
            if instr.opcode == "add":
                instr.substitute(irnb.ir.const(instr.type, 7), irnb.ir.const(instr.type, 8))

    programs = {"short": program("a", ""), "file": program("a" * 50, ""), "typed": program("a", "b" * 50)}
    rows = irnb.compare(programs, {"O2": "O2", "spoilt": [spoil]}, "aarch64", repeats=1, **here).rows
    short, file, typed = (row.instructions for row in rows if row.pipeline == "O2")
    assert short + 100 < min(file, typed)
    assert ["wrong result" in row.error for row in rows if row.pipeline == "spoilt"] == [True] * 3
