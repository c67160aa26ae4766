"""What only a native run has: a child process, its own time, and shared libraries."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import irnb
from irnb.codegen.target import target_named
from irnb.runtime import engines
from irnb.runtime.engines import host_target
from tests.runtime.engines import needs_native
from tests.support import TARGETS, tool

pytestmark = needs_native

TEXT = """
extern func @getpid() -> i32
extern func @fork() -> i32
extern func @usleep(i32) -> i32
extern func @_exit(i32)
extern func @raise(i32) -> i32
extern func @apply(ptr, i32) -> i32
extern func @dprintf(i32, ptr, ...) -> i32
const @format = "%d\\n"

func @nap(%microseconds: i32) -> i32 {
entry:
  call @usleep(%microseconds)
  %id = call @getpid()
  ret %id
}
func @linger() {
entry:
  %id = call @getpid()
  call @dprintf(1, @format, %id)
  call @usleep(100000000)
  ret
}
func @spawn() -> i32 {
entry:
  %id = call @fork()
  %is_child = eq %id, 0
  br %is_child, child, parent
child:
  call @usleep(100000000)
  jmp parent
parent:
  ret %id
}
func @leave() {
entry:
  call @_exit(7)
  ret
}
func @die() {
entry:
  call @raise(9)
  ret
}
func @square(%x: i32) -> i32 {
entry:
  %y = mul %x, %x
  ret %y
}
func @outside(%x: i32) -> i32 {
entry:
  %y = call @apply(@square, %x)
  ret %y
}
"""


@pytest.fixture(scope="module")
def executable():
    return irnb.compile(irnb.parse(TEXT), host_target())


def ends(pid):
    """An orphan may stay a zombie, where nothing waits for orphans."""
    for _ in range(500):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.02)
    return False


def test_it_runs_in_a_child_and_is_timed(executable):
    descriptors = sorted(Path("/proc/self/fd").iterdir())
    result = executable.run("nap", 30_000, native=True)
    assert result.seconds >= 0.03 and result.instructions is None
    assert result.value != os.getpid() and not Path(f"/proc/{result.value}").exists()
    assert len(list(Path("/proc/self/fd").iterdir())) <= len(descriptors)


def test_what_the_program_starts_ends_with_it(executable):
    assert ends(executable.run("spawn", native=True).value)


def test_a_sleeper_meets_the_time_limit(executable):
    with pytest.raises(irnb.Trap, match=r"time limit.*call @usleep") as caught:
        executable.run("linger", native=True, max_seconds=1)
    assert not Path(f"/proc/{int(caught.value.stdout)}").exists()


def test_the_child_ends_when_its_parent_is_killed(tmp_path):
    (tmp_path / "linger.ir").write_text(TEXT)
    command = [
        sys.executable,
        "-m",
        "irnb",
        "run",
        "--native",
        "-O0",
        "--entry",
        "linger",
        tmp_path / "linger.ir",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.kill()
    assert ends(child)


def test_leaving_without_exit(executable):
    assert executable.run("leave", native=True).value == 7
    with pytest.raises(irnb.Trap, match="Killed"):
        executable.run("die", native=True)


def test_libraries(executable, tmp_path):
    source, library = b"int apply(int (*f)(int), int x) { return f(f(x)) + 1; }", tmp_path / "my lib.so"
    subprocess.run([tool("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, check=True)
    assert executable.run("outside", 3, native=True, libraries=[library]).value == 82
    with pytest.raises(irnb.Error, match=r"absent\.so"):
        executable.run("outside", 3, native=True, libraries=[tmp_path / "absent.so"])


def test_code_for_another_cpu_is_refused():
    other = next(target for target in TARGETS if target != host_target())
    with pytest.raises(irnb.Error, match=f"{other} code cannot run natively"):
        irnb.run(irnb.parse(TEXT), "square", 2, target=other, native=True)


@pytest.mark.skipif(host_target() != "x86_64", reason="only x86 has optional instructions that irnb uses")
def test_an_older_cpu_is_refused(executable, monkeypatch):
    features = target_named("x86_64").cpu_features
    assert engines.lacking_features(features, "flags : sse4_2 popcnt abm") == "tzcnt"
    assert engines.lacking_features(features, "flags : sse2 popcnt abm bmi1") == "SSE4.2"
    monkeypatch.setattr(engines, "_cpu_description", lambda: "flags : sse4_2 popcnt")
    with pytest.raises(irnb.Error, match="lacks lzcnt and tzcnt"):
        executable.run("square", 2, native=True)


def test_with_condas_python(executable, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    assert executable.run("square", 7, native=True).value == 49
