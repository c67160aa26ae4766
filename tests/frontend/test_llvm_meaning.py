"""Where LLVM's rules are not ours, the text that we write still means the same after clang -O2."""

import math
from pathlib import Path

import pytest

import irnb
from tests.codegen.linking import execute
from tests.frontend.clang_run import build, called, printed
from tests.support import TARGETS

CORNERS = """
struct Padded { a: i8, b: i32, c: i20, d: i64 }
const @padded: [Padded; 2] = [{1, 2, -1, 4}, {5, 6, 7, 8}]
const @odd: i20 = -1
const @quiet: f32 = nan(0x7f800001)
global @bytes: [i8; 80] align 64 = "0123456789"
global @env: [i64; 64]
global @opaque: ptr = @aligned
extern func @malloc(SIZE) -> ptr
extern func @_setjmp(ptr) -> i32
extern noreturn func @longjmp(ptr, i32)

func @decide(%x: i32) -> i32 {
  %zero = eq %x, 0
  br %zero, yes, no
yes:
  ret 5
no:
  ret 5
}
func @frozen() -> i32 {
  local $x: [i32; 4] frozen
  %room = alloca 4
  %heap = call @malloc(4)
  %a: i32 = load $x
  %b: i32 = load %room
  %c: i32 = load %heap
  %ra = call @decide(%a)
  %rb = call @decide(%b)
  %rc = call @decide(%c)
  %zero = xor %a, %a
  %one = or %a, 1
  %quotient = udiv %one, %one
  %s = add %ra, %rb
  %t = add %s, %rc
  %u = add %t, %quotient
  %v = add %u, %zero
  ret %v
}
func @padding() -> i32 {
  local $copy: Padded
  memset $copy, 0x11, 16
  %whole: Padded = load @padded
  store $copy, %whole
  %kept: i32 = load $copy
  %c = ptradd $copy, 8
  %top: i32 = load %c
  %gap: i8 = load @padded+2
  %wide: i32 = zext %gap
  %constant: i32 = load @odd
  %nan: i32 = load @quiet
  %a = xor %kept, %top
  %b = add %a, %wide
  %d = sub %b, %constant
  %e = xor %d, %nan
  ret %e
}
noinline func @aligned(%p: ptr byval(64, 64)) -> i32 {
  store.volatile @env, %p
  %again: ptr = load.volatile @env
  %address: i32 = ptrtoint %again
  %low = and %address, 63
  %first: i32 = load %p
  %sum = add %first, %low
  ret %sum
}
func @by_value(%n: i32) -> i32 {
  %room = alloca %n
  store.volatile %room, i8 1
  %from = ptradd @bytes, %n
  %r = call @aligned(%from byval(64, 64))
  ret %r
}
func @rounded(%x: f64, %y: f64) -> f64 {
  %sum = fadd %x, %y
  %back = fsub %sum, %x
  ret %back
}
noinline func @weigh(%n: i32, ...) -> f64 {
  local $list: [i64; 4]
entry:
  va_start $list
  %total: f64 = copy 0.0
  jmp loop
loop:
  %whole: i12 = va_arg $list
  %single: f32 = va_arg $list
  %real: f64 = va_arg $list
  %a: f64 = sitofp %whole
  %b = fpext %single
  %ab = fmul %a, %b
  %abc = fadd %ab, %real
  %total = fadd %total, %abc
  %n = sub %n, 1
  %more = ne %n, 0
  br %more, loop, done
done:
  ret %total
}
func @variadic() -> f64 {
  %r = call @weigh(9, ARGUMENTS)
  ret %r
}
func @leave(%p: ptr) {
  store %p, i32 7
  call @longjmp(@env, 1)
  unreachable
}
func @jumps() -> i32 {
  local $x: i32
entry:
  store $x, i32 1
  %again = call @_setjmp(@env)
  %first = eq %again, 0
  br %first, go, back
go:
  call @leave($x)
  unreachable
back:
  %x: i32 = load $x
  ret %x
}
""".replace("ARGUMENTS", ", ".join(f"i12 {n - 4}, f32 {n}.5, f64 {n}.25" for n in range(9)))


def agree(module, target, calls):
    results = [irnb.run(module, name, *args) for name, args in calls]
    assert repr(called(module, target, calls)) == repr([(each.value, each.stdout) for each in results])


@pytest.mark.parametrize("target", TARGETS)
def test_corners(target):
    module = irnb.parse(f"abi {target}\n" + CORNERS.replace("SIZE", "i32" if target == "x86" else "i64"))
    plain = [(name, ()) for name in ("frozen", "padding", "variadic", "jumps")]
    agree(module, target, [*plain, ("by_value", (3,)), ("rounded", (1.0, 1e-17))])


OWN_NAMES = """
const @line = "hello\\n"
global @text: [i8; 300] = "abcdefgh"
extern func @printf(ptr, ...) -> i32
func @puts(%s: ptr) -> i32 {
  ret 1
}
func @memcpy() {
  trap
}
func @memset(%p: ptr, %byte: i8, %n: i64) {
  memset %p, %byte, %n
  ret
}
global @fmod: i32 = 1
global @fmodf: i32 = 1
func @moves(%n: i64) -> i32 {
  memcpy @text+100, @text, %n
  memmove @text+101, @text+100, %n
  memmove @text, @text+2, %n
  call @memset(@text+102, 45, %n)
  call @printf(@line)
  call @printf(@text)
  call @printf(@text+100)
  ret 0
}
func @double(%x: f64, %y: f64) -> f64 {
  %r = frem %x, %y
  ret %r
}
func @single(%x: f32, %y: f32) -> f32 {
  %r = frem %x, %y
  ret %r
}
"""


def test_a_module_may_give_the_names_of_the_c_library_its_own_meaning():
    numbers = [-0.0, 5e-324, 0.1, -7.5, 1.7e308, math.inf, math.nan]
    remainders = [("double", (x, y)) for x in numbers for y in numbers]
    agree(irnb.parse(OWN_NAMES), "x86_64", [("moves", (4,)), ("single", (1e30, -0.7)), *remainders])


def test_a_call_through_a_pointer_from_outside_may_be_variadic(tmp_path):
    """The assembly gives what the call put in `al`, which must count the floats."""
    (tmp_path / "outside.c").write_text("""#include <stdio.h>
        int apply(void *), count(int, ...);
        __asm__("count: movzbl %al, %eax; ret");
        int main(void) { printf("%d", apply(count)); }""")
    module = irnb.parse(
        "func @apply(%f: ptr) -> i32 {\n%r: i32 = call %f(i32 2, f64 1.0, f64 2.0)\nret %r\n}"
    )
    assert execute("x86_64", build(module, "x86_64", tmp_path, "outside.c")) == "2"


def test_sret_beside_a_result():
    text = """func @fill(%p: ptr sret) -> i32 {\nstore %p, i32 4\nret 3\n}
    func @f() -> i32 {\nlocal $x: i32\n%a = call @fill($x)\n%b: i32 = load $x\n%c = mul %a, %b\nret %c\n}"""
    agree(irnb.parse(text), "x86_64", [("f", ())])
    with pytest.raises(irnb.Error, match="LLVM takes sret only"):
        irnb.dump(irnb.parse("abi aarch64\n" + text), "llvm")


@pytest.mark.parametrize(
    ("name", "target", "pipeline"),
    [("float-special", "x86", "O0"), ("varargs", "aarch64", "O2"), ("struct-abi", "x86_64", "O0")],
)
def test_c_programs(name, target, pipeline):
    path = Path(__file__).with_name("c") / f"{name}.c"
    module = irnb.optimize(irnb.load(path, target=target), pipeline)
    assert printed(module, target) == path.with_suffix(".out").read_text(encoding="utf-8")
