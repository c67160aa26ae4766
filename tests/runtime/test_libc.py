"""Our C library against glibc: each program must do what it does when gcc builds it."""

import platform
import random
import subprocess
from functools import cache
from pathlib import Path

import pytest

import irnb
from irnb.runtime.heap import Heap
from irnb.support.names import encode
from tests.runtime.engines import on_every_engine, on_hosted_engines
from tests.support import tool

FOLDER = Path(__file__).parent / "c"
INPUT = "3\n10 20\n  -5\nfirst line\nsecond\n" + "long " * 400 + "\n\udcffno end"
CASES = [
    ("formats", ()),
    ("strings", ()),
    ("streams", ()),
    ("scanning", ()),
    ("options", ()),
    ("corners", ()),
    ("complex", ()),
    ("control", ("ab",)),
    ("control", ("ab", "return")),
]


@pytest.fixture(scope="module")
def glibc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gcc")

    def run(name, argv, abi=None):
        return build_and_run(name, argv, abi if abi == "x86" or name == "edges" else None)

    @cache
    def build_and_run(name, argv, abi):
        gcc, emulator = [tool("gcc")], []
        if abi == "x86" and name != "strings":  # whose maths would be the x87's, and not the host's
            gcc, emulator = (
                [tool("i686-linux-gnu-gcc"), "-static", "-msse2", "-mfpmath=sse"],
                [tool("qemu-i386")],
            )
        elif abi == "aarch64" and name == "edges":
            gcc, emulator = [tool("aarch64-linux-gnu-gcc"), "-static"], [tool("qemu-aarch64")]
        subprocess.run(
            [*gcc, "-w", "-fno-builtin", FOLDER / f"{name}.c", "-o", folder / name, "-lm"], check=True
        )
        command = [*emulator, folder / name]
        return subprocess.run(
            [*command, *argv], input=encode(INPUT), capture_output=True, cwd=folder, check=False
        )

    return run


@cache
def program(name, target):
    module = irnb.load(FOLDER / f"{name}.c", target=target)
    return irnb.optimize(module, "O2" if name == "control" else "ssa,promote")


@on_every_engine
@pytest.mark.parametrize(("name", "argv"), CASES)
def test_as_glibc(glibc, name, argv, engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    target = engine.get("target", platform.machine()).replace("interp", "x86_64")
    result = irnb.run(program(name, target), argv=argv, stdin=INPUT, **engine)
    expected = glibc(name, argv, target)
    assert encode(result.stdout).split(b"\n") == expected.stdout.split(b"\n")
    assert (encode(result.stderr), result.value) == (expected.stderr, expected.returncode)


@on_hosted_engines
@pytest.mark.parametrize("name", ["descriptors", "stream-states", "process", "wide", "edges"])
def test_corners_and_errors_as_glibc(glibc, name, engine, tmp_path, monkeypatch):
    test_as_glibc(glibc, name, (), engine, tmp_path, monkeypatch)


def test_random_calls_on_a_stream(glibc, tmp_path, monkeypatch):
    test_as_glibc(glibc, "stream-walk", (), {"target": "x86_64"}, tmp_path, monkeypatch)


UNANSWERABLE = """
#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <wchar.h>
int rounding(void) { return fesetround(FE_UPWARD); }
int flag(void) { volatile double zero = 0, quotient = 1 / zero; return fetestexcept(FE_DIVBYZERO); }
int zone(void) { time_t now = 0; setenv("TZ", "EST5", 1); return localtime(&now)->tm_hour; }
int shell(void) { return system(NULL) + system("true"); }
int terminate(void) { return raise(SIGTERM); }
int entropy(void) { return !fopen("/dev/urandom", "r"); }
int accent(void) { return putwchar(0xe9); }
"""


def test_what_cannot_be_answered_is_a_trap_that_names_it():
    module = irnb.parse(UNANSWERABLE, "c")
    complaints = {
        "rounding": "FE_UPWARD", "flag": "fetestexcept", "zone": "EST5", "shell": "no shell",
        "terminate": "SIGTERM", "entropy": "/dev/urandom", "accent": "cannot encode",
    }  # fmt: skip
    for name, complaint in complaints.items():
        with pytest.raises(irnb.Trap, match=complaint):
            irnb.run(module, name)


@on_every_engine
def test_the_clock_starts_with_the_run(engine):
    """Python has used more than this before any run, even in a native run's fresh process."""
    module = irnb.parse("extern func @clock() -> i32\nfunc @f() -> i32 {\n%t = call @clock()\nret %t\n}")
    assert 0 <= min(irnb.run(module, "f", **engine).value for _ in range(3)) < 10_000


@pytest.mark.parametrize(
    ("name", "abi"),
    [
        ("formats", "aarch64"),
        ("formats", "x86"),
        ("strings", "x86"),
        ("complex", "aarch64"),
        ("complex", "x86"),
    ],
)
def test_the_interpreter_follows_the_modules_abi(glibc, name, abi):
    assert encode(irnb.run(program(name, abi)).stdout) == glibc(name, (), abi).stdout


FILES = """
const @read = "r"
const @write = "w"
extern func @fopen(ptr, ptr) -> ptr
func @open(%path: ptr, %writes: i1) -> i1 {
entry:
  %mode = select %writes, @write, @read
  %file = call @fopen(%path, %mode)
  %opened = ne %file, null
  ret %opened
}
"""


@on_hosted_engines
def test_no_file_of_the_host_is_reached(engine, tmp_path):
    path = tmp_path / "mine.txt"
    path.write_text("kept")
    module = irnb.parse(FILES)
    assert irnb.run(module, "open", str(path), False, **engine).value is False
    assert irnb.run(module, "open", str(path), True, **engine).value is False
    assert path.read_text() == "kept"


MISUSE = """
const @format = "%d %y"
extern func @malloc(i64) -> ptr
extern func @free(ptr)
extern func @strlen(ptr) -> i64
extern func @printf(ptr, ...) -> i32
extern func @fputs(ptr, ptr) -> i32
extern func @longjmp(ptr, i32)
extern func @qsort(ptr, i64, i64, ptr)
func @twice() {
entry:
  %block = call @malloc(8)
  call @free(%block)
  call @free(%block)
  ret
}
func @length() {
entry:
  call @strlen(null)
  ret
}
func @conversion() {
entry:
  call @printf(@format, 1)
  ret
}
func @stream() {
entry:
  call @fputs(@format, @format)
  ret
}
func @jump() {
entry:
  %block = call @malloc(400)
  call @longjmp(%block, 1)
  ret
}
func @sort() {
entry:
  %block = call @malloc(400)
  call @qsort(%block, 1000000000000, 4, @sort)
  ret
}
"""


@on_hosted_engines
def test_misuse_is_a_trap_at_the_call(engine):
    module = irnb.parse(MISUSE)
    complaints = {
        "twice": "freed", "length": "null pointer", "conversion": 'no conversion "%y"', "stream": "not open",
        "jump": "setjmp did not fill", "sort": "read",
    }  # fmt: skip
    for name, complaint in complaints.items():
        with pytest.raises(irnb.Trap, match=complaint) as caught:
            irnb.run(module, name, **engine)
        assert caught.value.diagnostics[0].line == module[name].entry.terminator.prev.location.line


@on_every_engine
def test_printf_finds_no_junk_above_a_narrow_argument(engine):
    module = irnb.parse("""
        const @format = "%d %d %ld"
        extern func @printf(ptr, ...) -> i32
        func @f(%n: i64) {
          %small: i8 = trunc %n
          %byte: b8 = bitcast %small
          %odd: i40 = trunc %n
          call @printf(@format, %small, %byte, %odd)
          ret
        }""")
    assert irnb.run(module, "f", -191, **engine).stdout == f"65 65 {2**40 - 191}"


def test_32_bit_addresses_and_clocks_wrap_round():
    """Each block uses up 256 MB of addresses, and must not get those of the one that lives on."""
    text = """
        #include <stdlib.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
          char *kept = aligned_alloc(1 << 28, 1);
          int apart = 0;
          for (int i = 0; i < 40; i++) {
            char *blocks[] = {aligned_alloc(1 << 28, 1)};
            apart += blocks[0] && (unsigned)blocks[0] != (unsigned)kept;
            free(blocks[0]);
          }
          time_t now;
          sleep(2000000000);
          return time(&now) == now ? apart : -1;
        }"""
    assert irnb.run(irnb.parse(text, "c", target="x86")).value == 40


def test_heap_blocks_never_overlap_and_all_of_it_comes_back():
    chance, heap, blocks = random.Random(1), Heap(4096, 1 << 18), {}
    for _ in range(3000):
        size = chance.choice([0, 1, 16, 100, 1024, 1025, 5000, 30000])
        if blocks and chance.random() < 0.4:
            pointer = chance.choice(list(blocks))
            heap.free(pointer)
            del blocks[pointer]
        elif blocks and size and chance.random() < 0.3:
            pointer = chance.choice(list(blocks))
            if heap.resize(pointer, size):
                blocks[pointer] = size
        elif pointer := heap.allocate(size, align := chance.choice([16, 16, 256])):
            assert pointer % align == 0 and pointer not in blocks
            blocks[pointer] = size
        edges = [
            4096,
            *(edge for start in sorted(blocks) for edge in (start, start + blocks[start])),
            4096 + (1 << 18),
        ]
        assert edges == sorted(edges)
    for pointer in blocks:
        heap.free(pointer)
    assert heap.allocate(1 << 18) == 4096


def test_tiny_blocks_cannot_fill_our_own_memory():
    heap = Heap(4096, 16 << 20)
    blocks = list(iter(lambda: heap.allocate(1), 0))
    assert len(blocks) == (16 << 20) // 128
    heap.free(blocks[7])
    assert heap.allocate(1) == blocks[7]


@pytest.mark.parametrize(("protection", "message"), [(1, "which is constant"), (0, "PROT_NONE")])
def test_the_interpreter_heeds_the_protection_of_a_mapping(protection, message):
    module = irnb.parse("""
    extern func @mmap(ptr, i64, i32, i32, i32, i64) -> ptr
    func @f(%protection: i32) -> i8 {
      %page = call @mmap(null, 4096, %protection, 0x22, -1, 0)
      store %page, i8 7
      %x: i8 = load %page
      ret %x
    }""")
    assert irnb.run(module, "f", 3).value == 7
    with pytest.raises(irnb.Trap, match=message):
        irnb.run(module, "f", protection)
