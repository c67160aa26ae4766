"""The questions that people bring to the explorer, asked of a C program in real JupyterLab."""

import re

from playwright.sync_api import expect

from tests.notebook.locators import PINNED, click_row, node, open_pane, pane, row, step_name, until
from tests.notebook.programs import PARTICLES

CELL = "%%c --target x86_64\n" + PARTICLES
SMALLEST_TEXT = "(texts) => Math.min(...texts.map((each) => 12 * each.getScreenCTM().a))"


def is_in_sight(grid, text):
    inner, outer = row(grid, text).bounding_box(), grid.bounding_box()
    return outer["y"] <= inner["y"] < outer["y"] + outer["height"] - 10


def test_from_the_first_screen_to_a_lines_history_and_on_past_a_restart(notebook):
    view = notebook.view(CELL)
    expect(pane(view, "Output")).to_contain_text("10 steps, total 800")
    tabs = view.locator(".irnb-toolbar .irnb-tab:visible")
    expect(tabs).to_have_text(["Source", "IR", "CFG", "History", "Assembly"])
    expect(view.locator(".irnb-phase-name")).to_contain_text(["clean-up", "inlining", "machine code"])
    source, ir = view.get_by_role("grid", name="source"), view.get_by_role("grid", name="instructions")
    until(lambda: is_in_sight(source, "int main"))
    view.get_by_label("function").select_option(label="@stretch")
    until(lambda: is_in_sight(source, "void stretch"))

    click_row(source, "in[i] * scale")
    history = pane(view, "History")
    expect(row(history, "may change what it reads")).to_contain_text("not hoisted")
    expect(history.get_by_role("grid", name="machine code left")).to_contain_text("pmulld")
    click_row(history, "the loop never writes")
    expect(step_name(view)).to_have_text("hoist")
    expect(view.get_by_label("function")).to_have_value("@main")
    expect(row(ir, "load @scale")).to_have_class(re.compile("irnb-removed.*irnb-pinned"))
    until(lambda: is_in_sight(ir, "load @scale"))
    until(lambda: is_in_sight(source, "in[i] * scale"))

    view.get_by_label("function").select_option(label="@energy")
    source.locator('[data-key="variable weight in energy"]').first.click()
    expect(history).to_contain_text("$weight lives in a register")
    click_row(open_pane(view, "Changes"), "the loop never writes")
    expect(row(source, "s->limit / 4")).to_have_class(PINNED)
    open_pane(view, "Changes")

    graph = open_pane(view, "CFG")
    click_row(source, "sum += square")
    expect(graph.locator(".irnb-node.irnb-pinned")).to_have_text([re.compile("for.body")])
    assert graph.locator(".irnb-name").evaluate_all(SMALLEST_TEXT) >= 10
    place = node(graph, "for.end:").get_attribute("transform")
    view.locator(".irnb-phase-passes").get_by_text("divide").click()
    expect(ir).to_contain_text("takes no division")
    expect(graph.locator("[aria-busy]")).to_have_count(0)
    expect(node(graph, "for.end:")).to_have_attribute("transform", place)

    view.get_by_label("profile").check()
    open_pane(view, "Assembly").get_by_label("registers").select_option("7")
    expect(pane(view, "Assembly").get_by_role("columnheader").last).to_have_text("runs")

    notebook._script("await panel.sessionContext.restartKernel()")
    notebook.wait_for_kernel()
    expect(open_pane(view, "Dominators")).to_contain_text("This needs the kernel")
    expect(view).not_to_contain_text("Cannot send")
    view = notebook.view(CELL, 0)
    expect(pane(view, "Assembly").get_by_label("registers")).to_have_value("7")
    expect(view.get_by_label("profile")).to_be_checked()
    expect(pane(view, "Dominators")).to_contain_text("frontier")


def test_many_functions_have_a_list_and_a_failure_comes_first(notebook):
    functions = [f"__attribute__((noinline)) int f{n}(int x) {{ return x / {n}; }}" for n in range(1, 15)]
    main = "int main(void) { int s = 0; for (int i = 0; i < 99; i++) s += f7(i); return s; }"
    view = notebook.view("\n".join(["%%c -O1 --target interp", *functions, main]))
    view.get_by_label("profile").check()
    expect(pane(view, "History")).to_contain_text("Line ")  # it has gone to the hottest
    view.get_by_label("function", exact=True).click()
    listed = view.get_by_role("grid", name="functions", exact=True)
    expect(listed.get_by_role("columnheader")).to_have_text(
        ["function", "as written", "optimized", "executed"]
    )
    expect(listed.locator(".irnb-rows .irnb-row").nth(1)).to_contain_text(re.compile("@f7|@main"))
    notebook.page.keyboard.type("f12\n")
    expect(pane(view, "IR")).to_contain_text("func @f12")
    expect(listed).to_be_hidden()

    view = notebook.view("%%c -O0 --target interp\nint main(void) { int a[2], i = 5; return a[i]; }")
    failure = view.locator(".irnb-failure")
    expect(failure).to_contain_text("is outside $a")
    assert failure.bounding_box()["y"] < view.bounding_box()["y"] + 5
