"""Canvases as a matplotlib figure, whose lines, points and texts users can restyle.

Pages keep to the canvas, which draws in a fraction of the time.
"""

import base64
import io
import re
from collections.abc import Sequence
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, PathPatch, Rectangle
from matplotlib.path import Path
from PIL import Image

from hmmfmri.report.canvas import FONT, WIDTH, Canvas
from hmmfmri.report.colours import INK

_PIXELS_AN_INCH = 96  # as in CSS
_POINTS = 72 / _PIXELS_AN_INCH
_GAP = 16  # pixels between two canvases
_LINK = "{http://www.w3.org/1999/xlink}href"
_CODES = {"M": Path.MOVETO, "Q": Path.CURVE3}
_ANCHORS = {"start": "left", "middle": "center", "end": "right"}


class NotebookFigure(Figure):
    """A notebook shows it even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=1.5 * _PIXELS_AN_INCH)
        return buffer.getvalue()


def _path(commands: str) -> Path:
    points: list[tuple[float, ...]] = []
    codes = []
    for command, text in re.findall(r"([MLQhvVz])([^MLQhvVz]*)", commands):
        numbers, (x, y) = list(map(float, text.split())), points[-1] if points else (0.0, 0.0)
        steps = {"h": [x + sum(numbers), y], "v": [x, y + sum(numbers)], "V": [x, sum(numbers)]}
        numbers = steps.get(command, numbers)
        points += zip(numbers[::2], numbers[1::2], strict=True)
        codes += [_CODES.get(command, Path.LINETO)] * (len(numbers) // 2)
    return Path(points, codes)


def _style(about: dict[str, str]) -> dict[str, Any]:
    width = float(about.get("stroke-width", 1))
    dashes = [float(each) / width for each in about.get("stroke-dasharray", "").split()]
    opacity = about.get("fill-opacity", about.get("stroke-opacity"))
    return {
        "facecolor": about.get("fill", INK),
        "edgecolor": about.get("stroke", "none"),
        "linewidth": width * _POINTS,
        "linestyle": (0, dashes) if dashes else "solid",
        "capstyle": about.get("stroke-linecap", "butt"),
        "joinstyle": "round",
        "alpha": opacity and float(opacity),
        "snap": False,
    }


def _text(axes: Axes, element: Element) -> Any:
    about = element.attrib
    x, y, size = float(about["x"]), float(about["y"]), float(about.get("font-size", FONT))
    is_upright = "transform" in about
    if is_upright:  # The baseline turns about the text's middle.
        x, y = x + 0.35 * size, y - 0.35 * size
    return axes.text(
        x,
        y,
        element.text or "",
        color=about.get("fill", INK),
        fontsize=0.92 * size * _POINTS,  # matplotlib's font is wider than Helvetica
        fontweight=about.get("font-weight", "normal"),
        horizontalalignment=_ANCHORS[about.get("text-anchor", "start")],
        rotation=90 * is_upright,
        rotation_mode="anchor",
        parse_math=False,
    )


def _artist(axes: Axes, element: Element) -> Any:
    about = element.attrib
    x, y, width, height = (float(about.get(name, 0)) for name in ("x", "y", "width", "height"))
    match element.tag.rpartition("}")[2]:
        case "text":
            return _text(axes, element)
        case "image":
            content = base64.b64decode(about[_LINK].partition(",")[2])
            picture = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))
            smoothing = "none" if "image-rendering" in about else "antialiased"
            extent = (x, x + width, y + height, y)
            return axes.imshow(picture, extent=extent, aspect="auto", interpolation=smoothing)
        case "rect":
            return axes.add_artist(Rectangle((x, y), width, height, **_style(about)))
        case "circle":
            centre = float(about["cx"]), float(about["cy"])
            return axes.add_artist(Circle(centre, float(about["r"]), **_style(about)))
    return axes.add_artist(PathPatch(_path(about["d"]), **_style(about)))


def stacked(canvases: Sequence[Canvas]) -> Figure:
    """One axes for each canvas, from the top, in pixels."""
    total = sum(canvas.height + _GAP for canvas in canvases) - _GAP
    figure, top = NotebookFigure(figsize=(WIDTH / _PIXELS_AN_INCH, total / _PIXELS_AN_INCH)), total
    for canvas in canvases:
        axes = figure.add_axes((0, (top - canvas.height) / total, 1, canvas.height / total))
        for order, element in enumerate(canvas.elements):
            _artist(axes, element).set(zorder=order, clip_on=False)
        axes.set(xlim=(0, WIDTH), ylim=(canvas.height, 0))
        axes.set_axis_off()
        top -= canvas.height + _GAP
    return figure
