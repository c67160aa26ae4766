"""The copy of a view that needs no kernel, as outputs of a cell or as a page of its own.

In a notebook it is three outputs: the text, the pictures, and a script that puts the interactive
view in their place. They cannot be one piece of HTML, because nbconvert's sanitizer prints the
tags that it does not allow, <img>, <style> and <script> among them. It does show an SVG output,
and it leaves a JavaScript output out.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from irnb_widgets.picture import Picture

_PICTURE = "application/vnd.irnb.picture+json"  # has our JupyterLab extension show the SVG when untrusted
_GAP = 8  # pixels between two pictures

# These hide the text and pictures, the error of a widget whose kernel is gone, and the gap that the
# copy would leave above a live widget. Rows go by their neighbours, not by the view's name, since
# an untrusted duplicate of the notebook may be open too. `.output_area` is a row in the classic layout.
_ROW, _COPY = ".jp-OutputArea-child", ">*>[data-irnb-saved]"
_HIDDEN = (
    f"{_ROW}:has(>*>[class^=irnb-still]):has(+*+*{_COPY}),"
    f"{_ROW}:has(>*>[class^=irnb-still])+:has(+*{_COPY}),"
    f"{_ROW}:has({_COPY})+{_ROW}:not(:has(.irnb-live)),"
    f"{_ROW}:has({_COPY}):has(+{_ROW} .irnb-live),"
    f".output_area:has(>*{_COPY})+*"
)
# JupyterLab gives a JavaScript output its own `element`, which may not be in the page yet; the
# <script> in the HTML then waits until it is. In any other front end, the text's place is taken.
_INSERT = """\
(typeof element === "object" && element?.classList?.contains("jp-RenderedJavaScript")
  ? element : [...document.querySelectorAll("div.{still}")].pop()
)?.replaceChildren(document.createRange().createContextualFragment({html}));"""
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title><link rel="icon" href="data:,">
<style>
:root {{ color-scheme: light dark; --jp-layout-color0: Canvas; --jp-content-font-color0: CanvasText; }}
body {{ max-width: 1400px; margin: 16px auto; padding: 0 16px; }}
</style>
{body}
</html>
"""


@dataclass(frozen=True, slots=True)
class SavedCopy:
    """`script` is the view's bundle, and `data` the JSON that `saved` of host.js starts it with."""

    name: str
    text: str
    pictures: Sequence[Picture]
    script: str
    data: str

    def outputs(self) -> dict[str, dict[str, object]]:
        """By display id. A view with no picture has that output too, since it may get one later."""
        still = f"irnb-still-{self.name}"
        pictures = {"image/svg+xml": _stacked(self.pictures, still), _PICTURE: {}} if self.pictures else {}
        html = f"<style>{_HIDDEN},svg.{still}{{display:none}}</style>{self._interactive()}"
        return {
            f"{self.name}-text": {
                "text/plain": self.text,
                # In an export, only this second class gives a <pre> the font for code.
                "text/html": f'<div class="{still} jp-RenderedText">{self._preformatted()}</div>',
            },
            f"{self.name}-pictures": {"text/plain": "", **pictures},
            f"{self.name}-script": {
                "text/plain": "",
                "application/javascript": _INSERT.format(still=still, html=_embeddable(json.dumps(html))),
            },
        }

    def page(self, title: str) -> str:
        images = [base64.b64encode(picture.svg().encode()).decode() for picture in self.pictures]
        still = self._preformatted() + "".join(
            f'<img alt="{escape(title)}" src="data:image/svg+xml;base64,{image}">' for image in images
        )
        return _PAGE.format(title=escape(title), body=self._interactive(still))

    def _preformatted(self) -> str:
        return f'<pre style="white-space:pre;overflow-x:auto">{escape(self.text)}</pre>'

    def _interactive(self, still: str = "") -> str:
        """HTML that shows `still` until its script has started the view."""
        start = f"host.saved(document.currentScript.previousElementSibling, kit, {_embeddable(self.data)});"
        script = f"(() => {{\n{self.script}\n{start}\n}})();"
        return f'<div data-irnb-saved="{self.name}">{still}</div><script>{script}</script>'


def _embeddable(json_text: str) -> str:
    """The same JSON, with nothing in it that could end a <script> element."""
    return json_text.replace("<", "\\u003c")


def _stacked(pictures: Sequence[Picture], css_class: str) -> str:
    """One SVG that has each picture under the one before."""
    groups, top = [], 0.0
    for picture in pictures:
        groups.append(f'<g transform="translate(0 {top:g})">{picture.svg()}</g>')
        top += picture.height + _GAP
    width, height = max(picture.width for picture in pictures), top - _GAP
    size = f'width="{width:g}" height="{height:g}" viewBox="0 0 {width:g} {height:g}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" class="{css_class}" {size}>{"".join(groups)}</svg>'
