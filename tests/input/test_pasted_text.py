"""Text as people save or paste it: the same result as clean text, or a message that names the cause."""

import codecs
import re

import pytest

import irnb
from irnb import gpu
from tests.input.formats import TESTS
from tests.notebook.harness import Shell

SAMPLES = {  # the magic, and a file
    "ir": ("ir", "programs/squares.ir"),
    "sea": ("ir", "frontend/sea/programs/guarded-division.sea"),
    "llvm": ("ir", "input/samples/sample.ll"),
    "place": ("place", "frontend/place/programs/particles.place"),
    "bril": ("ir", "frontend/bril/programs/ssa.bril"),
    "c": ("c", "input/samples/sample.c"),
    "rule": ("rule", "input/samples/sample.rules"),
    "kernel": ("kernel", "gpu/kernels/saxpy.kernel"),
    "json": ("kernel", "gpu/kernels/reduce.v1.json"),
}
GCD = (TESTS / "programs" / "gcd.ir").read_text()


def spaces_as(other):
    return lambda text: re.sub(r'("[^"\n]*")| ', lambda match: match[1] or other, text)


def foreign_comments(text):
    return re.sub(r"^(;|//) (?!run)", "\\1 Grüße, 世界 – “so” ", text, flags=re.M)


TYPED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "a byte-order mark": lambda text: "\ufeff" + text,
    "tabs": spaces_as("\t"),
    "no-break spaces": spaces_as("\xa0"),
    "no final newline": str.rstrip,
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "foreign comments": foreign_comments,
}
SAVED = {
    "UTF-16 from Windows": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: foreign_comments(text).encode("cp1252", "replace"),
    **{name: lambda text, change=change: change(text).encode() for name, change in TYPED.items()},
}


def sample(name):
    return (TESTS / SAMPLES[name][1]).read_text(encoding="utf-8")


def header(magic):
    return f"%%{magic} got --quiet " + ("--widths 1\n" if magic == "rule" else "-O0 --target interp\n")


def shown(result):
    """The text of what was read, but for the places that a trap's message names."""
    return re.sub(r'trap ".*"', "trap", getattr(result, "text", None) or str(result))


def parse(name, text):
    if name == "rule":
        return irnb.rule(text, widths=[1])
    return gpu.parse(text) if SAMPLES[name][0] == "kernel" else irnb.parse(text)


@pytest.fixture(scope="module")
def shell():
    with Shell() as running:
        yield running


@pytest.mark.parametrize("name", SAMPLES)
def test_files_and_texts_read_as_clean_ones(name, tmp_path):
    clean, expected = sample(name), shown(parse(name, sample(name)))
    path = tmp_path / "mes données (2)" / ("試験" + (TESTS / SAMPLES[name][1]).suffix.upper())
    path.parent.mkdir()
    load = {"rule": lambda path: parse(name, path.read_bytes()), "kernel": gpu.load}
    for way, save in SAVED.items():
        path.write_bytes(save(clean))
        assert shown(load.get(SAMPLES[name][0], irnb.load)(path)) == expected, way
    for way in ("tabs", "no-break spaces", "CR"):  # here the text must also show its format
        assert shown(parse(name, TYPED[way](clean))) == expected, way


@pytest.mark.parametrize("name", SAMPLES)
def test_cells_read_as_clean_ones(name, shell):
    cell = header(SAMPLES[name][0]) + sample(name)
    shell.run(cell).raise_error()
    expected = shown(shell.variables.pop("got"))
    for way in ("CRLF", "a byte-order mark", "tabs", "no-break spaces"):
        shell.run(TYPED[way](cell)).raise_error()
        assert shown(shell.variables.pop("got")) == expected, way


@pytest.mark.parametrize(
    "before", ["", "\n \n", "\n   ", "\t", "\ufeff", "\xa0\n\xa0", "# Euclid\n\n", "\r\n"]
)
def test_what_stands_before_the_magic_leaves_lines_right(before, shell):
    line = before.count("\n") + 10
    assert shell.error(before + header("ir") + GCD.replace("srem", "srme")).startswith(
        f"cell:{line}:8: unknown"
    )


@pytest.mark.parametrize("way", TYPED)
def test_a_run_line_is_never_passed_over(way, shell):
    assert "expected 7" in shell.error(header("ir") + TYPED[way](GCD.replace("== 6", "== 7")))


@pytest.mark.parametrize(
    "comment",
    ["// Run: f() == 2", "/* run: f() == 2 */", "//run：f() == 2\u200b", f"// run: f({' ' * 20_000}) == 2"],
)
def test_other_spellings_of_a_run_line(comment, shell):
    assert "expected 2" in shell.error(header("place") + "fn f() -> i32 { 1 } " + comment)


def test_llvms_own_run_lines_are_comments(shell):
    shell.run(header("ir") + "; RUN: opt -S < %s | FileCheck %s\n" + sample("llvm")).raise_error()


@pytest.mark.parametrize(
    ("magic", "text", "plain"),
    [
        ("ir", "const @s = “a”", '"'),
        ("ir", "func @f() –> i32 { ret 1 }", "-"),
        ("ir", "{ int32_t c = −1; l_1 = START(l_2); l_2 = RETURN(l_1, c); }", "-"),
        ("ir", "define i32 @f() { ret i32 –1 }", "-"),
        ("ir", GCD + "; run: gcd(48, –18)", "-"),
        ("place", "fn f() → i32 { 1 }", "->"),
        ("place", "fn f() { let x = 1； }", ";"),
        ("c", "/* é */ char c = ‘a’;", "'"),
        ("rule", "add(x, 0) ⇒ x", "=>"),
        ("kernel", "kernel k(x: f32[]) { x[0] = —1.0 }", "-"),
        ("kernel", "{“format”: 1}", '"'),
        ("ir –O1", GCD, "-"),
        ("ir m —static", GCD, "-"),
    ],
)
def test_typographic_marks_are_named(magic, text, plain, shell):
    assert re.search(f"hint: .*typographic .* for {plain}$", shell.error(f"%%{magic}\n{text}"), re.M)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_cell_under_the_wrong_magic_names_the_right_one(name, shell):
    right = SAMPLES[name][0]
    for magic in sorted({"ir", "c", "place", "rule", "kernel"} - {right}):
        if magic != "ir" or right not in ("c", "place"):  # %%ir tells these by their text
            message = shell.error(header(magic) + sample(name))
            assert message.endswith(f"start the cell with %%{right}") and message.count("cell:") == 1
    if name != "json":  # which Python reads
        shell.run(sample(name))
        assert f"its first line must be %%{right}" in shell.complained


@pytest.mark.parametrize("name", SAMPLES)
def test_what_came_along_with_a_copy_is_named(name):
    for cause, text in {
        "Markdown": f"```text\n{sample(name)}\n```\n",
        "cell magic": header(SAMPLES[name][0]) + sample(name),
        "colour codes": re.sub("^", "\x1b[0m", sample(name), flags=re.M),
    }.items():
        with pytest.raises(irnb.Error, match=cause):
            parse(name, text)


def test_text_and_paths_that_were_confused():
    with pytest.raises(irnb.Error, match="parse reads text"):
        irnb.load(GCD)
    with pytest.raises(irnb.Error, match=r"read it with irnb\.gpu\.parse"):
        irnb.parse(sample("kernel"))
    with pytest.raises(irnb.Error, match="name of a file"):
        irnb.parse("programs/gcd.ir")
    with pytest.raises(irnb.Error, match="P has no field c"):
        irnb.parse("struct P { a: i32 }\nfn f(p: P) -> i32 {\n    p.c\n}", "place")


def test_a_run_line_can_point_at_an_array(shell):
    text = header("c").replace("interp", "x86_64") + (
        "double dot(short *a, float *b, int n) { double s = 0; while (n--) s += a[n]++ * b[n]; return s; }\n"
    )
    shell.run(text + "// run: dot(i16[-2, 0xffff, 3], f32[0.5, 2, 1e2], 3) == 297").raise_error()
    assert "i32[1, 2, 3]" in shell.error("%%c\nvoid f(void *p) {}\n// run: f([1])")
    assert "cannot hold 65536" in shell.error(text + "// run: dot(i16[65536], f32[1], 1)")


@pytest.mark.parametrize(
    ("magic", "text", "cause"),
    [
        ("ir", "// Euclid\n" + GCD, "a comment starts with ;"),
        ("rule", "add(x, 0) => x  # plainly", "a comment starts with ;"),
        ("c", "# the answer\nint f(void) { return 42; }", "a comment starts with //"),
        ("c", "#include <iostream>\nint main() { std::cout << 1; }", "this is C++"),
        ("c", "static int f(void) { return 1; }\n// run: f()", "delete the word static"),
    ],
)
def test_habits_of_other_languages_are_named(magic, text, cause, shell):
    assert cause in shell.error(header(magic) + text)


def test_a_path_may_start_at_home(monkeypatch):
    monkeypatch.setenv("HOME", str(TESTS))
    assert "gcd" in irnb.load("~/programs/gcd.ir")


def test_options_as_people_type_them(shell):
    shown = shell.text("%%ir --passes ssa, dce --target interp --max-instructions 5e3 --view changes\n" + GCD)
    assert "dce" not in shell.variables
    assert shown == shell.text("%%ir --passes ssa,dce --target interp --view changes\n" + GCD)
    assert "write -O1" in shell.error("%%ir O1\n" + GCD)
