"""What a counterexample says, and the command and the cells that show it."""

import pytest

import irnb
from irnb import cli
from tests.notebook.harness import Shell


def pair(header, before, after, shared=""):
    functions = (("src", before), ("tgt", after))
    return shared + "".join(
        f"define {header.replace('@f', '@' + n)} {{\n{body}\n}}\n" for n, body in functions
    )


def refuted(text, format_=None):
    module = irnb.parse(text, format_)
    verdict = irnb.equivalent(module["src"], module["tgt"], timeout=30)
    assert verdict.status == "refuted", verdict
    return verdict.counterexample


def values(found, side):
    return [(step.text.split(" =")[0], step.shown) for step in found.steps[side]]


ADD = "%a = add {} i8 %x, 1\nret i8 %a"
WRONG = pair("i8 @f(i8 noundef %x)", ADD.format("nsw"), ADD.format("nsw nuw"))
RIGHT = pair("i8 @f(i8 noundef %x)", ADD.format("nsw"), ADD.format(""))
LOOP = "int {}(int n) {{ int s = 0; while (n-- > 0) s += {}; return s; }}\n"
TAGGED = pair("i8 @f(ptr %p)", "%v = load i8, ptr %p, !tbaa !0\nret i8 %v", "ret i8 0", "!0 = !{}\n")


def test_only_the_flag_that_fails_is_named_and_integers_have_both_signs():
    found = refuted(WRONG)
    assert str(found) == (
        "with x = -1 (unsigned 255), before: 0, after: poison (nuw does not hold at <text>:6:1)"
    )
    assert values(found, 0) == [("%a", "0"), ("ret i8 %a", "0")]
    assert [step.text for step in found.steps[1] if step.is_to_blame] == ["%a = add nsw nuw i8 %x, 1"]


def test_the_flag_whose_poison_reaches_the_result_is_blamed():
    start = "%idle = sub nuw i8 0, %x\n%s = add nsw i8 %x, 1\n"
    guarded = "%top = icmp eq i8 %x, 127\n%r = select i1 %top, i8 -128, i8 %s\nret i8 %r"
    found = refuted(pair("i8 @f(i8 noundef %x)", start + guarded, start + "ret i8 %s"))
    assert (found.shown_results(), found.broken.promise) == (("-128 (unsigned 128)", "poison"), "nsw")


def test_a_misaligned_object_has_its_address():
    loads = (f"%v = load i32, ptr %p, align {n}\nret i32 %v" for n in (1, 4))
    found = refuted(pair("i32 @f(ptr noundef %p)", *loads))
    offset = getattr(found.inputs["p"], "offset", 0)
    assert found.broken.promise == "align 4" and (found.memory[0].address + offset) % 4


def test_an_attribute_is_named():
    found = refuted(
        pair("i8 @f(ptr %p)", *(f"%v = load i8, ptr %p{m}\nret i8 %v" for m in ("", ", !noundef !{}")))
    )
    assert "noundef" in found.broken.promise and "?" in found.memory[0].lines()[0].split()[0]
    assert values(found, 1) == [("%v", "undefined behaviour")]


def test_a_pointer_has_its_offset_and_its_memory():
    before = "%q = getelementptr i8, ptr %p, i64 -3\n%v = load i8, ptr %q\n%r = icmp eq i8 %v, 200\nret i1 %r"
    found = refuted(pair("i1 @f(ptr noundef dereferenceable(1) %p)", before, "ret i1 false"))
    pointer, [block] = found.inputs["p"], found.memory
    assert pointer.offset >= 3 and block.cells[pointer.offset - 3] == 200
    assert (
        f"p = offset {pointer.offset} in object {block.name}" in found.explain() and "c8" in found.explain()
    )


def test_lanes_and_wide_integers_are_in_their_own_types():
    before = (
        "%c = fcmp oeq <2 x float> %x, <float 0x3FB99999A0000000, float -2.0>\n%b = bitcast <2 x i1> %c to i2"
    )
    before += "\n%w = sext i2 %b to i128\n%r = icmp eq i128 %w, -1\nret i1 %r"
    found = refuted(pair("i1 @f(<2 x float> noundef %x)", before, "ret i1 false"))
    assert found.shown_arguments() == {"x": "(0.1, -2.0)"}
    assert values(found, 0)[:3] == [
        ("%c", "(true, true)"),
        ("%b", "-1 (unsigned 3)"),
        ("%w", f"-1 (unsigned {2**128 - 1})"),
    ]


def test_a_run_ends_at_a_call_that_does_not_return():
    call, divide = "call void @g()\n", "%r = udiv i8 1, %x\n"
    bodies = call + divide + "ret i8 %r", divide + call + "ret i8 %r"
    found = refuted(pair("i8 @f(i8 noundef %x)", *bodies, "declare void @g()\n"))
    assert values(found, 0) == [("call void @g()", "does not return")]
    assert values(found, 1) == [("%r", "undefined behaviour")]


def test_a_run_that_a_test_found_has_its_steps_too():
    found = refuted(LOOP.format("src", "1") + LOOP.format("tgt", "1 + (s == 12)"), "c")
    assert [side[-1].value for side in found.steps] == [found.before, found.after]
    assert found.before == found.inputs["n"] > 12 and " more" in found.explain()


def test_memory_is_also_read_in_its_c_type():
    found = refuted("int src(short *p) { return p[1] == -2; }\nint tgt(short *p) { return 0; }", "c")
    assert found.memory[0].reading.startswith("as short: (") and ", -2" in found.memory[0].reading


@pytest.mark.parametrize(
    ("files", "options", "status", "words"),
    [
        ({"a.ll": RIGHT}, [], 0, "proved for all inputs"),
        ({"a.ll": WRONG}, [], 3, "nuw does not hold at a.ll:6:1"),
        (
            {"a.c": LOOP.format("src", "N") + LOOP.format("tgt", "2")},
            ["--unroll", "2", "-DN=2"],
            4,
            "bounded to 2",
        ),
        ({"a.ll": TAGGED}, ["--timeout", "5"], 5, "!tbaa"),
        ({"a.c": "int f(int x) { return x / 2; }", "b.c": "int f(int x) { return x >> 1; }"}, [], 3, "in"),
        (
            {"a.ir": "func @src() -> i8 {\n ret 1\n}", "b.ll": "define i8 @tgt() { ret i8 1 }"},
            [],
            0,
            "proved",
        ),
        ({"a.ir": "func @src() -> i8 {\n ret 1\n}"}, [], 1, "there is no function named tgt"),
        ({"a.ll": RIGHT}, ["--timeout", "nan"], 1, "timeout must be"),
    ],
)
def test_the_command(files, options, status, words, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cli.main(["equivalent", *files, *options]) == status
    assert words in capfd.readouterr()[1 if status == 1 else 0]


def test_cells():
    with Shell() as shell:
        shown = shell.text("%%ir both\n" + WRONG)
        assert "nuw does not hold" in shown and "%a = add nsw nuw i8 %x, 1" in shown
        assert shell.variables["both"].defines("tgt")
        assert "proved" in shell.text(
            "%%c\nint src(int x) { return x * 2; }\nint tgt(int x) { return x + x; }"
        )
        with_run = "--target interp\n" + WRONG + "; run: src(1) == 2\n"
        assert "refuted" not in shell.text("%%ir " + with_run)
        both = shell.text("%%ir --equivalent " + with_run)
        assert "refuted" in both and "src(1)" in both
        assert "no function named src" in shell.error("%%ir --equivalent\nfunc @f() {\n ret\n}")


def test_a_load_from_an_unwritten_array_of_computed_size_is_shown():
    start = "%a = alloca i8, i8 %n\n%v = load i8, ptr %a\n"
    found = refuted(pair("i8 @f(i8 noundef %n)", start + "ret i8 0", start + "ret i8 %n"))
    assert [name for name, _ in values(found, 1)] == ["%a", "%v", "ret i8 %n"]
