"""Verdicts on what LLVM text and C say beyond their instructions, and on irnb's own attributes.

Each file in `pairs/` holds many modules. A comment opens each one, with the verdict that LLVM's
language reference gives it.
"""

import re
from pathlib import Path

import pytest

import irnb

PAIRS = [
    pytest.param(status, text, id=f"{path.stem}: {title}")
    for path in sorted(Path(__file__).with_name("pairs").glob("*.txt"))
    for status, title, text in re.findall(r"^; (\w+): (.*)\n((?:[^;\n].*\n|\n)*)", path.read_text(), re.M)
]


def judge(text, language="llvm", **options):
    module = irnb.parse(text.replace("|", "\n") if language != "c" else text, language)
    return irnb.equivalent(module["src"], module["tgt"], **options)


def judge_two(language, *texts, name=None):
    modules = [irnb.parse(text.replace("|", "\n"), language) for text in texts]
    return irnb.equivalent(*(module[name] if name else module for module in modules))


@pytest.mark.parametrize(("status", "text"), PAIRS)
def test_pairs(status, text):
    verdict = judge(text)
    assert verdict.status == status, verdict


def test_a_pair_that_only_undef_breaks_says_so():
    text = "define i8 @src(i8 #%a) {|%r = mul i8 %a, 2|ret i8 %r|}|"
    text += "define i8 @tgt(i8 #%a) {|%r = add i8 %a, %a|ret i8 %r|}"
    verdict = judge(text.replace("#", ""))
    assert (verdict.reason, verdict.counterexample.inputs) == ("only for an undef argument", {"a": "undef"})
    assert judge(text.replace("#", "noundef "))


def test_a_counterexample_names_the_promise_and_its_line():
    verdict = judge("define ptr @src(ptr %p) {|ret ptr %p|}|define nonnull ptr @tgt(ptr %p) {|ret ptr %p|}")
    broken = verdict.counterexample.broken
    assert (broken.promise, broken.location.line) == ("nonnull", 4)
    assert verdict.counterexample.inputs == {"p": 0}


LOADS = "@g = constant i8 {init}|define i8 @{name}(ptr {param} %p) {function} {{|{statement}|"
LOADS += "%v = load i8, ptr %p{metadata}|%w = load i8, ptr @g|ret i8 %v|}}|!0 = !{{}}"
BLANK = {"name": "f", "init": "0", "param": "", "function": "", "statement": "", "metadata": ""}


@pytest.mark.parametrize(
    ("slot", "text", "named", "line"),
    [
        ("init", "undef", "undef in an initializer", 1),
        ("param", "initializes((0, 1))", "initializes", 2),
        ("function", "null_pointer_is_valid", "null_pointer_is_valid", 2),
        ("statement", "call void @llvm.sideeffect()", "@llvm.sideeffect", 3),
        (
            "statement",
            'call void @llvm.assume(i1 true) ["separate_storage"(ptr %p, ptr @g)]',
            "separate_st",
            3,
        ),
        ("metadata", ", !tbaa !0", "!tbaa", 4),
        ("metadata", ", !never.heard.of !{}", "!never.heard.of", 4),
    ],
)
def test_a_word_without_a_model_gives_no_verdict_on_either_side(slot, text, named, line):
    plain, odd = LOADS.format(**BLANK), LOADS.format(**BLANK | {slot: text})
    assert judge_two("llvm", plain, plain, name="f")
    for pair in ((plain, odd), (odd, plain)):
        verdict = judge_two("llvm", *pair, name="f")
        assert verdict.status == "unknown" and named in verdict.reason and f":{line}:" in verdict.reason


def test_sea_text_with_a_dropped_word_gives_no_verdict():
    text = "func f(): int32_t # {|int32_t c = 1;|l_1 = START(l_2);|l_2 = RETURN(l_1, c);|}"
    plain, pure = text.replace("#", ""), text.replace("#", "__pure")
    assert judge_two("sea", plain, plain)
    assert "__pure" in judge_two("sea", plain, pure).reason


def test_linking_keeps_what_the_text_says(tmp_path):
    (tmp_path / "a.ll").write_text("define ptr @src(ptr %p) { ret ptr %p }")
    (tmp_path / "b.ll").write_text("define nonnull ptr @tgt(ptr %p) { ret ptr %p }")
    module = irnb.load([tmp_path / "a.ll", tmp_path / "b.ll"])
    assert irnb.equivalent(module["src"], module["tgt"]).status == "refuted"


RESTRICT = "int src(int *# p, int *q) { *p = 1; *q = 2; return *p; }"
RESTRICT += "int tgt(int *# p, int *q) { *p = 1; *q = 2; return 1; }"
STATIC = "static int n; # int src(int *p) { n = 1; *p = 2; return n; }"
STATIC += "int tgt(int *p) { n = 1; *p = 2; return 1; }"


@pytest.mark.parametrize(
    ("status", "text"),
    [
        ("proved", "int src(int x, int y) { return x && y; } int tgt(int x, int y) { return !!x & !!y; }"),
        ("proved", "int src(int *p) { return p[0] && p[1] * 0; } int tgt(int *p) { return p[0] & 0; }"),
        ("proved", RESTRICT.replace("#", "restrict")),
        ("refuted", RESTRICT.replace("#", "")),
        ("proved", STATIC.replace("#", "")),
        ("refuted", STATIC.replace("#", "int *where(void) { return &n; }")),
        ("proved", "int *src(int *p) { return p; } int *tgt(int *p) { return p - 1 + 1; }"),
    ],
)
def test_c(status, text):
    verdict = judge(text, "c")
    assert verdict.status == status, verdict


def test_every_step_of_o2_may_rely_on_a_private_global():
    module = irnb.parse("static int calls; int bump(int *p) { calls = 1; *p = 2; return calls; }", "c")
    assert irnb.equivalent(module, irnb.optimize(module))
    assert all(irnb.equivalent(irnb.trace(module, "O2")))


def test_private_names_do_not_count():
    text = 'static int {0}; int note(const char *); int f(void) {{ note("{1}"); return ++{0}; }}'
    first = text.format("count", "hi")
    assert judge_two("c", first, 'const char *other = "x";' + text.format("calls", "hi"), name="f")
    assert judge_two("c", first, text.format("count", "ho")).status == "refuted"


OWN = {
    "tail": (
        "func @g(%p: ptr) -> i8 {|%v: i8 = load %p|ret %v|}|"
        "func @f() -> i8 {|local $a: i8|entry:|store $a, i8 1|%r = call# @g($a)|ret %r|}",
        "",
        ".tail",
    ),
    "pure": ("global @g: i8 = 0|# func @f() {|store @g, i8 1|ret|}", "", "pure"),
    "a pure callee": ("extern # func @g()|func @f() {|call @g()|ret|}", "", "pure"),
    "byval": ("func @f(%p: ptr #) -> i8 {|%v: i8 = load %p|ret %v|}", "", "byval(1, 8)"),
    "extension": ("func @f(%x: i8) -> i8 # {|ret %x|}", "signext", "zeroext"),
    "alignment": (
        "func @f() -> i64 {|local $a: i8 #|entry:|%i: i64 = ptrtoint $a|%r = and %i, 15|ret %r|}",
        "align 16",
        "align 4",
    ),
    "a global that no function reads": ("global @g: i8 = #|func @f() {|ret|}", "1", "2"),
}


@pytest.mark.parametrize("case", OWN)
def test_our_own_attributes_count(case):
    text, one, other = OWN[case]
    first, second = text.replace("#", one), text.replace("#", other)
    assert judge_two("ir", first, first)
    assert judge_two("ir", first, second).status == "refuted"


def test_a_spent_budget_is_no_counterexample():
    slow = "func @f() -> i32 {|%i: i32 = copy 0|jmp a|a:|%i = add %i, 1|"
    slow += "%c = ult %i, 9000000|br %c, a, b|b:|ret 0|}"
    assert judge_two("ir", "func @f() -> i32 {|ret 0|}", slow).status == "unknown"


@pytest.mark.parametrize(("folder", "status"), [("right", "refuted"), ("wrong", "proved")])
def test_the_benchmark_counts_a_false_verdict(tmp_path, monkeypatch, capsys, folder, status):
    from benchmarks import pairs

    for name in ("right", "wrong"):
        (tmp_path / name).mkdir()
    result = 1 if status == "refuted" else 0
    text = f"define i8 @src() {{ ret i8 0 }}\ndefine i8 @tgt() {{ ret i8 {result} }}"
    (tmp_path / folder / "pair.ll").write_text(text)
    monkeypatch.setattr("sys.argv", ["pairs", str(tmp_path)])
    assert pairs.main() == 1 and "1 false" in capsys.readouterr().out
