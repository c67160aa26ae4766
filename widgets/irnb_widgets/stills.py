"""What a spec looks like where no script runs: as text, and as pictures.

A component of another kind gives its own words as the spec's `text`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import chain, repeat, zip_longest

from irnb_widgets import specs
from irnb_widgets.layout import text_width
from irnb_widgets.picture import (
    BLUE,
    FAINT,
    GREEN,
    INK,
    PURPLE,
    RED,
    Box,
    Curve,
    Picture,
    Polygon,
    Shape,
    Text,
    heat_colour,
)
from irnb_widgets.specs import Cell, Spec

_MAX_ROWS = 400
_MAX_PAIR_WIDTH = 110  # letters, for two things side by side
_MAX_CHAIN_LENGTH = 76  # letters in a line of steps
_MARKS = {"added": "+", "removed": "-", "changed": "~", "good": "✓", "bad": "✗", "current": ">"}
_MARGIN = 8


def visible(spec: Spec, state: Mapping[str, object], answer: Callable[[Spec], Spec]) -> Spec:
    """The spec as it first shows: with lazy parts filled in, and without what is closed."""

    def resolve(inner: Spec) -> Spec:
        return visible(inner, state, answer)

    match spec["type"]:
        case "lazy":
            return resolve(answer(specs.request_for(spec, state)))
        case "group":
            return spec | {"items": [resolve(item) for item in spec["items"]]}
        case "pane":
            return spec | {"body": resolve(spec["body"])}
        case "panes":
            opened = state.get(spec["name"])
            bodies = [
                tab["body"] for tab in spec["items"] if isinstance(opened, list) and tab["id"] in opened
            ]
            return specs.group(resolve(each) for each in [spec["above"], *bodies] if each)
        case "columns":
            return specs.group(resolve(specs.pane(c["title"], c["body"])) for c in spec["items"] if c["open"])
        case "table":
            shown = [n for n, c in enumerate(spec["columns"]) if "when" not in c or state.get(c["when"])]
            return spec | {"shown": shown}
    return spec


def text_of(spec: Spec) -> str:
    """Of a spec that `visible` has given."""
    match spec["type"]:
        case "group":
            parts = list(filter(None, map(text_of, spec["items"])))
            return _side_by_side(parts) if spec["across"] else "\n\n".join(parts)
        case "pane":
            body = text_of(spec["body"])
            return body and (f"{spec['title']}  {spec['note']}".strip() + "\n").lstrip() + body
        case "table":
            return _table_text(spec)
        case "graph":
            return _graph_text(spec)
        case "heatmap" if spec.get("dense"):
            return ""  # its cells have no words: it is only a picture
        case "heatmap":
            rows = zip(chain(spec["rows"], repeat("")), spec["cells"], strict=False)
            cells = [[name, *(cell["text"] for cell in cells)] for name, cells in rows]
            return _grid(([["", *spec["columns"]]] if spec["columns"] else []) + cells)
        case "timeline":
            # A step that `sets` state is worked out only when the user goes there, so it has no size yet.
            steps = [step for step in spec["steps"] if not step.get("idle") and not step.get("sets")]
            stops = [f"{_MARKS.get(s.get('verdict'), '')}{s['name']} ({s.get('size', 0)})" for s in steps]
            return _chain(stops)
    return str(spec.get("text", ""))


def _chain(stops: list[str]) -> str:
    lines = stops[:1]
    for stop in stops[1:]:
        if len(lines[-1]) + len(stop) < _MAX_CHAIN_LENGTH:
            lines[-1] += f" > {stop}"
        else:
            lines.append(f"  > {stop}")
    return "\n".join(lines)


def _side_by_side(parts: list[str]) -> str:
    text = _grid(
        [list(cells) for cells in zip_longest(*(part.split("\n") for part in parts), fillvalue="")], 4
    )
    return text if max(map(len, text.split("\n"))) <= _MAX_PAIR_WIDTH else "\n\n".join(parts)


def _cell_text(cell: Cell) -> str:
    if isinstance(cell, list):
        return " ".join(dict.fromkeys(bar["text"] for bar in cell if bar["text"]))
    text = cell if isinstance(cell, str) else f"{cell['text']} {cell.get('note', '')}".rstrip()
    return text.replace("\n", "  ")


def _table_text(spec: Spec) -> str:
    names = [spec["columns"][n]["name"] for n in spec["shown"]]
    lines = [[" ", *names]] if any(names) else []
    for row in spec["rows"][:_MAX_ROWS]:
        mark = "".join(_MARKS.get(kind, "") for kind in row.get("kind", "").split()) or " "
        cells = row["cells"]
        if len(cells) == 1:
            lines.append([f"{mark}  {_cell_text(cells[0])}"])
        else:
            lines.append([mark, *(_cell_text(cells[n]) for n in spec["shown"] if n < len(cells))])
    if len(spec["rows"]) > _MAX_ROWS:
        lines.append([f"   ... and {len(spec['rows']) - _MAX_ROWS:,} more rows"])
    return _grid(lines)


def _graph_text(spec: Spec) -> str:
    after: list[list[str]] = [[] for _ in spec["nodes"]]
    for edge in spec["edges"]:
        words = edge["label"] or ("dotted" if "aside" in edge["kind"].split() else "")
        label = f" ({words})" if words else ""
        after[edge["from"]].append(spec["nodes"][edge["to"]]["label"] + label)
    pairs = zip(spec["nodes"], after, strict=True)
    lines = [[" ", node["label"], "-> " + ", ".join(succs) if succs else ""] for node, succs in pairs]
    return _grid(lines + ([[f"   {spec.get('caption')}"]] if spec.get("caption") else []))


def _grid(lines: list[list[str]], gap: int = 2) -> str:
    """Cells in columns. A line of one cell has no say in their widths."""
    columns = zip_longest(*(line for line in lines if len(line) > 1), fillvalue="")
    widths = [min(90, max(map(text_width, column))) for column in columns] or [0]
    padded = ([c + " " * (w - text_width(c)) for c, w in zip(line, widths, strict=False)] for line in lines)
    return "\n".join((" " * gap).join(cells).rstrip() for cells in padded)


def pictures_of(spec: Spec) -> Iterator[Picture]:
    """Of a spec that `visible` has given."""
    match spec["type"]:
        case "group":
            for item in spec["items"]:
                yield from pictures_of(item)
        case "pane":
            yield from pictures_of(spec["body"])
        case "graph":
            yield graph_picture(spec)
        case "heatmap":
            yield _heatmap_picture(spec)


def graph_picture(spec: Spec) -> Picture:
    def moved(points: list[list[float]]) -> list[tuple[float, float]]:
        return [(x + _MARGIN, y + _MARGIN) for x, y in points]

    shapes: list[Shape] = []
    for group in spec["groups"]:
        x, y = group["x"] + _MARGIN, group["y"] + _MARGIN
        shapes.append(Box(x, y, group["w"], group["h"], "#faf5f9", "#dac0d7", 8))
        shapes.append(Text(x + 7, y + 12, group["label"], FAINT, 10))
    for edge in spec["edges"]:
        colour, width, dashes = _stroke(edge["kind"].split())
        shapes += [Curve(moved(edge["points"]), colour, width, dashes), Polygon(moved(edge["tip"]), colour)]
        if edge["label"]:
            [(x, y)] = moved([edge["at"]])
            shapes.append(Text(x, y + 3, edge["label"], colour, 10, "middle"))
    for node in spec["nodes"]:
        x, y, kinds = node["x"] + _MARGIN, node["y"] + _MARGIN, node.get("kind", "").split()
        fill, stroke = ("#f8eee6", RED) if "control" in kinds else (heat_colour(node.get("heat", 0)), FAINT)
        shapes.append(Box(x, y, node["w"], node["h"], fill, stroke, 11 if "round" in kinds else 4))
        shapes.append(Text(x + 8, y + 15.5, node["label"], bold="code" not in kinds))
        if node["note"]:
            shapes.append(Text(x + node["w"] - 7, y + 15, node["note"], FAINT, 10, "end"))
        shapes += [Text(x + 8, y + 37 + 16 * n, line["text"]) for n, line in enumerate(node["lines"])]
    return Picture(spec["width"] + 2 * _MARGIN, spec["height"] + 2 * _MARGIN, shapes)


def _stroke(kinds: list[str]) -> tuple[str, float, tuple[float, ...]]:
    if "data" in kinds:
        return BLUE, 0.9, ()
    colours = {"back": PURPLE, "true": BLUE, "false": RED, "control": RED, "aside": GREEN}
    dashes = (1.5, 3) if "aside" in kinds or "unlikely" in kinds else (5, 3) if "false" in kinds else ()
    colour = next((colour for kind, colour in colours.items() if kind in kinds), FAINT)
    return colour, 2.4 if "back" in kinds or "control" in kinds else 1.2, dashes


def _heatmap_picture(spec: Spec) -> Picture:
    texts = [*spec["columns"], *(cell["text"] for cells in spec["cells"] for cell in cells)]
    wide = 12 + 6.7 * max(map(text_width, [*texts, "00"]))
    width, height, size = (11.0, 11, 9) if spec.get("dense") else (wide, 24, 11)
    left = 2 * _MARGIN + 6.7 * max(map(text_width, [*spec["rows"], ""]))
    top = _MARGIN + (22 if spec["columns"] else 0)
    middle = top + height / 2 + size / 3 - 1  # the first row's baseline
    shapes: list[Shape] = [
        *(
            Text(left + (x + 0.5) * width, top - 7, t, FAINT, size, "middle")
            for x, t in enumerate(spec["columns"])
        ),
        *(Text(left - 6, middle + height * y, t, FAINT, size, "end") for y, t in enumerate(spec["rows"])),
    ]
    for y, cells in enumerate(spec["cells"]):
        for x, cell in enumerate(cells):
            at, fill = left + x * width, heat_colour(cell["heat"])
            if cell["text"] or cell["heat"]:
                shapes.append(Box(at, top + height * y, width - 2, height - 2, fill, "#e2e4e6", height / 6))
                shapes.append(
                    Text(at + width / 2 - 1, middle + height * y, cell["text"], INK, size, "middle")
                )
    count = max(map(len, [*spec["cells"], spec["columns"]]))
    frame = Box(left - 2, top - 2, count * width + 2, height * len(spec["cells"]) + 2, stroke="#e2e4e6")
    return Picture(frame.x + frame.width + _MARGIN, frame.y + frame.height + _MARGIN, [frame, *shapes])
