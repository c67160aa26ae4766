"""Real GDB and real perf, on native code."""

import os
import re
import subprocess
import sys
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest

from tests.runtime.engines import needs_native
from tests.support import tool

pytestmark = needs_native

PROGRAM = """\
extern func @labs(i64) -> i64
global @total: i64 = 7
noinline func @inner(%n: i64) -> i64 {
entry:
  %x: i64 = copy 1
  jmp loop
loop:
  %x = mul %x, 3
  %x = xor %x, %n
  %n = sub %n, 1
  %more = sgt %n, 0
  br %more, loop, done
done:
  store @total, %x
  ret %x
}
noinline func @middle(%n: i64) -> i64 {
  %room = alloca %n
  %a = call @inner(%n)
  %b = call @labs(%n)
  %sum = add %a, %b
  ret %sum
}
func @outer(%n: i64) -> i64 {
  %a = call @middle(%n)
  %b = add %a, 1
  ret %b
}
"""
SCRIPT = """
import irnb, os, sys
from irnb.runtime.engines import host_target
executable = irnb.compile(irnb.optimize(irnb.load("program.ir")), host_target())
function = executable.function(sys.argv[1])
print("gave", function(int(sys.argv[2])), "in", os.getpid(), flush=True)
del function
os.getppid()
"""
NATIVE = ["-m", "irnb", "run", "program.ir", "--native", "--entry"]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "program.ir").write_text(PROGRAM)

    def run(*command, **variables):
        environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(sys.path)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, stdout=PIPE, stderr=STDOUT, text=True, timeout=300
        )

    return run


def under_gdb(run, commands, *program):
    settings = ["set breakpoint pending on", "set debuginfod enabled off", "set auto-load off"]
    options = [*(f"-iex={each}" for each in settings), *(f"-ex={each}" for each in commands)]
    return run(tool("gdb"), "-nx", "-batch", *options, "--args", *program, IRNB_GDB="1").stdout


def check_backtrace(said):
    assert re.search(r"Breakpoint 1, .*inner \(\) at program.ir:", said), said
    assert re.findall(r"^#([12]) .* in (\w+) \(\) at program.ir:(\d+)", said, re.M) == [
        ("1", "middle", "19"),
        ("2", "outer", "25"),
    ], said


def test_gdb_stops_in_a_function_and_names_our_frames(run):
    commands = [
        "break inner",
        "run",
        "bt 12",
        "print (long)total",
        "break getppid",
        "continue",
        "info address inner",
    ]
    said = under_gdb(run, commands, sys.executable, "-c", SCRIPT, "outer", "2")
    check_backtrace(said)
    assert "irnb_call_outer" in said and "ffi_call" in said and "$1 = 7" in said and "gave 5 " in said, said
    assert 'No symbol "inner"' in said and "Cannot" not in said, said  # it has been dropped


def test_gdb_follows_a_native_run_into_its_child(run):
    commands = ["set follow-fork-mode child", "break inner", "run", "bt 4", "kill"]
    check_backtrace(under_gdb(run, commands, sys.executable, *NATIVE, "outer", "--", "2"))


def test_gdb_reads_an_object_file(run, tmp_path):
    (tmp_path / "main.c").write_text("long outer(long); int main(void) { return outer(2); }")
    run(sys.executable, "-m", "irnb", "compile", "program.ir", "-o", "program.o")
    run(tool("gcc"), "main.c", "program.o", "-o", "program")
    said = under_gdb(run, ["break inner", "run", "bt", "kill"], "./program")
    check_backtrace(said)
    assert "in main ()" in said


@pytest.mark.parametrize(
    "way", [["-c", SCRIPT, "inner"], [*NATIVE, "inner", "--"]], ids=["function", "child"]
)
def test_perf_names_the_hot_function(run, way):
    record = [
        tool("perf"),
        "record",
        "--no-buildid",
        "-o",
        "perf.data",
        "-e",
        "cpu-clock:u",
        "-F",
        "499",
        "--",
    ]
    if run(*record, "true").returncode:
        pytest.skip("this kernel does not let perf sample")
    run(*record, sys.executable, *way, "200000000", IRNB_PERF="1")
    report = run(
        "perf", "report", "-i", "perf.data", "--stdio", "--sort=dso,symbol", "--show-nr-samples"
    ).stdout
    found = re.search(r"% +(\d+) +\[JIT\] tid (\d+) +\[\.\] inner\b", report)
    assert found and int(found[1]) > 10, report[:3000]
    Path(f"/tmp/perf-{found[2]}.map").unlink()
