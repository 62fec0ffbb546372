"""A cohort's conditions and shared timelines, and each model's tables of them."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.bootstrap import ALPHA, family_p, own_p
from hmmfmri.analysis.comparison.study import Study
from hmmfmri.analysis.metrics import CONDITION_OCCUPANCY, SYNCHRONY, UNIT, find_units
from hmmfmri.analysis.timing import synchrony
from hmmfmri.analysis.timing.conditions import follow_conditions, frames_by_condition
from hmmfmri.analysis.timing.shifts import Run
from hmmfmri.config import Settings
from hmmfmri.group.labelling import condition_labels
from hmmfmri.inputs.discovery.names import identity, parse_name
from hmmfmri.limits import MOST_DRAWS
from hmmfmri.models.tables import long_form
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.layout import EVERYONE
from hmmfmri.store.manifest import Manifest

_TESTED = ["z", "p", "p_fwe", "p_study"]
_CONDITIONS = [*UNIT, "condition", "state", "n_frames", "occupancy", "expected", *_TESTED]
_SYNCHRONY = [*UNIT, "n_others", "synchrony", *_TESTED]
_SHARES = ["session", "task", "run", "time", "state", "share"]
_FEWEST_VIEWERS = 2
# Any two scans are a little alike in time, which a large cohort would show. Less counts as none.
_LEAST_SYNCHRONY = 0.005


class Tested(NamedTuple):
    """A table whose cohort rows have `evidence`, each draw's maximum, and the units' measures."""

    table: pd.DataFrame
    maxima: np.ndarray
    names: pd.DataFrame
    values: np.ndarray


def _stacked(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return (pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()).reindex(
        columns=columns
    )


def corrected(found: list[Tested]) -> list[pd.DataFrame]:
    """Each model's table, with p values corrected over it, and over all of them."""
    study, tables = np.max([each.maxima for each in found], axis=0), []
    for table, maxima, _, _ in found:
        evidence = table["evidence"].to_numpy(float)
        table = table.assign(p_fwe=family_p(evidence, maxima), p_study=family_p(evidence, study))
        tables.append(table.drop(columns="evidence").replace("", None))
    return tables


class Timing:
    """What is the same for every model: which runs have conditions, and which a common timeline."""

    def __init__(
        self, settings: Settings, manifest: Manifest, cohort: Cohort, study: Study
    ) -> None:
        self.cohort, self.study, self.seed = cohort, study, settings.seed
        self.draws, self.unit_of_run = min(settings.draws, MOST_DRAWS), find_units(cohort.runs)[1]
        self.labels = condition_labels(settings, manifest, cohort)

    def _runs(self, path: np.ndarray) -> list[Run]:
        return list(map(Run, self.cohort.split(path), self.cohort.split(self.cohort.kept)))

    def _cells(self, runs: np.ndarray) -> Iterator[tuple[dict[str, str], np.ndarray]]:
        """The cohort's row in each task, and its runs. Sessions are pooled."""
        tasks = self.study.keys["task"].to_numpy(str)[self.unit_of_run[runs]]
        for task in np.unique(tasks).tolist():
            yield {"participant_id": EVERYONE, "session": "", "task": task}, runs[tasks == task]

    def conditions(self, path: np.ndarray, k: int) -> Tested:
        """`conditions.tsv`, and each unit's occupancy in each condition."""
        runs, names, labels = self._runs(path), self.labels.names, self.labels.frames
        axes, shape = {"condition": names, "state": range(1, k + 1)}, (len(names), k)
        frames = np.zeros((len(self.study.keys), *shape), int)
        tables, maxima = [], np.zeros(self.draws)
        for key, members in self._cells(self.labels.labelled_runs()):
            for run in members:
                frames[self.unit_of_run[run]] += frames_by_condition(runs[run], labels[run], *shape)
            own = [runs[run] for run in members], [labels[run] for run in members]
            z, null = follow_conditions(*own, shape, self.cohort.tr, self.draws, self.seed)
            maxima = np.maximum(maxima, null.max(axis=(1, 2)))
            p = own_p(np.abs(z).ravel(), null.reshape(self.draws, -1).T)
            pooled = _occupancy(frames[np.unique(self.unit_of_run[members])].sum(axis=0))
            tables.append(long_form(axes, **pooled, z=z, p=p, evidence=np.abs(z)).assign(**key))
        by_unit, cells = _occupancy(frames), long_form(axes)
        rows = self.study.keys.merge(cells, how="cross")
        tables.append(rows.assign(**{name: values.ravel() for name, values in by_unit.items()}))
        table = _stacked(tables, [*_CONDITIONS, "evidence"])
        values = by_unit["occupancy"].reshape(len(frames), -1)
        measures = cells.assign(metric=CONDITION_OCCUPANCY)
        return Tested(table[table["n_frames"] > 0], maxima, measures, values)

    @cached_property
    def timelines(self) -> dict[str, np.ndarray]:
        """The runs whose names differ only in the subject, under what those names share."""
        shared: dict[frozenset, list[int]] = {}
        for run, key in enumerate(self.cohort.runs["key"]):
            entities = parse_name(f"{key}_bold").entities
            shared.setdefault(identity(entities | {"sub": ""}), []).append(run)
        keys = self.cohort.runs["key"].str.partition("_")[2]
        return {
            keys[runs[0]]: np.array(runs)
            for runs in shared.values()
            if len(runs) >= _FEWEST_VIEWERS
        }

    def _with_controls(self, runs: list[Run], k: int) -> tuple[np.ndarray, np.ndarray]:
        """2 x units of sums and of counts: over all other controls, and over independent pairs."""
        is_control = (self.study.groups == (self.study.control or ""))[self.unit_of_run]
        sums, counts = np.zeros((2, 2, len(self.study.keys)))
        for members in self.timelines.values():
            pairs = synchrony.pairwise(synchrony.aligned([runs[run] for run in members]), k)
            controls = is_control[members]
            for place, chosen in enumerate((controls, synchrony.independent_pairs(controls))):
                used, units = chosen & np.isfinite(pairs), self.unit_of_run[members]
                np.add.at(sums[place], units, np.where(used, pairs, 0).sum(axis=1))
                np.add.at(counts[place], units, used.sum(axis=1))
        return sums, counts

    def synchrony(self, path: np.ndarray, k: int) -> Tested:
        """`synchrony.tsv`, and each unit's synchrony with the controls where the cohort has any."""
        runs, generator = self._runs(path), np.random.default_rng(self.seed)
        sums, counts = self._with_controls(runs, k)
        means = sums / np.where(counts > 0, counts, np.nan)
        by_first = {members[0]: members for members in self.timelines.values()}
        tables, maxima, tested = [], np.full(self.draws, -np.inf), np.full(len(means[1]), np.nan)
        for key, firsts in self._cells(np.array(list(by_first), int)):
            viewers = [synchrony.aligned([runs[run] for run in by_first[one]]) for one in firsts]
            found = [
                synchrony.shifted_agreement(each, k, self.cohort.tr, self.draws, generator)
                for each in viewers
            ]
            observed, null = (np.sum(part, axis=0) for part in zip(*found, strict=True))
            if not null.std():  # nobody ever changes state
                continue
            z, null = np.array([observed / null.std()]), null / null.std()
            mean = np.mean([np.nanmean(synchrony.pairwise(each, k)) for each in viewers])
            evidence = z if mean >= _LEAST_SYNCHRONY else null.min(keepdims=True) - 1
            maxima, p = np.maximum(maxima, null), own_p(evidence, null[None])
            row = {"n_others": max(map(len, viewers)) - 1, "synchrony": mean}
            tables.append(pd.DataFrame(key | row | {"z": z, "p": p, "evidence": evidence}))
            units = self.unit_of_run[np.concatenate([by_first[one] for one in firsts])]
            tested[units] = means[1, units] if p[0] < ALPHA else np.nan
        timelines = np.bincount(self.unit_of_run, minlength=len(tested))
        own = self.study.keys.assign(n_others=(counts[0] / timelines).round(), synchrony=means[0])
        table = _stacked([*tables, own[counts[0] > 0]], [*_SYNCHRONY, "evidence"])
        return Tested(table, maxima, pd.DataFrame({"metric": [SYNCHRONY]}), tested[:, None])

    def shares(self, path: np.ndarray, k: int) -> pd.DataFrame:
        """`state_shares.tsv`: the share of the subjects in each state, over each timeline."""
        runs, onsets, tables = self._runs(path), self.cohort.split(self.cohort.onsets), []
        for name, members in self.timelines.items():
            shares = synchrony.shares(synchrony.aligned([runs[run] for run in members]), k)
            times = onsets[members[0]][0] + self.cohort.tr * np.arange(len(shares))
            _, session, task = self.study.keys.iloc[self.unit_of_run[members[0]]]
            table = long_form({"time": times, "state": range(1, k + 1)}, share=shares)
            tables.append(table.assign(session=session, task=task, run=name))
        return _stacked(tables, _SHARES).replace("", None)


def _occupancy(frames: np.ndarray) -> dict[str, np.ndarray]:
    """From ... x conditions x states frames: the columns that describe each cell."""
    totals = np.broadcast_to(frames.sum(axis=-1, keepdims=True), frames.shape)
    overall = frames.sum(axis=-2, keepdims=True) / totals.sum(axis=-2, keepdims=True).clip(1)
    return {
        "n_frames": totals,
        "occupancy": frames / np.where(totals > 0, totals, np.nan),
        "expected": np.broadcast_to(overall, frames.shape),
    }
