"""The functions that a Bril program prints and allocates with. They are never inlined, so that the
writer can turn their calls back into Bril's operations."""

from __future__ import annotations

from typing import Final

from irnb.frontend.linear import read_linear
from irnb.ir.module import Module
from irnb.ir.types import F64, I1, I64, PTR, Type, int_type
from irnb.support.diagnostics import Source

CHAR: Final = int_type(21)  # a Unicode code point
CELL: Final = 8  # the bytes of each element in memory
PREFIX: Final = "bril."
_TYPES: Final[dict[str, Type]] = {"int": I64, "bool": I1, "float": F64, "char": CHAR}

# Each print takes the character that follows the value: a space or a newline.
_TEXT: Final = r"""
extern func @printf(ptr, ...) -> i32
extern func @snprintf(ptr, i64, ptr, ...) -> i32
extern func @strchr(ptr, i32) -> ptr
extern func @putchar(i32) -> i32
extern func @log10(f64) -> f64
extern func @calloc(i64, i64) -> ptr
extern func @free(ptr)
internal const @bril.number = "%lld%c"
internal const @bril.word = "%s%c"
internal const @bril.true = "true"
internal const @bril.false = "false"
internal const @bril.object = "[object Object]"
internal const @bril.nan = "NaN"
internal const @bril.infinity = "-Infinity"
internal const @bril.fixed = "%.*f"
internal const @bril.exponential = "%.*e"
internal global @bril.allocations: i64 = 0

internal noinline func @bril.print_int(%x: i64, %end: i32) {
  call @printf(@bril.number, %x, %end)
  ret
}
internal noinline func @bril.print_bool(%x: i1, %end: i32) {
  %word = select %x, @bril.true, @bril.false
  call @printf(@bril.word, %word, %end)
  ret
}
internal noinline func @bril.print_pointer(%x: ptr, %end: i32) {
  call @printf(@bril.word, @bril.object, %end)
  ret
}
internal noinline func @bril.print_line() {
  call @putchar(10)
  ret
}
; UTF-8: a leading byte, then six bits in each of the others.
internal noinline func @bril.print_char(%x: i21, %end: i32) {
entry:
  %code: i32 = zext %x
  %two = uge %code, 0x80
  %three = uge %code, 0x800
  %four = uge %code, 0x10000
  %shift: i32 = select %two, 6, 0
  %shift = select %three, 12, %shift
  %shift = select %four, 18, %shift
  %mark: i32 = select %two, 0xc0, 0
  %mark = select %three, 0xe0, %mark
  %mark = select %four, 0xf0, %mark
  %bits = lshr %code, %shift
  jmp put
put:
  %byte = or %mark, %bits
  call @putchar(%byte)
  %more = ne %shift, 0
  br %more, next, done
next:
  %shift = sub %shift, 6
  %bits = lshr %code, %shift
  %bits = and %bits, 63
  %mark = copy 0x80
  jmp put
done:
  call @putchar(%end)
  ret
}
; JavaScript rounds a tie up, and C to even. A tie ends in 25 or 75, so only 25 needs mending.
internal noinline func @bril.print_float(%x: f64, %end: i32) {
  local $text: [i8; 96]
entry:
  %size = fabs %x
  %finite = folt %size, inf
  br %finite, digits, word
word:
  %negative = folt %x, 0.0
  %word = select %negative, @bril.infinity, @bril.infinity+1
  %unordered = funo %x, %x
  %word = select %unordered, @bril.nan, %word
  call @printf(@bril.word, %word, %end)
  ret
digits:
  %zero = foeq %x, 0.0
  %size = select %zero, 1.0, %size
  %scale = call @log10(%size)
  %scale = fabs %scale
  %far = foge %scale, 10.0
  %format = select %far, @bril.exponential, @bril.fixed
  call @snprintf($text, 96, %format, i32 60, %x)
  %point = call @strchr($text, 46)
  %last = ptradd %point, 17
  %pair: i16 = load %last
  %tie = eq %pair, 0x3532
  call @snprintf($text, 96, %format, i32 17, %x)
  br %tie, up, put
up:
  store %last, i8 51
  jmp put
put:
  call @printf(@bril.word, $text, %end)
  ret
}
internal noinline func @bril.alloc(%count: i64) -> ptr {
entry:
  %cells = call @calloc(%count, 8)
  %failed = eq %cells, null
  br %failed, full, done
full:
  trap "there is not enough memory for this alloc"
done:
  %live: i64 = load @bril.allocations
  %live = add %live, 1
  store @bril.allocations, %live
  ret %cells
}
internal noinline func @bril.count_free() {
  %live: i64 = load @bril.allocations
  %live = sub %live, 1
  store @bril.allocations, %live
  ret
}
internal noinline func @bril.leaks() -> i1 {
  %live: i64 = load @bril.allocations
  %leaks = ne %live, 0
  ret %leaks
}
"""


def ir_type(type_: str) -> Type:
    return _TYPES.get(type_, PTR)


def support_module() -> Module:
    """Its instructions have no place, so that a trap points at the Bril that called them."""
    module = read_linear(Source("Bril's support", _TEXT))
    for func in module.functions.values():
        func.location = None
        for block in func.blocks:
            block.location = None
        for instr in func.instructions():
            instr.location = None
    return module
