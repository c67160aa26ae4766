"""The debugger and the profile, in real JupyterLab."""

import re

from playwright.sync_api import expect

from tests.notebook.harness import ROOT, program
from tests.notebook.locators import PINNED, click_row, open_pane, pane, row

CELL = (
    "%%ir -O0 --view debugger,cfg\n"
    + program("squares.ir").replace("sum = %d", "<b>$sum</b> = %d")
    + "; run: main()\n"
)


def test_step_back_break_and_finish(notebook):
    view = notebook.view(CELL)
    debugger = view.locator('[data-pane="Debugger"]')
    status, code = debugger.locator(".irnb-debugger [role=status]"), debugger.get_by_label("code", exact=True)
    current, registers = code.locator(".irnb-current"), debugger.get_by_label("registers", exact=True)
    step, proceed = debugger.get_by_label("Step (→)"), debugger.get_by_label("Run to a breakpoint")
    expect(status).to_have_text("squares(10) · 0 instructions executed")

    step.click()
    notebook.page.keyboard.press("ArrowRight")
    expect(current).to_contain_text("%more = slt")
    expect(registers.locator(".irnb-changed")).to_have_count(2)
    expect(view.locator('[data-pane="CFG"] .irnb-pinned').first).to_be_visible()
    notebook.page.keyboard.press("ArrowLeft")
    expect(current).to_contain_text("%i: i32 = phi")

    gutter = code.get_by_role("row").filter(has_text="%next = add").get_by_role("gridcell").first
    gutter.click()
    expect(gutter).to_have_text("●")
    for executed in (7, 15, 23):
        proceed.click()
        expect(status).to_contain_text(f"· {executed} instructions")
    expect(registers.locator(".irnb-changed").filter(has_text="%total")).to_contain_text("5")
    notebook.page.keyboard.press("b")
    expect(gutter).to_have_text("")
    notebook.page.keyboard.press("c")
    expect(debugger).to_contain_text("✓ returned 285")

    debugger.get_by_label("run", exact=True).select_option("main()")
    for target, register, flag in (("x86_64", "rip", "ZF"), ("aarch64", "pc", "V")):
        debugger.get_by_label("on", exact=True).select_option(target)
        expect(registers).to_contain_text(register)
        expect(debugger.get_by_label("flags")).to_contain_text(flag)
        proceed.click()
        expect(debugger.get_by_label("output")).to_contain_text("<b>$sum</b> = 285")
        expect(code).to_contain_text("@main")
        debugger.get_by_label("Step back").click()
        expect(debugger.get_by_text("✓ returned 0")).to_be_hidden()
        expect(current).to_contain_text("ret")
        notebook.page.keyboard.press("ArrowLeft")
        expect(debugger.get_by_label("stack")).to_contain_text("back to Python")
    debugger.get_by_label("Restart").click()
    expect(debugger.get_by_label("output")).to_be_hidden()


def test_variables_and_hot_spots_of_a_c_program(notebook):
    source = (ROOT / "tests" / "runtime" / "debugged" / "points.c").read_text()
    view = notebook.view("%%c --target x86_64 --view source,debugger\n" + source)
    debugger = pane(view, "Debugger")
    code, variables = debugger.get_by_label("code", exact=True), debugger.get_by_label("variables")
    current, proceed = code.locator(".irnb-current"), debugger.get_by_label("Run to a breakpoint")
    expect(current).to_contain_text("strcpy")
    row(code, "int d = distance").get_by_role("gridcell").first.click()
    proceed.click()
    expect(row(variables, "origin")).to_contain_text("{x: 1, y: 1}")
    row(variables, "list").click()
    expect(row(variables, ".kind")).to_have_text(re.compile("LARGE.*enum kind"))
    expect(variables.locator(".irnb-changed", has_text="list")).to_have_count(0)  # opening changes nothing
    proceed.click()
    expect(variables.locator(".irnb-changed", has_text="total")).to_contain_text("29.0")
    notebook.page.keyboard.press("i")
    expect(current).to_contain_text("asked++")
    expect(row(variables, "asked")).to_contain_text("1")
    notebook.page.keyboard.press("ArrowLeft")
    expect(current).to_contain_text("int d = distance")

    # In the optimized code, a line of an inlined function still stops the run.
    row(code, "int d = distance").get_by_role("gridcell").first.click()
    row(code, "return v * v").get_by_role("gridcell").first.click()
    debugger.get_by_label("on", exact=True).select_option("x86_64")
    expect(debugger).to_contain_text("few values are certain")
    proceed.click()
    expect(row(variables, "square()")).to_contain_text("inlined into")
    expect(debugger.get_by_role("status")).to_contain_text("of square")
    expect(variables).to_contain_text("optimized out")
    open_pane(view, "Debugger")

    view.get_by_label("function", exact=True).select_option("@push")
    view.get_by_label("profile", exact=True).check()
    profile, results = pane(view, "Hot spots"), view.get_by_label("results")
    hottest = profile.get_by_label("hottest lines").locator(".irnb-rows .irnb-row").first
    expect(hottest).to_have_class(PINNED)
    expect(pane(view, "Source").locator(".irnb-row.irnb-pinned")).to_contain_text(
        hottest.get_by_role("gridcell").last.inner_text()
    )
    expect(view.get_by_label("function", exact=True)).not_to_have_value("@push")

    before = re.search(r"([\d,]+) instructions on", profile.inner_text())[1]
    expect(results).to_contain_text(before)
    profile.get_by_label("registers", exact=True).select_option("5")
    expect(profile).not_to_contain_text(f"{before} instructions on")
    expect(results).to_contain_text(re.search(r"([\d,]+) instructions on", profile.inner_text())[1])
    click_row(profile.get_by_label("hottest functions"), "@mix")
    assembly, registers = open_pane(view, "Assembly"), open_pane(view, "Registers")
    click_row(profile.get_by_label("x86_64 spills"), re.compile(r"^[a-f] %"))
    move = (
        assembly.locator(".irnb-row.irnb-pinned", has_text="; spill")
        .first.get_by_role("gridcell")
        .first.inner_text()
    )
    notebook.page.keyboard.press("Escape")
    expect(registers.locator(".irnb-row.irnb-pinned")).to_have_count(0)
    click_row(assembly, move.strip())
    expect(registers.get_by_label("x86_64 spills").locator(".irnb-row.irnb-pinned")).to_have_text(
        re.compile(r"sp\+\d+.*live")
    )
    expect(registers.get_by_label("live intervals").locator(".irnb-row.irnb-pinned")).to_contain_text("stack")
    expect(pane(view, "Source").locator("span.irnb-pinned").first).to_have_text(re.compile("^[a-f]$"))
