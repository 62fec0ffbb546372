"""Figures of one subject: the runs on a time axis, the atlas' fit, and the subject's own states."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from hmmfmri.report.canvas import WIDTH, Axes, Canvas, ticks
from hmmfmri.report.colours import (
    DIVERGING,
    GREYS,
    INK,
    MUTED,
    PALE,
    PAPER,
    Scale,
    rgb,
    shrink,
    state_palette,
)
from hmmfmri.report.plot_dynamics import transition_table
from hmmfmri.report.plot_states import Regions, region_axis, signal_scale

_LEFT, _SPAN = 92, WIDTH - 92 - 8
_EVENT_ROWS = 10
_PROBABILITY_LEVELS = 24


class States(NamedTuple):
    """One model's decoding of a run, at the modelled frames."""

    path: np.ndarray  # the number of states marks a censored frame
    posteriors: np.ndarray


class RunTracks(NamedTuple):
    """What is known of a run, frame by frame. Times are seconds from the start of the run."""

    name: str
    times: np.ndarray  # of the acquired frames
    tr: float
    series: np.ndarray  # frames x regions, NaN where censored
    fd: np.ndarray
    events: Mapping[str, np.ndarray]  # onset and end of each event of a kind
    modelled_times: np.ndarray
    states: Mapping[str, States]


class _Timeline:
    """Runs end to end, sampled in columns of equal duration, with tracks stacked downwards."""

    def __init__(self, runs: Sequence[RunTracks]) -> None:
        self.runs, self.canvas, self.top = runs, Canvas(), 16.0
        seconds = np.array([len(run.times) * run.tr for run in runs])
        self.edges = _LEFT + _SPAN * np.append(0, np.cumsum(seconds)) / seconds.sum()
        step = max(min(run.tr for run in runs), seconds.sum() / _SPAN)
        counts = np.diff(np.rint(np.append(0, np.cumsum(seconds)) / step)).astype(int)
        # Each column's first frame. Where columns are narrower than frames, frames repeat.
        self.frames = [
            np.arange(count) * len(run.times) // max(count, 1)
            for run, count in zip(runs, counts, strict=True)
        ]

    def gather(self, values: Sequence[np.ndarray], how: np.ufunc) -> np.ndarray:
        """Reduce each run's values over the frames of each column."""
        return np.concatenate(
            [how.reduceat(*pair) for pair in zip(values, self.frames, strict=True)]
        )

    def modelled(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """The value at the modelled frame nearest to each column."""
        parts = []
        for run, frames, part in zip(self.runs, self.frames, values, strict=True):
            nearest = np.interp(run.times[frames], run.modelled_times, np.arange(len(part)))
            parts.append(part[np.rint(nearest).astype(int)])
        return np.concatenate(parts)

    def axes(self, place: int, height: float) -> Axes:
        run, left, right = self.runs[place], self.edges[place], self.edges[place + 1]
        span = (run.times[0], run.times[-1] + run.tr)
        return Axes(self.canvas, left, self.top, right - left, height, span)

    def track(self, label: str, height: float, indices: np.ndarray, palette: np.ndarray) -> None:
        self.canvas.picture((_LEFT, self.top, _SPAN, height), indices, palette)
        self.canvas.text(_LEFT - 6, self.top + height / 2, label, "end", _LEFT - 6)
        self.top += height + 4


def _column_scores(series: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Each region's mean z score in the columns that start at the frames `firsts`."""
    known = np.isfinite(series)
    values, count = np.where(known, series, 0), np.maximum(known.sum(axis=0, dtype=np.float32), 1)
    values -= values.sum(axis=0) / count
    values *= known
    deviation = np.sqrt(np.einsum("fr,fr->r", values, values) / count)
    weights = np.add.reduceat(known, firsts, dtype=np.float32) * np.where(deviation, deviation, 1)
    return np.add.reduceat(values, firsts) / np.where(weights, weights, np.nan)


def _carpet(line: _Timeline, rows: int) -> None:
    pairs = zip(line.runs, line.frames, strict=True)
    scores = np.concatenate([_column_scores(run.series, firsts) for run, firsts in pairs])
    carpet = shrink(scores.T, rows, len(scores))
    # Averaging narrows the spread, so the greys follow what is drawn.
    limit = Scale.around_zero(carpet, 0.97).high
    scale = Scale(GREYS, -limit, limit, missing="#f3c9c2")
    line.track("Regions", 110, scale.indices(carpet), scale.palette)


def _motion(line: _Timeline) -> None:
    fd = line.gather([run.fd for run in line.runs], np.fmax)
    if np.isfinite(fd).any():
        highest = 1.1 * max(np.nanmax(fd), 0.5)
        axes = Axes(line.canvas, _LEFT, line.top + 3, _SPAN, 38, (0, len(fd)), (0, highest))
        axes.y_axis("", most=3)
        axes.line(np.arange(len(fd)) + 0.5, fd, INK, 0.8)
        line.canvas.text(_LEFT - 32, line.top + 22, "FD (mm)", "end")
        line.top += 48
    censored = line.gather([np.isnan(run.series).all(axis=1) for run in line.runs], np.logical_or)
    line.track("Censored", 9, censored[None], rgb([PALE, "#b3261e"]))


def _events(line: _Timeline) -> None:
    kinds = sorted({kind for run in line.runs for kind in run.events})
    rows = {kind: [kind] for kind in kinds} if len(kinds) <= _EVENT_ROWS else {"Events": kinds}
    for label, members in rows.items():
        during = []
        for run in line.runs:
            spans = np.vstack(
                [np.empty((0, 2)), *(run.events[m] for m in members if m in run.events)]
            )
            begun = np.searchsorted(np.sort(spans[:, 0]), run.times + run.tr)
            # An event of no length still marks the frame that it falls in.
            ends = np.sort(np.maximum(spans[:, 1], spans[:, 0] + 1e-6))
            during.append(begun > np.searchsorted(ends, run.times, side="right"))
        line.track(label, 8, line.gather(during, np.logical_or)[None], rgb([PALE, MUTED]))


def _states(line: _Timeline, model: str) -> None:
    path = line.modelled([run.states[model].path for run in line.runs])
    posteriors = line.modelled([run.states[model].posteriors for run in line.runs])
    palette = state_palette(posteriors.shape[1])
    heights = 1 - (np.arange(_PROBABILITY_LEVELS) + 0.5) / _PROBABILITY_LEVELS
    stack = (heights[:, None, None] > np.cumsum(posteriors, axis=1)[:, :-1]).sum(axis=2)
    line.top += 5
    line.track(model, 14, path[None], palette)
    line.track("Probability", 32, stack, palette)


def timeline(runs: Sequence[RunTracks], rows: int, legends: Mapping[str, Sequence[str]]) -> Canvas:
    """Runs end to end, with their signal, motion, censoring, events and states beneath."""
    line = _Timeline(runs)
    _carpet(line, rows)
    _motion(line)
    _events(line)
    for model in runs[0].states:
        _states(line, model)
    canvas = line.canvas
    for place, run in enumerate(runs):
        axes = line.axes(place, 0)
        if axes.width > 45:
            canvas.text(axes.left + 2, 7, run.name, room=axes.width - 4, font_weight="bold")
            at = ticks(*axes.x_limits, max(1, int(axes.width / 50)))
            axes.x_axis("", at[axes.x(at) < axes.left + axes.width - 18])
    canvas.path((f"M{x:.1f} 16V{line.top - 3}" for x in line.edges[1:-1]), PAPER, 2)
    canvas.text(_LEFT + _SPAN / 2, line.top + 26, "Time in the run (s)", "middle")
    canvas.height = line.top + 36
    for model, names in legends.items():
        canvas.text(_LEFT - 6, canvas.height + 10, model, "end")
        canvas.height = canvas.legend(_LEFT, canvas.height + 10, names)
    return canvas


def overlay(mean: np.ndarray, labels: np.ndarray) -> Canvas:
    """The borders of the atlas' regions over a mosaic of slices of the mean image."""
    zoom = max(1, min(1000 // labels.shape[1], 240 // labels.shape[0]))
    enlarged = labels.repeat(zoom, axis=0).repeat(zoom, axis=1)
    mean = np.nan_to_num(mean)
    low = min(float(mean.min()), 0)
    scale = Scale(
        GREYS, low, max(1.15 * float(np.quantile(mean, 0.995)), low + 1e-6), missing="#e8112d"
    )
    picture = scale.indices(mean).repeat(zoom, axis=0).repeat(zoom, axis=1)
    picture[1:][enlarged[1:] != enlarged[:-1]] = len(GREYS)
    picture[:, 1:][enlarged[:, 1:] != enlarged[:, :-1]] = len(GREYS)
    height = min(180, WIDTH * labels.shape[0] / labels.shape[1])
    width = height * labels.shape[1] / labels.shape[0]
    canvas = Canvas(height)
    canvas.picture(((WIDTH - width) / 2, 0, width, height), picture, scale.palette, crisp=False)
    return canvas


class OwnStates(NamedTuple):
    """A subject's own parameters; the covariances are those of the columns of `basis`."""

    basis: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    transitions: np.ndarray


def _coarse_correlations(own: OwnStates, order: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Each state's correlations, averaged over neighbouring regions."""
    basis = own.basis[order].astype(np.float32)
    for covariance in own.covariances:
        spread = np.sqrt(np.maximum(((basis @ covariance) * basis).sum(axis=1), 1e-30))
        coarse = shrink(basis / spread[:, None], size, basis.shape[1])
        yield coarse @ covariance @ coarse.T


def own_states(
    own: OwnStates, maps: np.ndarray, names: Sequence[str], regions: Regions, unit: str
) -> Canvas:
    """For each state, the subject's map over the group's, its connectivity and its transitions."""
    canvas, k, order, top, row = Canvas(), len(names), regions.order, 40, 46
    cell = min(30, 200 / k)
    left, width = 44, WIDTH - 44 - cell * k - 110
    scale, correlations = signal_scale([own.means, maps], unit), Scale(DIVERGING, -1, 1)
    for state, matrix in enumerate(_coarse_correlations(own, order, 40)):
        y = top + row * state
        canvas.state(left - 22, y - 10, state, names[state], width)
        both = np.array([own.means[state], maps[state]])[:, order]
        canvas.heatmap((left, y, width, 22), both, scale)
        canvas.text(left - 4, y + 5, "Own", "end", font_size=9, fill=MUTED)
        canvas.text(left - 4, y + 17, "Group", "end", font_size=9, fill=MUTED)
        canvas.heatmap((left + width + 10, y - 18, 40, 40), matrix, correlations)
    canvas.text(left + width + 30, 10, "Connectivity", "middle")
    transition_table(canvas, WIDTH - cell * k - 8, top + 2, cell, own.transitions)
    bottom = region_axis(canvas, left, top + row * (k - 1) + 22, width, regions)
    canvas.colour_bar(left, bottom + 4, 130, scale, f"Mean signal ({unit})")
    canvas.colour_bar(left + width - 80, bottom + 4, 130, correlations, "Correlation (r)")
    canvas.height = bottom + 42
    return canvas


def own_brains(means: np.ndarray, names: Sequence[str], regions: Regions, unit: str) -> Canvas:
    """The subject's maps on small views of the brain, two states to a row."""
    canvas, scale, width = Canvas(), signal_scale(means, unit), WIDTH / 2 - 10
    (view,) = regions.views
    height = min(width * view.regions.shape[0] / view.regions.shape[1], 70)
    width = height * view.regions.shape[1] / view.regions.shape[0]
    for state, values in enumerate(means):
        left, top = WIDTH / 2 * (state % 2), (height + 26) * (state // 2)
        canvas.state(left, top + 9, state, names[state], WIDTH / 2 - 10)
        canvas.picture((left, top + 20, width, height), *view.paint(values, scale), crisp=False)
    canvas.colour_bar(WIDTH / 2 - 65, top + height + 28, 130, scale, f"Mean signal ({unit})")
    canvas.height = top + height + 66
    return canvas
