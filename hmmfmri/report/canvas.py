"""Drawing in SVG. It takes milliseconds, and the text of a figure stays editable text."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from html import escape
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import numpy as np
from numpy.typing import ArrayLike

from hmmfmri.report.colours import INK, MUTED, PALE, RULE, Scale, ink_on, png, rgb, state_colour

WIDTH = 720  # CSS pixels: 190 mm, a journal's full width, at which the text is about 8 pt
FONT = 11
_NOT_XML = re.compile(r"[\x00-\x1f]")
_WIDTHS = dict.fromkeys(" ,.:;()[]iljft", 0.3) | dict.fromkeys("mwMW↑↓", 0.85)  # of the font size
_WIDEST_FONT = 1.18  # times Helvetica's width, for the font that a system without it falls back on


@lru_cache(1024)
def text_width(text: str, size: float = FONT) -> float:
    """About how wide `text` is in Helvetica."""
    return size * sum(_WIDTHS.get(c, 0.7 if c.isupper() else 0.56) for c in text)


def ticks(low: float, high: float, most: int = 5) -> np.ndarray:
    """Round values from `low` to `high`, with at most `most` steps between them."""
    low, high = sorted((low, high))
    rough = (high - low) / most
    power = 10 ** math.floor(math.log10(rough))
    step = power * next(factor for factor in (1, 2, 5, 10) if factor * power >= rough * 0.999)
    return np.arange(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1) * step


def _log_ticks(low: float, high: float, most: int) -> np.ndarray:
    powers = 10.0 ** np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for factors in ([1, 2, 5], [1, 3], [1]):
        at = np.outer(powers, factors).ravel()
        at = at[(at >= low) & (at <= high)]
        if len(at) <= most + 1:
            break
    return at if len(at) > 1 else ticks(low, high, most)


def limits(*values: ArrayLike) -> tuple[float, float]:
    """A range that holds the finite values with a margin, and is never empty."""
    joined = np.concatenate([np.ravel(np.asarray(part, dtype=float)) for part in values])
    joined = joined[np.isfinite(joined)]
    low, high = (joined.min(), joined.max()) if joined.size else (0.0, 1.0)
    # Values that differ only by rounding count as one.
    margin = 0.05 * (high - low) if high - low > 1e-6 * abs(high) else 0.1 * abs(high) or 0.5
    return float(low - margin), float(high + margin)


def _tick_label(value: float) -> str:
    return f"{value + 0.0:g}".replace("-", "\N{MINUS SIGN}")


def _attribute(name: str, value: Any) -> str:
    text = value if isinstance(value, str) else f"{round(float(value), 2):g}"
    return f' {name.replace("_", "-")}="{text}"'


class Canvas:
    """One figure, in pixels from its top left corner. `height` may be set once it is drawn."""

    def __init__(self, height: float = 0) -> None:
        self.height = height
        self._parts: list[str] = []

    @property
    def elements(self) -> list[Element]:
        return list(fromstring(self.svg()))

    def add(self, tag: str, markup: str = "", **attributes: Any) -> None:
        """Add an element; underscores in attribute names stand for hyphens. Nothing is escaped."""
        listed = "".join([_attribute(*pair) for pair in attributes.items()])
        self._parts.append(f"<{tag}{listed}>{markup}</{tag}>" if markup else f"<{tag}{listed}/>")

    def text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: str = "start",
        room: float = WIDTH,
        **style: Any,
    ) -> None:
        """Write text centred on `y`. What does not fit in `room` is cut, and shown on hover."""
        text = _NOT_XML.sub(" ", text)
        size = style.get("font_size", FONT)
        if anchor != "start":
            style["text_anchor"] = anchor
        markup = escape(text, quote=False)
        if (width := text_width(text, size)) > room:
            # Long names often differ only in how they end.
            kept = max(2, int(len(text) * room / width) - 2)
            short = f"{text[: kept // 2]}…{text[kept // 2 - kept :]}"
            markup = f"{escape(short, quote=False)}<title>{markup}</title>"
        self.add("text", markup, x=x, y=y + 0.35 * size, **style)

    def upright_text(self, x: float, y: float, text: str, anchor: str, **style: Any) -> None:
        self.text(x, y, text, anchor, transform=f"rotate(-90 {x:.1f} {y:.1f})", **style)

    def box(self, x: float, y: float, width: float, height: float, fill: str, **style: Any) -> None:
        self.add("rect", x=x, y=y, width=width, height=height, fill=fill, **style)

    def path(self, commands: Iterable[str], stroke: str, width: float = 1, **style: Any) -> None:
        if joined := "".join(commands):
            self.add("path", d=joined, stroke=stroke, stroke_width=width, fill="none", **style)

    def rule(self, x: float, y: float, to_x: float, to_y: float, stroke: str = RULE) -> None:
        self.path([f"M{x:.1f} {y:.1f}L{to_x:.1f} {to_y:.1f}"], stroke)

    def picture(
        self, area: Sequence[float], indices: np.ndarray, palette: np.ndarray, crisp: bool = True
    ) -> None:
        """Stretch a picture of palette indices over x, y, width, height."""
        about: dict[str, Any] = dict(zip(("x", "y", "width", "height"), area, strict=True))
        about["xlink:href"] = png(indices, palette)
        if crisp:
            about |= {"image_rendering": "optimizeSpeed", "style": "image-rendering:pixelated"}
        self.add("image", **about, preserveAspectRatio="none")

    def heatmap(self, area: Sequence[float], values: np.ndarray, scale: Scale) -> None:
        self.picture(area, scale.indices(values), scale.palette)
        x, y, width, height = area
        self.box(x, y, width, height, "none", stroke=RULE, stroke_width=0.5)

    def colour_bar(self, x: float, y: float, width: float, scale: Scale, label: str) -> None:
        """A horizontal key, 36 high."""
        self.heatmap((x, y, width, 7), np.linspace(scale.low, scale.high, 64)[None], scale)
        self.text(x, y + 16, _tick_label(scale.low), fill=MUTED, font_size=10)
        self.text(x + width, y + 16, _tick_label(scale.high), "end", fill=MUTED, font_size=10)
        self.text(x + width / 2, y + 29, label, "middle", font_size=10)

    def chip(self, x: float, y: float, state: int, radius: float = 7.5) -> None:
        """A state's number on its colour; `state` counts from 0."""
        colour = state_colour(state)
        self.add("circle", cx=x, cy=y, r=radius, fill=colour)
        ink, size = ink_on(rgb([colour])[0]), min(1.25 * radius, 12)
        self.text(x, y, str(state + 1), "middle", fill=ink, font_size=size, font_weight="bold")

    def state(self, x: float, y: float, state: int, name: str, room: float, **style: Any) -> None:
        """A state's chip and name, starting at `x`. A long name takes two small lines."""
        self.chip(x + 8, y, state)
        first, _, second = name.partition(", ")
        if second and _WIDEST_FONT * text_width(name) > room - 20:
            self.text(x + 20, y - 4.5, f"{first},", room=room - 20, font_size=9, **style)
            self.text(x + 20, y + 4.5, second, room=room - 20, font_size=9, **style)
        else:
            self.text(x + 20, y, name, room=room - 20, **style)

    def legend(self, left: float, y: float, names: Sequence[str]) -> float:
        """The states' chips and names, wrapped in lines. Returns where they end."""
        x = left
        for state, name in enumerate(names):
            width = min(text_width(name), 220) + 34
            if x + _WIDEST_FONT * width > WIDTH + 12:
                x, y = left, y + 19
            self.state(x, y, state, name, _WIDEST_FONT * width - 12)
            x += _WIDEST_FONT * width
        return y + 12

    def svg(self) -> str:
        height = math.ceil(self.height)
        return (
            '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
            f'viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}" '
            f'font-family="Helvetica,Arial,sans-serif" font-size="{FONT}" fill="{INK}">'
            f"{''.join(self._parts)}</svg>"
        )


@dataclass
class Axes:
    """A part of a canvas, drawn on in the data's units. Points that are not finite are skipped."""

    canvas: Canvas
    left: float
    top: float
    width: float
    height: float
    x_limits: tuple[float, float] = (0, 1)
    y_limits: tuple[float, float] = (0, 1)  # at the bottom and at the top
    logarithmic: bool = False  # in x

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def x(self, values: ArrayLike) -> Any:
        warp = np.log if self.logarithmic else np.asarray
        low, high = warp(self.x_limits)
        return self.left + (warp(np.asarray(values, dtype=float)) - low) / (high - low) * self.width

    def y(self, values: ArrayLike) -> Any:
        low, high = self.y_limits
        return self.bottom - (np.asarray(values, dtype=float) - low) / (high - low) * self.height

    def x_axis(self, label: str, at: ArrayLike | None = None, grid: bool = False) -> None:
        """Ticks and a label in the 34 pixels below."""
        spread = _log_ticks if self.logarithmic else ticks
        at = (
            spread(*self.x_limits, max(4 - self.logarithmic, int(self.width / 45)))
            if at is None
            else np.asarray(at)
        )
        if grid:
            self.canvas.path((f"M{x:.1f} {self.top}v{self.height}" for x in self.x(at)), PALE)
        marks = [f"M{x:.1f} {self.bottom}v3" for x in self.x(at)]
        self.canvas.path([f"M{self.left:.1f} {self.bottom}h{self.width:.1f}", *marks], MUTED, 0.7)
        for x, value in zip(self.x(at), at, strict=True):
            self.canvas.text(x, self.bottom + 11, _tick_label(value), "middle", font_size=10)
        if label:
            self.canvas.text(self.left + self.width / 2, self.bottom + 26, label, "middle")

    def y_axis(self, label: str, most: int = 4) -> None:
        """Ticks and a label in the 50 pixels to the left."""
        at = ticks(*self.y_limits, most)
        marks = [f"M{self.left:.1f} {y:.1f}h-3" for y in self.y(at)]
        self.canvas.path([f"M{self.left:.1f} {self.top}v{self.height}", *marks], MUTED, 0.7)
        for y, value in zip(self.y(at), at, strict=True):
            self.canvas.text(self.left - 5, y, _tick_label(value), "end", font_size=10)
        if label:
            gap = max(44, 14 + max(text_width(_tick_label(value), 10) for value in at))
            self.canvas.upright_text(self.left - gap, self.top + self.height / 2, label, "middle")

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str | None]:
        pairs = np.broadcast(self.x(x), self.y(y))
        return [f"{a:.1f} {b:.1f}" if math.isfinite(a + b) else None for a, b in pairs]

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 1.4, **style: Any
    ) -> None:
        points = self._points(x, y)
        pairs = zip([None, *points], points, strict=False)
        commands = (f"{'L' if before else 'M'}{point}" for before, point in pairs if point)
        self.canvas.path(commands, colour, width, stroke_linejoin="round", **style)

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str) -> None:
        """The area between two lines, where both are known."""
        if points := list(filter(None, self._points(x, low) + self._points(x, high)[::-1])):
            self.canvas.add("path", d=f"M{'L'.join(points)}z", fill=colour, fill_opacity=0.18)

    def dots(self, x: ArrayLike, y: ArrayLike, colour: str, size: float = 6, **style: Any) -> None:
        # One path of round line ends is a quarter of the size of as many circles.
        commands = (f"M{point}h.01" for point in self._points(x, y) if point)
        self.canvas.path(commands, colour, size, stroke_linecap="round", **style)

    def spans(
        self, start: tuple[Any, Any], end: tuple[Any, Any], colour: str, width: float = 1.4
    ) -> None:
        """Separate straight lines, each from an (x, y) of `start` to one of `end`."""
        pairs = zip(self._points(*start), self._points(*end), strict=True)
        self.canvas.path((f"M{a}L{b}" for a, b in pairs if a and b), colour, width)

    def guide(self, x: float | None = None, y: float | None = None) -> None:
        """A dashed line across the axes, at a value that the data are read against."""
        across = self.x_limits if x is None else (x, x)
        down = self.y_limits if y is None else (y, y)
        self.line(across, down, MUTED, 0.8, stroke_dasharray="3 3")


def small_axes(canvas: Canvas, count: int, pitch: float = 152) -> Iterator[Axes]:
    """Small axes in rows, each with room for a title above it. Sets the canvas' height."""
    across = 4 if count > 6 or count == 4 else 3
    canvas.height = pitch * math.ceil(count / across)
    width = WIDTH / across
    for place in range(count):
        row, column = divmod(place, across)
        yield Axes(canvas, width * column + 52, pitch * row + 24, width - 62, 88)
