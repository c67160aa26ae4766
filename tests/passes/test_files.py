"""Each .ir or .c file in this folder and below tests the passes that its `passes:` lines name.

Its `check:` lines (see tests/filecheck.py) must match what the passes print. Its `run:` lines must hold
after each pass on the interpreter, and at the end on each target.
"""

from pathlib import Path

import pytest

import irnb
from tests.filecheck import match, read_sections
from tests.support import check_runs

HERE = Path(__file__).parent
FILES = sorted([*HERE.rglob("*.ir"), *HERE.rglob("*.c")])


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.relative_to(HERE).as_posix())
def test_file(path):
    text, language = path.read_text(encoding="utf-8"), path.suffix[1:]
    sections, has_runs = read_sections(text), "run:" in text
    assert sections, "the file has no `passes:` line"
    module = irnb.parse(text, language)
    for section in sections:
        assert section.checks or has_runs, f"nothing is checked after {section.passes}"
        match(section.checks, str(irnb.trace(module, section.passes).module))
    if has_runs:
        check_runs(text, language, [section.passes for section in sections])
