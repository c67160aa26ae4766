"""The `irnb` command. What depends on real descriptors runs in a subprocess."""

import os
import pty
import subprocess
import sys
import termios
from pathlib import Path

import pytest

import irnb
from irnb import cli
from tests.runtime.engines import needs_native

PROGRAMS = Path(__file__).parent / "programs"
COMMAND = [sys.executable, "-m", "irnb"]
CAT = """
extern func @getchar() -> i32
extern func @putchar(i32) -> i32
extern func @puts(ptr) -> i32
func @main(%argc: i32, %argv: ptr) -> i32 {
entry:
  %second = ptradd %argv, 8
  %word: ptr = load %second
  call @puts(%word)
  jmp loop
loop:
  %c = call @getchar()
  %ended = slt %c, 0
  br %ended, done, copy
copy:
  call @putchar(%c)
  jmp loop
done:
  %status = add %argc, 256
  ret %status
}
func @spin(%a: f32, %b: i1) -> f32 {
entry:
  jmp loop
loop:
  br %b, loop, done
done:
  ret %a
}
func @yes() {
entry:
  jmp loop
loop:
  call @putchar(10)
  jmp loop
}
"""


@pytest.fixture
def cat(tmp_path):
    (tmp_path / "my cat.ir").write_text(CAT)
    return tmp_path / "my cat.ir"


@pytest.fixture
def command(capfd):
    def run(*words):
        try:
            status = cli.main([str(word) for word in words])
        except SystemExit as exited:
            status = exited.code
        return status, *capfd.readouterr()

    return run


@pytest.mark.parametrize(
    "options", [[], ["-O0", "--target", "aarch64"], ["--passes", "ssa,fold", "--target", "interp"]]
)
def test_run(command, options):
    assert command("run", PROGRAMS / "gcd.ir", "--entry", "gcd", *options, "--", 48, "0x12") == (0, "6\n", "")
    assert command("run", *options, PROGRAMS / "squares.ir") == (0, "sum = 285\n", "")


def test_arguments_and_results_are_spelled_as_in_the_ir(command, cat):
    assert command("run", cat, "--entry", "spin", "--", "-0.1", "false") == (0, "-0.1\n", "")


def test_a_struct_goes_in_and_an_unsigned_result_comes_out(command, tmp_path):
    path = tmp_path / "f.place"
    path.write_text("struct P { n: u32, up: bool }\nfn f(p: P) -> u32 { if p.up { p.n } else { p.n - 1 } }")
    assert command("run", path, "--entry", "f", "--", "(0, false)") == (0, "4294967295\n", "")


def test_opt_and_compile(command):
    module = irnb.optimize(irnb.load(PROGRAMS / "gcd.ir"))
    for format_ in ("ir", "sea", "llvm", "dot"):
        assert (
            command("opt", PROGRAMS / "gcd.ir", "--emit", format_)[1].strip()
            == irnb.dump(module, format_).strip()
        )
    printed = command("compile", "-S", PROGRAMS / "gcd.ir", "--target", "arm64")[1].splitlines()
    listing = irnb.compile(module, "aarch64").asm.splitlines()
    assert [line for line in printed if line and not line.startswith("    .")] == [x for x in listing if x]


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        ("run absent.ir", 1, "cannot read absent.ir"),
        ("run gcd.ir", 1, "--entry; it has gcd"),
        ("run gcd.ir --entry gdc", 1, "did you mean @gcd"),
        ("run gcd.ir --entry gcd -- 1", 1, "takes 2 arguments"),
        ("run gcd.ir --entry gcd -- 1 two", 1, "cannot be 'two'"),
        ("run gcd.ir --entry gcd --max-instructions 3 -- 48 18", 134, "budget of 3"),
        ("run squares.ir --max-output 2", 134, "more than 2 bytes"),
        ("run gcd.ir --max-memory lots", 2, "not a size"),
        ("run gcd.ir --target mips", 1, "unknown target"),
        ("opt gcd.ir --passes fodl", 1, "did you mean fold"),
        ("opt gcd.ir -O7", 2, "does not support the flag -O7"),
        ("opt gcd.ir -- 1", 2, "only run and lab"),
        ("compile gcd.ir", 2, "needs -S or -o"),
        ("compile gcd.ir -o absent/gcd.o", 1, "cannot write absent/gcd.o"),
        ("compile gcd.ir -o absent/gcd.c", 1, "would take the place of the source"),
    ],
)
def test_mistakes(command, monkeypatch, words, status, complaint):
    monkeypatch.chdir(PROGRAMS)
    given, _, errors = command(*words.split())
    assert given == status and complaint in errors


@pytest.mark.parametrize("option", ["--target=x86_64", pytest.param("--native", marks=needs_native)])
def test_bytes_stream_through_as_they_come(cat, option):
    words = [*COMMAND, "run", cat, option, "--", "--é"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as running:
        assert running.stdout.readline() == "--é\n".encode()
        running.stdin.write(b"\xff\0\r\n")
        assert running.stdout.readline() == b"\xff\0\r\n"
    assert running.returncode == 2


def test_a_closed_pipe_ends_it_quietly(cat):
    words = [*COMMAND, "run", cat, "--entry", "yes"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        running.stdout.readline()
        running.stdout.close()
        assert running.stderr.read() == b""
    assert running.returncode == 141


def test_progress_shows_on_a_terminal(monkeypatch, command):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    monkeypatch.setattr(cli.compiling, "_QUIET_SECONDS", 0)
    with os.fdopen(theirs, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        assert command("compile", "-S", PROGRAMS / "gcd.ir")[0] == 0
        assert b"0% |" in os.read(ours, 4096)
    os.close(ours)


def test_lab_opens_a_copy_and_keeps_edits(command, tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(os, "execv", lambda _, words: started.append((Path.cwd(), words)) or 0)
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "new" / "course"
    command("lab", folder, "--", "--no-browser")
    ((where, words),) = started
    assert where == folder and words[-3] == "jupyterlab" and words[-1] == "--no-browser"
    (folder / words[-2]).write_text("edited")
    command("lab", folder)
    assert (folder / words[-2]).read_text() == "edited"
    assert "cannot copy the tutorials" in command("lab", folder / words[-2])[2]
