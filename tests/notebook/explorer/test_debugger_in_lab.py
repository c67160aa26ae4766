"""The debugger pane, in real JupyterLab."""

from playwright.sync_api import expect

from tests.notebook.harness import program

CELL = (
    "%%ir -O0 --view debugger,cfg\n"
    + program("squares.ir").replace("sum = %d", "<b>$sum</b> = %d")
    + "; run: main()\n"
)


def test_step_back_break_and_finish(notebook):
    view = notebook.view(CELL)
    pane = view.locator('[data-pane="Debugger"]')
    status, code = pane.locator(".irnb-debugger [role=status]"), pane.get_by_label("code", exact=True)
    current, registers = code.locator(".irnb-current"), pane.get_by_label("registers", exact=True)
    step, proceed = pane.get_by_label("Step (→)"), pane.get_by_label("Run to a breakpoint")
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
    expect(pane).to_contain_text("✓ returned 285")

    pane.get_by_label("run", exact=True).select_option("main()")
    for target, register, flag in (("x86_64", "rip", "ZF"), ("aarch64", "pc", "V")):
        pane.get_by_label("on", exact=True).select_option(target)
        expect(registers).to_contain_text(register)
        expect(pane.get_by_label("flags")).to_contain_text(flag)
        proceed.click()
        expect(pane.get_by_label("output")).to_contain_text("<b>$sum</b> = 285")
        expect(code).to_contain_text("@main")
        pane.get_by_label("Step back").click()
        expect(pane.get_by_text("✓ returned 0")).to_be_hidden()
        expect(current).to_contain_text("ret")
        notebook.page.keyboard.press("ArrowLeft")
        expect(pane.get_by_label("stack")).to_contain_text("back to Python")
    pane.get_by_label("Restart").click()
    expect(pane.get_by_label("output")).to_be_hidden()
