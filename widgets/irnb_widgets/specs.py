"""Specs: the plain data that says what a view shows. A spec's `type` names a file under static/.

Rows, nodes and cells are items. An item's `key` says what it is, and its `links` list the keys of
what it belongs to; pointing at one lights up its relatives. Clicking one that has a `set` puts
those entries in the view's state, except for the orders "select", "open" and "reveal" (see context.js).
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, TypeAlias

from irnb_widgets.alignment import align

Spec: TypeAlias = dict[str, Any]  # JSON, whose shape each component defines
Cell: TypeAlias = str | Spec | list[Spec]


def _spec(**fields: object) -> Spec:
    """Without the fields that say nothing."""
    return {name: value for name, value in fields.items() if value}


def column(
    name: str = "", style: str = "", *, grows: bool = False, least: int = 0, when: str = "", title: str = ""
) -> Spec:
    """`style` is "ir", "asm" or "source" for coloured code, or "number", "aside", "prose" or "bars".

    One that has a `least` width, in letters, grows too, and is cut short before the table scrolls.
    With `when`, the column shows only while that entry of the state is set. In one that is given
    "lines", a cell may have several, which are cut short rather than wrapped.
    """
    return {"name": name, **_spec(style=style, grows=grows, least=least, when=when, title=title)}


def cell(text: str, kind: str = "", note: str = "", title: str = "") -> Spec:
    """`kind` is "good", "bad", "strong", "missed", "link", "plain", "added" or "removed".

    `note` follows in fainter type.
    """
    return {"text": text, **_spec(kind=kind, note=note, title=title)}


def row(
    cells: Sequence[Cell],
    key: str = "",
    links: Sequence[str] = (),
    kind: str = "",
    *,
    heat: float = 0,
    title: str = "",
    sets: Mapping[str, object] | None = None,
) -> Spec:
    """`kind` holds "heading", "added", "removed", "changed", "current", "good", "bad" or "dim".

    A heading folds the rows under it, a lone cell runs across the table, and `heat` is from 0 to 1.
    """
    return {"cells": cells, **_spec(key=key, links=links, kind=kind, heat=heat, title=title, set=sets)}


def table(
    columns: Iterable[str | Spec],
    rows: Iterable[Spec | Sequence[Cell]],
    *,
    label: str = "",
    subject: str = "",
    search: str = "",
    reveal: int = 0,
) -> Spec:
    """A table that replaces one of the same `subject` keeps its place, or scrolls to row `reveal`.

    `search` names the entry of the state that filters it. A spec that is given a "start" brings that
    row to the top whenever it is a new one.
    """
    return {
        "type": "table",
        "columns": [column(each) if isinstance(each, str) else each for each in columns],
        "rows": [each if isinstance(each, dict) else row(each) for each in rows],
        **_spec(label=label, subject=subject, filter=search, reveal=reveal),
    }


def diff(
    before: Sequence[str],
    after: Sequence[str],
    titles: Sequence[str] = ("before", "after"),
    style: str = "",
    subject: str = "",
) -> Spec:
    """Two texts side by side, with equal lines level. A row's key is its number, from 1."""
    rows: list[Spec] = []
    for is_equal, olds, news in align(before, after):
        for i, j in zip_longest(olds, news):
            left: Cell = "" if i is None else before[i] if is_equal else cell(before[i], "removed")
            right: Cell = "" if j is None else after[j] if is_equal else cell(after[j], "added")
            marks = ("", "") if is_equal else ("−" if i is not None else "", "+" if j is not None else "")
            rows.append(row([marks[0], left, marks[1], right], str(len(rows) + 1)))
    first = next((n for n, each in enumerate(rows) if each["cells"][0] or each["cells"][2]), 0)
    columns = [each for title in titles for each in (column("", "number"), column(title, style, least=36))]
    return table(columns, rows, label="differences", subject=subject, reveal=first)


def heatmap(
    values: Sequence[Sequence[float]],
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
    labels: Sequence[Sequence[str]] | None = None,
    titles: Sequence[Sequence[str]] | None = None,
    most: float | None = None,
) -> Spec:
    """Cells show their `labels`, or else their values, and have keys like "2,0": row, then column.

    Zero, or the least value if that is lower, is cold; `most`, or the greatest, is hot.
    """
    finite = [float(value) for each in values for value in each if math.isfinite(value)]
    low = min([0.0, *finite])
    span = (max(finite, default=0) if most is None else most) - low or 1
    cells = [
        [
            {
                "key": f"{y},{x}",
                "text": f"{value:g}" if labels is None else str(labels[y][x]),
                "heat": round(min(1, (float(value) - low) / span), 3) if math.isfinite(value) else 0,
                **_spec(title=titles and titles[y][x]),
            }
            for x, value in enumerate(each)
        ]
        for y, each in enumerate(values)
    ]
    return {
        "type": "heatmap",
        "rows": list(map(str, rows)),
        "columns": list(map(str, columns)),
        "cells": cells,
    }


def step(
    name: str,
    size: float = 0,
    caption: str = "",
    *,
    idle: bool = False,
    verdict: str = "",
    about: str = "",
    sets: Mapping[str, object] | None = None,
    phase: str = "",
) -> Spec:
    """One stop of a timeline. A `verdict` is "good", "bad" or "unsure". Going there `sets` further state.

    Neighbours of one `phase` stand together under its name.
    """
    return {
        "name": name,
        **_spec(size=size, caption=caption, idle=idle, verdict=verdict, help=about, sets=sets, phase=phase),
    }


def timeline(steps: Sequence[Spec], name: str = "step") -> Spec:
    """The index of the chosen step is the entry `name` of the state."""
    return {"type": "timeline", "name": name, "steps": steps}


def note(text: str, kind: str = "") -> Spec:
    """`kind` holds "code" for preformatted text, "banner", "failure", "strong", "good" or "bad"."""
    return {"type": "note", "text": text, **_spec(kind=kind)}


def group(items: Iterable[Spec], across: bool = False) -> Spec:
    """One under another, or side by side for as long as there is room."""
    return {"type": "group", "items": list(items), "across": across}


def pane(title: str, body: Spec, controls: Sequence[Spec] = (), aside: str = "") -> Spec:
    return {"type": "pane", "title": title, "note": aside, "controls": controls, "body": body}


def tab(
    id_: str, title: str, body: Spec, *, wide: bool = False, about: str = "", extra: bool = False
) -> Spec:
    """An `extra` one is offered in a menu."""
    return {"id": id_, "title": title, "body": body, **_spec(wide=wide, help=about, extra=extra)}


def panes(
    tabs: Sequence[Spec],
    controls: Sequence[Spec] = (),
    above: Spec | None = None,
    *,
    name: str = "panes",
    only: bool = False,
) -> Spec:
    """The entry `name` of the state lists the ids of the open tabs: with `only`, one at a time."""
    return {"type": "panes", "name": name, "items": tabs, "controls": controls, "above": above, "only": only}


def columns(items: Iterable[tuple[str, Spec, bool]]) -> Spec:
    """Columns that fold away. Each has a title, a body, and whether it starts open."""
    return {"type": "columns", "items": [{"title": t, "body": body, "open": o} for t, body, o in items]}


def lazy(
    request: Mapping[str, object],
    depends: Sequence[str] = (),
    tracks: tuple[str, Sequence[str]] | None = None,
) -> Spec:
    """What the view's `answer` gives for `request`, joined by those of `depends` that are set.

    `tracks` names an entry of the state that is to follow the selection, among keys with these prefixes.
    """
    return {"type": "lazy", "request": request, "depends": depends, **_spec(tracks=tracks)}


def request_for(spec: Spec, state: Mapping[str, object]) -> Spec:
    """The request that a lazy spec makes in this state."""
    return {**spec["request"], **{name: state[name] for name in spec["depends"] if state.get(name)}}


def search(name: str, label: str = "filter") -> Spec:
    return {"kind": "search", "name": name, "label": label}


def toggle(name: str, label: str, title: str = "") -> Spec:
    return {"kind": "toggle", "name": name, "label": label, **_spec(title=title)}


def choice(name: str, label: str, options: Iterable[tuple[object, str]], deselects: bool = False) -> Spec:
    return {"kind": "choice", "name": name, "label": label, "options": list(options), "deselects": deselects}


def picker(name: str, labels: Mapping[str, str], body: Spec, search: str) -> Spec:
    """A choice among many. `body` is a table whose rows set `name`, filtered by the entry `search`."""
    return {"kind": "picker", "name": name, "labels": labels, "body": body, "search": search}


def menu(label: str, items: Sequence[Spec]) -> Spec:
    return {"kind": "menu", "label": label, "items": items}
