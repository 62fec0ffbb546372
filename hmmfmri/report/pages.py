"""What the two pages share: the templates, and the names and pictures of the states."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hmmfmri import __version__
from hmmfmri.analysis.character import AMPLITUDE
from hmmfmri.analysis.comparison.bootstrap import ALPHA
from hmmfmri.analysis.metrics import measure_names
from hmmfmri.report import answer, wording
from hmmfmri.report.brain import atlas_views
from hmmfmri.report.canvas import Canvas
from hmmfmri.report.colours import ink_on, rgb, state_colour
from hmmfmri.report.plot_metrics import Measure
from hmmfmri.report.plot_states import Regions
from hmmfmri.results.fit import FitResults
from hmmfmri.results.folder import Results

_LISTED_REGIONS = 4


class Drawn(NamedTuple):
    """A figure for a page, and the address of its own file if it has one."""

    svg: Markup
    link: str = ""
    about: Any = None  # what its caption needs

    @classmethod
    def of(cls, canvas: Canvas) -> "Drawn":
        return cls(Markup(canvas.svg()))


def _chip_style(state: float) -> str:
    colour = state_colour(int(state) - 1)
    return f"background:{colour};color:{ink_on(rgb([colour])[0])}"


def _extreme_regions(result: FitResults, state: int) -> Iterator[str]:
    """The highest regions of what sets a state apart, with their values; then the lowest."""
    kind = result.character.shown(state)
    values = pd.Series(
        wording.in_shown_units(result.character.patterns[kind][state], kind), result.maps.columns
    )
    decimals = 0 if kind == AMPLITUDE else 2
    for chosen in (values.nlargest(_LISTED_REGIONS), values.nsmallest(_LISTED_REGIONS)):
        yield ", ".join(f"{name} ({value:+.{decimals}f})" for name, value in chosen.items())


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("hmmfmri.report"),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.tests.update(known=wording.known, numbered=str.isdigit)
    environment.filters.update(
        chip_style=_chip_style,
        counted=wording.counted,
        listed=wording.listed,
        number=wording.number,
        p_value=wording.p_value,
    )
    environment.globals.update(
        alpha=ALPHA,
        condition=wording.condition,
        during=wording.during,
        extreme_regions=_extreme_regions,
        pattern_labels=wording.PATTERN_LABELS,
        place=wording.place,
        timing_sentences=answer.timing,
        estimate=wording.estimate,
        metric_names=wording.METRIC_NAMES,
        metric_units=wording.METRIC_UNITS,
        version=__version__,
    )
    return environment


def render(template: str, **context: Any) -> str:
    """Figures are numbered here, as a browser would skip those that are folded away."""
    numbers, page = count(1), _templates().get_template(template).render(**context)
    return re.sub("<!--number-->", lambda _: str(next(numbers)), page)


def modelled_regions(results: Results, with_views: bool) -> Regions:
    """The regions that the models use, with their networks and, if asked, their pictures."""
    names = results.regions["region"].tolist()
    return Regions(
        names, results.networks, atlas_views(results.anatomy, names) if with_views else []
    )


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
    table, width = result.rows(name), len(measure_names(result.fit.k))
    units = table[["participant_id", "session", "task"]].iloc[::width].reset_index(drop=True)
    return units, table["value"].to_numpy(dtype=float).reshape(-1, width)
