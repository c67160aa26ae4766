"""The tutorials, copied out of the checkout, in a real kernel that has no system compiler."""

import re
import runpy
import shutil
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from nbclient import NotebookClient

import irnb
from tests.notebook.harness import ROOT, environment

FOLDER = ROOT / "notebooks"
TUTORIALS = sorted(path.name for path in FOLDER.glob("*.ipynb"))
COURSE, STUDIES = TUTORIALS[:11], TUTORIALS[11:]  # a study has no exercises
# What the prose says that the outputs will show, where that is up to the optimizer.
CLAIMS = {
    "01": [r"entry:\n(?: +%.*\n)*.*mul %scale, %scale", r"refuted(?s:.*)proved"],
    "02": [r"%n +next test\n%steps +test\n%t +next test"],
    "03": [r"always 0 +%mirrored", r"entry:.*\n(?: +%.*\n)*.*fsub %y, 0\.5"],
    "04": [
        r"other_field +loads: 0",
        r"same_field +loads: 1",
        r"\A(?!(?s:.*)64\] on line 4)(?s:.*)64\] on line 5",
    ],
    "05": [r"promised to true: proved.*\n.*refuted.*\n.*refuted", "widen-loads-wrongly is to blame", "bfi"],
    "06": [r"\[rdi \+ rsi\*8 \+ 16\]", "madd", r"lea(?s:.*)cmov(?s:.*)lsl #2(?s:.*)csel", r"%\w+.* stack"],
    "07": ["store b.*strided", "load tile.*32-way bank conflict", "data race"],
    "08": [r"xor %(h, %key|key, %h)", r"ret i8 %next +poison", "remember is to blame"],
    "09": ["wrong results: 0", "All results agree"],
    "10": [r"\d+ words\nreport.txt: the \d+", r"words +x86_64 +O2 +\d", r"\d+ .*same\(each->word"],
    "11": [
        r"and then 4 iterations at a time, after a check",
        r"needs `h`.*\n.*constant step.*\n.*would cost",
    ],
    "12": [r"went wrong; the passes changed [1-9]", r"x86_64 +unswitched +0\.[0-8]\d+×"],
    "13": [
        r"@mix\(%\S+, 7\) +; the policy(?s:.*)@mix\(%\S+, 6\) +; not inlined",
        r"none of 2 programs went wrong(?s:.*)none of 1 programs? went wrong",
        r"always +\d+ instructions +\d{4} bytes\nmine +\d+ instructions +\d{3} bytes",
    ],
    "14": ["are both in rax", "went wrong; the passes changed 2", r"x86_64 +colouring +\d\.\d+×"],
    "15": [
        r"went wrong; the passes changed [2-9]",
        r"x86_64 +interchanged +(1\.|0\.9[5-9])\S+ +0\.\S+ +0\.[01]",
    ],
    "16": [
        r"=> add\(.*xor.*\s+It saves [\d,]+ instructions; proved",
        r"mul\(x, C\).*\s+It saves",
        r"x86_64 +discovered +0\.[0-8]",
        r"xor %[ab], %[ab]",
    ],
}


def tagged(book, tag):
    return [cell for cell in book.cells if tag in cell.metadata.get("tags", ())]


def printed(cell):
    return "".join(output.text for output in cell.outputs if output.output_type == "stream")


@pytest.mark.parametrize("name", TUTORIALS)
def test_it_runs_and_each_check_rejects_the_starter_and_accepts_the_answer(name, tmp_path, monkeypatch):
    for variable, value in (environment(tmp_path) | {"PATH": str(Path(sys.executable).parent)}).items():
        monkeypatch.setenv(variable, value)
    shutil.copytree(FOLDER, tmp_path / "course")
    book = nbformat.read(tmp_path / "course" / name, 4)
    checks, again = tagged(book, "check"), []
    assert len(tagged(book, "exercise")) == len(checks) == (2 if name in COURSE else 0)
    for answer, check in zip(tagged(book, "answer"), checks, strict=True):
        code = re.search(r"```\w*\n(.*)\n```", answer.source, re.DOTALL)[1]
        again.append(nbformat.v4.new_code_cell(check.source))
        book.cells += [nbformat.v4.new_code_cell(code), again[-1]]

    where = {"metadata": {"path": tmp_path / "course"}}
    NotebookClient(book, timeout=600, store_widget_state=False, resources=where).execute()

    assert [printed(cell)[:10] for cell in checks] == ["✗ Not yet:"] * len(checks), list(map(printed, checks))
    assert [printed(cell)[:8] for cell in again] == ["✓ Right."] * len(checks), list(map(printed, again))
    for cell in (cell for cell in book.cells if cell.cell_type == "code"):
        kinds = [output.get("name", output.output_type) for output in cell.outputs]
        assert "stderr" not in kinds, printed(cell)
        assert ("error" in kinds) == (cell in tagged(book, "raises-exception")), cell.source
    outputs = [output for cell in book.cells for output in cell.get("outputs", ())]
    shown = "".join(each.get("text") or each.get("data", {}).get("text/plain", "") + "\n" for each in outputs)
    assert [claim for claim in CLAIMS[name[:2]] if not re.search(claim, shown)] == []


def test_they_are_small_and_linked_and_only_the_tour_has_outputs():
    listed = re.findall(r"notebooks/(\S+\.ipynb)", (ROOT / "docs/tutorials.md").read_text(encoding="utf-8"))
    assert sorted(set(listed)) == TUTORIALS
    for name in TUTORIALS:
        book, is_tour = nbformat.read(FOLDER / name, 4), name == TUTORIALS[0]
        nbformat.validate(book)
        assert (FOLDER / name).stat().st_size < (250_000 if is_tour else 20_000)
        outputs = [output for cell in book.cells for output in cell.get("outputs", ())]
        assert bool(outputs) == is_tour
        # GitHub runs no script, and shows no widget.
        assert {kind for output in outputs for kind in output.get("data", ())} <= {"image/png", "text/plain"}
        links = re.findall(
            r"\]\((\S+\.ipynb)\)", "\n".join(c.source for c in book.cells if c.cell_type != "code")
        )
        assert set(links) >= set(COURSE[1:]) if is_tour else set(links) <= set(TUTORIALS)


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_is_short_and_uses_only_public_names(name):
    cells = [cell.source for cell in nbformat.read(FOLDER / name, 4).cells if cell.cell_type == "code"]
    code = "\n".join(cells)
    assert len([line for line in code.splitlines() if line.strip()]) < 80
    assert set(re.findall(r"\birnb\.(\w+)", code)) <= {*irnb.__all__, "ir", "analysis"}
    assert not re.search(r"\w\._\w", code)
    for package, names in re.findall(r"^from (irnb\S*) import (\([^)]*|.*)", code, re.M):
        assert set(re.findall(r"\w+", names)) <= set(import_module(package).__all__)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("programs/*.c")), ids=lambda path: path.stem)
def test_the_programs_of_the_study_are_right(shell, path):
    assert re.search(r"✓ +\w+\(.*\) == ", shell.text("%%c -O0 --target x86_64\n" + path.read_text()))


def ir(signature, *lines):
    return irnb.parse("\n".join([f"func {signature} {{", *lines, "}"]))


FROZEN_SWAP = [
    *("%safe = freeze %pair", "%whole: i16 = bitcast %safe", "%turned = bswap %whole"),
    *("%swapped: b16 = bitcast %turned", "ret %swapped"),
]


def place(text):
    return irnb.parse(text, "place")


@pytest.mark.parametrize(
    ("check", "answer", "complaint"),
    [
        ("collatz", lambda: [ir("@step(%n: i64) -> i64", "a:", "jmp b", "b:", "jmp b")], "budget"),
        ("collatz", lambda: [ir("@other() -> i64", "ret 0")], "step"),
        ("few_passes", lambda: [None, ["O2"]], "not the name of a single pass"),
        ("frontier", lambda: [lambda graph, block: None], "TypeError"),
        ("ssa_fib", lambda: [ir("@fib(%n: i64) -> i64", "ret %n")], "fib(2) gives 2, and should give 1"),
        ("optimism", lambda: [ir("@f(%n: i32) -> i32", "ret %n")], "not always return the same"),
        (
            "no_store_in_loop",
            lambda: [place("fn add_up(total: *i32, data: *[i32; 100]) { *total = 338350; }")],
            "*total is 338350",
        ),
        (
            "no_bounds_check",
            lambda: [
                place("fn lookup(borrow t: [i32; 16], h: i32) -> i32 { t[if h < 0 { 0 } else { h % 16 }] }")
            ],
            "the hash -1 selects slot 0",
        ),
        ("swap", lambda: [ir("@swap(%pair: b16) -> b16", "ret %pair")], "bit 8 of the result is poison"),
        ("swap", lambda: [ir("@swap(%pair: b16) -> b16", *FROZEN_SWAP)], "bit 0 is poison and the rest"),
        ("no_spills", lambda: [ir("@f(%x: i64, %y: i64) -> i64", "ret %x")], "should give"),
        ("halve", lambda: [irnb.rule("udiv(x, 2) => lshr(x, 1)")], "still has sdiv"),
        ("store_forwarding", lambda: [irnb.function_pass(lambda func: None)], "no longer removed"),
        ("better_order", lambda: [{}, ["O2"]], "use each of these once"),
    ],
)
def test_a_check_explains_a_wrong_answer_or_a_shortcut(check, answer, complaint, capsys):
    runpy.run_path(FOLDER / "checks.py")[check](*answer())
    said = capsys.readouterr().out
    assert said.startswith("✗ Not yet:") and complaint in said


@pytest.mark.parametrize(
    ("answer", "broken", "check"),
    [
        ("%%ir guess --quiet\nfunc @mystery() {\n ret\n}", "%%ir guess --quiet\nfunc @", "mystery(guess)"),
        ('order = ["dce"]', 'order = ["dce"', "better_order({}, order)"),
    ],
)
def test_a_check_does_not_judge_the_answer_before_a_cell_that_failed(shell, capsys, answer, broken, check):
    shell.variables["checks"] = SimpleNamespace(**runpy.run_path(FOLDER / "checks.py"))
    for cell, is_refused in ((answer, False), (broken, True), (answer, False)):
        shell.ipython.run_cell(cell, store_history=True)
        capsys.readouterr()
        shell.ipython.run_cell(f"checks.{check}", store_history=True)
        assert ("has failed" in capsys.readouterr().out) == is_refused
