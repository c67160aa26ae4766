"""Still pictures: a list of shapes, written as SVG or drawn with matplotlib. A unit is a pixel."""

from __future__ import annotations

import io
import os
import re
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Final, TypeAlias

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Point: TypeAlias = Sequence[float]

INK: Final = "#1c2024"
FAINT: Final = "#667078"
BLUE: Final = "#1769aa"
RED: Final = "#ba5108"
GREEN: Final = "#007857"
PURPLE: Final = "#944a8c"

_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_MAX_PIXELS = 8_000  # along either side of a PNG
_PYPLOT = threading.Lock()  # two threads that ask it for a figure at once may get the same one


@dataclass(frozen=True, slots=True)
class Box:
    x: float
    y: float
    width: float
    height: float
    fill: str = "#ffffff"
    stroke: str = FAINT
    radius: float = 4


@dataclass(frozen=True, slots=True)
class Curve:
    """Cubic Béziers: a start, then three points for each."""

    points: Sequence[Point]
    colour: str = FAINT
    width: float = 1.2
    dashes: Sequence[float] = ()


@dataclass(frozen=True, slots=True)
class Polygon:
    points: Sequence[Point]
    fill: str = FAINT


@dataclass(frozen=True, slots=True)
class Text:
    """Monospaced, with its baseline at `y`. `anchor` is "start", "middle" or "end"."""

    x: float
    y: float
    text: str
    colour: str = INK
    size: float = 12
    anchor: str = "start"
    bold: bool = False


Shape: TypeAlias = Box | Curve | Polygon | Text


def heat_colour(heat: float) -> str:
    """White at 0, and an orange at 1 that ink still shows on."""
    return "#" + "".join(f"{round(255 - (255 - hot) * 0.55 * heat):02x}" for hot in (240, 100, 30))


@dataclass(frozen=True, slots=True)
class Picture:
    width: float
    height: float
    shapes: list[Shape] = field(default_factory=list)

    def svg(self) -> str:
        size = f'width="{self.width:g}" height="{self.height:g}"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {self.width:g} {self.height:g}" '
            f'font-family="DejaVu Sans Mono,Menlo,Consolas,monospace" xml:space="preserve">'
            f'<rect {size} fill="#fff"/>{"".join(map(_svg_element, self.shapes))}</svg>'
        )

    def png(self) -> bytes:
        stream = io.BytesIO()
        self._export(stream, "png")
        return stream.getvalue()

    def save(self, path: str | os.PathLike[str]) -> None:
        """As SVG, PNG or PDF, by the file's suffix."""
        suffix = Path(path).suffix.lower()
        stream = io.BytesIO()
        if suffix == ".svg":
            stream.write(self.svg().encode())
        else:
            self._export(stream, suffix[1:])
        Path(path).write_bytes(stream.getvalue())

    def draw(self, ax: Axes | None = None) -> Axes:
        """Draw into `ax`, as large as fits, or into a new pyplot figure of the picture's own size."""
        if ax is None:
            from matplotlib import pyplot

            shrink = min(1.0, _MAX_PIXELS / max(self.width, self.height))
            with _PYPLOT:
                ax = pyplot.figure(figsize=self._inches(shrink)).add_axes((0, 0, 1, 1))
        ax.set(xlim=(0, self.width), ylim=(self.height, 0), aspect="equal")
        ax.set_axis_off()
        ax.apply_aspect()
        points_per_unit = ax.get_window_extent().width / ax.figure.dpi * 72 / self.width
        for shape in self.shapes:
            _draw_shape(shape, ax, points_per_unit)
        return ax

    def _inches(self, scale: float = 1) -> tuple[float, float]:
        return self.width * scale / 72, self.height * scale / 72

    def _export(self, stream: io.BytesIO, format_: str) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=self._inches())
        self.draw(figure.add_axes((0, 0, 1, 1)))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            dpi = 72 * min(2, _MAX_PIXELS / max(self.width, self.height))
            figure.savefig(stream, format=format_, dpi=dpi)


def _printable(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)


def _svg_element(shape: Shape) -> str:
    match shape:
        case Box(x, y, width, height, fill, stroke, radius):
            place = f'x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" rx="{radius:g}"'
            return f'<rect {place} fill="{fill}" stroke="{stroke}"/>'
        case Curve(points, colour, width, dashes):
            path = f"M{_pairs(points[:1])}C{_pairs(points[1:])}"
            dashed = f' stroke-dasharray="{" ".join(map(str, dashes))}"' if dashes else ""
            return f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width:g}"{dashed}/>'
        case Polygon(points, fill):
            return f'<polygon points="{_pairs(points)}" fill="{fill}"/>'
        case Text(x, y, text, colour, size, anchor, bold):
            style = "" if anchor == "start" else f' text-anchor="{anchor}"'
            style += ' font-weight="bold"' if bold else ""
            words = escape(_printable(text), quote=False)
            return f'<text x="{x:g}" y="{y:g}" fill="{colour}" font-size="{size:g}"{style}>{words}</text>'


def _pairs(points: Sequence[Point]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)


def _draw_shape(shape: Shape, ax: Axes, scale: float) -> None:
    from matplotlib import patches
    from matplotlib.path import Path as Outline

    match shape:
        case Box(x, y, width, height, fill, stroke, radius):
            style = f"round,pad=0,rounding_size={radius}"
            ax.add_artist(
                patches.FancyBboxPatch((x, y), width, height, boxstyle=style, fc=fill, ec=stroke, lw=scale)
            )
        case Curve(points, colour, width, dashes):
            outline = Outline(points, [Outline.MOVETO] + [Outline.CURVE4] * (len(points) - 1))
            dashed = (0, tuple(dashes)) if dashes else "solid"
            ax.add_artist(patches.PathPatch(outline, fill=False, ec=colour, lw=width * scale, ls=dashed))
        case Polygon(points, fill):
            ax.add_artist(patches.Polygon(points, fc=fill, lw=0))
        case Text(x, y, text, colour, size, anchor, bold):
            ax.text(
                x,
                y,
                _printable(text),
                color=colour,
                size=size * scale,
                family="DejaVu Sans Mono",
                weight="bold" if bold else "normal",
                ha={"start": "left", "middle": "center", "end": "right"}[anchor],
                parse_math=False,
            )
