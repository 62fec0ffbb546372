"""Figures of the states against a task, and against the other subjects."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.bootstrap import ALPHA
from hmmfmri.report.canvas import WIDTH, Axes, Canvas, limits, small_axes
from hmmfmri.report.colours import INK, PALE, RULE, shrink, state_colour, state_palette
from hmmfmri.results.tables import grid

_Z = 1.96  # standard errors in a 95% band
_LEVELS, _COLUMNS = 60, 600  # of a picture of stacked shares


def event_occupancy(table: pd.DataFrame, names: Sequence[str]) -> Canvas:
    """Each state's occupancy around the onsets of each kind of event."""
    table = table.reindex(columns=[*dict.fromkeys([*table, "standard_error", "duration"])])
    table["margin"] = _Z * table["standard_error"]
    canvas, kinds = Canvas(), table.groupby("label")
    highest = min(limits(table["occupancy"] + table["margin"].fillna(0), 0)[1], 1.02)
    for (label, rows), axes in zip(kinds, small_axes(canvas, kinds.ngroups), strict=True):
        axes.x_limits, axes.y_limits = limits(table["time"], 0), (0, highest)
        canvas.text(axes.left, axes.top - 12, str(label), room=axes.width, font_weight="bold")
        end = min(np.nan_to_num(rows["duration"].iloc[0]), axes.x_limits[1])
        canvas.box(axes.x(0), axes.top, axes.x(end) - axes.x(0), axes.height, PALE)
        axes.spans((0, 0), (0, highest), RULE, 1)
        for state in range(len(names)):
            time, curve, margin = (
                rows.loc[rows["state"] == state + 1, ["time", "occupancy", "margin"]]
                .to_numpy(float)
                .T
            )
            low, high = np.clip([curve - margin, curve + margin], 0, 1)
            axes.band(time, low, high, state_colour(state))
            axes.line(time, curve, state_colour(state))
        axes.x_axis("Time from onset (s)")
        axes.y_axis("Occupancy" if axes.left < 60 else "")
    canvas.height = canvas.legend(32, canvas.height + 8, names)
    return canvas


def conditions(table: pd.DataFrame, names: Sequence[str]) -> Canvas:
    """A panel for each condition: each state's occupancy in it, against that in all of them."""
    canvas, kinds = Canvas(), table.groupby("condition")
    for (label, rows), axes in zip(kinds, small_axes(canvas, kinds.ngroups, 132), strict=True):
        axes.x_limits = (0.4, len(names) + 0.6)
        axes.y_limits = (0, 1.12 * table[["occupancy", "expected"]].to_numpy().max())
        canvas.text(axes.left, axes.top - 12, str(label), room=axes.width, font_weight="bold")
        step = axes.width / len(names)
        for state, share, expected, p in rows[["state", "occupancy", "expected", "p_study"]].values:
            axes.spans((state, 0), (state, share), state_colour(int(state) - 1), 0.65 * step)
            axes.spans((state - 0.42, expected), (state + 0.42, expected), INK, 1)
            canvas.chip(axes.x(state), axes.bottom + 10, int(state) - 1, min(6.5, step / 2))
            if p < ALPHA:
                y = axes.y(max(share, expected)) - 3
                canvas.text(axes.x(state), y, "*", "middle", font_size=15, font_weight="bold")
        axes.y_axis("Occupancy" if axes.left < 60 else "")
    canvas.height = canvas.legend(32, canvas.height + 8, names)
    return canvas


def shares_over_time(timelines: Mapping[str, pd.DataFrame], names: Sequence[str]) -> Canvas:
    """For each timeline, the share of the subjects in each state, stacked."""
    canvas, top, k = Canvas(), 18.0, len(names)
    heights = 1 - (np.arange(_LEVELS) + 0.5) / _LEVELS
    for name, rows in timelines.items():
        table = grid(rows, "time", "state", "share")
        shares = shrink(table.to_numpy(), _COLUMNS, k)
        stack = (heights[:, None, None] > shares.cumsum(axis=1)[:, :-1]).sum(axis=2)
        stack[:, np.isnan(shares[:, 0])] = k
        axes = Axes(canvas, 52, top, WIDTH - 66, 70, (table.index[0], table.index[-1]))
        canvas.text(52, top - 10, name.replace("_", " "), font_weight="bold")
        canvas.picture((axes.left, top, axes.width, axes.height), stack, state_palette(k))
        axes.y_axis("Share", 2)
        axes.x_axis("Time (s)")
        top += 122
    canvas.height = canvas.legend(52, top - 4, names)
    return canvas
