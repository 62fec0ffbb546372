"""Every contrast on every state's activity and connectivity, corrected as one family."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from hmmfmri.analysis.comparison.batch import flips_for
from hmmfmri.analysis.comparison.bootstrap import ALPHA, Flips, family_p
from hmmfmri.analysis.comparison.design import Contrast, varying
from hmmfmri.analysis.comparison.inference import CONTRAST
from hmmfmri.analysis.comparison.regression import estimate, project
from hmmfmri.analysis.features import Scans
from hmmfmri.analysis.metrics import count, pool
from hmmfmri.analysis.patterns.estimates import MIN_FRAMES, PLACE, Places, Visits, own_estimates
from hmmfmri.analysis.patterns.scores import Scores
from hmmfmri.limits import MOST_DRAWS
from hmmfmri.signals.prepare import kept_frames

LISTED_EDGES = 100  # of each state and contrast, besides all that survive
_COLUMNS = [
    *(*CONTRAST, "state", "measure", "level", *PLACE),
    *("n", "effect", "cohens_d", "t", "p", "p_fwe", "p_study"),
]
Kind = tuple[str, str]
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class _Found(NamedTuple):
    """One contrast on one kind of one state's measures."""

    kind: Kind
    rows: pd.DataFrame
    maxima: np.ndarray


def _adjusted(contrast: Contrast, visits: Visits, state: int) -> Contrast:
    """The contrast among the subjects who have the state, given their time in the states."""
    has_state = np.where(visits.frames[:, state] >= MIN_FRAMES, 0, np.nan)
    contrast = contrast.take(contrast.response(has_state) == 0)
    covariates = contrast.response(visits.covariates(state))
    if not len(covariates):
        return contrast
    nuisance = np.hstack([contrast.design.nuisance, varying(covariates)])
    return contrast._replace(design=replace(contrast.design, nuisance=nuisance))


def _rows(contrast: Contrast, values: np.ndarray, evidence: np.ndarray) -> dict[str, Any]:
    found = estimate(contrast.design, contrast.response(values).astype(float))
    p = 2 * stdtr(found.degrees, -np.abs(found.t))
    columns = {"n": found.n, "effect": found.effect, "cohens_d": found.cohens_d, "t": found.t}
    return dict(zip(CONTRAST, contrast, strict=False)) | columns | {"p": p, "evidence": evidence}


def _state_tests(
    contrast: Contrast, own: dict[Kind, np.ndarray], places: Places, flips: Flips
) -> Iterator[_Found]:
    if (basis := project(contrast.design)) is None:
        return
    scores = Scores(basis, np.hstack([signs for _, signs in flips.blocks(basis.families.numbers)]))
    for kind, values in own.items():
        evidence, maxima = np.zeros(values.shape[1]), np.zeros(flips.draws)
        for chunk in Scores.chunks(values.shape[1]):
            evidence[chunk], largest = scores.of(contrast.response(values[:, chunk]))
            maxima = np.maximum(maxima, largest)
        listed = np.arange(len(evidence))
        if kind[1] == "edge":  # What does not survive here cannot survive in the whole family.
            strongest = np.sort(evidence)[-LISTED_EDGES:].min(initial=np.inf)
            listed = np.flatnonzero((evidence >= strongest) | (family_p(evidence, maxima) < ALPHA))
        if maxima.any():
            rows = _rows(contrast, values[:, listed], evidence[listed])
            names = {"measure": kind[0], "level": kind[1]}
            yield _Found(kind, places.name(*kind, listed).assign(**rows, **names), maxima)


def _model_tests(
    contrasts: Sequence[Contrast],
    scans: Scans,
    unit_of_run: np.ndarray,
    places: Places,
    flips: Flips,
    each: Mapper,
) -> tuple[pd.DataFrame, np.ndarray]:
    """A model's rows with their `evidence`, and each draw's maximum on the same scale."""
    k = scans.posteriors[0].shape[1]
    runs = zip(scans.paths, map(kept_frames, scans.series), strict=True)
    counts = pool([count(path, kept, k) for path, kept in runs], unit_of_run)
    exits = [unit.pairs.sum(axis=1) - np.diag(unit.pairs) for unit in counts]
    visits = Visits(np.array([unit.frames for unit in counts]), np.array(exits))
    units = [np.flatnonzero(unit_of_run == unit) for unit in range(len(counts))]

    def test(state: int) -> list[_Found]:
        own = own_estimates(scans, units, state, places)
        adjusted = (_adjusted(contrast, visits, state) for contrast in contrasts)
        found = (part for one in adjusted for part in _state_tests(one, own, places, flips))
        return [part._replace(rows=part.rows.assign(state=state + 1)) for part in found]

    found = [part for parts in each(test, range(k)) for part in parts]
    tables, overall = [], np.full(flips.draws, -np.inf)
    for kind in dict.fromkeys(part.kind for part in found):
        maxima = np.max([part.maxima for part in found if part.kind == kind], axis=0)
        rows = pd.concat([part.rows for part in found if part.kind == kind])
        # Each kind gets an equal share of the error, or the many edges would take it all.
        centre, spread = maxima.mean(), max(maxima.std(), 1e-9)
        tables.append(rows.assign(evidence=(rows["evidence"] - centre) / spread))
        overall = np.maximum(overall, (maxima - centre) / spread)
    table = pd.concat(tables) if tables else pd.DataFrame(columns=[*_COLUMNS, "evidence"])
    return table[table["n"] > 0], overall


def pattern_tests(
    contrasts: Sequence[Contrast],
    models: Iterable[Scans],
    unit_of_run: np.ndarray,
    places: Places,
    draws: int,
    seed: int,
    each: Mapper = map,
) -> list[pd.DataFrame]:
    """One table for each model. `each` maps a function over the states, perhaps in threads."""
    if not contrasts:
        return [pd.DataFrame(columns=_COLUMNS) for _ in models]
    flips = flips_for(contrasts, min(draws, MOST_DRAWS), seed)
    found = [_model_tests(contrasts, scans, unit_of_run, places, flips, each) for scans in models]
    study, tables = np.max([maxima for _, maxima in found], axis=0), []
    for table, maxima in found:
        evidence, p = (table[name].to_numpy(float) for name in ("evidence", "p"))
        corrected = {"p_fwe": family_p(evidence, maxima), "p_study": family_p(evidence, study)}
        table = table.assign(**{name: np.maximum(own, p) for name, own in corrected.items()})
        tables.append(table.astype({"n": int})[_COLUMNS].reset_index(drop=True))
    return tables
