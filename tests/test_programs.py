"""Each file under programs/ is run by its `run:` lines, after each pass and on each target."""

from pathlib import Path

import pytest

import irnb
from tests.support import check_runs

PROGRAMS = sorted((Path(__file__).parent / "programs").rglob("*.ir"))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_run_lines_hold(path):
    check_runs(path.read_text(encoding="utf-8"), pipelines=("O0", "O1", "O2", "float,gcm,out-of-ssa"))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_printing_then_parsing_changes_nothing(path):
    module = irnb.load(path)
    for each in [module, *(step.module for step in irnb.trace(module, "O2,out-of-ssa").steps)]:
        assert str(irnb.parse(str(each))) == str(each)
