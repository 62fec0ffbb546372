"""The checks in `diagnostics.json`, from a model's refits and from its decoded states."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri.analysis.diagnostics import associations
from hmmfmri.analysis.diagnostics import checks as diagnostics
from hmmfmri.analysis.diagnostics.checks import Check
from hmmfmri.analysis.metrics import find_units
from hmmfmri.config import Settings
from hmmfmri.inputs.tables.participants import read_participants, subject_values
from hmmfmri.models.records import Record
from hmmfmri.store.cohort import Cohort, Decoded
from hmmfmri.store.derivatives import read_json, read_table, write_json
from hmmfmri.store.layout import Fit, Layout

Values = dict[str, Any]

# What only refits can tell. `apply` repeats it from the training run's diagnostics.
OF_THE_MODEL = (
    *("seed_agreement", "seed_agreement_by_state", "halves"),
    *("frames_per_parameter", "values_per_parameter"),
    *("split_half_agreement", "split_half_agreement_by_state"),
    *("held_out_log_likelihood", "held_out_log_likelihood_error", "baseline_log_likelihood"),
    *("baseline_gain", "baseline_gain_error", "surrogate_gain", "surrogate_gain_error"),
    *("verdict", "advice"),
)


def fit_checks(values: Values, record: Record, tr: float) -> Iterator[Check]:
    """Those that the verdict rests on."""
    if not record.supervised:
        yield diagnostics.convergence(values["converged"], values["n_iter"])
        if values["seed_agreement"] is not None:
            yield diagnostics.seed_agreement(
                values["seed_agreement"], values["seed_agreement_by_state"]
            )
    if values["split_half_agreement"] is not None:
        yield diagnostics.split_half_agreement(
            values["split_half_agreement"],
            values["split_half_agreement_by_state"],
            values["halves"],
        )
    if "halves_fault" in values:
        yield diagnostics.no_halves(values["halves_fault"])
    if values["frames_per_parameter"] is not None:
        yield diagnostics.frames_per_parameter(
            values["frames_per_parameter"], values["values_per_parameter"]
        )
    if record.baseline and None not in (values["baseline_gain"], values["surrogate_gain"]):
        surrogates = diagnostics.surrogates(
            values["surrogate_gain"], values["surrogate_gain_error"], tr
        )
        gain = values["baseline_gain"], values["baseline_gain_error"]
        yield diagnostics.no_states_baseline(*gain, record.baseline.name, bool(surrogates.passed))
        yield surrogates


class Findings:
    """The checks that need only the decoded states. Each also records its figures in `values`."""

    def __init__(self, settings: Settings, fit: Fit, values: Values) -> None:
        layout = Layout(settings.output)
        self.settings, self.k, self.file = settings, fit.k, layout.results(fit) / "diagnostics.json"
        self.values: Values = dict.fromkeys(OF_THE_MODEL) | values
        self.values |= read_json(layout.fit_work(fit) / "account.json")
        with np.load(layout.fit_work(fit) / "surrogate_metrics.npz") as saved:
            self.values["n_surrogates"] = len(saved["values"])
        self.cohort = cohort = Cohort.open(layout)
        decoded = Decoded.open(layout, fit)
        self.paths, self.posteriors, self.kept = map(
            cohort.split, (decoded.path, decoded.posteriors, cohort.kept)
        )
        self.frames = np.array(  # runs x states
            [
                np.bincount(path[kept], minlength=fit.k)
                for path, kept in zip(self.paths, self.kept, strict=True)
            ]
        )
        self.maps = read_table(layout.results(fit) / "maps.tsv")["mean"].to_numpy()
        table = read_participants(settings) if settings.site_column or settings.fd_column else None
        self.listed = None if table is None else subject_values(table, cohort.runs)

    def _occupancy(self, *by: Any) -> pd.DataFrame:
        frames = pd.DataFrame(self.frames).groupby(list(by)).sum()
        return frames.div(frames.sum(axis=1), axis=0)

    def _across_subjects(self, by_run: pd.Series) -> tuple[np.ndarray, float]:
        """Each occupancy's correlation with subjects' mean values, and the p of the strongest."""
        subjects = self.cohort.runs["participant_id"]
        means = by_run.groupby(subjects).mean().to_numpy()
        found = associations.correlate(self._occupancy(subjects).to_numpy(), means[:, None])
        return found, associations.chance_of(found**2, 1, int(np.isfinite(means).sum()))

    def occupancy(self) -> Iterator[Check]:
        subjects, unit = self.cohort.subjects(np.arange(len(self.frames)))
        self.values["occupancy"] = self.frames.sum(axis=0) / self.frames.sum()
        self.values["stasis"] = self._occupancy(subjects).max(axis=1).mean()
        yield diagnostics.stasis(self.values["stasis"], self.k, unit)
        yield diagnostics.empty_states(self.values["occupancy"])

    def motion(self) -> Iterator[Check]:
        runs, column = self.cohort.runs, self.settings.fd_column
        by_frame = associations.follow_signal(
            self.posteriors, self.kept, self.cohort.split(self.cohort.fd)
        )[0]
        by_run = self.listed[column] if self.listed is not None and column else runs["mean_fd"]
        by_subject, chance = self._across_subjects(by_run.astype(float))
        self.values |= {"motion_correlation": by_frame, "mean_fd_correlation": by_subject}
        yield diagnostics.motion(by_frame, by_subject, chance)

    def site(self) -> Iterator[Check]:
        self.values["site_variance_explained"] = None
        if self.listed is None or not self.settings.site_column:
            return
        occupancy = self._occupancy(
            self.cohort.runs["participant_id"], self.listed[self.settings.site_column]
        )
        sites, levels = pd.factorize(occupancy.index.get_level_values(1))
        if not 1 < len(levels) < len(sites):
            return
        explained = associations.explained_by(occupancy.to_numpy(), sites)
        if np.isfinite(explained).any():
            self.values["site_variance_explained"] = explained
            chance = associations.chance_of(explained, len(levels) - 1, len(sites))
            yield diagnostics.site(explained, chance)

    def global_signal(self) -> Iterator[Check]:
        signals = self.cohort.split(self.cohort.global_signal)
        correlation, explained = associations.follow_signal(self.posteriors, self.kept, signals)
        self.values["global_signal_correlation"] = correlation
        self.values["global_signal_variance_explained"] = explained
        if np.isfinite(explained):
            maps = self.maps.reshape(self.k, -1)
            uniformity = associations.uniformity(maps, self.values["occupancy"])
            amplitude = self._global_amplitude(signals)
            yield diagnostics.global_signal(explained, correlation, uniformity, amplitude)

    def _global_amplitude(self, signals: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, float]:
        sizes = [
            np.abs(signal - signal[kept].mean())
            for signal, kept in zip(signals, self.kept, strict=True)
        ]
        by_frame = associations.follow_signal(self.posteriors, self.kept, sizes)[0]
        # The signal's own units differ between subjects, so its share of the regions' stands in.
        shares = pd.Series(list(map(associations.global_share, self.cohort.series)))
        by_subject, chance = self._across_subjects(shares)
        self.values["global_amplitude_correlation"] = by_frame
        self.values["global_variance_correlation"] = by_subject
        return by_frame, by_subject, chance

    def reliability(self) -> Iterator[Check]:
        units = find_units(self.cohort.runs)[1]
        found = associations.reliability(self.paths, self.kept, units, self.k)
        self.values["reliability"] = found
        if np.isfinite(found["occupancy"]):
            yield diagnostics.reliability(found, bool(self.settings.test or self.settings.predict))

    def write(self, checks: list[Check]) -> None:
        """Write `diagnostics.json`, with these checks ahead of the decoded states' own."""
        checks = [*checks, *self.occupancy(), *self.motion(), *self.site()]
        checks += [*self.global_signal(), *self.reliability()]
        warnings = [check.sentence for check in checks if check.passed is False]
        listed = {"warnings": warnings, "checks": [check._asdict() for check in checks]}
        write_json(self.file, listed | self.values)
