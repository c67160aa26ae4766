"""The short way through common statements must give what the general reader does."""

from pathlib import Path

import pytest

import irnb
from irnb.frontend.c import compile_c
from irnb.frontend.llvm import read_llvm
from irnb.frontend.llvm.reader import body
from irnb.support.diagnostics import Source
from irnb.support.source import read_source

PROGRAMS = Path(__file__).parents[2] / "benchmarks" / "programs"


def described(module):
    places = [(instr.id, str(instr.location)) for func in module for instr in func.instructions()]
    return str(module), places, [str(block.location) for func in module for block in func.blocks]


@pytest.mark.parametrize(("name", "is_from_c"), [("hash", False), ("hash", True), ("hard/regex", False)])
def test_both_ways_give_the_same_module(monkeypatch, name, is_from_c):
    c = read_source(PROGRAMS / f"{name}.c")
    source, origin = Source("program.ll", compile_c(c, "x86_64")), c if is_from_c else None
    taken, usual = [], body.read_usual
    monkeypatch.setattr(body, "read_usual", lambda each: taken.append(usual(each)) or taken[-1])
    quick = described(read_llvm(source, origin))
    assert sum(taken) > len(taken) / 3
    monkeypatch.setattr(body, "read_usual", lambda each: False)
    assert quick == described(read_llvm(source, origin))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("%a = load i32, ptr %p, align 4", "%a is defined twice"),
        ("%b = load i32, ptr %a, align 4", "%a is i32, not ptr"),
        ("%b = load i32, ptr %p, align 3", "an alignment"),
        ("store i64 %a, ptr %p, align 4", "%a is i32, not i64"),
        ("%a = alloca i32, align 4", "%a is defined twice"),
        ("%b = add i32 %a, %p", "%p is ptr, not i32"),
        ("%b = icmp oeq i32 %a, %a", "a comparison"),
        ("%b = add exact i32 %a, %a", "add has no flag exact"),
        ("%b , add i32 %a, %a", "expected '='"),
        ("%b = getelementptr i32, ptr %a, i32 %a", "%a is i32, not ptr"),
        ("%a = getelementptr i32, ptr %p, i32 %a", "%a is defined twice"),
        ("%b = call i32 @g(i32 %a)\n%b = call i32 @g(i32 %a)", "%b is defined twice"),
        ("%b = call i32 @g(i32 %a)\n%c = call i32 @g(i32 %p)", "%p is ptr, not i32"),
        ("%b = call i32 @g(i32 %a)\n%c = call i32 @g(i32 %a %a)", "expected ',' or"),
        ("%b = zext i32 %a to i32", "zext"),
        ("br i1 %a, label %x, label %x\nx:", "%a is i32, not i1"),
        ("%b = getelementptr inbounds nuw %s, ptr %p, i32 0, i32 2", "no such field"),
    ],
)
def test_a_mistake_in_a_usual_shape_is_still_reported(statement, message):
    text = f"""%s = type {{ i32, i64 }}
declare i32 @g(i32)
define void @f(ptr %p) {{
  %a = load i32, ptr %p, align 4
  {statement}
  ret void
}}"""
    with pytest.raises(irnb.Error, match=message):
        irnb.parse(text)


@pytest.mark.parametrize(
    "call",
    [
        "%c = call i8 @g(i8 noundef %a)",
        "%c = call i8 @g(i8 signext %a)",
        "%c = call i8 @g(i8 %a, i8 %a)",
        "%c = call i8 @g()",
        "%c = call i32 @g(i8 %a)",
        "%c = call i8 @g(i8 %a) #0",
        "%c = call i8 @g(i8 %a) returns_twice",
        "%c = musttail call i8 @g(i8 %a)",
        "call void @g(i8 %a)",
        "call i8 @g(i8 %a)",
    ],
)
def test_a_second_call_that_differs_from_the_first_is_read_in_full(monkeypatch, call):
    text = f"""declare i8 @g(i8)
define i8 @f(i8 %a, i32 %unused) {{
  %b = call i8 @g(i8 %a)
  {call}
  ret i8 %b
}}
attributes #0 = {{ nobuiltin }}"""
    quick = described(irnb.parse(text))
    monkeypatch.setattr(body, "read_usual", lambda each: False)
    assert quick == described(irnb.parse(text))
