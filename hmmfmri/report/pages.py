"""What the two pages share: the templates, and the names and pictures of the states."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hmmfmri import __version__
from hmmfmri.analysis.metrics import measure_names
from hmmfmri.report import wording
from hmmfmri.report.canvas import Canvas
from hmmfmri.report.colours import ink_on, rgb, state_colour
from hmmfmri.report.networks import find_networks, name_states
from hmmfmri.report.plot_metrics import Measure
from hmmfmri.report.plot_states import Regions
from hmmfmri.report.results import ALPHA, FitResults, Results, condition
from hmmfmri.store.manifest import Manifest


class Drawn(NamedTuple):
    """A figure for a page, and the address of its own file if it has one."""

    svg: Markup
    link: str = ""

    @classmethod
    def of(cls, canvas: Canvas) -> "Drawn":
        return cls(Markup(canvas.svg()))


def _chip_style(state: float) -> str:
    colour = state_colour(int(state) - 1)
    return f"background:{colour};color:{ink_on(rgb([colour])[0])}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("hmmfmri.report"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.tests["known"] = wording.known
    environment.filters.update(
        chip_style=_chip_style,
        counted=wording.counted,
        listed=wording.listed,
        number=wording.number,
        p_value=wording.p_value,
    )
    environment.globals.update(
        alpha=ALPHA,
        condition=condition,
        estimate=wording.estimate,
        metric_names=wording.METRIC_NAMES,
        metric_units=wording.METRIC_UNITS,
        version=__version__,
    )
    return environment


def render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(**context)


def modelled_regions(results: Results, manifest: Manifest) -> Regions:
    """The regions that the models use, with their networks."""
    names = list(results.fits[0].maps.columns)
    stated = dict(zip(manifest.regions, manifest.networks, strict=False))
    return Regions(names, find_networks(names, [stated.get(name, "") for name in names if stated]))


def state_names(result: FitResults, regions: Regions) -> list[str]:
    return result.labels or name_states(result.maps.to_numpy(), regions.networks)


def signal_unit(results: Results) -> str:
    return "z" if results.settings.standardise == "run" else "a.u."


def by_measure(values: np.ndarray, k: int) -> dict[Measure, np.ndarray]:
    """The columns of a table in the order of `measure_names`, other than the transitions."""
    return {measure: values[:, column] for column, measure in _columns(k).items()}


@cache
def _columns(k: int) -> dict[int, Measure]:
    return {
        column: (metric, None if pd.isna(state) else state - 1)
        for column, metric, state, _ in measure_names(k).itertuples()
        if metric != "transition"
    }


def unit_metrics(result: FitResults, name: str = "metrics.tsv") -> tuple[pd.DataFrame, np.ndarray]:
    """The units (or runs) of a table of metrics, and their values as units x measures."""
    table, width = result.table(name), len(measure_names(result.fit.k))
    units = table[["participant_id", "session", "task"]].iloc[::width].reset_index(drop=True)
    return units, table["value"].to_numpy(dtype=float).reshape(-1, width)
