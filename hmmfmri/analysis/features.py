"""Each subject's state parameters and connectivity. `subjects` holds the numbers of their runs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmfmri.analysis import dual
from hmmfmri.analysis.metrics import count, measure, on_test_scale
from hmmfmri.signals.prepare import kept_frames
from hmmfmri.signals.reduce import Projection, fit_projection

Arrays = Sequence[np.ndarray]

# A subject spends a minute or so in a state, which supports only a small covariance.
_STATE_COMPONENTS = 12


class Scans(NamedTuple):
    """Decoded runs: for each, frames x regions, frames x states, and the path."""

    series: Arrays
    posteriors: Arrays
    paths: Arrays

    def take(self, runs: np.ndarray) -> "Scans":
        return Scans(*([part[run] for run in runs] for part in self))

    def reduced(self, projection: Projection) -> "Scans":
        return self._replace(series=[projection.apply(run) for run in self.series])


class StateFeatures(NamedTuple):
    """The training cohort's components and state parameters, which subjects' own lean on."""

    projection: Projection
    group: dual.Parameters

    @classmethod
    def fit(cls, training: Scans) -> "StateFeatures":
        size = min(_STATE_COMPONENTS, training.series[0].shape[1])
        projection = fit_projection(training.series, size)
        return cls(projection, dual.group_parameters(*training.reduced(projection)))

    def of(self, scans: Scans, subjects: Arrays, tr: float) -> list[np.ndarray]:
        """Two tables with a row a subject: their state metrics, and their own state parameters."""
        k, size = self.group.means.shape
        upper = np.triu_indices(size, 1)
        counts, parameters = [], []
        for runs in subjects:
            own = scans.take(runs)
            first, *rest = (
                count(path, kept_frames(run), k)
                for run, path in zip(own.series, own.paths, strict=True)
            )
            counts.append(sum(rest, first))
            fitted = dual.subject_parameters(*own.reduced(self.projection), self.group)
            parts = fitted.means, fitted.correlations[:, upper[0], upper[1]], fitted.transitions
            parameters.append(np.concatenate(parts, axis=None))
        return [on_test_scale(measure(counts, tr), k), np.array(parameters)]


def within_state_connectivity(scans: Scans, subjects: Arrays) -> np.ndarray:
    """Subjects x pairs of components: their covariance about each state's mean, over all states.

    The states weigh the same in everyone, so it does not follow how long a subject spends in them.
    """
    projection, group = StateFeatures.fit(scans)
    upper = np.triu_indices(group.means.shape[1])
    own = (dual.subject_parameters(*scans.take(r).reduced(projection), group) for r in subjects)
    return np.array([parameters.covariances.mean(axis=0)[upper] for parameters in own])
