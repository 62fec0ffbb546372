"""What was written for one model with one number of states."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hmmfmri.analysis.character import Character, characterise
from hmmfmri.analysis.comparison.bootstrap import ALPHA
from hmmfmri.analysis.dual import Parameters
from hmmfmri.archive import read_archive
from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.names import label
from hmmfmri.models.records import MODELS, Record
from hmmfmri.results.frames import Frames, read_states
from hmmfmri.results.tables import blank_units, grid
from hmmfmri.store.derivatives import read_json, read_table
from hmmfmri.store.layout import EVERYONE, Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hmmfmri.models.prepared import PreparedModel
    from hmmfmri.results.folder import Results


@dataclass(eq=False, repr=False)
class FitResults:
    """One model with one number of states, as in `results["gaussian", 6]`. States count from 1.

    Attributes
    ----------
    metrics, tests : DataFrame
        `metrics.tsv` and `tests.tsv`. `table` reads any other.
    maps : DataFrame
        States x regions: each region's mean in each state.
    transitions : DataFrame
        States x states: the model's probability that the column's state follows the row's.
    names : list of str
        What the report calls the states.
    diagnostics : dict
        `diagnostics.json`, with the `verdict`.
    model : PreparedModel
        To decode other runs with.

    Examples
    --------
    >>> fit = hmmfmri.Results("out-demo")["gaussian", 4]
    >>> fit.diagnostics["verdict"], fit.maps.shape
    ('distinct states', (4, 24))
    """

    results: Results
    fit: Fit

    def __repr__(self) -> str:
        return f"FitResults({self.title}, in {self.folder})"

    @property
    def folder(self) -> Path:
        return self.results.layout.results(self.fit)

    @property
    def record(self) -> Record:
        return MODELS[self.fit.model]

    @property
    def title(self) -> str:
        return f"{self.record.title}, {self.fit.k} states"

    def table(self, name: str) -> pd.DataFrame:
        """Read one of the model's tables.

        Parameters
        ----------
        name : str
            Such as "descriptives" or "pattern_tests.tsv".

        Returns
        -------
        pandas.DataFrame
        """
        path = self.folder / f"{name.removesuffix('.tsv')}.tsv"
        if not path.exists():
            names = ", ".join(sorted(each.stem for each in self.folder.glob("*.tsv")))
            raise InputError(f"{self.folder} has no {path.name}. Its tables are: {names}.")
        return read_table(path)

    def states(self, participant_id: str) -> pd.DataFrame:
        """One subject's states, frame by frame.

        Parameters
        ----------
        participant_id : str
            With or without `sub-`.

        Returns
        -------
        pandas.DataFrame
            Their `*_states.tsv` end to end, with `participant_id`, `session`, `task` and `run`.
        """
        tables = read_states(self.results.layout, self.fit, self._subject(participant_id))
        return pd.concat(tables, ignore_index=True)

    def map_image(
        self,
        participant_id: str | None = None,
        *,
        state: int | None = None,
        session: str | None = None,
        task: str | None = None,
    ) -> Any:
        """The states' maps on the atlas' grid, with 0 outside the modelled regions.

        Parameters
        ----------
        participant_id : str, optional
            Whose own maps to give, in place of the group's.
        state : int, optional
            The one state to give, from 1, as nilearn's plotting takes it.
        session, task : str, optional
            Which of the subject's, if they have several.

        Returns
        -------
        nibabel.Nifti1Image or nibabel.Cifti2Image
            With a volume or a map for each state.
        """
        values, k = self.maps.to_numpy(), self.fit.k
        if participant_id is not None:
            values = self._own_means(self._subject(participant_id), session, task)
        if state is not None and state not in range(1, k + 1):
            raise InputError(f"state must be from 1 to {k}; got {state!r}.")
        chosen = slice(None) if state is None else slice(state - 1, state)
        anatomy = self.results.anatomy
        image = anatomy.image(values[chosen], list(self.maps.columns), self.names[chosen])
        return image.slicer[..., 0] if state and anatomy.is_volume else image

    def figure(self, name: str = "states") -> Figure:
        """One of the report's figures, to show in a notebook, restyle, or save with `savefig`.

        Parameters
        ----------
        name : str, default="states"
            "states", "connectivity", "profiles", "maps", "transitions", "sequences", "durations"
            or "metrics". Where the analysis has them, also "group_transitions", "scores",
            "events", "conditions", "synchrony", "sites", "sources", "diagnostics", "confusion"
            and "prediction".

        Returns
        -------
        matplotlib.figure.Figure
        """
        from hmmfmri.report.figures import as_matplotlib

        return as_matplotlib(self, name)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self.table("metrics")

    @cached_property
    def tests(self) -> pd.DataFrame:
        return self.table("tests")

    @cached_property
    def maps(self) -> pd.DataFrame:
        return grid(self._maps, "state", "region", "mean")

    @cached_property
    def transitions(self) -> pd.DataFrame:
        return grid(self.table("transitions"), "state", "to_state", "probability")

    @cached_property
    def diagnostics(self) -> dict[str, Any]:
        return self.json("diagnostics.json")

    @cached_property
    def model(self) -> PreparedModel:
        from hmmfmri.saved import load

        return load(self.folder / "model.npz")

    @cached_property
    def names(self) -> list[str]:
        return self.labels or self.character.names

    # What follows is for the report.

    def _subject(self, participant_id: str) -> str:
        subject = f"sub-{label(str(participant_id), 'sub')}"
        if subject not in (known := self.results.included["participant_id"]).to_numpy():
            raise InputError(
                f"No run of {subject} was analysed; see results.runs. Ids are like {known.iloc[0]}."
            )
        return subject

    def _own_means(self, subject: str, session: str | None, task: str | None) -> np.ndarray:
        with self.arrays("subject_parameters.npz") as saved:
            rows = saved["participant_id"] == subject
            for name, wanted in (("session", session), ("task", task)):
                rows &= wanted is None or saved[name] == wanted
            if rows.sum() != 1:
                raise InputError(f"{subject} has {rows.sum()} such scans; name a session and task.")
            return saved["means"][rows.argmax()]

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def rows(self, name: str) -> pd.DataFrame:
        """A table with "" for no session or task; empty if this analysis does not write it."""
        return blank_units(self.table(name)) if self.has(name) else pd.DataFrame()

    def json(self, name: str) -> dict[str, Any]:
        """The content of a JSON file, or nothing if this analysis does not write it."""
        return read_json(self.folder / name) if self.has(name) else {}

    def arrays(self, name: str) -> Any:
        return np.load(self.folder / name)

    @cached_property
    def agreements(self) -> dict[str, Any]:
        """The diagnostics, without the seeds' agreement if no seed could change the model."""
        unseeded = ["seed_agreement", "seed_agreement_by_state"] * self.record.supervised
        return self.diagnostics | dict.fromkeys(unseeded)

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """The tests, strongest first, and the exploratory ones last."""
        tests = blank_units(self.tests).reindex(
            columns=[*dict.fromkeys([*self.tests, "condition"])]
        )
        return tests.iloc[np.lexsort((-tests["t"].abs(), tests["p_fwe"], tests["p_study"]))]

    @cached_property
    def found(self) -> pd.DataFrame:
        """The effects that survive the study-wide correction. An omnibus test only repeats one."""
        return self.ranked[(self.ranked["p_study"] < ALPHA) & self.ranked["effect"].notna()]

    def _strongest(self, name: str, size: str) -> pd.DataFrame:
        table = self.rows(name).reindex(columns=None if self.has(name) else [size, "p_study"])
        table = table[table["participant_id"] == EVERYONE] if "participant_id" in table else table
        table = table.dropna(subset="p_study")
        return table.iloc[np.lexsort((-table[size].abs(), table["p_study"]))]

    @cached_property
    def pattern_tests(self) -> pd.DataFrame:
        return self._strongest("pattern_tests.tsv", "t")

    @cached_property
    def condition_tests(self) -> pd.DataFrame:
        return self._strongest("conditions.tsv", "z")

    @cached_property
    def synchrony_tests(self) -> pd.DataFrame:
        return self._strongest("synchrony.tsv", "z")

    @cached_property
    def _maps(self) -> pd.DataFrame:
        return self.table("maps")

    @cached_property
    def labels(self) -> list[str]:
        """The states' own names, which only a supervised model has."""
        if "state_name" not in self._maps:
            return []
        return self._maps.groupby("state")["state_name"].first().tolist()

    def _saved(self) -> tuple[dict[str, Any], Parameters]:
        """The model's description and its states in regions, without loading its estimator."""
        header, arrays = read_archive(self.folder / "model.npz")
        group = Parameters(*(arrays[f"prepared_group_{name}"] for name in Parameters._fields))
        return header["prepared"], group

    @cached_property
    def character(self) -> Character:
        """What sets each state apart in the training data, so that `apply` keeps its name."""
        about, group = self._saved()
        frames = about.get("account", {}).get("state_frames")
        if frames is None:  # format 1
            occupancy = self.metrics[self.metrics["metric"] == "occupancy"].groupby("state")[
                "value"
            ]
            frames = occupancy.mean() * self.results.included["n_frames_kept"].sum()
        return characterise(group, about["tr"] * np.asarray(frames), self.results.networks)

    @cached_property
    def frames(self) -> Frames:
        results = self.results
        if results.manifest:
            return Frames.of_work(results.layout, [self.fit])
        subjects = results.included["participant_id"].unique()
        return Frames.of_tables(results.layout, self.fit, list(subjects), self._saved()[0]["tr"])
