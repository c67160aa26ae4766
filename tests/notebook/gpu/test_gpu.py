"""`%%kernel` and its views."""

import re
from pathlib import Path

import numpy as np
import pytest

import irnb
from irnb import gpu
from irnb.notebook.gpu.explorer import PANES
from tests.gpu.examples import KERNELS, example

SAXPY = (KERNELS / "saxpy.kernel").read_text()
TILED = (
    KERNELS / "transpose_tiled.kernel"
).read_text() + "// run: transpose_tiled(32, range(1024), zeros(1024))"


def test_the_manuals_first_cell(shell):
    manual = (Path(__file__).parents[3] / "docs" / "kernels.md").read_text()
    cell, *_ = re.findall(r"```\w*\n(.*?)```", manual, re.DOTALL)
    text = shell.text(cell)
    assert "y = [12, 24, 36]" in text and text.count("same") == 2 and "1 sector a warp" in text
    assert shell.variables["saxpy"] == gpu.parse(SAXPY)


def test_run_lines_read_variables_and_a_wrong_one_fails_the_cell(shell):
    shell.variables["xs"] = np.arange(100, dtype=np.float32)
    cell = "%%kernel k --target interp --quiet\n" + SAXPY + "# run: saxpy[N](1, xs, zeros(100)) == xs"
    assert "cell:9:8: expected y[64] to be 64.0, but it is 0.0 (simulator, interp)" in shell.error(
        cell.replace("[N]", "[1]")
    )
    assert "k" not in shell.variables
    shell.text(cell.replace("[N]", "[2]"))
    assert "k" in shell.variables


@pytest.mark.parametrize(
    ("options", "last", "message"),
    [
        ("--passes lcim", "", "did you mean licm"),
        ("--target ptx", "", "does not run it"),
        ("--view wsgl", "", "did you mean wgsl"),
        ("--max-instructions 5", "", "raise --max-instructions"),
        ("", "// run: saxpy(1)", "takes 3 arguments"),
        ("", "// run: saxpy(1, zero(3), ys)", "did you mean zeros"),
        ("", "// run: saxpy(1, [1], [1]) == [1, 2]", "== has 2"),
        ("", "// run: saxpy(1, print('x'), [1])", "cannot be read"),
        ("", "kernel", "cell:9:1: expected the end of the text"),
    ],
)
def test_mistakes(shell, options, last, message):
    assert message in shell.error(f"%%kernel {options}\n{SAXPY}{last}")


def test_a_race_is_shown_in_place_of_the_targets(shell):
    text = shell.text("%%kernel\n" + TILED.replace("barrier()", ""))
    assert "data race on tile" in text and "not run" in text


def test_every_pane(shell):
    text = shell.text(f"%%kernel --view all --target simulator\n{TILED}")
    for part in ("mul_pow2", "@compute", "OpControlBarrier", "bar.sync", "@kernel.thread", "pad its rows"):
        assert part in text
    assert all(title in text for title, _ in PANES.values())
    assert re.search(r"32-way bank conflict +32-way bank conflict", text)


def test_show():
    case = example("transpose_naive")
    seen = gpu.simulate(case.kernel, case.buffers, case.workgroups)
    assert "1024 bytes move for the 128 wanted" in repr(irnb.show(seen))
    for subject in (case.kernel, gpu.audit(case.kernel)):
        assert "strided by a run-time value" in repr(irnb.show(subject))
    assert "loop_unroll" in repr(irnb.show(gpu.trace(case.kernel)))
    assert "threads in a workgroup: 256 of 128" in repr(irnb.show(gpu.spirv.audit(case.kernel)))


def test_clicking_an_access_draws_it(notebook):
    view = notebook.view(f"%%kernel --target simulator\n{TILED}")
    view.get_by_text("banks across").nth(1).wait_for()
    view.get_by_text("store b ×4", exact=True).click()
    view.get_by_text("128 bytes move for the 128 wanted").nth(1).wait_for()


def test_two_accesses_on_one_line_have_a_row_each(shell):
    text = shell.text("""%%kernel --view memory --target simulator
    kernel k(a: in f32[], b: out f32[]) workgroup(32) {
        b[local_id.x] = a[local_id.x] + a[local_id.x + 32]
    }""")
    assert len(re.findall(r"^\W*3 +load a ", text, re.MULTILINE)) == 2 and "×2" not in text, text
