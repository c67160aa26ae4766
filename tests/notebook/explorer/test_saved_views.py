"""Views with no kernel behind them: reopened, untrusted, exported, and saved as a file."""

import re

import nbformat
from nbconvert import HTMLExporter
from playwright.sync_api import expect

import irnb
from tests.notebook.harness import Notebook, program
from tests.notebook.locators import LIT, click_row, node, open_pane, pane, row, step_name, until
from tests.notebook.programs import HOSTILE, PARTICLES, WITH_HOSTILE_NAMES

GCD = program("gcd.ir")


def check_interactive(view):
    expect(row(view, "gcd(48, 18)")).to_contain_text("6 (")
    row(pane(view, "IR"), "srem").hover(position={"x": 5, "y": 8})
    expect(row(view, "idiv")).to_have_class(LIT)
    view.get_by_label("ssa", exact=True).first.click()
    expect(view.locator(".irnb-row.irnb-added", has_text="phi").first).to_be_visible()
    expect(node(pane(view, "CFG"), "loop:")).to_contain_text("phi")


def test_a_saved_notebook_shows_its_views(lab, notebook):
    view = notebook.view("%%ir\n" + GCD)
    saved = "book.model.cells.get(0).outputs.get(2).data['application/javascript'].length"
    size = notebook._script(f"return {saved}")
    expect(open_pane(view, "Dominators")).to_contain_text("frontier")
    until(lambda: notebook._script(f"return {saved}") > size)
    notebook.view("%%ir -O0\n" + WITH_HOSTILE_NAMES)
    own = notebook.view("%%c --target x86_64 --registers 9\n" + PARTICLES)
    own.get_by_label("profile").check()
    expect(pane(own, "History")).to_contain_text("p[i]")  # of the hottest line
    open_pane(own, "Hot spots")
    click_row(pane(own, "Source"), "record(&stats")
    expect(pane(own, "History")).to_contain_text("marked noinline")
    open_pane(own, "Assembly").get_by_label("registers").select_option("6")
    script = "book.model.cells.get(2).outputs.get(2).data['application/javascript']"
    until(lambda: r"\"registers\":6" in notebook._script(f"return {script}"))
    notebook.command("docmanager:save")
    book = nbformat.read(lab.files / "shared.ipynb", 4)
    nbformat.write(book, lab.files / "trusted.ipynb")
    book.cells[0].source += "; which the signature does not cover\n"
    nbformat.write(book, lab.files / "untrusted.ipynb")

    # Where the kernel lives on, as after reloading the page, so do the widgets.
    reloaded = lab.open("shared.ipynb")
    expect(open_pane(reloaded.cell(0).locator(".irnb-live"), "Calls")).to_contain_text("@gcd")
    assert reloaded.complaints == []
    reloaded.page.context.close()

    page, complaints = lab.page()
    page.goto(f"{lab.url}/lab/workspaces/saved/tree/trusted.ipynb?token={lab.token}")
    reopened = Notebook(page, complaints)
    view = reopened.cell(0).locator("[data-irnb-saved] .irnb")
    expect(pane(view, "Dominators")).to_contain_text("frontier")
    open_pane(view, "Dominators")
    expect(open_pane(view, "Sea")).to_contain_text("Run the cell to see it")
    open_pane(view, "Sea")
    check_interactive(view)
    expect(reopened.cell(0).locator(".jp-OutputArea-child:visible")).to_have_count(1)
    expect(pane(reopened.cell(1), "Output")).to_contain_text(HOSTILE)
    own = reopened.cell(2).locator("[data-irnb-saved] .irnb")
    expect(own.get_by_label("profile")).to_be_checked()
    expect(pane(own, "Assembly").get_by_label("registers")).to_have_value("6")
    expect(pane(own, "History")).to_contain_text("marked noinline")
    expect(own.get_by_label("inline", exact=True)).to_be_disabled()  # no profile was made of that step
    own.get_by_label("profile").uncheck()
    pane(own, "Assembly").get_by_label("registers").select_option("9")
    open_pane(own, "Assembly")
    offered = own.locator(".irnb-stop:enabled:not(.irnb-idle)")
    assert offered.count() > 10
    for stop in offered.all()[::3]:
        stop.click()
        expect(own.get_by_role("grid", name="instructions")).to_be_visible()
    page.wait_for_timeout(2500)  # ipywidgets looks for a widget for two seconds before it complains
    expect(page.get_by_text("model not found")).to_have_count(0)

    reopened.command("docmanager:open", path="untrusted.ipynb")
    still = reopened.cell(0).locator(".jp-OutputArea")
    expect(still.locator("img").first).to_be_visible()
    expect(still.locator("pre").first).to_contain_text("idiv")
    expect(still).not_to_contain_text("modules")
    assert page.evaluate("window.hacked") is None
    assert complaints == []

    # nbconvert's own template asks other hosts for MathJax and the like. Those are refused here.
    # The classic template stands for the front ends that do not lay out a cell as JupyterLab does.
    page.add_init_script("window.$ = () => []")  # it calls jQuery before each script
    for template in ("lab", "classic"):
        exported = lab.files / f"{template}.html"
        exported.write_text(HTMLExporter(template_name=template).from_notebook_node(book)[0], "utf-8")
        page.goto(exported.as_uri())
        check_interactive(page.locator(".irnb").first)
        expect(page.locator("[class^=irnb-still] > pre:visible, img:visible")).to_have_count(0)
        assert page.evaluate("window.hacked") is None

    # This is what JupyterLab's "Save and Export Notebook As" asks for.
    export = page.request.get(f"{lab.url}/nbconvert/html/trusted.ipynb?sanitize_html=true&token={lab.token}")
    page.set_content(export.text())
    expect(page.locator(".jp-OutputArea").last).to_contain_text("marked noinline")
    expect(page.locator(".jp-OutputArea pre").first).to_have_css("font-family", re.compile("monospace"))
    assert page.locator(".jp-RenderedSVG img").first.evaluate("(image) => image.naturalWidth") > 100
    expect(page.locator(".jp-OutputArea").first).not_to_contain_text("modules")
    page.context.close()


def test_a_trace_saves_as_one_file(lab, tmp_path):
    view = irnb.show(irnb.trace(irnb.parse(GCD), "O1"))
    view.save(tmp_path / "trace.html")
    view.close()
    page, complaints = lab.page(color_scheme="dark")
    page.goto((tmp_path / "trace.html").as_uri())
    view = page.locator(".irnb")
    for title, text in {
        "Sea": "LOOP_BEGIN",
        "Assembly": "idiv",
        "Registers": "rdx",
        "Source": "Euclid",
    }.items():
        expect(open_pane(view, title)).to_contain_text(text)
    view.get_by_label("input", exact=True).click()
    page.keyboard.press("ArrowRight")
    expect(step_name(view)).to_have_text("ssa")
    expect(pane(view, "Sea")).to_contain_text("copy")
    expect(view).to_have_css("color", "rgb(255, 255, 255)")
    assert complaints == []
    page.context.close()
