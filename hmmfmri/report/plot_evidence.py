"""Figures of how far the results can be trusted."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.report.canvas import WIDTH, Axes, Canvas, limits, text_width
from hmmfmri.report.colours import INK, MUTED, PALE, state_colour
from hmmfmri.report.wording import estimate


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    label: str
    value: float
    low: float
    high: float


def forest(
    estimates: Sequence[Estimate], label: str, null: float, logarithmic: bool = False
) -> Canvas:
    """Estimates in rows, read against the value that means no effect."""
    labels, values, lows, highs = zip(*estimates, strict=True)
    rows, left = np.arange(len(estimates)), min(260, max(140, max(map(text_width, labels)) + 20))
    canvas = Canvas(19 * len(rows) + 38)
    joined = np.array([*values, *lows, *highs, null], dtype=float)
    joined = joined[joined > 0] if logarithmic else joined
    low, high = np.exp(limits(np.log(joined))) if logarithmic else limits(joined)
    axes = Axes(canvas, left, 2, 560 - left, 19 * len(rows), (low, high), (len(rows) - 0.5, -0.5))
    axes.logarithmic = logarithmic
    axes.x_axis(label, grid=True)
    axes.guide(x=null)
    axes.spans((lows, rows), (highs, rows), INK)
    axes.dots(values, rows, INK, 7)
    for y, (name, *numbers) in zip(axes.y(rows), estimates, strict=True):
        canvas.text(left - 10, y, name, "end", left - 10)
        canvas.text(572, y, "{} ({} to {})".format(*estimate(*numbers)), fill=MUTED, font_size=10)
    return canvas


def by_state(columns: Mapping[str, Sequence[float]], names: Sequence[str]) -> Canvas:
    """Scores of at most 1 as bars: a panel for each of `columns`, a row for each state."""
    left = min(190, max(map(text_width, names)) + 34)
    canvas, width = Canvas(21 * len(names) + 38), (WIDTH - left) / len(columns)
    for state, name in enumerate(names):
        canvas.state(0, 12.5 + 21 * state, state, name, left - 10)
    for place, (label, scores) in enumerate(columns.items()):
        values = np.array(scores, dtype=float)
        span = (min(0, *np.nan_to_num(values)), 1)
        axes = Axes(canvas, left + width * place, 2, width - 22, 21 * len(names), span)
        axes.y_limits = (len(names) - 0.5, -0.5)
        axes.x_axis(label, grid=True)
        for state in range(len(names)):
            axes.spans((0, state), (values[state], state), state_colour(state), 10)
    return canvas


def selection(table: pd.DataFrame) -> Canvas:
    """One model's gain over surrogates and split-half agreement against the number of states."""
    canvas, k = Canvas(235), table["k"].to_numpy()
    gain, error = table["surrogate_gain"], table["surrogate_gain_error"].fillna(0)
    low, high, gain = (100 * np.expm1(each) for each in (gain - error, gain + error, gain))
    span = (k.min() - 0.5, k.max() + 0.5)
    first = Axes(canvas, 76, 8, 270, 190, span, limits(low, high))
    second = Axes(canvas, 430, 8, 280, 190, span, (0, 1))
    for axes, values, label in (
        (first, gain, "Likelier than surrogates (% a frame)"),
        (second, table["split_half_agreement"], "Split-half agreement"),
    ):
        for chosen in k[table["recommended"] == 1]:
            axes.spans((chosen, axes.y_limits[0]), (chosen, axes.y_limits[1]), PALE, 22)
        axes.line(k, values, INK)
        axes.dots(k, values, INK)
        axes.x_axis("Number of states", at=k)
        axes.y_axis(label)
    first.spans((k, low), (k, high), INK)
    return canvas
