"""Finding the parts of a view in the browser."""

import re
import time

from tests.notebook.harness import PATIENCE

LIT, PINNED = re.compile("irnb-lit"), re.compile("irnb-pinned")


def pane(view, title):
    return view.locator(f'[data-pane="{title}"]')


def open_pane(view, title):
    """Or close it, if it is open."""
    button = view.locator(".irnb-toolbar").get_by_role("button", name=title, exact=True)
    view.locator(".irnb-toolbar").first.wait_for()
    if not button.count():
        view.locator(".irnb-toolbar").get_by_text("more", exact=True).click()
    button.click()
    return pane(view, title)


def row(scope, text):
    return scope.locator(".irnb-rows .irnb-row", has_text=text).first


def click_row(scope, text):
    """At its very start, where no value's name is."""
    row(scope, text).click(position={"x": 3, "y": 8})


def node(scope, key):
    return scope.locator(f'.irnb-node[data-key="{key}"]')


def step_name(view):
    return view.locator(".irnb-summary b")


def until(holds):
    deadline = time.monotonic() + PATIENCE / 3000
    while not holds():
        assert time.monotonic() < deadline, "it never came to hold"
        time.sleep(0.05)
