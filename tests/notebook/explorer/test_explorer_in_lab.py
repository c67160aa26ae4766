"""The explorer, driven in real JupyterLab. Each test also fails on a console error or an outside request."""

import re

import pytest
from playwright.sync_api import expect

from tests.notebook.harness import program
from tests.notebook.locators import LIT, PINNED, click_row, node, open_pane, pane, row, step_name, until
from tests.notebook.programs import FOLDS, HOSTILE, WITH_HOSTILE_NAMES, chain_of_loops, many_values

GCD = program("gcd.ir")


def show(notebook, text, expression):
    return notebook.view(f"import irnb\nm = irnb.parse({text!r})\nview = {expression}\nview")


def transform(view):
    """The x and y of the graph's pan, and its zoom."""
    text = view.locator(".irnb-canvas > g").first.get_attribute("transform")
    return [float(number) for number in re.findall(r"-?[\d.]+(?:e-?\d+)?", text)]


def test_gcd_shows_table_graph_assembly_and_six_and_then_its_back_end(notebook):
    view = notebook.view("%%ir\n" + GCD)
    results = view.get_by_role("grid", name="results")
    expect(results.get_by_role("columnheader")).to_have_text(["run", "interpreter", "x86_64", "aarch64"])
    expect(row(results, "gcd(48, 18)").get_by_role("gridcell")).to_have_text(
        ["gcd(48, 18) == 6", *[re.compile(r"^6 \(\d+ instrs\)$")] * 3]
    )
    expect(row(pane(view, "IR"), "srem")).to_be_visible()
    expect(node(view, "entry:")).to_be_visible()
    expect(view.locator(".irnb-cluster")).to_contain_text("loop at")
    for kind in ("true", "false", "back"):
        expect(view.locator(f".irnb-edge.irnb-{kind}").first).to_contain_text(kind)
    expect(view.get_by_role("grid", name="x86_64 assembly")).to_contain_text("idiv")
    expect(view.get_by_role("grid", name="aarch64 assembly")).to_contain_text("sdiv")
    expect(notebook.cell(0).locator("[data-irnb-saved]")).to_be_hidden()

    view.get_by_label("select", exact=True).click()
    expect(pane(view, "IR")).to_contain_text("idiv %b")
    expect(view.locator(".irnb-summary")).to_contain_text("→ 17 instructions")
    view.locator(".irnb-phase-passes").get_by_text("layout").click()
    expect(pane(view, "IR").locator(".irnb-removed").first).to_be_visible()
    expect(node(view, "step:")).to_contain_text("idiv")


def test_pointing_lights_relatives_in_every_pane(notebook):
    view = notebook.view("%%ir -O1 --view source,ir,cfg,sea,asm\n" + GCD)
    relatives = [
        row(pane(view, "Source"), "srem"),
        row(pane(view, "IR"), "srem"),
        pane(view, "CFG").locator(".irnb-line", has_text="srem"),
        pane(view, "Sea").locator(".irnb-node", has_text="srem"),
        row(view, "idiv"),
        row(view, "msub"),
    ]
    for pointed in relatives:
        pointed.hover(position={"x": 5, "y": 8})
        for each in relatives:
            expect(each).to_have_class(LIT)
        expect(row(pane(view, "IR"), "ret")).not_to_have_class(LIT)
    expect(node(pane(view, "CFG"), "step:")).to_have_class(LIT)
    view.locator(".irnb-toolbar").hover()
    expect(view.locator(".irnb-lit")).to_have_count(0)


def test_the_selection_is_a_trait_and_views_compose(notebook):
    views = notebook.view(
        f"import irnb, ipywidgets, irnb_widgets\nview, seen = irnb.show(irnb.parse({GCD!r})), []\n"
        "view.observe(lambda change: seen.append(change.new), 'selection')\n"
        "table = irnb_widgets.Table(['block'], [['step'], ['done']], ['step:', 'done:'])\n"
        "ipywidgets.link((table, 'selection'), (view, 'selection'))\nipywidgets.HBox([view, table])"
    )
    expect(views).to_have_count(2)
    view, table = views.nth(0), views.nth(1)
    assert view.bounding_box()["x"] + view.bounding_box()["width"] <= table.bounding_box()["x"] + 1
    pane(view, "IR").locator('[data-key="%r"]').first.click()
    until(lambda: notebook.python("seen") == ["%r"])
    expect(row(pane(view, "IR"), "copy %r").locator('[data-key="%r"]')).to_have_class(PINNED)
    click_row(table, "done")
    expect(node(view, "done:")).to_have_class(PINNED)
    notebook.run("view.selection = 'line 9'; view.state = {**view.state, 'panes': ['ir', 'dom']}")
    expect(row(pane(view, "IR"), "srem")).to_have_class(PINNED)
    expect(pane(view, "Dominators")).to_contain_text("frontier: loop")


def test_the_table_filters_folds_and_adds_columns(notebook):
    view = show(
        notebook, GCD, "irnb.show(m, columns={'arity': lambda f: {i: len(i.args) for i in f.instructions()}})"
    )
    table = pane(view, "IR")
    rows = table.locator(".irnb-rows .irnb-row")
    table.get_by_role("searchbox").press_sequentially("copy")
    expect(rows).to_have_count(2)
    table.get_by_role("searchbox").fill("")
    row(table, "step:").locator(".irnb-mark").click()
    expect(rows).to_have_count(9)
    row(table, "step:").locator(".irnb-mark").click()
    table.get_by_text("columns").click()
    table.get_by_label("live in and out").check()
    table.get_by_label("known ranges").check()
    view.get_by_label("profile").check()
    names = ["", "type", "uses", "runs", "live in", "live out", "range", "arity"]
    expect(table.get_by_role("columnheader")).to_have_text(names)
    cells = ["%r = srem %a, %b", "i64", "1", "6", "%a %b", "%b %r", "", "2"]
    expect(row(table, "srem").get_by_role("gridcell")).to_have_text(cells)
    expect(node(view, "loop:")).to_contain_text("×8")
    expect(node(view, "loop:")).to_have_attribute("style", "--heat: 1")
    expect(row(open_pane(view, "Source"), "eq %b")).to_have_attribute("style", re.compile("--heat: 1$"))


def test_stepping_shows_each_diff_and_keeps_the_selection_in_place(notebook):
    view = notebook.view("%%ir --passes sccp,fold,fold,dce --view ir,cfg,changes\n" + FOLDS)
    expect(view.get_by_label("fold", exact=True).last).to_have_class(re.compile("irnb-idle"))
    view.get_by_label("input", exact=True).click()
    expect(row(pane(view, "IR"), "add %x, 0")).to_be_visible()
    click_row(pane(view, "IR"), "%quotient = sdiv")
    pane(view, "CFG").get_by_label("Zoom in").click()
    place, zoom = node(view, "divide:").bounding_box(), transform(view)[2]
    notebook.page.keyboard.press("]")
    expect(step_name(view)).to_have_text("fold")
    removed = row(pane(view, "IR"), "add %x, 0")
    expect(removed).to_have_class(re.compile("irnb-removed"))
    reason = removed.get_by_role("gridcell").last.inner_text()
    expect(row(pane(view, "Changes"), "add %x, 0")).to_contain_text(reason)
    expect(row(pane(view, "IR"), "sdiv %x, %n")).to_have_class(re.compile("irnb-added.*irnb-pinned"))
    expect(node(view, "divide:")).to_contain_text("sdiv %x")
    now = node(view, "divide:").bounding_box()
    assert (now["x"], now["y"], transform(view)[2]) == pytest.approx((place["x"], place["y"], zoom), abs=1)
    expect(view.locator(".irnb-summary")).to_contain_text(re.compile(r"7 → \d instructions · .* ms"))
    view.get_by_role("slider").press("ArrowRight")
    expect(view.locator(".irnb-summary")).to_contain_text("no change")
    expect(view.locator(".irnb-removed")).to_have_count(0)
    view.get_by_role("slider").fill("5")
    expect(step_name(view)).to_have_text("result")
    pane(view, "Changes").get_by_role("searchbox").fill("add %x")
    click_row(pane(view, "Changes"), "add %x, 0")
    expect(step_name(view)).to_have_text("fold")


def test_passes_stand_in_columns(notebook):
    view = notebook.view("%%ir --passes ssa,fold,out-of-ssa --view passes\n" + GCD)
    expect(view.locator(".irnb-column .irnb-table")).to_have_count(2)
    pane(view, "Passes").get_by_role("button", name="ssa", exact=True).click()
    view.locator(".irnb-column").first.locator('[data-key="%r"]').first.click()
    expect(view.locator(".irnb-row.irnb-pinned", has_text="srem").nth(2)).to_be_visible()


def test_graphs_pan_zoom_fit_and_walk(notebook):
    view = show(notebook, GCD, "irnb.show(m, view='cfg')")
    canvas, mouse, keyboard = view.locator(".irnb-canvas"), notebook.page.mouse, notebook.page.keyboard
    view.get_by_label("Fit", exact=True).click()
    fitted, box = transform(view), node(view, "entry:").bounding_box()
    mouse.move(box["x"] + 5, box["y"] + 5)
    mouse.down()
    mouse.move(box["x"] + 65, box["y"] + 35, steps=3)
    mouse.up()
    assert transform(view) == pytest.approx([fitted[0] + 60, fitted[1] + 30, fitted[2]], abs=1)
    expect(view.locator(".irnb-pinned")).to_have_count(0)
    keyboard.down("Control")
    mouse.wheel(0, -100)
    keyboard.up("Control")
    until(lambda: transform(view)[2] > fitted[2])
    assert node(view, "entry:").bounding_box()["x"] == pytest.approx(box["x"] + 60, abs=3)
    canvas.press("f")
    assert transform(view) == fitted
    for key, block in [
        ("ArrowDown", "entry:"),
        ("ArrowDown", "loop:"),
        ("ArrowDown", "done:"),
        ("ArrowUp", "loop:"),
    ]:
        canvas.press(key)
        until(lambda block=block: notebook.python("view.selection") == block)
    canvas.press("c")
    middle, whole = node(view, "loop:").bounding_box(), canvas.bounding_box()
    assert middle["y"] + middle["height"] / 2 == pytest.approx(whole["y"] + whole["height"] / 2, abs=2)
    canvas.press("Escape")
    expect(view.locator(".irnb-pinned")).to_have_count(0)


def test_machine_code_has_bytes_rules_and_a_register_limit(notebook):
    view = notebook.view("%%ir -O0 --view asm,registers\n" + many_values(7))
    assembly, chart = pane(view, "Assembly"), pane(view, "Registers")
    assembly.get_by_text("columns").click()
    for label in ("addresses and bytes", "capstone's disassembly", "selection rules"):
        assembly.get_by_label(label).check()
    x86, arm = (view.get_by_role("grid", name=f"{target} assembly") for target in ("x86_64", "aarch64"))
    assert x86.bounding_box()["y"] == arm.bounding_box()["y"]
    expect(row(x86, "ret").get_by_role("gridcell")).to_have_text(
        [re.compile("."), "c3", "ret", "ret", re.compile(".")]
    )
    expect(row(arm, "c0 03 5f d6")).to_contain_text("ret")
    expect(chart.locator(".irnb-hatched")).to_have_count(0)
    chart.get_by_label("registers").select_option("5")
    expect(chart.locator(".irnb-hatched").first).to_be_visible()
    expect(chart.locator(".irnb-cut").first).to_be_visible()
    expect(x86).to_contain_text("; spill")
    click_row(chart.get_by_role("grid").first, "%v")
    expect(x86.locator(".irnb-row.irnb-pinned").first).to_be_visible()


def test_two_pipelines_side_by_side(notebook):
    view = show(notebook, GCD, "irnb.show(irnb.trace(m, 'ssa,dce'), irnb.trace(m, 'ssa,fold'))")
    expect(step_name(view)).to_have_text(["result", "fold"])
    expect(view.locator(".irnb-removed", has_text="copy").first).to_be_visible()
    view.get_by_role("slider").last.fill("1")
    expect(view.locator(".irnb-removed")).to_have_count(0)
    view.get_by_role("button", name="CFG").click()
    expect(node(view, "loop:")).to_have_count(2)


def test_a_large_function_scrolls_virtually_and_shows_a_neighbourhood(notebook):
    view = show(notebook, chain_of_loops(80, 3), "irnb.show(m)")
    expect(view.locator(".irnb-caption")).to_contain_text("of 242 nodes")
    assert view.locator(".irnb-row").count() < 100
    expect(node(view, "head80:")).to_have_count(0)
    view.get_by_role("grid").press("End")
    expect(row(view, "ret %x")).to_be_in_viewport()
    expect(node(view, "head80:")).to_be_in_viewport()
    view.get_by_role("grid").evaluate("(grid) => { grid.scrollTop = grid.scrollHeight / 2; }")
    expect(row(view, "%more40 = ")).to_be_in_viewport()


def test_users_text_stays_text(notebook):
    view = notebook.view("%%ir -O1 --view all\n" + WITH_HOSTILE_NAMES)
    view.get_by_label("input", exact=True).click()
    shown = {
        **dict.fromkeys(["IR", "CFG", "Sea", "Changes", "Passes"], '%"</script>"'),
        "Source": HOSTILE,
        "Output": HOSTILE,
        "Dominators": '"<u>$entry$"',
        "Calls": '@"<b>$f$"',
        "Registers": '%"<i>$n$"',
        "Assembly": "puts",
    }
    for title, text in shown.items():
        expect(pane(view, title)).to_contain_text(text)
    expect(view.locator("script, img, u, mjx-container, .irnb-cell :is(b, i)")).to_have_count(0)
    assert notebook.page.evaluate("window.hacked") is None


def test_users_text_stays_text_in_reports_and_kernels(notebook):
    name = "<img src=x onerror='window.hacked=1'>$x$"
    kernel = f'kernel "{name}"("{name}": out u32[]) {{ "{name}"[global_id.x * 64] = 1 }}'
    views = notebook.view(
        "import irnb, concurrent.futures\n"
        f"name, m = {name!r}, irnb.parse({WITH_HOSTILE_NAMES!r})\n"
        f"k = irnb.gpu.parse({kernel!r})\n"
        "def breaks(func): raise ValueError(name)\n"
        "with concurrent.futures.ThreadPoolExecutor(1) as here:\n"
        "    rows = irnb.compare({name: 'crc'}, {name: 'O0'}, 'x86_64', executor=here, progress=False)\n"
        "display(rows, irnb.dataflow(m['<b>$f$'], lambda instr, fact: {name}),\n"
        "        irnb.blame(m, '<b>$f$', 0, passes=[irnb.function_pass(breaks)]),\n"
        "        irnb.show(k), irnb.show(irnb.gpu.simulate(k, {name: [0] * 4096})))"
    )
    expect(views).to_contain_text([name] * 5)
    expect(views.locator("script, img, u, mjx-container")).to_have_count(0)
    assert notebook.page.evaluate("window.hacked") is None


def test_a_small_table_wraps_what_does_not_fit_and_fills_its_pane(notebook):
    notebook.page.set_viewport_size({"width": 900, "height": 1400})
    view = notebook.view("%%ir --view source,ir,changes --target interp\n" + chain_of_loops(3, 4))
    clipped = "(cells) => cells.filter((each) => each.scrollWidth > each.clientWidth + 1).length"
    assert (
        view.locator(".irnb-flowing .irnb-wraps, .irnb-stop:not(.irnb-idle) span").evaluate_all(clipped) == 0
    )
    assert row(pane(view, "IR"), "phi").bounding_box()["height"] > row(view, "lshr").bounding_box()["height"]
    table = view.get_by_role("grid", name="instructions")
    inner, outer = table.bounding_box(), pane(view, "IR").bounding_box()
    assert inner["y"] + inner["height"] == pytest.approx(outer["y"] + outer["height"], abs=1)
    table.press("End")
    expect(table.locator(".irnb-rows .irnb-row").last).to_be_in_viewport(ratio=0.9)


def test_the_toolkit_stands_alone(notebook):
    views = notebook.view(
        "import irnb_widgets as w, networkx as nx\n"
        f"text = {HOSTILE[:40]!r}\n"
        "views = [w.Table([text], [[text]]), w.Graph(nx.DiGraph([(text, 'b')])), w.Diff('a', text),\n"
        "         w.Timeline([(text, 'a'), ('next', 'changed')]), w.HeatMap([[1, 2], [3, 4]], [text, 'y'])]\n"
        "display(*views)"
    )
    expect(views).to_contain_text([HOSTILE[:40]] * 5)
    views.nth(3).get_by_label("Next change").click()
    expect(views.nth(3).locator(".irnb-added")).to_have_text("changed")
    node(views.nth(1), "b").click()
    views.nth(4).get_by_text("2", exact=True).click()
    notebook.page.keyboard.press("ArrowDown")
    until(lambda: notebook.python("[view.selection for view in views]") == ["", "b", "", "", "1,1"])


def test_the_keyboard_and_the_call_graph_choose_and_the_next_run_keeps_that(notebook):
    header = "%%ir --passes fold --view ir,calls\n"
    view = notebook.view(header + FOLDS)
    keyboard = notebook.page.keyboard
    view.get_by_role("button", name="Source").focus()
    keyboard.press("Tab")
    keyboard.press("Tab")
    keyboard.press("Enter")
    expect(pane(view, "CFG")).to_be_visible()
    view.get_by_role("grid", name="instructions").focus()
    for key in ("End", "ArrowUp", "ArrowUp", "d", "d"):  # dd would have JupyterLab delete the cell
        keyboard.press(key)
    expect(row(pane(view, "IR"), "ret %quotient")).to_have_class(PINNED)
    keyboard.press("ArrowLeft")
    expect(step_name(view)).to_have_text("fold")

    node(view, "@g").click()
    expect(pane(view, "IR")).to_contain_text("call @f")
    view.get_by_label("input", exact=True).click()
    expect(step_name(view)).to_have_text("input")
    expect(notebook.run(header + "oops", 0)).to_contain_text("cell:2:1")
    view = notebook.view(header + FOLDS.replace("%x, 2", "%x, 33"), 0)
    expect(pane(view, "IR")).to_contain_text("call @f(%x, 33)")
    expect(step_name(view)).to_have_text("input")
    view.get_by_label("function").select_option(label="@f")
    expect(pane(view, "IR")).to_contain_text("sdiv")
