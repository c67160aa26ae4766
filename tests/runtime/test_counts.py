"""Instruction counts and profiles, against a unicorn hook on every instruction of the plain code."""

import contextlib
import re
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
import unicorn

import irnb
from irnb.runtime.calling import PythonCall
from irnb.runtime.emulator import pages
from irnb.runtime.emulator.execution import IMAGE_BASE, Emulator
from irnb.runtime.engines import host_target
from irnb.runtime.process import Exit, Limits
from irnb.runtime.profile import profile
from tests.support import TARGETS

SQUARES = Path(__file__).parents[1] / "programs" / "squares.ir"
CONTROL = Path(__file__).parent / "c" / "control.c"


@cache
def built(path, pipeline, target):
    return irnb.compile(irnb.optimize(irnb.load(path, target=target), pipeline), target)


def hooked(executable, argv):
    """How often each offset into the code ran."""
    image, seen = executable._image, Counter()
    machine = Emulator(executable._module, executable._target, image, Limits())

    def note(_, address, __, ___):
        seen[address - IMAGE_BASE] += 1

    machine.engine.hook_add(
        unicorn.UC_HOOK_CODE, note, begin=IMAGE_BASE, end=IMAGE_BASE + image.code_size - 1
    )
    machine.begin("main", PythonCall(machine, "main", (), argv).data)
    with contextlib.suppress(Exit):
        machine.resume()
    return seen


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("path", "pipeline", "argv"), [(SQUARES, "O0", None), (CONTROL, "O2", ["ab"])])
def test_counts_are_those_of_the_plain_code(path, pipeline, argv, target):
    executable = built(path, pipeline, target)
    seen, found = hooked(executable, argv), profile(executable, "main", argv=argv)
    assert executable.run("main", argv=argv).instructions == found.result.instructions == seen.total() > 50
    for code in executable._codes:
        start = executable._image.functions[code.name]
        assert found.lines[code.name] == [seen[start + line.offset] for line in code.lines]


@pytest.mark.parametrize("pipeline", ["O0", "float"])
def test_the_interpreters_profile(pipeline):
    module = irnb.optimize(irnb.load(SQUARES), pipeline)
    found = profile(module, "squares", [10])
    assert found.blocks == {"squares": {"entry": 1, "loop": 11, "body": 10, "done": 1}, "main": {}}
    counts = {
        i.reg.name: found.instructions["squares"][i.id] for i in module["squares"].instructions() if i.result
    }
    assert counts == {"i": 11, "sum": 11, "more": 11, "square": 10, "total": 10, "next": 10}
    assert found.source.total() == found.result.instructions == 1 + 4 * 11 + 4 * 10 + 1


def test_the_page_hook_in_python_serves_as_well(monkeypatch):
    executable = built(CONTROL, "O2", "x86_64")
    expected = executable.run("main", argv=["ab"])
    monkeypatch.setattr(pages, "_host_code", lambda: None)
    assert executable.run("main", argv=["ab"]) == expected


@pytest.mark.skipif(host_target() != "x86_64" or sys.platform != "linux", reason="the hook is x86_64 code")
def test_the_page_hook_in_host_code_needs_a_tested_unicorn_and_is_never_writable(monkeypatch):
    address = pages._address(pages._host_code())
    rows = [re.split("[- ]", row, maxsplit=2) for row in Path("/proc/self/maps").read_text().splitlines()]
    assert [rest[:3] for start, end, rest in rows if int(start, 16) <= address < int(end, 16)] == ["r-x"]
    monkeypatch.setattr(unicorn, "__version__", "2.99.0")
    assert pages._host_code.__wrapped__() is None
