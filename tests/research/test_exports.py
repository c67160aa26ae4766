"""Two modules must agree in all that others can see of them, and not only in their functions."""

import pytest

import irnb

COMMON = """
@x = global i8 0
@y = global i8 1
declare void @h()
define internal void @c() {
  call void @h()
  ret void
}
"""
CONSTRUCTOR = (
    "@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] [{i32, ptr, ptr} {i32 9, ptr @c, ptr null}]"
)
RETURNS = "i8 @k() {{\n  ret i8 {}\n}}\n"
CALLS_IT = "define i8 @f() {\n  %r = call i8 @k()\n  %low = and i8 %r, 1\n  ret i8 %low\n}\n"


def judge(before, after):
    return irnb.equivalent(irnb.parse(COMMON + before), irnb.parse(COMMON + after))


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("@g = global i8 0", "", "only the first module defines @g"),
        ("@g = global i8 0", "@g = constant i8 0", "@g is constant"),
        ("@g = thread_local global i8 0", "@g = global i8 0", "@g is thread_local"),
        ("@g = global ptr @x", "@g = global ptr @y", "define @g differently"),
        ("@g = global i8 undef", "@g = global i8 5", "undef or poison"),
        ("@g = global i8 0", "@g = global i8 poison", "undef or poison"),
        ("@a = alias i8, ptr @x", "@a = alias i8, ptr @y", "the alias @a"),
        (CONSTRUCTOR, "", "constructors"),
        ("define " + RETURNS.format(0), "define internal " + RETURNS.format(0), "@k is internal"),
    ],
)
def test_a_difference_beside_the_functions_prevents_a_proof(before, after, reason):
    verdict = judge(before, after)
    assert verdict.status == "unknown" and reason in verdict.reason
    assert judge(before, before).status == "proved"


def test_a_private_function_may_change_where_no_caller_notices():
    modules = ["define internal " + RETURNS.format(n) + CALLS_IT for n in (0, 2, 1)]
    assert judge(modules[0], modules[1]).status == "proved"
    assert judge(modules[0], modules[2]).status == "refuted"


def test_a_thread_local_is_not_the_plain_global_of_its_name():
    address = " global i8 0\ndefine ptr @f() {\n  ret ptr @g\n}"
    before, after = (irnb.parse(start + address)["f"] for start in ("@g = thread_local", "@g ="))
    assert irnb.equivalent(before, after).status == "unknown"


def test_a_caller_in_bril_cannot_pass_poison():
    module = irnb.parse(
        "@src(x: int): int {\n z: int = const 0;\n ret z;\n}\n"
        "@tgt(x: int): int {\n z: int = sub x x;\n ret z;\n}\n",
        "bril",
    )
    assert irnb.equivalent(module["src"], module["tgt"]).status == "proved"
