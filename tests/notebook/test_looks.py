"""Every view, in a window of 900 pixels, in both themes, and exported."""

import nbformat

from tests.notebook import gallery
from tests.notebook.exports import check_sanitized_export
from tests.notebook.locators import pane

# The text of whatever is cut off at its side, or would have to be scrolled or dragged sideways.
CLIPPED = """(output) => {
  const scrolls = (each) => each instanceof HTMLElement && each.scrollWidth > each.clientWidth + 1;
  const hides = (each) => each.clientWidth && getComputedStyle(each).overflowX !== "visible";
  const sticksOut = (node) => {
    const [inner, outer] = [node, node.closest("svg")].map((each) => each.getBoundingClientRect());
    return inner.left < outer.left || inner.right > outer.right;
  };
  const boxes = [...output.querySelectorAll(".irnb, .irnb *")].filter((each) => scrolls(each) && hides(each));
  const nodes = [...output.querySelectorAll(".irnb-node")].filter(sticksOut);
  return [...boxes, ...nodes].map((each) => each.textContent.slice(0, 60));
}"""

# The luminance of the background, and WCAG's contrast ratio for the faintest text on it.
CONTRASTS = """(view) => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colour) => {
    pen.fillStyle = colour;
    pen.fillRect(0, 0, 1, 1);
    const linear = (byte) => (byte < 11 ? byte / 3295 : ((byte / 255 + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(linear);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const paper = luminance(getComputedStyle(view).backgroundColor);
  const texts = [...view.querySelectorAll("span, text, button, .irnb-message")];
  const inks = [...new Set(texts.map((each) => getComputedStyle(each).color))].map(luminance);
  const ratio = (ink) => (Math.max(ink, paper) + 0.05) / (Math.min(ink, paper) + 0.05);
  return { paper, least: Math.min(...inks.map(ratio)) };
}"""


def test_nothing_is_clipped_and_all_is_legible_and_exported(notebook):
    notebook.run(gallery.SET_UP)
    outputs = {name: gallery.show(notebook, name) for name in gallery.CELLS}
    source, ir = (pane(outputs["c"], title).bounding_box() for title in ("Source", "IR"))
    assert source["y"] == ir["y"]
    clipped = {name: output.evaluate(CLIPPED) for name, output in outputs.items()}
    # A neighbourhood is there to be dragged, and so is a sea that would be too small to read.
    assert clipped.pop("large")
    clipped["graphs"] = [
        text for title in ("CFG", "Dominators") for text in pane(outputs["graphs"], title).evaluate(CLIPPED)
    ]
    assert {name: texts for name, texts in clipped.items() if texts} == {}

    book = nbformat.reads(notebook._script("return book.model.toString()"), 4)
    _, *pictures = check_sanitized_export(book)
    drawn = {name for name, output in outputs.items() if output.locator(".irnb-node").count()} - {"toolkit"}
    assert {name for name, words in zip(outputs, pictures, strict=True) if words} >= drawn > {"graphs"}

    views = notebook.page.locator(".irnb-live .irnb")
    light = views.evaluate_all(f"(views) => views.map({CONTRASTS})")
    notebook.theme("Dark")
    dark = views.evaluate_all(f"(views) => views.map({CONTRASTS})")
    notebook.reset()
    notebook.theme("Light")
    assert min(each["paper"] for each in light) > 0.9 > 0.1 > max(each["paper"] for each in dark)
    assert min(each["least"] for each in light + dark) >= 4.5
