"""Figures of how the states follow one another in time."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hmmfmri.report.canvas import WIDTH, Axes, Canvas, limits, small_axes, text_width
from hmmfmri.report.colours import (
    INK,
    MUTED,
    SEQUENTIAL,
    Scale,
    ink_on,
    state_colour,
    state_palette,
)
from hmmfmri.report.wording import number

_PLAIN_DIFFERENCE = 0.05  # between two probabilities; a smaller one stays pale
_SEQUENCE_COLUMNS = 1200
_SEQUENCE_PIXELS = 700_000


def _share_table(
    canvas: Canvas,
    left: float,
    top: float,
    cell: float,
    shares: np.ndarray,
    scale: Scale,
    unshaded: np.ndarray | bool = False,
) -> None:
    """A states x states table of shares, with chips above it and percentages where they fit."""
    rows, columns = shares.shape
    shaded = np.where(unshaded, np.nan, shares)
    scale = scale._replace(missing="#f4efe4")
    canvas.heatmap((left, top, cell * columns, cell * rows), shaded, scale)
    for column in range(columns):
        canvas.chip(left + cell * (column + 0.5), top - 11, column, min(7.5, cell / 2))
    colours = scale.palette[scale.indices(shaded)]
    for row, column in np.argwhere(np.isfinite(shares) & (cell >= 16)):
        x, y, percent = left + cell * (column + 0.5), top + cell * (row + 0.5), shares[row, column]
        label = number(100 * percent, int(cell >= 30))
        canvas.text(x, y, label, "middle", fill=ink_on(colours[row, column]), font_size=9)


def shares(
    values: np.ndarray, names: Sequence[str], rows: str, columns: str, column_names: Sequence[str]
) -> Canvas:
    """A table of shares whose rows are named states, such as a confusion matrix."""
    cell = min(40, 440 / max(values.shape), 300 / len(names) if len(names) < 16 else 18)
    canvas, left = Canvas(46 + cell * len(names)), 250
    _share_table(canvas, left, 42, cell, values, Scale(SEQUENTIAL, 0, 1))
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


def _changes_scale(*matrices: np.ndarray) -> Scale:
    """Staying is far likelier than any change, and would leave the changes all one colour."""
    changes = np.nan_to_num(matrices) * (1 - np.eye(len(matrices[0])))
    return Scale(SEQUENTIAL, 0, float(changes.max()) or 1)


def transition_table(
    canvas: Canvas,
    left: float,
    top: float,
    cell: float,
    values: np.ndarray,
    scale: Scale | None = None,
) -> None:
    """The probabilities of the next frame's state, labelled in the 40 pixels above and left."""
    k, scale = len(values), scale or _changes_scale(values)
    _share_table(canvas, left, top, cell, values, scale, np.eye(k, dtype=bool) & (scale.low == 0))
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


def group_transitions(groups: Mapping[str, np.ndarray]) -> Canvas:
    """A row for each group but the first: the first's matrix, its own, and their difference."""
    (control, first), *others = groups.items()
    canvas, cell = Canvas(), min(34, 186 / len(first))
    shared = _changes_scale(*groups.values())
    apart = Scale.around_zero([own - first for _, own in others], 1, _PLAIN_DIFFERENCE)
    for group, own in others:
        panels = (control, first, shared), (group, own, shared), ("Difference", own - first, apart)
        for place, (title, values, scale) in enumerate(panels):
            left, top = WIDTH / 3 * place + 46, canvas.height
            middle = left + cell * len(first) / 2
            canvas.text(middle, top + 8, title, "middle", WIDTH / 3 - 50, font_weight="bold")
            transition_table(canvas, left, top + 58, cell, values, scale)
        canvas.height += 68 + cell * len(first)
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


def durations(table: pd.DataFrame, names: Sequence[str]) -> Canvas:
    """Each state's observed visit lengths as bars, under the model's own distribution."""
    canvas = Canvas()
    for state, axes in enumerate(small_axes(canvas, len(names))):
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
