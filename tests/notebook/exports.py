"""JupyterLab's export to HTML, which is nbconvert with `sanitize_html` set."""

import base64
from xml.etree import ElementTree

from bs4 import BeautifulSoup
from nbconvert import HTMLExporter


def check_sanitized_export(book):
    """Each cell must show its outputs' text and pictures, and nothing else. Gives the pictures' words."""
    html, _ = HTMLExporter(sanitize_html=True).from_notebook_node(book)
    exported, words = BeautifulSoup(html, "html.parser").select(".jp-CodeCell"), []
    for cell, shown in zip(book.cells, exported, strict=True):
        outputs = [output.data for output in cell.outputs if "data" in output]
        pictures = [output for output in outputs if "image/svg+xml" in output]
        text = "\n".join(output["text/plain"] for output in outputs if output not in pictures)
        areas = shown.select(".jp-OutputArea-output")
        assert lines_of("\n".join(area.get_text() for area in areas)) == lines_of(text), cell.source
        assert {tag.name for area in areas for tag in area.find_all()} <= {"div", "pre", "img"}, cell.source
        images = [base64.b64decode(image["src"].partition(",")[2]) for image in shown.select("img")]
        assert len(images) == len(pictures), cell.source
        words.append("\n".join(word for image in images for word in ElementTree.fromstring(image).itertext()))
    return words


def lines_of(text):
    return [line.strip() for line in text.split("\n") if line.strip()]
