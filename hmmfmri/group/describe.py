"""The tables and arrays that describe a model's states."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri.analysis.dual import Parameters, subject_means, subject_parameters
from hmmfmri.analysis.durations import observed_durations
from hmmfmri.analysis.labels import counts_around
from hmmfmri.analysis.metrics import UNIT, find_units
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.inputs.naming import without_folders
from hmmfmri.inputs.tables.events import read_events
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.models.records import MODELS
from hmmfmri.models.tables import long_form
from hmmfmri.signals.reduce import fit_projection
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.manifest import Manifest

EVENT_WINDOW = (-10.0, 40.0)  # seconds around an onset
MAX_EVENT_LABELS = 20
_MOST_OWNERS = 100
# Past this many values (100 MB), subjects' covariances are kept in principal components.
MAX_COVARIANCE_VALUES = 25_000_000
COVARIANCE_COMPONENTS = 30


def name_states(table: pd.DataFrame, names: list[str] | None) -> pd.DataFrame:
    """Put a supervised model's names beside its states' numbers."""
    for column in ("state", "to_state"):
        if names and column in table:
            named = table[column].map(dict(enumerate(names, 1)))
            table.insert(list(table).index(column) + 1, f"{column}_name", named)
    return table


def model_tables(model: PreparedModel) -> dict[str, pd.DataFrame]:
    """What depends on the model alone: maps, transitions, and its own tables."""
    assert model.group is not None
    states = range(1, model.n_states + 1)
    transitions = np.zeros((model.n_states, model.n_states))
    transitions[np.ix_(model.learnt_states, model.learnt_states)] = model.transmat_
    transitions[~transitions.any(axis=1)] = np.nan
    return {
        "maps": long_form({"state": states, "region": model.regions}, mean=model.group.means),
        "transitions": long_form({"state": states, "to_state": states}, probability=transitions),
        **MODELS[model.name].tables(model),
    }


def durations(model: PreparedModel, cohort: Cohort, path: np.ndarray) -> pd.DataFrame:
    """The observed and the fitted probability of each duration of a visit."""
    k, most = model.n_states, int(np.diff(cohort.bounds).max())
    fitted = np.full((k, most), np.nan)
    fitted[model.learnt_states] = model.duration_probabilities(most)
    observed = observed_durations(path, cohort.kept, cohort.bounds, k, most)
    # Stop where all states have had 99% of their visits, by the model and as far as was seen.
    unfinished = (fitted.cumsum(axis=1) < 0.99) | (observed.cumsum(axis=1) < 0.99)
    longest = min(int(unfinished.any(axis=0).sum()) + 1, most)
    return long_form(
        {"state": range(1, k + 1), "duration": cohort.tr * np.arange(1, longest + 1)},
        observed=observed[:, :longest],
        fitted=fitted[:, :longest],
    )


def event_occupancy(
    settings: Settings, manifest: Manifest, cohort: Cohort, path: np.ndarray, k: int
) -> tuple[pd.DataFrame | None, list[str]]:
    """Each state's occupancy around each label's onsets, and notes on what was left out."""
    labelled = {run.key: run for run in manifest.runs if run.events}
    first, last = (round(edge / cohort.tr) for edge in EVENT_WINDOW)
    offsets, read = range(first, last + 1), cache(read_events)
    # Errors are taken over subjects, or over sets of them where one a subject would fill the
    # memory.
    owners, faults = cohort.subjects(np.arange(len(cohort.runs)))[0] % _MOST_OWNERS, []
    counts: dict[str, np.ndarray] = {}  # subjects x times x states
    lengths: dict[str, list[float]] = {}
    runs = zip(*map(cohort.split, (cohort.onsets, cohort.kept, path)), strict=True)
    for key, owner, (times, kept, states) in zip(cohort.runs["key"], owners, runs, strict=True):
        if key not in labelled:
            continue
        try:
            events = read(labelled[key].events, settings.label_column)
        except InputError as error:  # The states do not depend on events, so they still stand.
            faults.append(without_folders(str(error), settings, labelled[key]))
            continue
        centres = np.floor((events["onset"].to_numpy(float) - times[0]) / cohort.tr + 0.5)
        labels = events["label"].to_numpy(str)
        for label in np.unique(labels).tolist():
            found = counts_around(states, kept, centres[labels == label].astype(int), offsets, k)
            if label not in counts:
                counts[label] = np.zeros((owners.max() + 1, *found.shape), np.int32)
            counts[label][owner] += found
            lengths.setdefault(label, []).extend(events["duration"][labels == label])

    notes = [f"The events of {len(faults)} runs were not used. {faults[0]}"] if faults else []
    seen = sorted(label for label in counts if counts[label].any())
    shown = sorted(sorted(seen, key=lambda label: -counts[label].sum())[:MAX_EVENT_LABELS])
    if len(shown) < len(seen):
        notes.append(f"Only the {len(shown)} most frequent of {len(seen)} labels are shown.")
    if not shown:
        return None, notes
    occupancy, errors = _pooled_shares(np.array([counts[label] for label in shown]))
    axes = {"label": shown, "time": cohort.tr * np.array(offsets), "state": range(1, k + 1)}
    table = long_form(axes, occupancy=occupancy, standard_error=errors)
    medians = {label: np.median(lengths[label]) for label in shown}
    return table.assign(duration=table["label"].map(medians)), notes


def _pooled_shares(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From labels x subjects x times x states: the states' shares, and their errors."""
    own = frames.sum(axis=3, keepdims=True)
    totals, n = (np.where(x > 0, x, np.nan) for x in (own.sum(axis=1), (own > 0).sum(axis=1)))
    shares = frames.sum(axis=1) / totals
    squares = np.square(frames - shares[:, None] * own).sum(axis=1)
    return shares, np.sqrt(squares * n / np.where(n > 1, n - 1, np.nan)) / totals


def _frame_transitions(model: PreparedModel) -> np.ndarray:
    """The model's own matrix, with the stays that an explicit duration implies."""
    assert model.group is not None
    matrix, own = model.group.transitions.copy(), model.transmat_
    if hasattr(model, "mean_durations_"):
        leaving = 1 / model.mean_durations_
        own = own * leaving[:, None] + np.diag(1 - leaving)
    matrix[model.learnt_states] = 0
    matrix[np.ix_(model.learnt_states, model.learnt_states)] = own
    return matrix


def subject_arrays(
    model: PreparedModel, cohort: Cohort, posteriors: list[np.ndarray], paths: list[np.ndarray]
) -> dict[str, Any]:
    """The content of `subject_parameters.npz`: dual estimation for each unit of `metrics.tsv`."""
    assert model.group is not None
    group = model.group._replace(transitions=_frame_transitions(model))
    units, index = find_units(cohort.runs)
    k, size = group.means.shape
    prior, projection = group, None
    if len(units) * k * size**2 > MAX_COVARIANCE_VALUES and size > COVARIANCE_COMPONENTS:
        projection = fit_projection(cohort.series, COVARIANCE_COMPONENTS)
        basis = projection.basis
        centres = (group.means - projection.mean) @ basis
        reduced_covariances = np.array([basis.T @ each @ basis for each in group.covariances])
        prior = Parameters(centres, reduced_covariances, group.transitions)

    means = np.empty((len(units), k, size), np.float32)
    covariances = np.empty((len(units), *prior.covariances.shape), np.float32)
    transitions = np.empty((len(units), k, k))
    for unit in range(len(units)):
        runs = np.flatnonzero(index == unit)
        series, weights, states = (
            [x[run] for run in runs] for x in (cohort.series, posteriors, paths)
        )
        reduced = [projection.apply(run) for run in series] if projection else series
        own = subject_parameters(reduced, weights, states, prior)
        means[unit] = subject_means(series, weights, group.means) if projection else own.means
        covariances[unit], transitions[unit] = own.covariances, own.transitions
    return {
        **{name: units[name].astype(object).fillna("").to_numpy(str) for name in UNIT},
        "regions": model.regions,
        "means": means,
        "covariances": covariances,
        "basis": projection.basis if projection else np.eye(size),
        "transitions": transitions,
    }
