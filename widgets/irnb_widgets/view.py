"""The widget behind every view.

A view is displayed as a copy that needs no kernel (saved.py), and then as the widget, which hides
the copy for as long as it lives. What the user opens is added to the copy.
"""

from __future__ import annotations

import base64
import gzip
import json
import os
import re
import time
import uuid
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython.core.getipython import get_ipython
from IPython.display import display, update_display

from irnb_widgets import lifetime, specs, stills
from irnb_widgets.bundle import bundle, components
from irnb_widgets.picture import Picture
from irnb_widgets.saved import SavedCopy
from irnb_widgets.specs import Spec

_WIDGET = "application/vnd.jupyter.widget-view+json"
_HAS_COPY = "application/vnd.irnb.has-copy+json"  # tells our JupyterLab extension that the widget may be gone
_MAX_SAVED = 1_000_000  # bytes of the parts that were opened later
_TYPE = re.compile(r'"type":"([\w-]+)"')


class View(anywidget.AnyWidget):
    """`selection` is the key of the selected item, or "". `state` holds what its controls have set.

    Python may observe both, and assign to both.
    """

    selection = traitlets.Unicode("").tag(sync=True)
    state: traitlets.Dict[str, object] = traitlets.Dict().tag(sync=True)
    _esm = traitlets.Unicode().tag(sync=True)
    _name = traitlets.Unicode().tag(sync=True)
    _packed = traitlets.Unicode().tag(sync=True)
    # What a later view of the same cell needs to know of this one, to take over its state.
    _origin: traitlets.Dict[str, Any] = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        spec: Spec,
        *,
        state: Mapping[str, object] | None = None,
        answer: Callable[[Spec], Spec] | None = None,
        uses: Iterable[str] = (),
        saved: Iterable[Spec] = (),
        every: Callable[[], Iterable[Spec]] = tuple,
        pictures: Callable[[], Sequence[Picture]] | None = None,
        title: str = "View",
    ) -> None:
        """`answer` serves the requests of lazy specs and of components, which `uses` must then name.

        What first shows is saved in the notebook, with the answers to `saved`; `save` adds those
        to `every`. `pictures` replaces those that are made from the spec.
        """
        self._answer, self._every, self._pictures, self._title = answer, every, pictures, title
        self._spec, self._first_state = spec, dict(state or {})
        parts = _Parts(self._respond)
        self._still = stills.visible(spec, self._first_state, parts.get)
        for request in chain(saved, self._saved_for(self._first_state)):
            parts.get(request)
        text = _json({"spec": spec, "parts": parts.grouped()})
        self._script = bundle(components() & {"note", *uses, *_TYPE.findall(text)})
        self._first_requests = parts.requests()
        self._opened: dict[str, set[str]] = {}  # packed parts that came later, and their requests
        self._is_displayed = False
        super().__init__(
            state=dict(self._first_state),
            _esm=self._script + "\nexport default { render: ({ model, el }) => host.live(el, kit, model) };",
            _name=uuid.uuid4().hex,
            _packed=_pack(text),
            _origin={"position": lifetime.position()},
        )
        self.on_msg(self._receive)
        lifetime.adopt(self)

    def __repr__(self) -> str:
        return stills.text_of(self._still)

    def _start_from_here(self) -> None:
        """Make the state of the moment the one in which the copies without a kernel open."""
        if self.state == self._first_state or self.comm is None:
            return
        while sum(map(len, self._opened)) > _MAX_SAVED:
            del self._opened[next(iter(self._opened))]
        self._first_state = dict(self.state)
        parts = _Parts(self._respond, self._first_requests.union(*self._opened.values()))
        self._still = stills.visible(self._spec, self._first_state, parts.get)
        for request in filter(parts.lacks, self._saved_for(self._first_state)):
            parts.get(request)
        if requests := parts.requests():
            self._opened[_pack(_json({"parts": parts.grouped()}))] = requests

    def _saved_for(self, state: Spec) -> Iterable[Spec]:
        """The requests whose answers a copy that opens in this state should hold, beyond what it shows."""
        return ()

    def _resume(self, origin: Spec, state: Spec) -> None:
        """The browser knows an earlier view of this cell. It says so only if `_origin` has "resumes"."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that needs no kernel, or the first picture as .svg, .png or .pdf."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".html", ".htm", ".svg", ".png", ".pdf"):
            raise ValueError(f"a view is saved as .html, .svg, .png or .pdf, not as {os.fspath(path)}")
        self._start_from_here()
        if not suffix.startswith(".htm"):
            pictures = self._still_pictures()
            if not pictures:
                raise ValueError("this view shows no picture, so it can only be saved as .html")
            pictures[0].save(path)
            return
        parts = _Parts(self._respond)
        for request in self._every():
            parts.get(request)
        copy = self._copy([*self._opened, _pack(_json({"parts": parts.grouped()}))])
        Path(path).write_text(copy.page(self._title), "utf-8", "replace")

    def close(self) -> None:
        if getattr(self, "comm", None) is not None:
            self.layout.close()
            # IPython's history may keep a view for long, but need not keep what is behind it.
            self._answer, self._every, self._pictures, self._opened = None, tuple, None, {}
        super().close()
        # ipywidgets 7 turns the display off, but the copy can still be shown.
        self.__dict__.pop("_ipython_display_", None)

    def _respond(self, request: Spec) -> Spec:
        return self._answer(request) if self._answer else specs.note("This view has been closed.")

    def _receive(self, _: object, message: Spec, __: object) -> None:
        if earlier := message.get("resume"):
            self._resume(earlier["origin"], earlier["state"])
            return
        if message.get("save"):
            if self._is_displayed and self.comm is not None:
                self._start_from_here()
                for display_id, output in self._saved_outputs().items():
                    update_display(output, raw=True, display_id=display_id)
            return
        try:
            text = _json(self._respond(message["request"]))
        except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001  # there is no cell to show it in
            self.send({"id": message["id"], "error": _clean(str(error) or type(error).__name__)})
            return
        self.send({"id": message["id"], "answer": _pack(text)})
        if message["keep"]:
            request = _json(message["request"])
            self._opened[_pack(f'{{"parts":[[[{request}],{text}]]}}')] = {request}

    def _ipython_display_(self) -> None:
        self._start_from_here()
        if not hasattr(get_ipython(), "kernel"):
            display({"text/plain": _clean(repr(self))}, raw=True)
            return
        self._is_displayed = True
        for display_id, output in self._saved_outputs().items():
            display(output, raw=True, display_id=display_id)
        if self.comm is not None:
            model = {"model_id": self.model_id, "version_major": 2, "version_minor": 1}
            display({"text/plain": "", _WIDGET: model, _HAS_COPY: {}}, raw=True)

    def _saved_outputs(self) -> dict[str, dict[str, object]]:
        made = time.time_ns() // 10**6 if self.comm else 0
        return self._copy([*self._opened], made).outputs()

    def _still_pictures(self) -> Sequence[Picture]:
        return self._pictures() if self._pictures else list(stills.pictures_of(self._still))

    def _copy(self, chunks: list[str], made: int = 0) -> SavedCopy:
        """`made` is the time in milliseconds, if a live widget is about to follow."""
        opening = {
            "state": self._first_state,
            "selection": self.selection,
            "made": made,
            "origin": self._origin,
        }
        data = _json({"chunks": [self._packed, *chunks], **opening})
        return SavedCopy(self._name, _clean(repr(self)), self._still_pictures(), self._script, data)


def display_static(view: View) -> None:
    """Show a view as text and pictures alone, which is all that GitHub renders, and close it."""
    view._start_from_here()
    display({"text/plain": _clean(repr(view))}, raw=True)
    for picture in view._still_pictures() if hasattr(get_ipython(), "kernel") else ():
        images = {"image/svg+xml": picture.svg(), "image/png": base64.b64encode(picture.png()).decode()}
        size = {"width": round(picture.width), "height": round(picture.height)}
        display({**images, "text/plain": "<picture>"}, metadata={"image/png": size}, raw=True)
    view.close()


class _Parts:
    """Answers by request. Requests that get the very same object share one copy of it.

    Those that are `stored` elsewhere are answered, but not kept.
    """

    def __init__(self, answer: Callable[[Spec], Spec], stored: Container[str] = ()) -> None:
        self._answer, self._stored = answer, stored
        self._found: dict[str, tuple[Spec, Spec]] = {}

    def get(self, request: Spec) -> Spec:
        if (key := _json(request)) in self._stored:
            return self._answer(request)
        if key not in self._found:
            self._found[key] = (request, self._answer(request))
        return self._found[key][1]

    def lacks(self, request: Spec) -> bool:
        return _json(request) not in self._stored

    def requests(self) -> set[str]:
        return set(self._found)

    def grouped(self) -> list[tuple[list[Spec], Spec]]:
        groups: dict[int, tuple[list[Spec], Spec]] = {}
        for request, spec in self._found.values():
            groups.setdefault(id(spec), ([], spec))[0].append(request)
        # Neighbours that are alike compress best.
        return sorted(groups.values(), key=lambda group: (group[1]["type"], group[1].get("label", "")))


def _json(data: object) -> str:
    return json.dumps(data, separators=(",", ":"), allow_nan=False)


def _pack(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()


def _clean(text: str) -> str:
    """Without the lone surrogates that stand for undecodable bytes, which no message can carry."""
    return text.encode("utf-8", "replace").decode()
