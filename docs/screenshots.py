"""Take the manual's pictures and the tour's stored outputs again, in real JupyterLab.

    python docs/screenshots.py

GitHub runs no scripts, so the tour keeps each view as a picture. It needs Chromium and the test extra.
"""

import base64
import io
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from PIL import Image
from playwright.sync_api import Locator

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.notebook.harness import ROOT, Lab, Notebook
from tests.notebook.locators import click_row, pane, row
from tests.notebook.programs import PARTICLES

TOUR = ROOT / "notebooks" / "01-tour.ipynb"


def picture(view: Locator) -> bytes:
    """A palette makes the file a third of the size."""
    view.page.mouse.move(0, 0)
    stream = io.BytesIO()
    image = Image.open(io.BytesIO(view.screenshot())).convert("RGB")
    image.quantize(160, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE).save(stream, "png", optimize=True)
    return stream.getvalue()


def take_manuals_pictures(notebook: Notebook) -> None:
    notebook.page.set_viewport_size({"width": 1200, "height": 2800})
    view = notebook.view("%%c\n" + PARTICLES)
    view.get_by_label("function").select_option(label="@stretch")
    click_row(pane(view, "Source"), "in[i] * scale")
    row(pane(view, "History"), "not hoisted").wait_for()
    (ROOT / "docs" / "history.png").write_bytes(picture(pane(view, "History")))
    view.get_by_label("function").select_option(label="@energy")
    click_row(pane(view, "Source"), "s->limit / 4")
    click_row(pane(view, "History"), "takes no division")
    row(pane(view, "IR"), "takes no division").wait_for()
    (ROOT / "docs" / "explorer.png").write_bytes(picture(view))


def main() -> None:
    book = nbformat.read(TOUR, 4)
    cells = [cell for cell in book.cells if cell.cell_type == "code"]
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        shutil.copytree(ROOT / "notebooks", lab.files, dirs_exist_ok=True)
        notebook = lab.notebook
        take_manuals_pictures(notebook)
        for cell in cells:
            notebook.reset()
            notebook.page.set_viewport_size({"width": 1200, "height": 1600})
            if cell.source.startswith("%%") and "--quiet" not in cell.source.split("\n")[0]:
                view = notebook.view(cell.source)
                if cell.source.startswith("%%c"):
                    click_row(pane(view, "Source"), "sum +=")
                    view.get_by_role("grid", name="history").wait_for()
                data = {"image/png": base64.b64encode(picture(view)).decode(), "text/plain": "<a view>"}
                cell.outputs = [nbformat.v4.new_output("display_data", data)]
            else:
                texts = notebook.run(cell.source).locator(".jp-OutputArea-output").all_text_contents()
                cell.outputs = [nbformat.v4.new_output("stream", name="stdout", text=text) for text in texts]
        assert notebook.complaints == [], notebook.complaints
    nbformat.write(book, TOUR)


if __name__ == "__main__":
    main()
