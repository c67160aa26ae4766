"""The other front end in the other browser. Playwright cannot drive a stock Firefox, so Marionette does."""

import json

import pytest
from marionette_driver import Wait, errors
from marionette_driver.marionette import Marionette

from tests.notebook.harness import PATIENCE, write_notebook
from tests.notebook.programs import PARTICLES
from tests.support import tool

FIND = """
const [selector, text] = arguments;
const isShown = (each) => (each.closest("select") ?? each).checkVisibility();
const matches = (each) => each.textContent.includes(text) && isShown(each);
return [...document.querySelectorAll(selector)].find(matches);"""
# An event with no `error` is not an exception, but a notice such as that a ResizeObserver waits a frame.
RECORD_ERRORS = """
window.errors = [];
addEventListener("error", (event) => event.error && errors.push(event.message));
addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));"""


class Page:
    """Elements are given by a CSS selector and by text that they hold. Each method waits for its element."""

    def __init__(self, firefox):
        self.firefox = firefox

    def script(self, body, *arguments):
        return self.firefox.execute_script(body, arguments, sandbox=None)

    def until(self, holds, message):
        redrawn = (errors.StaleElementException, errors.ElementClickInterceptedException)
        wait = Wait(self.firefox, PATIENCE / 1000, interval=0.2, ignored_exceptions=redrawn)
        return wait.until(lambda _: holds(), message=message)

    def find(self, selector, text=""):
        return self.until(lambda: self.script(FIND, selector, text), f"no {selector} with {text!r}")

    def click(self, selector, text=""):
        """A row is clicked on its first cell, where no value's name is."""

        def attempt():
            found = self.find(selector, text)
            self.script("arguments[0].scrollIntoView({ block: 'center' })", found)
            [*found.find_elements("css selector", "[role=gridcell]"), found][0].click()
            return True

        self.until(attempt, f"could not click {selector} with {text!r}")

    def open_pane(self, title):
        if self.script(FIND, ".irnb-tab", title):
            self.click(".irnb-tab", title)
        else:
            self.click(".irnb-toolbar summary", "more")
            self.click(f".irnb-entry[aria-label={json.dumps(title)}]")


@pytest.fixture
def page(tmp_path):
    log = str(tmp_path / "firefox.log")
    firefox = Marionette(
        bin=tool("firefox-esr", "firefox"), port=0, headless=True, gecko_log=log, workspace=str(tmp_path)
    )
    try:
        firefox.start_session()
        firefox.set_window_rect(width=1280, height=1400)
        yield Page(firefox)
    finally:
        firefox.cleanup()


def rows(pane):
    return f"[data-pane={json.dumps(pane)}] .irnb-rows .irnb-row"


def test_the_explorer_answers_its_questions(lab, page):
    write_notebook(lab.files / "firefox.ipynb", ["%%c --target x86_64 --registers 6\n" + PARTICLES])
    page.firefox.navigate(f"{lab.url}/notebooks/firefox.ipynb?token={lab.token}")
    status = "return window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
    page.until(lambda: page.script(status) == "idle", "the kernel did not start")
    page.script(RECORD_ERRORS + "jupyterapp.commands.execute('notebook:run-cell');")
    page.find('.irnb-live [data-pane="Output"]', "10 steps, total 800")
    shown = (
        "return [...document.querySelectorAll('.jp-OutputArea-child')].map((each) => each.checkVisibility())"
    )
    assert page.script(shown) == [False, False, False, True]

    # What happened to this line?
    page.click('select[aria-label="function"] option', "@stretch")
    page.click(rows("Source"), "in[i] * scale")
    page.click(rows("History"), "the loop never writes")
    page.find(".irnb-summary b", "hoist")
    page.find(rows("IR") + ".irnb-removed.irnb-pinned", "load @scale")
    page.open_pane("CFG")
    page.find('[data-pane="CFG"] .irnb-node.irnb-pinned')

    # Where does the time go, and why is this on the stack?
    page.click(".irnb-toolbar label", "profile")
    page.find('[aria-label="hottest lines"] .irnb-pinned', "p[i]")
    page.find('[aria-label="x86_64 spills"] .irnb-rows .irnb-row', "sp+")

    # What is in my variables?
    page.open_pane("Debugger")
    page.click('[aria-label="code"] .irnb-row', "stretch(wide")
    page.click('[aria-label^="Run to a breakpoint"]')
    page.find('[aria-label="variables"] .irnb-row', "limit: 100")
    page.find(".jp-mod-outputsScrolled")  # Notebook 7 has found the output tall, but it is all in sight
    area = page.find(".jp-Cell-outputArea")
    assert area.rect["height"] >= page.find(".irnb-live").rect["height"]
    assert page.script("return errors") == []
