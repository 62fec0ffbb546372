"""The tables of an output folder, each read once and only if a page or a sentence needs it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.metrics import UNIT
from hmmfmri.config import Settings
from hmmfmri.models.records import MODELS, Record
from hmmfmri.store.cohort import Cohort, Decoded
from hmmfmri.store.derivatives import read_json, read_table
from hmmfmri.store.layout import Fit, Layout

ALPHA = 0.05
NO_GROUP = "No group"
_MERITS = ["recommended", "split_half_agreement"]


def _blank_units(table: pd.DataFrame) -> pd.DataFrame:
    """Make a missing session or task empty text, so that it can be grouped and compared."""
    return table.fillna(dict.fromkeys(("session", "task"), ""))


def records(table: pd.DataFrame) -> list[Any]:
    """A table's rows, with its columns as attributes."""
    return list(table.itertuples())


def condition(session: str, task: str) -> str:
    """A session and a task in words; either may be empty."""
    return ", ".join([f"session {session}"] * bool(session) + [f"task {task}"] * bool(task))


def grid(table: pd.DataFrame, rows: str, columns: str, values: str) -> pd.DataFrame:
    """A long table as a matrix, with its columns in their first order."""
    return table.pivot(index=rows, columns=columns, values=values)[table[columns].unique()]


class Frames(NamedTuple):
    """The modelled frames of the included runs, end to end, and each fit's decoding of them."""

    runs: pd.DataFrame
    bounds: np.ndarray
    tr: float
    kept: np.ndarray
    onsets: np.ndarray
    paths: Mapping[Fit, np.ndarray]
    posteriors: Mapping[Fit, np.ndarray]
    notes: Sequence[str]

    def of(self, run: int) -> slice:
        return slice(self.bounds[run], self.bounds[run + 1])

    def shown_path(self, fit: Fit, run: int) -> np.ndarray:
        """A run's states, with the number of states where a frame is censored."""
        return np.where(self.kept[self.of(run)], self.paths[fit][self.of(run)], fit.k)


@dataclass(frozen=True)
class FitResults:
    """What was written for one model with one number of states."""

    layout: Layout
    fit: Fit

    @property
    def record(self) -> Record:
        return MODELS[self.fit.model]

    @property
    def title(self) -> str:
        return f"{self.record.title}, {self.fit.k} states"

    def has(self, name: str) -> bool:
        return (self.layout.results(self.fit) / name).exists()

    def table(self, name: str) -> pd.DataFrame:
        return _blank_units(read_table(self.layout.results(self.fit) / name))

    def json(self, name: str) -> dict[str, Any]:
        """The content of a JSON file, or nothing if this analysis does not write it."""
        return read_json(self.layout.results(self.fit) / name) if self.has(name) else {}

    def arrays(self, name: str) -> Any:
        return np.load(self.layout.results(self.fit) / name)

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        values = self.json("diagnostics.json")
        if self.record.supervised:  # It is counted, so no seed could change it.
            values |= dict.fromkeys(["seed_agreement", "seed_agreement_by_state"])
        return values

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The tests, strongest first."""
        tests = self.table("tests.tsv")
        return tests.iloc[np.lexsort((-tests["t"].abs(), tests["p_study"]))]

    @cached_property
    def found(self) -> pd.DataFrame:
        """The tests that survive the study-wide correction."""
        return self.tests[self.tests["p_study"] < ALPHA]

    @cached_property
    def _maps(self) -> pd.DataFrame:
        return self.table("maps.tsv")

    @cached_property
    def maps(self) -> pd.DataFrame:
        """States x regions."""
        return grid(self._maps, "state", "region", "mean")

    @cached_property
    def labels(self) -> list[str]:
        """The states' own names, which only a supervised model has."""
        if "state_name" not in self._maps:
            return []
        return self._maps.groupby("state")["state_name"].first().tolist()


class Results:
    """What was written for a whole analysis."""

    def __init__(self, settings: Settings, fits: Sequence[Fit], simulated: bool = False) -> None:
        self.settings, self.layout, self.simulated = settings, Layout(settings.output), simulated
        self.fits = [FitResults(self.layout, fit) for fit in fits]
        self.is_applied = settings.model_dir is not None

    @cached_property
    def is_placed(self) -> bool:
        """Whether the subjects were placed among a saved model's controls."""
        return self.fits[0].has("placement.tsv")

    def frames(self, fits: Sequence[FitResults]) -> Frames:
        cohort = Cohort.open(self.layout)
        decoded = {result.fit: Decoded.open(self.layout, result.fit) for result in fits}
        return Frames(
            runs=cohort.runs,
            bounds=cohort.bounds,
            tr=cohort.tr,
            kept=cohort.kept,
            onsets=cohort.onsets,
            paths={fit: states.path for fit, states in decoded.items()},
            posteriors={fit: states.posteriors for fit, states in decoded.items()},
            notes=cohort.notes,
        )

    @cached_property
    def design(self) -> dict[str, Any]:
        return read_json(self.layout.group / "design.json")

    @cached_property
    def units(self) -> pd.DataFrame:
        """Every selected subject, session and task. `group` is ordered, controls first."""
        units = _blank_units(read_table(self.layout.group / "subjects.tsv"))
        unknown = NO_GROUP if self.settings.group_column else "All"
        order = dict.fromkeys([*self.design["groups"], *sorted(units["group"].dropna()), unknown])
        return units.assign(group=pd.Categorical(units["group"].fillna(unknown), list(order)))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """Every selected run, with its subject's group."""
        runs = _blank_units(read_table(self.layout.group / "runs.tsv"))
        return runs.merge(self.units[[*UNIT, "group"]], on=UNIT, how="left")

    @cached_property
    def included(self) -> pd.DataFrame:
        return self.runs[self.runs["included"] == 1]

    @cached_property
    def n_subjects(self) -> int:
        return self.included["participant_id"].nunique()

    @cached_property
    def left_out(self) -> pd.DataFrame:
        return self.runs[self.runs["included"] == 0]

    @cached_property
    def untested(self) -> pd.DataFrame:
        """The units that were decoded, but that the tests had to leave out."""
        decoded = self.units.merge(self.included[UNIT].drop_duplicates(), on=UNIT)
        return decoded[(decoded["tested"] == 0) & bool(self.design["contrasts"])]

    @cached_property
    def selection(self) -> dict[str, pd.DataFrame]:
        """The rows of the choice of K for each model that was fitted with several."""
        models = [result.fit.model for result in self.fits]
        several = [model for model in dict.fromkeys(models) if models.count(model) > 1]
        if not several:
            return {}
        table = read_table(self.layout.group / "selection.tsv").sort_values("k")
        return {model: table[table["model"] == model] for model in several}

    @cached_property
    def featured(self) -> list[FitResults]:
        """One fit for each model: the recommended one, or else the most repeatable."""
        passed_over = {
            Fit(model, k)
            for model, rows in self.selection.items()
            for k in rows.sort_values(_MERITS, ascending=False, kind="stable")["k"].iloc[1:]
        }
        return [result for result in self.fits if result.fit not in passed_over]

    @cached_property
    def recommended(self) -> dict[Fit, bool]:
        """The recommended fits, and whether each lies at the edge of the range that was tried."""
        rows = (row for table in self.selection.values() for row in records(table))
        return {Fit(row.model, row.k): bool(row.at_edge) for row in rows if row.recommended}

    @cached_property
    def unusual(self) -> pd.DataFrame:
        """After `apply`, the metrics of each unit that lie farthest from the training controls'."""
        if not self.is_placed:
            return pd.DataFrame(columns=UNIT)
        table = self.fits[0].table("placement.tsv").dropna(subset="percentile")
        table = table[table["metric"] != "transition"]
        order = np.lexsort((-table["z"].abs(), -(table["percentile"] - 50).abs()))
        return table.iloc[order].groupby(UNIT).head(5).sort_values(UNIT, kind="stable")

    @cached_property
    def scores(self) -> dict[Any, float]:
        """After `apply`, the saved classifier's score for each subject."""
        if not self.fits[0].has("scores.tsv"):
            return {}
        return self.fits[0].table("scores.tsv").set_index("participant_id")["score"].to_dict()
