"""The tables of an output folder, each read once and only if it is asked for."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import yaml

from hmmfmri.analysis.metrics import UNIT
from hmmfmri.config import Settings, validate
from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.names import parse_name
from hmmfmri.inputs.images.templates import space_of
from hmmfmri.models.records import MODELS
from hmmfmri.results.fit import FitResults
from hmmfmri.results.tables import blank_units, records
from hmmfmri.store.derivatives import read_json, read_table
from hmmfmri.store.layout import ATLAS_FOLDER, Fit, Layout
from hmmfmri.store.manifest import Manifest

if TYPE_CHECKING:
    from hmmfmri.results.anatomy import Anatomy

NO_GROUP = "No group"
_MERITS = ["recommended", "split_half_agreement"]
_MOST_UNUSUAL = 5  # metrics of one subject


def _fits_of(layout: Layout, settings: Settings) -> list[Fit]:
    """Those of the last command. A model that it did not name may still have its folder."""
    fits = []
    for model in settings.model:
        found = (path.parent.name for path in layout.group.glob(f"model-{model}_k-*/tests.tsv"))
        sizes = sorted(int(name.rpartition("-")[2]) for name in found)
        fits += [Fit(model, k) for k in sizes if MODELS[model].supervised or k in settings.states]
    return fits


def _read_settings(layout: Layout) -> Settings:
    """The settings, for the folder where it now lies."""
    try:
        values = dict(yaml.safe_load(layout.config.read_bytes()))
    except (OSError, yaml.YAMLError, TypeError, ValueError):
        raise InputError(
            f"{layout.root} holds no finished analysis, as it has no readable group/config.yaml. "
            "Give the OUTPUT of a command that ran to its end."
        ) from None
    for name in filter(values.get, ("atlas", "atlas_labels")):
        copies = layout.group.glob(f"model-*/{ATLAS_FOLDER}/*")
        same = [str(copy) for copy in copies if copy.name == Path(values[name]).name]
        values[name] = min(same, default=values[name])
    return validate(values | {"output": layout.root})


class Results:
    """A finished output folder, of this version or an earlier one.

    Parameters
    ----------
    output : path
        The OUTPUT of `run`, `demo` or `apply`, or a folder in its `superseded/`.

    Attributes
    ----------
    fits : list of (model, k)
        What was fitted. `results[model, k]` gives one as `FitResults`, and so does
        `results[model]` if the model has only one number of states.
    runs : DataFrame
        `runs.tsv`, with each subject's `group`.
    regions : DataFrame
        `regions.tsv`: the modelled regions and their networks.
    design : dict
        `design.json`: the comparison as it was run.
    settings : Settings
        The command's options, as attributes.

    Examples
    --------
    >>> results = hmmfmri.Results("out-demo")
    >>> len(results.runs), results.fits[0]
    (20, Fit(model='gaussian', k=4))
    """

    def __init__(self, output: str | os.PathLike[str]) -> None:
        layout = Layout(Path(output).expanduser().absolute())
        settings = _read_settings(layout)
        self._open(settings, None, _fits_of(layout, settings))
        if not self.fits:
            raise InputError(f"{output} holds no finished analysis. Run its command to the end.")

    @classmethod
    def planned(cls, settings: Settings, manifest: Manifest, fits: Sequence[Fit]) -> Self:
        """For a command's own steps, which read the folder before it is finished."""
        results = cls.__new__(cls)
        results._open(settings, manifest, fits)
        return results

    def _open(self, settings: Settings, manifest: Manifest | None, fits: Sequence[Fit]) -> None:
        self.settings, self.manifest, self.layout = settings, manifest, Layout(settings.output)
        self.fits, self.models = list(fits), [FitResults(self, fit) for fit in fits]
        self.simulated = bool(manifest and manifest.simulated)
        self.is_applied = settings.model_dir is not None

    def __repr__(self) -> str:
        return f"Results({str(self.layout.root)!r}, fits={list(map(tuple, self.fits))})"

    def __getitem__(self, key: tuple[str, int] | str) -> FitResults:
        found = [result for result in self.models if key in (result.fit, result.fit.model)]
        if len(found) != 1:
            raise KeyError(f"{key!r} is not one of the fits: {list(map(tuple, self.fits))}")
        return found[0]

    def __iter__(self) -> Any:
        return iter(self.fits)

    def table(self, name: str) -> pd.DataFrame:
        """Read one of the cohort's tables.

        Parameters
        ----------
        name : str
            Such as "demographics" or "selection.tsv".

        Returns
        -------
        pandas.DataFrame
        """
        path = self.layout.group / f"{name.removesuffix('.tsv')}.tsv"
        if not path.exists():
            names = ", ".join(sorted(each.stem for each in self.layout.group.glob("*.tsv")))
            raise InputError(f"{path.parent} has no {path.name}. Its tables are: {names}.")
        return read_table(path)

    @cached_property
    def anatomy(self) -> Anatomy:
        from hmmfmri.inputs.images import named_atlas
        from hmmfmri.results.anatomy import Anatomy

        names = [parse_name(Path(source).name) for source in self.table("runs")["source"]]
        is_image = not self.settings.timeseries and names[0].suffix == "bold"
        spaces = [space_of(name.entities) for name in names]
        wanted = self.settings.atlas or named_atlas.DEFAULT_ATLAS * is_image
        path = self.manifest.atlas_path if self.manifest else None
        if wanted and named_atlas.names_a_file(wanted):
            path = Path(wanted)
        elif wanted and not self.manifest and wanted not in names[0].entities.values():
            space = named_atlas.template_for(self.settings.space or spaces[0], is_image)
            path = named_atlas.find_named_atlas(wanted, space)
        return Anatomy.read(self.settings, path, spaces * is_image)

    def locate_regions(self) -> pd.DataFrame:
        """What `regions.tsv` holds."""
        names = list(self.models[0].maps.columns)
        labels = {region.name: label for label, region in self.anatomy.regions.items()}
        networks, by_place = self.anatomy.networks(names)
        table = pd.DataFrame(
            {"region": names, "index": pd.array(list(map(labels.get, names)), "Int64")}
        )
        source = "place" if by_place else "name"
        return table.assign(network=networks or None, network_from=source if networks else None)

    @cached_property
    def regions(self) -> pd.DataFrame:
        is_written = (self.layout.group / "regions.tsv").exists()
        return self.table("regions") if is_written else self.locate_regions()

    @cached_property
    def networks(self) -> list[str]:
        """One a modelled region, or none at all."""
        return self.regions["network"].dropna().tolist()

    @cached_property
    def is_placed(self) -> bool:
        """Whether the subjects were placed among a saved model's controls."""
        return self.models[0].has("placement.tsv")

    @cached_property
    def design(self) -> dict[str, Any]:
        return read_json(self.layout.group / "design.json")

    @cached_property
    def units(self) -> pd.DataFrame:
        """Every selected subject, session and task. `group` is ordered, controls first."""
        units = blank_units(read_table(self.layout.group / "subjects.tsv"))
        unknown = NO_GROUP if self.settings.group_column else "All"
        order = dict.fromkeys([*self.design["groups"], *sorted(units["group"].dropna()), unknown])
        return units.assign(group=pd.Categorical(units["group"].fillna(unknown), list(order)))

    @cached_property
    def runs(self) -> pd.DataFrame:
        """Every selected run, with its subject's group."""
        runs = blank_units(read_table(self.layout.group / "runs.tsv"))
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
        models = [fit.model for fit in self.fits]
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
        return [result for result in self.models if result.fit not in passed_over]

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
        table = self.models[0].rows("placement.tsv").dropna(subset="percentile")
        table = table[table["metric"] != "transition"]
        order = np.lexsort((-table["z"].abs(), -(table["percentile"] - 50).abs()))
        return table.iloc[order].groupby(UNIT).head(_MOST_UNUSUAL).sort_values(UNIT, kind="stable")

    @cached_property
    def scores(self) -> dict[Any, float]:
        """After `apply`, the saved classifier's score for each subject."""
        if not self.models[0].has("scores.tsv"):
            return {}
        return self.models[0].table("scores.tsv").set_index("participant_id")["score"].to_dict()
