"""How soon a cell's view is visible in real JupyterLab, how much it saves, and whether it leaks.

    python -m benchmarks.explorer [--folder DIR]

It needs Chromium and the test extra. Lua's sources are fetched as in `benchmarks.projects`, and stay
in DIR for the next run. Times are wall-clock, so run it on a quiet machine.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.projects import LUA, NOT_IN_LUA, sources
from tests.notebook.harness import Lab, Notebook
from tests.notebook.locators import click_row
from tests.notebook.programs import chain_of_loops

# From the command that runs the cell to the frame after the live view has a graph in it, or its source.
TIME_CELL = """
book.activeCellIndex = argument;
const old = book.activeCell.node.querySelector(".irnb-live .irnb"), start = performance.now();
const frame = () => new Promise(requestAnimationFrame);
const running = app.commands.execute("notebook:run-cell");
const isShown = (view) => view && view !== old && view.querySelector('.irnb-node, [aria-label="source"]');
while (!isShown(book.activeCell.node.querySelector(".irnb-live .irnb"))) await frame();
await frame();
const seconds = (performance.now() - start) / 1000;
await running;
return seconds;
"""


def seconds_until_visible(notebook: Notebook, index: int) -> float:
    return notebook._script(TIME_CELL, index)


def small_cell(lab: Lab, notebook: Notebook) -> None:
    text = chain_of_loops(3, 26)
    size = notebook.python(f"__import__('irnb').parse({text!r}).size()")
    index = notebook.add("%%ir -O2\n" + text)
    times = []
    for edit in range(10):  # each run has another constant, so that no cache holds the function
        notebook.edit(index, "%%ir -O2\n" + text.replace("and %x, 3", f"and %x, {3 + edit}", 1))
        times.append(seconds_until_visible(notebook, index))
    cold, *warm = times
    notebook.command("docmanager:save")
    saved = json.loads((lab.files / "shared.ipynb").read_text())["cells"][index]["outputs"]
    state = notebook.python("__import__('ipywidgets').Widget.get_manager_state()")
    print(f"%%ir -O2, {size} instructions, one run line")
    print(f"  visible: {statistics.median(warm):.2f} s warm (median of {len(warm)}), {cold:.2f} s at first")
    print(f"  saved: {kilobytes(saved)} kB, and {kilobytes(state)} kB more if widget state is saved too")


def large_function(notebook: Notebook) -> None:
    index = notebook.add("view = irnb.show(trace, view='ir,cfg,asm'); view")
    setup = f"""
import time, irnb
module = irnb.parse({chain_of_loops(334, 23)!r})
start = time.perf_counter()
trace = irnb.trace(module, "O2")
for target in ("x86_64", "aarch64"):
    irnb.compile(trace.module, target)
compiling = time.perf_counter() - start"""
    notebook.python(f"exec({setup!r}, globals())")
    size, blocks, compiling = notebook.python("[module.size(), len(module['f'].blocks), compiling]")
    seconds = seconds_until_visible(notebook, index)
    print(f"irnb.show of an O2 trace, {size:,} instructions in {blocks:,} blocks")
    print(f"  visible: {seconds:.2f} s, after {compiling:.2f} s of optimizing and compiling for two targets")
    view = notebook.cell(index).locator(".irnb-live .irnb")
    start = time.perf_counter()
    view.locator(".irnb-stop:not(.irnb-idle)").nth(1).click()
    view.locator(".irnb-row.irnb-added, .irnb-row.irnb-removed").first.wait_for()
    print(f"  the diff of a pass: {time.perf_counter() - start:.2f} s")


def large_module(notebook: Notebook, paths: list[Path], function: str, line: str) -> None:
    """`line` is the text of one in `function`, whose history is asked for."""
    setup = f"import irnb; trace = irnb.trace(irnb.load({list(map(str, paths))!r}, cflags=['-std=c99']))"
    notebook.python(f"exec({setup!r}, globals())")
    size, count = notebook.python("[trace.original.size(), len(list(trace.original))]")
    index = notebook.add("irnb.show(trace, view='source,ir,history')")
    print(f"irnb.show of an O2 trace, {size:,} instructions in {count:,} functions")
    print(f"  visible: {seconds_until_visible(notebook, index):.2f} s")
    view, start = notebook.cell(index).locator(".irnb-live .irnb"), time.perf_counter()
    view.get_by_label("function", exact=True).click()
    view.get_by_role("grid", name="functions").wait_for()
    notebook.page.keyboard.type(f"@{function}\n")
    view.get_by_role("grid", name="instructions").get_by_text(f"@{function}").first.wait_for()
    print(f"  finding and opening {function}: {time.perf_counter() - start:.2f} s")
    start = time.perf_counter()
    click_row(view.get_by_role("grid", name="source"), line)
    view.get_by_role("grid", name="history").wait_for()
    print(f"  the first history of a line: {time.perf_counter() - start:.2f} s")


def reruns(notebook: Notebook, count: int = 200) -> None:
    index = notebook.add("%%ir -O1 --target interp\n" + chain_of_loops(1, 1))
    notebook.python("exec('import gc, psutil, ipywidgets', globals())")

    def census() -> list[int]:
        widgets = notebook.python("len(ipywidgets.widgets.widget._instances)")
        resident = notebook.python("(gc.collect(), psutil.Process().memory_info().rss)[1]")
        return [widgets, notebook.page.locator("style").count(), resident]

    seconds_until_visible(notebook, index)
    before = census()
    for _ in range(count):
        seconds_until_visible(notebook, index)
    widgets, styles, resident = (new - old for old, new in zip(before, census(), strict=True))
    print(
        f"{count} runs of a cell: {widgets} more widgets, {styles} more styles, {resident / 1e6:.1f} MB more"
    )


def kilobytes(data: object) -> int:
    return round(len(json.dumps(data)) / 1000)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--folder", type=Path)
    cache = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        notebook = lab.notebook
        small_cell(lab, notebook)
        notebook.reset()
        reruns(notebook)
        notebook.reset()
        large_function(notebook)
        notebook.reset()
        lua = sources(cache or Path(folder), *LUA, "lua")
        paths = [path.resolve() for path in sorted(lua.glob("*.c")) if path.name not in NOT_IN_LUA]
        large_module(notebook, paths, "luaS_hashlongstr", "ts->hash = luaS_hash(")
        assert notebook.complaints == [], notebook.complaints


if __name__ == "__main__":
    main()
