"""Python calls the program, and the program calls Python."""

import numpy as np
import pytest

import irnb
from tests.runtime.engines import on_every_engine

TEXT = """
struct Pair { a: i8, b: f64 }
global @name = "irnb"
extern func @mix(i8, f32, i64, f64, i1) -> f32
extern func @rename(ptr, ptr) -> ptr
extern func @putchar(i32) -> i32
extern func @getchar() -> i32

func @double(%p: ptr, %q: ptr) -> i1 {
entry:
  %x: f64 = load %p
  %y = fadd %x, %x
  store %q, %y
  %same = eq %p, %q
  ret %same
}
func @far(%a: i8, %b: f32, %c: i8, %d: i8, %e: i8, %f: i8, %g: i8, %h: i8, %i: i8, %j: i8, %p: Pair) -> Pair {
entry:
  %r = insertvalue %p, %j, 0
  ret %r
}
func @wide(%x: [i64; 12]) -> [i64; 12] {
entry:
  ret %x
}
func @bump(inout $return: [i32; 2], borrow $from: [i32; 2]) {
entry:
  %x: [i32; 2] = place_read $from
  place_write $return, %x
  ret
}
func @ask() -> f32 {
entry:
  %r = call @mix(-3, 0.5, -9000000000, 0.1, true)
  ret %r
}
func @pointers() -> i8 {
  local $buffer: [i8; 8]
entry:
  %p = call @rename(@name, $buffer)
  %c: i8 = load %p
  ret %c
}
func @echo() -> i32 {
entry:
  %c = call @getchar()
  %r = call @putchar(%c)
  ret %r
}
"""


@pytest.fixture(scope="module")
def module():
    return irnb.parse(TEXT)


@on_every_engine
def test_arrays_show_the_writes(module, engine):
    source, result = np.array([1.25, 7.0]), bytearray(8)
    assert irnb.run(module, "double", source, result, **engine).value is False
    assert irnb.run(module, "double", source, source, **engine).value is True
    assert np.frombuffer(result)[0] == 2.5 and source.tolist() == [2.5, 7.0]


@on_every_engine
def test_arrays_that_overlap_share_their_memory(module, engine):
    whole = np.array([1.25, 7.0, 0.0])
    irnb.run(module, "double", whole, whole[1:2], **engine)
    irnb.run(module, "double", whole[1:], whole[:2], **engine)
    assert whole.tolist() == [5.0, 2.5, 0.0]
    frozen = whole[1:]
    frozen.flags.writeable = False
    assert irnb.run(module, "double", frozen, whole[1:], **engine).value is True


def test_a_field_may_have_any_name_but_holds_no_objects(module):
    records = np.ones(1, [("Offset", "f8")])
    irnb.run(module, "double", records, records)
    assert records["Offset"][0] == 2
    with pytest.raises(irnb.Error, match="plain numbers"):
        irnb.run(module, "double", np.ones(1, [("x", "O")]), records)


@on_every_engine
def test_stack_arguments_and_aggregates(module, engine):
    assert irnb.run(module, "far", *range(9), -2, (1, 0.5), **engine).value == (-2, 0.5)
    assert irnb.run(module, "wide", list(range(-6, 6)), **engine).value == tuple(range(-6, 6))


@on_every_engine
def test_places_take_values_or_memory(module, engine):
    assert irnb.run(module, "bump", [3, -4], **engine).value == (3, -4)
    result = np.zeros(2, np.int32)
    irnb.run(module, "bump", result, np.array([5, 6], np.int32), **engine)
    assert result.tolist() == [5, 6]
    with pytest.raises(irnb.Error, match="has only 4"):
        irnb.run(module, "bump", np.zeros(1, np.int32), **engine)


@on_every_engine
def test_externs(module, engine):
    seen = []

    def rename(name, buffer):
        seen.extend([name.string(), (name + 1).read(2), name])
        buffer.write(b"xyz")
        return buffer + 2

    externs = {"mix": lambda *args: seen.append(args) or 0.1, "rename": rename, "unused": print}
    assert irnb.run(module, "ask", externs=externs, **engine).value == np.float32(0.1)
    assert irnb.run(module, "pointers", externs=externs, **engine).value == ord("z")
    assert seen[:3] == [(-3, 0.5, -9_000_000_000, 0.1, True), "irnb", b"rn"]
    with pytest.raises(irnb.Error, match="has ended"):
        seen[3].read(1)


@on_every_engine
def test_an_extern_comes_before_the_library(module, engine):
    assert irnb.run(module, "echo", stdin="q", **engine).stdout == "q"
    result = irnb.run(module, "echo", stdin=b"q", externs={"putchar": lambda c: -c}, **engine)
    assert (result.value, result.stdout) == (-ord("q"), "")


@on_every_engine
def test_an_extern_does_not_replace_an_instruction(engine):
    module = irnb.parse("""
        extern func @memset(ptr, i32, i64) -> ptr
        func @f(%p: ptr, %n: i64) {
          memset %p, 3, %n
          ret
        }""")
    irnb.run(module, "f", data := bytearray(2), 2, externs={"memset": lambda *_: None}, **engine)
    assert data == b"\3\3"


@on_every_engine
def test_a_failing_extern_is_a_located_trap(module, engine):
    for function, complaint in (
        (lambda *_: 1 / 0, "raised ZeroDivisionError"),
        (lambda *_: "text", "returned 'text', which is no ptr"),
        (lambda name, _: (name + (1 << 44)).read(1), "read"),
    ):
        with pytest.raises(irnb.Trap, match=complaint) as caught:
            irnb.run(module, "pointers", externs={"rename": function}, **engine)
        assert "call @rename" in str(caught.value)


def test_compiling_again_is_free_until_the_module_is_edited():
    module = irnb.parse("func @f(%x: i32) -> i32 {\nentry:\n %y = sub %x, 1\n ret %y\n}")
    assert irnb.compile(module) is irnb.compile(module)
    assert irnb.compile(module, registers=5) is not irnb.compile(module)
    assert irnb.run(module, "f", 5, target="x86_64").value == 4
    module["f"].entry.first.args.reverse()
    assert irnb.run(module, "f", 5, target="x86_64").value == -4
