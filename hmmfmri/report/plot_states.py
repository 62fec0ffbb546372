"""Figures of what the states are: their maps, their connectivity and their sources."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from hmmfmri.analysis.character import ACTIVITY, FLOORS, NOTHING, Character
from hmmfmri.analysis.networks import network_order
from hmmfmri.report.brain import View
from hmmfmri.report.canvas import WIDTH, Axes, Canvas, limits, text_width, ticks
from hmmfmri.report.colours import DIVERGING, INK, MUTED, SEQUENTIAL, Scale, shrink, state_colour
from hmmfmri.report.wording import PATTERN_LABELS, in_shown_units

_ROW = 100  # pixels for one state's map
_MATRIX_CELLS = 200
_MATRICES_A_PAGE = 9
_PALE = (
    2.5  # times what counts as a pattern: the least that a scale reaches, so that noise stays pale
)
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
        labels = []
        for name, start, end in _network_spans(regions, width):
            canvas.rule(left + start + 1, y + 3, left + end - 1, y + 3, MUTED)
            labels += [((start + end) / 2, name)] * (end - start >= 8)
    else:
        Axes(canvas, left, y, width, 0, (0.5, count + 0.5)).x_axis("Region, in the atlas' order")
        return y + 36
    for x, name in labels:
        canvas.upright_text(left + x, y + 7, name, "end", room=120, font_size=9)
    return y + 14 + min(120, max((text_width(name, 9) for _, name in labels), default=0))


def _view_areas(views: Sequence[View], top: float, width: float) -> list[tuple[float, ...]]:
    """Where each view goes: all equally high, side by side and centred in a row."""
    shapes = np.array([view.regions.shape[1] / view.regions.shape[0] for view in views])
    height = min(_ROW, (width - 6 * len(views)) / shapes.sum())
    gap = (width - height * shapes.sum()) / len(views)
    lefts = np.cumsum(height * shapes + gap) - height * shapes - gap / 2
    top += (_ROW - height) / 2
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
    axes = Axes(canvas, 52, top, width - 56, _ROW - 12, (0, len(values)), span)
    axes.y_axis(unit)
    places = np.arange(len(values)) + 0.5
    for side, colour in ((values > 0, "#d2553f"), (values < 0, "#3f87c2")):
        thickness = 0.8 * axes.width / len(values)
        axes.spans((places[side], 0), (places[side], values[side]), colour, thickness)
    axes.guide(y=0)


def pattern_scale(values: np.ndarray, kind: str, quantile: float = 0.99) -> Scale:
    """For values in the units in which this kind is shown."""
    least = float(f"{in_shown_units(np.array(_PALE * FLOORS[kind]), kind):.1g}")
    return Scale.around_zero(values, quantile, least)


def signal_scale(means: Any, unit: str) -> Scale:
    """Only for standardised signals is it known what is small."""
    return pattern_scale(means, ACTIVITY) if unit == "z" else Scale.around_zero(means)


def state_gallery(
    character: Character, names: Sequence[str], occupancy: np.ndarray, regions: Regions
) -> Iterator[Canvas]:
    """A row for each state, with the kind of pattern that sets it apart.

    Many states take several figures, on the same scales, so that each fits on a printed page.
    """
    kinds = np.array(list(map(character.shown, range(len(names)))))
    shown = {kind: in_shown_units(character.patterns[kind], kind) for kind in dict.fromkeys(kinds)}
    quantile = 0.99 if regions.views else 1
    scales = {
        kind: pattern_scale(own[kinds == kind], kind, quantile) for kind, own in shown.items()
    }
    for states in np.array_split(np.arange(len(names)), math.ceil(len(names) / _STATES_A_PAGE)):
        canvas, top = Canvas(), 18.0 * bool(regions.views)
        if regions.views:
            for view, area in zip(regions.views, _view_areas(regions.views, 0, WIDTH), strict=True):
                canvas.text(area[0] + area[2] / 2, 7, view.name, "middle", fill=MUTED, font_size=10)
        for state, kind in zip(states.tolist(), kinds[states], strict=True):
            canvas.state(0, top + 9, state, names[state], WIDTH - 290, font_weight="bold")
            what = "nothing stands out" if character.kinds[state] == NOTHING else kind
            canvas.text(
                WIDTH - 4, top + 9, f"{what}; {occupancy[state]:.1%} of frames", "end", fill=MUTED
            )
            if regions.views:
                _brains(canvas, top + 20, WIDTH, shown[kind][state], regions, scales[kind])
            else:
                values = shown[kind][state, regions.order]
                _bars(canvas, top + 26, WIDTH, values, scales[kind], PATTERN_LABELS[kind])
            top += _ROW + 24
        if regions.views:
            used = list(dict.fromkeys(kinds[states]))
            for place, kind in enumerate(used):
                left = WIDTH * (place + 0.5) / len(used) - 80
                canvas.colour_bar(left, top + 6, 160, scales[kind], PATTERN_LABELS[kind])
        canvas.height = (
            top + 44 if regions.views else region_axis(canvas, 52, top - 6, WIDTH - 56, regions)
        )
        yield canvas


def _network_spans(regions: Regions, size: float) -> Iterator[tuple[str, float, float]]:
    """Each network's name, and where its regions start and end on an axis of this size."""
    start = 0.0
    for name, members in groupby(regions.networks[i] for i in regions.order if regions.networks):
        end = start + size * len(list(members)) / len(regions.names)
        yield name, start, end
        start = end


def _spread(places: Sequence[float], gap: float, size: float) -> np.ndarray:
    """Labels' places, moved as little as keeps them `gap` apart and within `size`."""
    steps = min(gap, size / max(len(places), 1)) * np.arange(len(places))
    lowest = np.maximum.accumulate(np.array(places) - steps)
    return np.minimum(lowest, size - gap / 2 - steps[-1:]) + steps


def connectivity(
    correlation: np.ndarray, names: Sequence[str], occupancy: np.ndarray, regions: Regions
) -> Iterator[Canvas]:
    """A matrix for each state: its correlations, and above them how they differ from usual."""
    order = regions.order

    def coarse(matrix: np.ndarray) -> np.ndarray:
        ordered = matrix[np.ix_(order, order)].astype(np.float32, copy=False)
        np.fill_diagonal(ordered, np.nan)
        return shrink(ordered, _MATRIX_CELLS, _MATRIX_CELLS)

    matrices = np.array(list(map(coarse, correlation)))
    departures = matrices - np.tensordot(occupancy, np.nan_to_num(matrices), axes=1)
    whole, apart = Scale(DIVERGING, -1, 1), Scale.around_zero(departures, least=0.2)
    both = np.where(np.tri(matrices.shape[1], dtype=bool), matrices, departures / apart.high)
    across, left = 2 if len(names) in (2, 4) else 3, 96 if regions.networks else 52
    pitch = (WIDTH - left) / across
    size = pitch - 10
    spans = list(_network_spans(regions, size))
    middles = _spread([(start + end) / 2 for _, start, end in spans], 10, size)
    labels = list(zip(spans, middles, strict=True)) if len(spans) <= size / 9 else []
    for states in np.array_split(np.arange(len(names)), math.ceil(len(names) / _MATRICES_A_PAGE)):
        canvas = Canvas()
        for place, state in enumerate(states.tolist()):
            x, y = left + pitch * (place % across), 24 + (size + 28) * (place // across)
            canvas.state(x, y - 12, state, names[state], size)
            canvas.heatmap((x, y, size, size), both[state], whole)
            lines = (
                f"M{x + at:.1f} {y:.1f}v{size:.1f}M{x:.1f} {y + at:.1f}h{size:.1f}"
                for _, at, _ in spans[1:]
            )
            canvas.path(lines, INK, 0.4)
            axes = Axes(canvas, x, y, size, size, (0.5, len(order) + 0.5), (len(order) + 0.5, 0.5))
            is_first, is_last = not place % across, place // across == (len(states) - 1) // across
            for (name, _, _), middle in labels:
                if is_first:
                    canvas.text(x - 4, y + middle, name, "end", left - 6, font_size=9)
                if is_last:
                    canvas.upright_text(x + middle, y + size + 4, name, "end", room=90, font_size=9)
            if is_first and not labels:
                axes.y_axis("Region")
            if is_last and not labels:
                axes.x_axis("Region")
        bottom = y + size + (100 if labels else 42)
        canvas.colour_bar(left + 60, bottom, 180, whole, "Below: correlation (r)")
        canvas.colour_bar(WIDTH - 250, bottom, 180, apart, "Above: difference from the average (r)")
        canvas.height = bottom + 38
        yield canvas


def profiles(character: Character, names: Sequence[str]) -> Canvas:
    """A panel for each state, with a bar for each network."""
    count, kinds = len(character.networks), list(map(character.shown, range(len(names))))
    values = np.array(list(map(in_shown_units, character.profiles, kinds)))
    across, left, height = 4 if len(names) > 6 or len(names) == 4 else 3, 104, 12 * count
    canvas, pitch = Canvas((height + 66) * math.ceil(len(names) / across)), (WIDTH - left) / across
    for state, kind in enumerate(kinds):
        limit = 1.05 * pattern_scale(values[np.array(kinds) == kind], kind, 1).high
        x, y = left + pitch * (state % across), 26 + (height + 66) * (state // across)
        axes = Axes(canvas, x + 6, y, pitch - 22, height, (-limit, limit), (count - 0.5, -0.5))
        canvas.state(x, y - 14, state, names[state], pitch - 6)
        axes.x_axis(PATTERN_LABELS[kind], ticks(-limit, limit, 4), grid=True)
        axes.spans((0, np.arange(count)), (values[state], np.arange(count)), state_colour(state), 8)
        axes.guide(x=0)
        for row, network in enumerate(character.networks if not state % across else ()):
            canvas.text(left - 2, axes.y(row), network, "end", left - 4, font_size=10)
    return canvas


def state_maps(maps: np.ndarray, names: Sequence[str], regions: Regions, unit: str) -> Canvas:
    """All states' maps as one table of colours, region by region."""
    canvas, left, scale = Canvas(), 190, signal_scale(maps, unit)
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
        top += _ROW + 20
    canvas.height = top
    return canvas
