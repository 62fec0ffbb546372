"""States that are the labels of BIDS events: labelling frames, and held-out decoding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hmmfmri.analysis.labels import (
    NO_EVENT,
    UNLABELLED,
    FrameLabels,
    accuracies,
    confusion,
    label_frames,
)
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.group.describe import MAX_EVENT_LABELS
from hmmfmri.inputs.tables.events import read_events
from hmmfmri.limits import MAX_STATES
from hmmfmri.models.fitting import recount
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.manifest import Manifest

if TYPE_CHECKING:
    import pandas as pd

    from hmmfmri.hmm.estimators.base import Decoding

# Up to this many subjects (or runs) are held out one at a time; more go into `FOLDS` folds.
MAX_SINGLE_FOLDS = 12
FOLDS = 5
_ODD_EVENTS = {
    "brief": "{} events were too short to cover a frame, and each labels the nearest one.",
    "outside": "{} events lie outside their run, and were ignored.",
    "overlap": "{} frames lie under events with different labels, and were left unlabelled.",
    "runs": "{} runs have no events; the model of all labelled runs decodes them.",
}


def _events(settings: Settings, manifest: Manifest, strict: bool = True) -> dict[str, pd.DataFrame]:
    """The events of each run that has some, by key. An inherited file is read once."""
    files = {run.key: run.events for run in manifest.runs if run.events}
    tables: dict[Path, pd.DataFrame] = {}
    for file in dict.fromkeys(files.values()):
        with suppress(*[InputError] * (not strict)):
            tables[file] = read_events(file, settings.label_column)
    # Labels that differ only in letter case are one label, in every file.
    spellings = {name.casefold(): name for name in filter(None, [settings.baseline_label])}
    for table in tables.values():
        table["label"] = [spellings.setdefault(name.casefold(), name) for name in table["label"]]
    return {key: tables[file] for key, file in files.items() if len(tables.get(file, ()))}


def _names(settings: Settings, manifest: Manifest, events: dict[str, pd.DataFrame]) -> list[str]:
    for note in () if events else (note for note in manifest.notes if "--frames-cut" in note):
        raise InputError(f"--model supervised needs events. {note}")
    if not events:
        raise InputError(
            f"{settings.input}: --model supervised needs labelled events, and no selected run has "
            "any; copy the raw dataset's *_events.tsv files beside the runs"
        )
    names = {label for table in events.values() for label in table["label"]}
    names |= {settings.baseline_label} if settings.baseline_label else set()
    column = f"{settings.input}: the events' column {settings.label_column!r}"
    if len(names) < 2:
        raise InputError(
            f"{column} holds only the label {min(names)!r}, and a model needs two; name the time "
            "between events with --baseline-label, or choose another --label-column"
        )
    if len(names) > MAX_STATES:
        raise InputError(
            f"{column} holds {len(names)} labels, past the limit of {MAX_STATES} states; "
            "choose a --label-column that names conditions"
        )
    return sorted(names)


def label_names(settings: Settings, manifest: Manifest) -> list[str]:
    """The states of a supervised model, in order."""
    return _names(settings, manifest, _events(settings, manifest))


def _label(
    settings: Settings,
    events: dict[str, pd.DataFrame],
    names: list[str],
    rest: str | None,
    cohort: Cohort,
) -> tuple[list[np.ndarray], Counter[str]]:
    """Each run's frames as places in `names`, with `rest` outside all events; and the odd cases."""
    frames, odd = [], Counter[str]()
    baseline = names.index(rest) if rest else UNLABELLED
    for key, times in zip(cohort.runs["key"], cohort.split(cohort.onsets), strict=True):
        run, counts = np.full(len(times), UNLABELLED), Counter(runs=1)
        if (table := events.get(key)) is not None:
            onsets = table["onset"].to_numpy(float) + settings.label_delay
            codes = np.searchsorted(names, table["label"].to_numpy(str))
            durations = table["duration"].to_numpy(float)
            run, counts = label_frames(times, cohort.tr, onsets, durations, codes, baseline)
        frames.append(run)
        odd += counts
    return frames, odd


def condition_labels(settings: Settings, manifest: Manifest, cohort: Cohort) -> FrameLabels:
    """The frames' most frequent conditions. `decode` has already noted any unreadable events."""
    events, rest = _events(settings, manifest, strict=False), settings.baseline_label or NO_EVENT
    names = sorted({rest, *(label for table in events.values() for label in table["label"])})
    frames, _ = _label(settings, events, names, rest, cohort)
    sizes = np.bincount(np.concatenate(frames) + 1, minlength=len(names) + 1)[1:]
    chosen = np.sort(
        np.argsort(-sizes, kind="stable")[: min(MAX_EVENT_LABELS, np.count_nonzero(sizes))]
    )
    chosen = chosen[: len(chosen) * (len(chosen) > 1)]  # one condition has nothing to differ from
    places = np.full(len(names) + 1, UNLABELLED)
    places[chosen] = np.arange(len(chosen))
    return FrameLabels([names[place] for place in chosen], [places[run] for run in frames])


def frame_labels(settings: Settings, manifest: Manifest, cohort: Cohort) -> FrameLabels:
    """Label the cohort's frames. Censored frames, and runs without events, stay unlabelled."""
    events = _events(settings, manifest)
    names = _names(settings, manifest, events)
    frames, odd = _label(settings, events, names, settings.baseline_label, cohort)
    masks = cohort.split(cohort.kept)
    frames = [np.where(kept, run, UNLABELLED) for kept, run in zip(masks, frames, strict=True)]
    unused = np.delete(names, [code for code in np.unique(np.concatenate(frames)) if code >= 0])
    labelled = sum((run != UNLABELLED).any() for run in frames)
    if len(names) - len(unused) < 2 or labelled < 2:
        raise InputError(
            f"{settings.input}: --model supervised needs two labels and, to hold one out, two "
            f"labelled runs, but {len(names) - len(unused)} labels fall on usable frames of "
            f"{labelled} runs; check that onsets are seconds from the start of the run"
        )
    notes = [sentence.format(odd[case]) for case, sentence in _ODD_EVENTS.items() if odd[case]]
    notes += [f"No usable frame is labelled {name}, so it is never decoded." for name in unused]
    return FrameLabels(names, frames, notes)


class HeldOut:
    """Decodes each labelled run with a model that saw none of its subject's (or its) labels."""

    def __init__(self, model: PreparedModel, cohort: Cohort, labels: FrameLabels) -> None:
        self._cohort, self._labels = cohort, labels
        subjects, self._split = cohort.subjects(labels.labelled_runs())
        self._folds = np.full(len(cohort.series), -1)  # -1 is the model of all labelled runs
        self._folds[labels.labelled_runs()] = (
            subjects if subjects.max() < MAX_SINGLE_FOLDS else subjects % FOLDS
        )
        self._models = {-1: model}
        for fold in range(self._folds.max() + 1):
            runs = np.flatnonzero((self._folds != fold) & (self._folds >= 0))
            series = [cohort.series[run] for run in runs]
            self._models[fold] = recount(model, series, labels.subset(runs))

    def decodings(self) -> Iterator[Decoding]:
        for run, fold in zip(self._cohort.series, self._folds, strict=True):
            yield from self._models[fold].decode_prepared([run])

    def validation(self, path: np.ndarray) -> dict[str, Any]:
        """The content of `validation.json`, given the decoded path of all frames."""
        names = self._labels.names
        framewise = []
        for run, fold in zip(self._cohort.series, self._folds, strict=True):
            model = self._models[fold]
            tags = model.estimator.predict_framewise([model.reduce(run)])[0]
            framewise.append(np.searchsorted(names, np.asarray(tags, dtype=str)))
        truth = np.concatenate(self._labels.frames)
        matrix = confusion(truth, path, len(names))
        accuracy, balanced = accuracies(matrix)
        plain, plain_balanced = accuracies(confusion(truth, np.concatenate(framewise), len(names)))
        return {
            "accuracy": accuracy,
            "balanced_accuracy": balanced,
            "framewise_accuracy": plain,
            "framewise_balanced_accuracy": plain_balanced,
            "chance": 1 / matrix.any(axis=1).sum(),
            "labels": names,
            "confusion_matrix": matrix,
            "split": self._split,
            "n_folds": len(self._models) - 1,
            "notes": self._labels.notes,
        }
