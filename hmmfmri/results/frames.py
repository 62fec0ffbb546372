"""Every run's states, frame by frame."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from hmmfmri.analysis.metrics import UNIT
from hmmfmri.inputs.discovery.names import parse_name
from hmmfmri.store.cohort import Cohort, Decoded
from hmmfmri.store.derivatives import read_table
from hmmfmri.store.layout import Fit, Layout


def read_states(layout: Layout, fit: Fit, participant_id: str) -> list[pd.DataFrame]:
    """A subject's `*_states.tsv`, each with whose and which run it is."""
    ending, tables = f"_{fit.name}_states.tsv", []
    for path in sorted((layout.root / participant_id).rglob(f"sub-*{ending}")):
        entities, run = parse_name(path.name).entities, path.name.removesuffix(ending)
        unit = participant_id, entities.get("ses"), entities.get("task")
        tables.append(read_table(path).assign(**dict(zip(UNIT, unit, strict=True)), run=run))
    return tables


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

    @classmethod
    def of_work(cls, layout: Layout, fits: Sequence[Fit]) -> Self:
        """From the work files, which is quick."""
        cohort, decoded = Cohort.open(layout), {fit: Decoded.open(layout, fit) for fit in fits}
        paths = {fit: states.path for fit, states in decoded.items()}
        posteriors = {fit: states.posteriors for fit, states in decoded.items()}
        about = cohort.runs, cohort.bounds, cohort.tr, cohort.kept, cohort.onsets
        return cls(*about, paths, posteriors, cohort.notes)

    @classmethod
    def of_tables(cls, layout: Layout, fit: Fit, subjects: Sequence[str], tr: float) -> Self:
        """From the tables, which every version keeps, also in `superseded/`."""
        tables = [table for subject in subjects for table in read_states(layout, fit, subject)]
        bounds = np.cumsum([0, *map(len, tables)])
        table = pd.concat(tables, ignore_index=True)
        runs, kept = table.loc[bounds[:-1], UNIT].reset_index(drop=True), table["censored"] == 0
        about = runs, bounds, tr, kept.to_numpy(), table["onset"].to_numpy()
        posteriors = table[[f"p{state + 1}" for state in range(fit.k)]].to_numpy()
        return cls(*about, {fit: table["state"].to_numpy() - 1}, {fit: posteriors}, [])

    def of(self, run: int) -> slice:
        return slice(self.bounds[run], self.bounds[run + 1])

    def shown_path(self, fit: Fit, run: int) -> np.ndarray:
        """A run's states, with the number of states where a frame is censored."""
        return np.where(self.kept[self.of(run)], self.paths[fit][self.of(run)], fit.k)
