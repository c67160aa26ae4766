"""Each kind of check can fail."""

import pytest

from tests.filecheck import match, read_sections

OUTPUT = "func @f {\n  %a = fmul %x, 2\n  %b = add %a, 10\n  ret %b\n}\nfunc @g {\n  %c = mul %x, %x\n}\n"


def check(directives):
    (section,) = read_sections("\n; ".join(["; passes: dce", *directives.split(" | ")]))
    match(section.checks, OUTPUT)


@pytest.mark.parametrize(
    "directives",
    [
        "check: fmul | check-next: add %a, {{\\d{2}}} | check-next: ret",
        "check-not: mul | check: ret | check-not: add",
        "check-label: func @f | check-not: mul | check-label: func @g | check-next: mul",
    ],
)
def test_these_hold(directives):
    check(directives)


@pytest.mark.parametrize(
    ("directives", "complaint"),
    [
        ("check: add | check: fmul", "line 3.*is not found"),
        ("check: add %a, 1", "is not found"),
        ("check: fmul | check-next: ret", "is not found"),
        ("check: fmul | check-next: %x", "is not found"),
        ("check: fmul | check-not: add | check: ret", "is found"),
        ("check: ret | check-not: mul", "is found"),
        ("check-label: func @f | check: mul | check-label: func @g", "is not found"),
        ("check-label: func @h", "is not found"),
        ("check-nxet: ret", "no directive"),
        ("CHECK: ret", "no directive"),
        ("check:", "nothing follows"),
    ],
)
def test_these_fail(directives, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check(directives)
