"""The manual's examples run, and it names all that is public."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import irnb
import irnb.analysis
import irnb.gpu
import irnb.ir
import irnb_widgets
from irnb.driver.table import BACK_END, PASSES
from irnb.ir.text.reference import reference_page
from tests.notebook.harness import Shell
from tests.support import check_runs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.DOTALL)
PROGRAM = '#include <stdio.h>\nint main(int argc, char **argv) { printf("%d\\n", argc); }\n'

on_every_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """A notebook as the README leaves it, in a folder with the files that the examples name."""
    for folder in ("tests/programs", "benchmarks/programs", "notebooks/words"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "prog.c").write_text(PROGRAM)
    (tmp_path / "prog.ll").write_text("define i32 @main(i32 %argc, ptr %argv) { ret i32 0 }")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}:{ROOT / 'widgets'}")
    monkeypatch.setenv("MPLBACKEND", "agg")
    with Shell() as shell:
        shell.variables["m"] = irnb.parse(re.search(r"%%ir m\n([^`]*)", page("README.md"))[1])
        yield shell


def run_session(text):
    """Lines that start with `$ `. What follows one, if anything, is what it prints."""
    for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        script = f'irnb() {{ {shlex.quote(sys.executable)} -m irnb "$@"; }}; {command}'
        done = subprocess.run(script, shell=True, capture_output=True, text=True, timeout=300, input="")
        assert done.returncode == 0, f"{command}: {done.stderr}"
        assert done.stdout == expected or not expected, command


@on_every_page
def test_the_examples_run(path, reader):
    """A block marked `text` is a synopsis or a picture, and one marked `sh` sets up the project."""
    for kind, text in BLOCK.findall(page(path)):
        if kind == "python" or (not kind and text.startswith("%%")):
            reader.run(text).raise_error()
        elif text.startswith("$ "):
            run_session(text)
        elif kind not in ("text", "sh"):
            assert "run:" in text, f"this block is neither run nor marked as text:\n{text}"
            check_runs(text, pipelines=["O2"])


def test_the_opcode_reference_is_up_to_date():
    assert page("docs/opcodes.md") == reference_page()


def test_every_pass_is_in_the_manual():
    names = [*PASSES, *(step.name for step in BACK_END)]
    assert [name for name in names if f"| `{name}` |" not in page("docs/passes.md")] == []


def test_the_walk_from_text_to_bytes_shows_real_output():
    text = page("docs/architecture.md")
    module = irnb.parse(re.search(r'irnb.parse\("""(.*?)"""', text, re.DOTALL)[1])
    steps = irnb.trace(module, "O2", target="aarch64").steps
    listings = re.findall(r"^```text\n; after (\S+)\n(.*?)\n```", text, re.M | re.DOTALL)
    assert listings
    for name, listing in listings:
        assert listing in str(next(step.module for step in steps if step.name == name))


@on_every_page
def test_the_source_files_that_a_page_names_exist(path):
    recipes = {"passes/scalar/doubling.py"}  # the reader is to write it
    named = set(re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", page(path))) - recipes
    in_source = [name for name in named if name.endswith(".py") or name.startswith("irnb/")]
    assert [
        name for name in in_source if not (ROOT / name).exists() and not (ROOT / "irnb" / name).exists()
    ] == []


@pytest.mark.parametrize(
    ("package", "name"),
    [
        (irnb, "python"),
        (irnb.ir, "python editing"),
        (irnb.analysis, "analysis"),
        (irnb.gpu, "kernels"),
        (irnb_widgets, "notebook"),
    ],
)
def test_every_public_name_is_in_the_manual(package, name):
    text = "".join(page(f"docs/{each}.md") for each in name.split())
    code = " ".join(re.findall(r"```.*?```|`[^`\n]*`", text, re.DOTALL))
    assert sorted(set(package.__all__) - set(re.findall(r"\w+", code))) == []


def test_the_readme_lists_every_page():
    assert [path.name for path in PAGES[1:] if f"(docs/{path.name})" not in page("README.md")] == []


@on_every_page
def test_links_lead_somewhere(path):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page(path), flags=re.DOTALL)
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", page(linked), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
