"""Figures of the subjects' state metrics: a panel for each metric, a row for each state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hmmfmri.analysis.metrics import DURATIONS
from hmmfmri.report.canvas import WIDTH, Axes, Canvas, limits, text_width
from hmmfmri.report.colours import INK, MUTED, PALE, PAPER, RULE, state_colour
from hmmfmri.report.wording import METRIC_NAMES, METRIC_UNITS

# A metric and a state counted from 0, or None for the metrics of the whole sequence.
Measure = tuple[str, int | None]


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
    groups: Mapping[str, np.ndarray],
    names: Sequence[str],
    marked: Sequence[Measure] = (),
) -> Canvas:
    """Every unit as a point, with each group's median and quartiles. `groups` index the units."""
    canvas = Canvas()
    count = len(values["entropy", None])
    jitter = (np.arange(count) * 0.618034 + 0.5) % 1 * 0.7 - 0.35  # even, and the same every time
    size, opacity = (4.5, 0.75) if count <= 60 else (2.8, 0.55) if count <= 400 else (1.5, 0.5)
    labels = list(groups) if len(groups) > 1 else [""]
    for measure, axes, colour in _rows(canvas, values, names, labels, 17):
        for line, members in enumerate(groups.values()):
            points = values[measure][members]
            axes.dots(points, line + jitter[members], colour, size, stroke_opacity=opacity)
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
        value, p5, p25, median, p75, p95 = values[measure]
        axes.spans((p5, 0), (p95, 0), "#9aa4b1")
        axes.spans((p25, 0), (p75, 0), RULE, 9)
        axes.spans((median, -0.42), (median, 0.42), PAPER)
        axes.dots(value, 0, INK, 9)
        axes.dots(value, 0, colour, 7)
    return canvas
