"""Figures of the subjects' state metrics: a panel for each metric, a row for each state."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.metrics import DURATIONS
from hmmfmri.report.canvas import WIDTH, Axes, Canvas, limits, text_width
from hmmfmri.report.colours import INK, MUTED, PALE, PAPER, RULE, group_colour, state_colour
from hmmfmri.report.wording import METRIC_NAMES, METRIC_UNITS

# A metric and a state counted from 0, or None for the metrics of the whole sequence.
Measure = tuple[str, int | None]


class Members(NamedTuple):
    """The units that share a row of points."""

    label: str
    units: np.ndarray
    colour: str


_BY_STATE = ("occupancy", "dwell_time", "interval", "visit_rate")
_OVERALL = ("switch_rate", "entropy")
_GAP = 18


def _rows(
    canvas: Canvas,
    values: Mapping[Measure, np.ndarray],
    names: Sequence[str],
    labels: Sequence[str],
    row: float,
) -> Iterator[tuple[Measure, Axes, str]]:
    """Lay out the panels. Yields each measure's axes, with a unit of y for each of `labels`."""
    label_room = min(130, max(map(text_width, labels)))
    name_room = min(135, max(map(text_width, names)) + 22)
    left, band = name_room + label_room + 16, row * len(labels) + 8
    width, top = (WIDTH - left) / len(_BY_STATE), 0.0
    for metrics, states in ((_BY_STATE, [*range(len(names))]), (_OVERALL, [None])):
        for place, state in enumerate(states):
            y = top + band * place
            if place % 2:
                canvas.box(0, y, WIDTH, band, PALE, fill_opacity=0.45)
            if state is None:
                canvas.text(0, y + band / 2, "All states")
            else:
                canvas.state(0, y + band / 2, state, names[state], name_room)
            for line, label in enumerate(labels):
                middle = y + 4 + row * (line + 0.5)
                canvas.text(left - 8, middle, label, "end", label_room, fill=MUTED, font_size=10)
        span = len(_BY_STATE) / len(metrics) * width
        for column, metric in enumerate(metrics):
            logarithmic = metric in DURATIONS  # as they are tested
            pooled = np.concatenate([np.ravel(values[metric, state]) for state in states])
            frame = Axes(canvas, left + span * column, top, span - _GAP, band * len(states))
            frame.logarithmic = logarithmic
            low, high = np.exp(limits(np.log(pooled))) if logarithmic else limits(pooled)
            frame.x_limits = (low, high)
            frame.x_axis(f"{METRIC_NAMES[metric]} ({METRIC_UNITS[metric]})", grid=True)
            for place, state in enumerate(states):
                y, height, lines = top + band * place + 4, band - 8, (len(labels) - 0.5, -0.5)
                axes = replace(frame, top=y, height=height, y_limits=lines)
                yield (metric, state), axes, MUTED if state is None else state_colour(state)
        top += band * len(states) + 42
    canvas.height = top - 6


def metrics_by_group(
    values: Mapping[Measure, np.ndarray],
    groups: Sequence[Members],
    names: Sequence[str],
    marked: Sequence[Measure] = (),
) -> Canvas:
    """Every unit as a point, with each group's median and quartiles."""
    canvas = Canvas()
    count = len(values["entropy", None])
    jitter = (np.arange(count) * 0.618034 + 0.5) % 1 * 0.7 - 0.35  # even, and the same every time
    size, opacity = (4.5, 0.75) if count <= 60 else (2.8, 0.55) if count <= 400 else (1.5, 0.5)
    labels = [group.label for group in groups] if len(groups) > 1 else [""]
    for measure, axes, colour in _rows(canvas, values, names, labels, 17):
        for line, (_, members, own) in enumerate(groups):
            points = values[measure][members]
            shade = own if len(groups) > 1 else colour
            axes.dots(points, line + jitter[members], shade, size, stroke_opacity=opacity)
            if np.isfinite(points).sum() > 1:
                low, median, high = np.nanquantile(points, [0.25, 0.5, 0.75])
                axes.spans(
                    ([low, median], [line, line - 0.3]), ([high, median], [line, line + 0.3]), INK
                )
        if measure in marked:
            x, y = axes.left + axes.width + 5, axes.top + axes.height / 2 + 4
            canvas.text(x, y, "*", "middle", font_size=20, font_weight="bold")
    return canvas


def subject_metrics(values: Mapping[Measure, np.ndarray], names: Sequence[str]) -> Canvas:
    """One subject among the controls: each measure's value, then their five percentiles."""
    canvas = Canvas()
    for measure, axes, colour in _rows(canvas, values, names, [""], 13):
        value, p5, p25, median, p75, p95 = axes.x(values[measure]).tolist()
        y = axes.top + axes.height / 2
        if math.isfinite(median):
            canvas.path([f"M{p5:.1f} {y:.1f}L{p95:.1f} {y:.1f}"], "#9aa4b1", 1.4)
            canvas.path([f"M{p25:.1f} {y:.1f}L{p75:.1f} {y:.1f}"], RULE, 9)
            canvas.path([f"M{median:.1f} {y - 5.5:.1f}v11"], PAPER, 1.4)
        if math.isfinite(value):
            canvas.add("circle", cx=value, cy=y, r=4, fill=colour, stroke=INK)
    return canvas


def scatter(
    panels: Sequence[tuple[str, pd.DataFrame]],
    score: str,
    is_change: bool,
    colours: Mapping[str, str],
) -> Canvas:
    """Each titled table's `value` against its `score`, with their least-squares line."""
    canvas, width = Canvas(212 + 18 * bool(colours)), WIDTH / 3
    for place, (title, rows) in enumerate(panels):
        x, y, metric = rows["score"], rows["value"], rows["metric"].iloc[0]
        axes = Axes(canvas, width * place + 58, 22, width - 72, 150, limits(x), limits(y))
        canvas.text(axes.left, 8, title, room=axes.width + 12, font_weight="bold")
        for group, own in rows.groupby(rows["group"].fillna("")):
            colour, size = colours.get(str(group), group_colour(0)), 5 if len(rows) < 200 else 3
            axes.dots(own["score"], own["value"], colour, size, stroke_opacity=0.7)
        ends = np.array([x.min(), x.max()])
        axes.line(ends, np.polynomial.Polynomial.fit(x, y, 1)(ends).clip(*axes.y_limits), INK, 1)
        axes.x_axis("")
        canvas.text(axes.left + axes.width / 2, axes.bottom + 26, score, "middle", axes.width)
        unit = "ratio" if is_change and metric in DURATIONS else METRIC_UNITS[metric]
        axes.y_axis(f"{'Change' if is_change else METRIC_NAMES[metric]} ({unit})")
    left, room = 58.0, (WIDTH - 58) / max(len(colours), 1) - 30
    for group, colour in colours.items():
        canvas.add("circle", cx=left + 4, cy=219, r=4, fill=colour)
        canvas.text(left + 12, 219, group, room=room)
        left += min(text_width(group), room) + 30
    return canvas
