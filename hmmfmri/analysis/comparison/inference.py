"""Every contrast on every metric of every model, with corrections and the surrogate check."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from hmmfmri.analysis.comparison.bootstrap import (
    Flips,
    bootstrap_p,
    evidence,
    false_discovery_q,
    family_p,
)
from hmmfmri.analysis.comparison.design import Contrast
from hmmfmri.analysis.comparison.regression import Estimates, estimate
from hmmfmri.analysis.metrics import DURATIONS, MEASURE, long_table, measure_names, on_test_scale

ALPHA = 0.05
# Surrogates are not exact, so in a very large effect even a sliver of excess is significant.
_LEAST_EXCESS = 0.1
_CONTRAST = ["contrast", "session", "task"]
_EFFECT = ["n", "scale", "effect", "ci_low", "ci_high"]
_TEST_COLUMNS = [
    *(*_CONTRAST, *MEASURE, *_EFFECT, "cohens_d", "t", "t_surrogate"),
    *("p", "p_fwe", "p_study", "q_fdr", "p_dynamic", "t_static", "dynamic"),
]
_SITE_COLUMNS = [*_CONTRAST, "site", *MEASURE, *_EFFECT, "t"]


class Measured(NamedTuple):
    """One model's metrics, those of each surrogate, and within-state connectivity, by unit."""

    k: int
    values: np.ndarray
    surrogates: Sequence[np.ndarray] | np.ndarray = ()
    connectivity: np.ndarray | None = None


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
        own_p, own_maxima = bootstrap_p(contrast.design, response, sizes, fitted.degrees, flips)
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


def _t_static(contrasts: Sequence[Contrast], model: Measured) -> np.ndarray:
    """Contrasts x 1: the largest |t| on the connectivity within states.

    Where states are real, other static connectivity makes them easier or harder to decode, which
    surrogates cannot mimic. To cause an effect, though, it must differ by more than the effect.
    """
    if model.connectivity is None:
        return np.zeros((len(contrasts), 1))
    t = [estimate(c.design, c.response(model.connectivity)).t for c in contrasts]
    return np.nan_to_num(np.abs(t)).max(axis=1, keepdims=True)


def _t_surrogate(contrasts: Sequence[Contrast], model: Measured) -> np.ndarray:
    """Contrasts x measures: the mean t on the surrogates."""
    copies = (on_test_scale(copy, model.k) for copy in model.surrogates)
    t = [np.array([estimate(c.design, c.response(copy)).t for c in contrasts]) for copy in copies]
    return _mean(t, (len(contrasts), model.values.shape[1]))


def _p_dynamic(
    contrasts: Sequence[Contrast], models: Sequence[Measured], effects: list[_Family], flips: Flips
) -> list[np.ndarray]:
    """Study-wide p of each effect on metrics less their surrogates' mean; 1 if little is left."""
    excesses = []
    for k, values, surrogates, _ in models:
        expected = _mean([on_test_scale(copy, k) for copy in surrogates], values.shape)
        excesses.append(_family(contrasts, on_test_scale(values, k) - expected, flips))
    adjusted = []
    for excess, family, p in zip(excesses, effects, _p_study(excesses), strict=True):
        left, whole = excess.estimates.effect, family.estimates.effect
        adjusted.append(np.where(left * whole <= _LEAST_EXCESS * whole**2, 1, p))
    return adjusted


def _p_study(families: list[_Family]) -> list[np.ndarray]:
    maxima = np.max([family.maxima for family in families], axis=0)
    return [family_p(family.evidence, maxima) for family in families]


def run_tests(
    contrasts: Sequence[Contrast], models: Sequence[Measured], draws: int, seed: int
) -> list[pd.DataFrame]:
    """One table of tests for each model. All share their flips, so `p_study` covers them all."""
    if not contrasts:
        return [pd.DataFrame(columns=_TEST_COLUMNS) for _ in models]
    flips = Flips(1 + max(contrast.design.subjects.max() for contrast in contrasts), draws, seed)
    families = [_family(contrasts, on_test_scale(model.values, model.k), flips) for model in models]
    p_study = _p_study(families)
    # A second bootstrap is needed only to judge effects that survive.
    p_excess = p_study
    if any((p < ALPHA).any() for p in p_study):
        p_excess = _p_dynamic(contrasts, models, families, flips)

    keys = pd.DataFrame([contrast[:3] for contrast in contrasts], columns=_CONTRAST)
    tables = []
    for model, family, p, excess in zip(models, families, p_study, p_excess, strict=True):
        t, t_surrogate = family.estimates.t, _t_surrogate(contrasts, model)
        t_static = np.broadcast_to(_t_static(contrasts, model), t.shape)
        p_dynamic = np.where(p < ALPHA, excess, np.nan)
        beyond = (t_surrogate * t < t**2) & (t_static < np.abs(t))
        table = _effects(
            keys,
            model.k,
            family.estimates,
            t_surrogate=t_surrogate,
            p=family.p,
            p_fwe=family_p(family.evidence, family.maxima),
            p_study=p,
            p_dynamic=p_dynamic,
            t_static=t_static,
            dynamic=((p_dynamic < ALPHA) & beyond).astype(int),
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
