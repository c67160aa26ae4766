"""Our C library against glibc: each program must do what it does when gcc builds it."""

import platform
import random
import subprocess
from functools import cache
from pathlib import Path

import pytest

import irnb
from irnb.ir.names import encode
from irnb.runtime.heap import Heap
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

    @cache
    def run(name, argv, abi=None):
        is_32_bit = abi == "x86" and name != "strings"  # whose maths would be the x87's, and not the host's
        gcc = (
            [tool("i686-linux-gnu-gcc"), "-static", "-msse2", "-mfpmath=sse"] if is_32_bit else [tool("gcc")]
        )
        subprocess.run(
            [*gcc, "-w", "-fno-builtin", FOLDER / f"{name}.c", "-o", folder / name, "-lm"], check=True
        )
        command = [tool("qemu-i386"), folder / name] if is_32_bit else [folder / name]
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


@pytest.mark.parametrize(("name", "abi"), [("formats", "aarch64"), ("formats", "x86"), ("strings", "x86")])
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
