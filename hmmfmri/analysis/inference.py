"""Every contrast on every metric of every model, with corrections and the surrogate check."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hmmfmri.analysis.bootstrap import Flips, evidence, false_discovery_q, family_p, resample
from hmmfmri.analysis.design import Contrast
from hmmfmri.analysis.metrics import DURATIONS, MEASURE, long_table, measure_names, on_test_scale
from hmmfmri.analysis.regression import Estimates, estimate

ALPHA = 0.05
_CONTRAST = ["contrast", "session", "task"]
_EFFECT = ["n", "scale", "effect", "ci_low", "ci_high"]
_TEST_COLUMNS = [
    *(*_CONTRAST, *MEASURE, *_EFFECT, "cohens_d", "t", "t_surrogate"),
    *("p", "p_fwe", "p_study", "q_fdr", "p_dynamic", "dynamic"),
]
_SITE_COLUMNS = [*_CONTRAST, "site", *MEASURE, *_EFFECT, "t"]


class Measured(NamedTuple):
    """One model's metrics (units x measures), and those of its surrogates (one such a copy)."""

    k: int
    values: np.ndarray
    surrogates: Sequence[np.ndarray] | np.ndarray = ()


class _Family(NamedTuple):
    """A set of tests: arrays of contrasts x measures, and each draw's maximum under the null."""

    estimates: Estimates
    evidence: np.ndarray
    p: np.ndarray
    maxima: np.ndarray


def _stack(estimates: list[Estimates]) -> Estimates:
    return Estimates(*np.stack(estimates, axis=1))


def _family(contrasts: Sequence[Contrast], values: np.ndarray, flips: Flips) -> _Family:
    estimates, observed, p, maxima = [], [], [], np.zeros(flips.draws)
    for contrast in contrasts:
        response = contrast.response(values)
        fitted = estimate(contrast.design, response)
        sizes = evidence(contrast.design, response, fitted)
        own_p, own_maxima = resample(contrast.design, response, sizes, fitted.degrees, flips)
        estimates.append(fitted)
        observed.append(sizes)
        p.append(own_p)
        maxima = np.maximum(maxima, own_maxima)
    return _Family(_stack(estimates), np.array(observed), np.array(p), maxima)


def _mean(copies: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The mean of the defined values; NaN, without a warning, where there are none."""
    total, count = np.zeros(shape), np.zeros(shape)
    for copy in copies:
        total += np.nan_to_num(copy)
        count += np.isfinite(copy)
    return total / np.where(count > 0, count, np.nan)


def _effects(
    keys: pd.DataFrame, k: int, estimates: Estimates, **columns: np.ndarray
) -> pd.DataFrame:
    """The long table of the testable effects, with durations back on their own scale, as ratios."""
    margin = stdtrit(estimates.degrees, 1 - ALPHA / 2) * estimates.error
    bounds = np.array([estimates.effect, estimates.effect - margin, estimates.effect + margin])
    ratio = measure_names(k)["metric"].isin(DURATIONS).to_numpy()
    with np.errstate(over="ignore"):
        bounds[..., ratio] = np.exp(bounds[..., ratio])
    table = long_table(
        keys,
        k,
        n=np.nan_to_num(estimates.n).astype(int),
        scale=np.tile(np.where(ratio, "ratio", "difference"), len(keys)),
        **dict(zip(("effect", "ci_low", "ci_high"), bounds, strict=True)),
        cohens_d=estimates.cohens_d,
        t=estimates.t,
        **columns,
    )
    return table[table["n"] > 0].reset_index(drop=True)


def run_tests(
    contrasts: Sequence[Contrast], models: Sequence[Measured], draws: int, seed: int
) -> list[pd.DataFrame]:
    """One table of tests for each model. All share their flips, so `p_study` covers them all."""
    if not contrasts:
        return [pd.DataFrame(columns=_TEST_COLUMNS) for _ in models]
    flips = Flips(1 + max(contrast.design.subjects.max() for contrast in contrasts), draws, seed)
    values = [on_test_scale(model.values, model.k) for model in models]
    families = [_family(contrasts, own, flips) for own in values]
    maxima = np.max([family.maxima for family in families], axis=0)
    p_study = [family_p(family.evidence, maxima) for family in families]

    # What a subject's spectrum and static connectivity predict is taken from their metrics, and
    # the same tests are run on what is left. That matters only if some effect survives.
    survivors = any((p < ALPHA).any() for p in p_study)
    t_surrogate, excesses = [], []
    for model, own, family in zip(models, values, families, strict=True):
        copies = [on_test_scale(copy, model.k) for copy in model.surrogates]
        t = [[estimate(c.design, c.response(copy)).t for c in contrasts] for copy in copies]
        t_surrogate.append(_mean([np.array(each) for each in t], family.p.shape))
        if survivors:
            excesses.append(_family(contrasts, own - _mean(copies, own.shape), flips))

    keys = pd.DataFrame([contrast[:3] for contrast in contrasts], columns=_CONTRAST)
    tables = []
    for index, (model, family) in enumerate(zip(models, families, strict=True)):
        p_dynamic = np.full(family.p.shape, np.nan)
        if survivors:
            excess = excesses[index]
            excess_maxima = np.max([other.maxima for other in excesses], axis=0)
            opposed = excess.estimates.t * family.estimates.t <= 0
            p_excess = np.where(opposed, 1, family_p(excess.evidence, excess_maxima))
            p_dynamic = np.where(p_study[index] < ALPHA, p_excess, np.nan)
        stronger = (family.estimates.t - t_surrogate[index]) * family.estimates.t > 0
        table = _effects(
            keys,
            model.k,
            family.estimates,
            t_surrogate=t_surrogate[index],
            p=family.p,
            p_fwe=family_p(family.evidence, family.maxima),
            p_study=p_study[index],
            p_dynamic=p_dynamic,
            dynamic=((p_dynamic < ALPHA) & stronger).astype(int),
        )
        tables.append(table.assign(q_fdr=false_discovery_q(table["p"].to_numpy()))[_TEST_COLUMNS])
    return tables


def site_effects(contrasts: Sequence[Contrast], model: Measured) -> pd.DataFrame:
    """Each contrast within each site that has enough subjects for it."""
    values = on_test_scale(model.values, model.k)
    keys, estimates = [], []
    for contrast in contrasts:
        response = contrast.response(values)
        for site in np.unique(contrast.sites[contrast.sites != ""]):
            rows = contrast.sites == site
            keys.append((*contrast[:3], str(site)))
            estimates.append(estimate(contrast.design.take(rows), response[rows]))
    if not keys:
        return pd.DataFrame(columns=_SITE_COLUMNS)
    table = _effects(pd.DataFrame(keys, columns=[*_CONTRAST, "site"]), model.k, _stack(estimates))
    return table[_SITE_COLUMNS]
