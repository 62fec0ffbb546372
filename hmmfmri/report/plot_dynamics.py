"""Figures of how the states follow one another in time."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from hmmfmri.report.canvas import WIDTH, Axes, Canvas, limits, text_width
from hmmfmri.report.colours import (
    INK,
    MUTED,
    RULE,
    SEQUENTIAL,
    Scale,
    ink_on,
    state_colour,
    state_palette,
)

_SEQUENCE_COLUMNS = 1200
_SEQUENCE_PIXELS = 700_000


def _share_table(
    canvas: Canvas,
    left: float,
    top: float,
    cell: float,
    shares: np.ndarray,
    unshaded: np.ndarray | bool = False,
) -> None:
    """A states x states table of shares, with chips above it and percentages where they fit."""
    rows, columns = shares.shape
    shaded = np.where(unshaded, np.nan, shares)
    scale = Scale(SEQUENTIAL, 0, float(np.nan_to_num(shaded).max()) or 1, missing="#f4efe4")
    canvas.heatmap((left, top, cell * columns, cell * rows), shaded, scale)
    for column in range(columns):
        canvas.chip(left + cell * (column + 0.5), top - 11, column, min(7.5, cell / 2))
    colours = scale.palette[scale.indices(shaded)]
    for row, column in np.argwhere(np.isfinite(shares) & (cell >= 16)):
        x, y, percent = left + cell * (column + 0.5), top + cell * (row + 0.5), shares[row, column]
        label = f"{100 * percent:.{int(cell >= 30)}f}"
        canvas.text(x, y, label, "middle", fill=ink_on(colours[row, column]), font_size=9)


def shares(
    values: np.ndarray, names: Sequence[str], rows: str, columns: str, column_names: Sequence[str]
) -> Canvas:
    """A table of shares whose rows are named states, such as a confusion matrix."""
    cell = min(40, 440 / max(values.shape), 300 / len(names) if len(names) < 16 else 18)
    canvas, left = Canvas(46 + cell * len(names)), 250
    _share_table(canvas, left, 42, cell, values)
    canvas.text(left + cell * values.shape[1] / 2, 8, columns, "middle")
    canvas.text(40, 31, rows, room=200, fill=MUTED)
    for state, name in enumerate(names):
        canvas.state(40, 42 + cell * (state + 0.5), state, name, left - 46)
    if column_names:
        canvas.height = canvas.legend(left, canvas.height + 14, column_names)
    return canvas


def _arrow(
    canvas: Canvas, start: complex, end: complex, radii: np.ndarray, width: float, colour: str
) -> None:
    """A bent arrow between two discs, so that the two directions do not overlap."""
    bend = (start + end) / 2 + 0.16j * (end - start)
    heading = (end - bend) / abs(end - bend)
    start += radii[0] * (bend - start) / abs(bend - start)
    tip, head = end - (radii[1] + 2) * heading, 5 + 1.3 * width
    base = tip - head * heading

    def spell(*points: complex) -> str:
        return " ".join(f"{point.real:.1f} {point.imag:.1f}" for point in points)

    canvas.path([f"M{spell(start)}Q{spell(bend, base)}"], colour, width)
    wing = 0.5j * head * heading
    canvas.add("path", d=f"M{spell(tip, base + wing, base - wing)}z", fill=colour)


def transition_table(
    canvas: Canvas, left: float, top: float, cell: float, probabilities: np.ndarray
) -> None:
    """The probabilities of the next frame's state, labelled in the 40 pixels above and left."""
    k = len(probabilities)
    # Staying is far likelier than any change, and would leave the changes all one colour.
    _share_table(canvas, left, top, cell, probabilities, np.eye(k, dtype=bool))
    for state in range(k):
        canvas.chip(left - 11, top + cell * (state + 0.5), state, min(7.5, cell / 2))
    canvas.text(left + cell * k / 2, top - 31, "To state (%)", "middle")
    canvas.upright_text(left - 31, top + cell * k / 2, "From state", "middle")


def transitions(probabilities: np.ndarray, occupancy: np.ndarray) -> Canvas:
    """The likeliest changes of state as a graph, beside the whole table."""
    canvas, k = Canvas(310), len(occupancy)
    centres = 165 + 155j + 122 * np.exp(2j * np.pi * (np.arange(k) / k - 0.25))
    radii = min(1, 8 / k) * (7 + 17 * np.sqrt(occupancy / occupancy.max()))
    leaving = np.where(np.eye(k, dtype=bool), 0, np.nan_to_num(probabilities))
    for place in np.argsort(leaving, axis=None, kind="stable")[-max(12, 2 * k) :]:
        start, end = divmod(int(place), k)
        if leaving[start, end] > 0.05 * leaving.max():
            width = 0.4 + 4.6 * leaving[start, end] / leaving.max()
            pair = radii[[start, end]]
            _arrow(canvas, centres[start], centres[end], pair, width, state_colour(start))
    for state, centre in enumerate(centres):
        canvas.chip(centre.real, centre.imag, state, radii[state])
    cell = min(44, 262 / k)
    transition_table(canvas, 560 - cell * k / 2, 173 - cell * k / 2, cell, probabilities)
    return canvas


def sequences(groups: Mapping[str, list[np.ndarray]], names: Sequence[str], tr: float) -> Canvas:
    """A row for each subject's path, in which `len(names)` stands for a censored frame."""
    canvas, k = Canvas(), len(names)
    left = min(150, max(map(text_width, groups)) + 48)
    lengths = [len(path) for paths in groups.values() for path in paths]
    # A few very long rows would squeeze all others into a sliver.
    usual = np.quantile(lengths, 0.9)
    longest = max(length for length in lengths if length <= 2 * usual)
    columns = min(longest, _SEQUENCE_COLUMNS, max(300, _SEQUENCE_PIXELS // len(lengths)))
    frames = ((np.arange(columns) + 0.5) * longest / columns).astype(int)
    row, top, width = min(28 if len(lengths) < 4 else 9, 420 / len(lengths)), 2.0, WIDTH - left - 14
    for group, paths in groups.items():
        picture = np.array([np.append(path, k)[np.minimum(frames, len(path))] for path in paths])
        height = max(row * len(paths), 14)
        canvas.picture((left, top, width, height), picture, state_palette(k))
        count = f" ({len(paths)})"
        canvas.text(left - 8, top + height / 2, group + count, "end", room=left - 8)
        top += height + 6
    label = "Time (s)" + "; longer rows are cut" * (longest < max(lengths))
    Axes(canvas, left, top - 3, width, 0, (0, longest * tr)).x_axis(label)
    canvas.height = canvas.legend(left, top + 44, names)
    return canvas


def _grid(canvas: Canvas, count: int) -> Iterator[Axes]:
    """Small axes in rows, each with room for a title above it. Sets the canvas' height."""
    across = 4 if count > 6 or count == 4 else 3
    canvas.height = 152 * math.ceil(count / across)
    width = WIDTH / across
    for place in range(count):
        row, column = divmod(place, across)
        yield Axes(canvas, width * column + 52, 152 * row + 24, width - 62, 88)


def durations(table: pd.DataFrame, names: Sequence[str]) -> Canvas:
    """Each state's observed visit lengths as bars, under the model's own distribution."""
    canvas = Canvas()
    for state, axes in enumerate(_grid(canvas, len(names))):
        rows = table[table["state"] == state + 1]
        canvas.state(axes.left - 20, axes.top - 13, state, names[state], axes.width + 28)
        # The long tail of rare visits would squeeze the body of the distribution.
        observed = rows["observed"].fillna(0)
        rows = rows.head(max(8, int((observed.cumsum() < 0.98 * observed.sum()).sum()) + 1))
        seconds = rows["duration"].to_numpy()
        axes.x_limits = (0, limits(seconds, 0)[1])
        axes.y_limits = (0, limits(rows["observed"], rows["fitted"], 0)[1])
        bar = 0.8 * axes.width / (len(rows) + 1)
        axes.spans((seconds, 0), (seconds, rows["observed"]), state_colour(state), bar)
        axes.line(seconds, rows["fitted"], INK)
        axes.x_axis("Duration (s)")
        axes.y_axis("Share of visits" if axes.left < 60 else "")
    return canvas


def event_occupancy(table: pd.DataFrame, names: Sequence[str]) -> Canvas:
    """Each state's occupancy around the onsets of each kind of event."""
    canvas, kinds = Canvas(), table.groupby("label")
    for (label, rows), axes in zip(kinds, _grid(canvas, kinds.ngroups), strict=True):
        axes.x_limits = limits(table["time"], 0)
        axes.y_limits = (0, limits(table["occupancy"], 0)[1])
        canvas.text(axes.left, axes.top - 12, str(label), room=axes.width, font_weight="bold")
        axes.spans((0, 0), (0, axes.y_limits[1]), RULE, 1)
        for state in range(len(names)):
            curve = rows[rows["state"] == state + 1]
            axes.line(curve["time"], curve["occupancy"], state_colour(state))
        axes.x_axis("Time from onset (s)")
        axes.y_axis("Occupancy" if axes.left < 60 else "")
    canvas.height = canvas.legend(32, canvas.height + 8, names)
    return canvas
