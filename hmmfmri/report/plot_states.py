"""Figures of what the states are: their maps, their connectivity and their sources."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hmmfmri.report.brain import View
from hmmfmri.report.canvas import WIDTH, Axes, Canvas, limits, text_width
from hmmfmri.report.colours import DIVERGING, INK, MUTED, SEQUENTIAL, Scale, shrink
from hmmfmri.report.networks import network_order

_MATRIX = 88  # pixels a side
_MATRIX_CELLS = 200
_NAMED_REGIONS = 60
_STATES_A_PAGE = 7
_SOURCES_ON_BRAIN = 3


class Regions(NamedTuple):
    """The modelled regions: their names, their networks and their pictures, if they have any."""

    names: Sequence[str]
    networks: Sequence[str] = ()
    views: Sequence[View] = ()

    @property
    def order(self) -> np.ndarray:
        return network_order(self.networks) if self.networks else np.arange(len(self.names))


def region_axis(canvas: Canvas, left: float, y: float, width: float, regions: Regions) -> float:
    """Label columns of regions in `regions.order` below `y`. Returns where the labels end."""
    count = len(regions.names)
    step = width / count
    if count <= _NAMED_REGIONS and step >= 9:
        labels = [((place + 0.5) * step, regions.names[i]) for place, i in enumerate(regions.order)]
    elif regions.networks:
        labels, start = [], 0.0
        for name, members in groupby(regions.networks[i] for i in regions.order):
            size = step * len(list(members))
            canvas.rule(left + start + 1, y + 3, left + start + size - 1, y + 3, MUTED)
            labels += [(start + size / 2, name)] * (size >= 8)
            start += size
    else:
        Axes(canvas, left, y, width, 0, (0.5, count + 0.5)).x_axis("Region, in the atlas' order")
        return y + 36
    for x, name in labels:
        canvas.upright_text(left + x, y + 7, name, "end", room=120, font_size=9)
    return y + 14 + min(120, max((text_width(name, 9) for _, name in labels), default=0))


def _view_areas(views: Sequence[View], top: float, width: float) -> list[tuple[float, ...]]:
    """Where each view goes: all equally high, side by side and centred in a row."""
    shapes = np.array([view.regions.shape[1] / view.regions.shape[0] for view in views])
    height = min(_MATRIX, (width - 6 * len(views)) / shapes.sum())
    gap = (width - height * shapes.sum()) / len(views)
    lefts = np.cumsum(height * shapes + gap) - height * shapes - gap / 2
    top += (_MATRIX - height) / 2
    return [(left, top, height * shape, height) for left, shape in zip(lefts, shapes, strict=True)]


def _brains(
    canvas: Canvas, top: float, width: float, values: np.ndarray, regions: Regions, scale: Scale
) -> None:
    for view, area in zip(regions.views, _view_areas(regions.views, top, width), strict=True):
        canvas.picture(area, *view.paint(values, scale), crisp=False)


def _bars(
    canvas: Canvas, top: float, width: float, values: np.ndarray, scale: Scale, unit: str
) -> None:
    span = (1.05 * scale.low, 1.05 * scale.high)
    axes = Axes(canvas, 52, top, width - 56, _MATRIX, (0, len(values)), span)
    axes.y_axis(f"Mean ({unit})")
    places = np.arange(len(values)) + 0.5
    for side, colour in ((values > 0, "#d2553f"), (values < 0, "#3f87c2")):
        thickness = 0.8 * axes.width / len(values)
        axes.spans((places[side], 0), (places[side], values[side]), colour, thickness)
    axes.guide(y=0)


def state_gallery(
    maps: np.ndarray,
    correlation: np.ndarray,
    names: Sequence[str],
    occupancy: np.ndarray,
    regions: Regions,
    unit: str,
) -> Iterator[Canvas]:
    """A row for each state: its map, its connectivity, and how that departs from the average.

    Many states take several figures, on the same scales, so that each fits on a printed page.
    """
    width, order = WIDTH - 2 * _MATRIX - 24, regions.order
    matrices = np.array([m[np.ix_(order, order)] for m in correlation], dtype=np.float32)
    matrices[:, np.arange(len(order)), np.arange(len(order))] = np.nan
    matrices = np.array([shrink(matrix, _MATRIX_CELLS, _MATRIX_CELLS) for matrix in matrices])
    departures = matrices - np.tensordot(occupancy, np.nan_to_num(matrices), axes=1)
    scale = Scale.around_zero(maps, 0.99 if regions.views else 1)
    columns = [
        (width + 12, matrices, Scale(DIVERGING, -1, 1), "Connectivity", "Correlation (r)"),
        (WIDTH - _MATRIX - 2, departures, Scale.around_zero(departures), "Minus average", "Δr"),
    ]
    for states in np.array_split(np.arange(len(names)), math.ceil(len(names) / _STATES_A_PAGE)):
        canvas = Canvas()
        if regions.views:
            for view, area in zip(regions.views, _view_areas(regions.views, 0, width), strict=True):
                canvas.text(area[0] + area[2] / 2, 7, view.name, "middle", fill=MUTED, font_size=10)
        top = 18.0
        for state in states.tolist():
            canvas.state(0, top + 9, state, names[state], width - 100, font_weight="bold")
            canvas.text(width, top + 9, f"{occupancy[state]:.1%} of frames", "end", fill=MUTED)
            if regions.views:
                _brains(canvas, top + 20, width, maps[state], regions, scale)
            else:
                _bars(canvas, top + 20, width, maps[state, order], scale, unit)
            for left, values, colours, _, _ in columns:
                canvas.heatmap((left, top + 20, _MATRIX, _MATRIX), values[state], colours)
            top += _MATRIX + 24
        for left, _, colours, title, label in columns:
            canvas.text(left + _MATRIX / 2, 7, title, "middle", fill=MUTED, font_size=10)
            canvas.colour_bar(left, top + 6, _MATRIX, colours, label)
        if regions.views:
            canvas.colour_bar(width / 2 - 80, top + 6, 160, scale, f"Mean signal ({unit})")
            canvas.height = top + 44
        else:
            canvas.height = max(top + 44, region_axis(canvas, 52, top, width - 56, regions))
        yield canvas


def state_maps(maps: np.ndarray, names: Sequence[str], regions: Regions, unit: str) -> Canvas:
    """All states' maps as one table of colours, region by region."""
    canvas, left, scale = Canvas(), 190, Scale.around_zero(maps)
    canvas.heatmap((left, 2, WIDTH - left - 4, 18 * len(names)), maps[:, regions.order], scale)
    for state, name in enumerate(names):
        canvas.state(0, 11 + 18 * state, state, name, left - 6)
    bottom = 2 + 18 * len(names)
    canvas.colour_bar(20, bottom + 10, 130, scale, f"Mean signal ({unit})")
    canvas.height = max(bottom + 48, region_axis(canvas, left, bottom, WIDTH - left - 4, regions))
    return canvas


def sources(
    weights: np.ndarray, power: np.ndarray, frequencies: np.ndarray, regions: Regions
) -> Canvas:
    """One state's sources, a row each: weights (sources x regions) and spectra (sources x F)."""
    canvas, count, band = Canvas(), len(weights), (frequencies[0], frequencies[-1])
    height = min(12 * count, 300)
    maps = weights / np.abs(weights).max(axis=1, keepdims=True)
    decibels = 10 * np.log10(power / power.max(axis=1, keepdims=True))
    colours, levels = Scale(DIVERGING, -1, 1), Scale(SEQUENTIAL, -20, 0)
    canvas.heatmap((52, 44, 470, height), shrink(maps[:, regions.order], 300, 470), colours)
    canvas.heatmap((540, 44, 170, height), shrink(decibels, 300, 170), levels)
    canvas.colour_bar(212, 2, 150, colours, "Weight (share of the source's largest)")
    canvas.colour_bar(550, 2, 150, levels, "Power (dB from the source's peak)")
    Axes(canvas, 52, 44, 470, height, y_limits=(count + 0.5, 0.5)).y_axis("Source", min(count, 10))
    Axes(canvas, 540, 44, 170, height, band).x_axis("Frequency (Hz)")
    top = max(height + 80, region_axis(canvas, 52, 44 + height, 470, regions))
    variances = np.square(weights).sum(axis=1) * power.mean(axis=1)
    for source in np.argsort(-variances)[: _SOURCES_ON_BRAIN if regions.views else 0]:
        canvas.text(0, top + 9, f"Source {source + 1}", font_weight="bold")
        _brains(canvas, top + 16, 500, maps[source], regions, colours)
        axes = Axes(canvas, 560, top + 14, 150, 62, band, limits(decibels[source], -20))
        axes.line(frequencies, decibels[source], INK)
        axes.x_axis("Frequency (Hz)")
        axes.y_axis("Power (dB)", 3)
        top += 112
    canvas.height = top
    return canvas
