"""Every contrast on every measure of every model, with corrections and the surrogate check."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.batch import Batch, flips_for, omnibus_tests
from hmmfmri.analysis.comparison.bootstrap import ALPHA, Flips, false_discovery_q, family_p
from hmmfmri.analysis.comparison.design import Contrast
from hmmfmri.analysis.comparison.regression import estimate
from hmmfmri.analysis.metrics import DURATIONS, MEASURE

# Surrogates are not exact, so in a very large effect even a sliver of excess is significant.
_LEAST_EXCESS = 0.1
CONTRAST = ["contrast", "session", "task"]
_EFFECT = ["n", "scale", "effect", "ci_low", "ci_high"]
_TEST_COLUMNS = [
    *(*CONTRAST, *MEASURE, *_EFFECT, "cohens_d", "t", "t_surrogate"),
    *("p", "p_fwe", "p_study", "q_fdr", "p_dynamic", "t_static", "dynamic"),
    *("condition", "exploratory"),
]
_SITE_COLUMNS = [*CONTRAST, "site", *MEASURE, *_EFFECT, "t", "condition"]


class Measured(NamedTuple):
    """One model's measures: their names, and their values as units x measures.

    `surrogates` hold the first of the measures, for data without states. They are of whole scans,
    as are `whole` where `values` are not. `connectivity` is that within states.
    """

    names: pd.DataFrame
    values: np.ndarray
    surrogates: Sequence[np.ndarray] | np.ndarray = ()
    connectivity: np.ndarray | None = None
    whole: np.ndarray | None = None

    @property
    def is_ratio(self) -> np.ndarray:
        return self.names["metric"].isin(DURATIONS).to_numpy()

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """With a column for every measure, and durations as logarithms."""
        scaled = np.full(self.values.shape, np.nan)
        scaled[:, : values.shape[1]] = values
        scaled[:, self.is_ratio] = np.log(scaled[:, self.is_ratio])
        return scaled

    def among(self, outcomes: Collection[str]) -> np.ndarray:
        """Which measures are primary. With no outcomes named, all are."""
        return self.names["metric"].isin(outcomes).to_numpy() | (not outcomes)


def _mean(copies: Sequence[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The mean of the defined values; NaN, without a warning, where there are none."""
    total, count = np.zeros(shape), np.zeros(shape)
    for copy in copies:
        total += np.nan_to_num(copy)
        count += np.isfinite(copy)
    return total / np.where(count > 0, count, np.nan)


def _effects(
    contrasts: Sequence[Contrast], model: Measured, batch: Batch, **columns: np.ndarray
) -> pd.DataFrame:
    """The long table of the testable effects, with durations back on their own scale, as ratios."""
    keys = [*(contrast[:3] for contrast in contrasts), *omnibus_tests(contrasts)]
    estimates, ratio = batch.estimates, model.is_ratio
    bounds = np.array([estimates.effect, *batch.intervals])
    with np.errstate(over="ignore"):
        bounds[..., ratio] = np.exp(bounds[..., ratio])
    scale = np.full(batch.p.shape, None)
    scale[: len(contrasts)] = np.where(ratio, "ratio", "difference")
    own = zip(
        ("effect", "ci_low", "ci_high", "cohens_d"), [*bounds, estimates.cohens_d], strict=True
    )
    columns |= {name: batch.with_omnibus(values, by_pairs=False) for name, values in own}
    n = np.nan_to_num(batch.with_omnibus(estimates.n)).astype(int)
    columns |= {"n": n, "scale": scale, "t": batch.with_omnibus(estimates.t)}
    names = model.names.reindex(columns=[*MEASURE, "condition"])
    table = pd.DataFrame(keys, columns=CONTRAST).merge(names, how="cross")
    table = table.assign(**{name: values.ravel() for name, values in columns.items()})
    return table[table["n"] > 0].reset_index(drop=True)


def _t_static(contrasts: Sequence[Contrast], model: Measured) -> np.ndarray:
    """Contrasts x 1: the largest |t| on the connectivity within states.

    Where states are real, other static connectivity makes them easier or harder to decode, which
    surrogates cannot mimic. To cause an effect, though, it must differ by more than the effect.
    """
    if model.connectivity is None:
        return np.full((len(contrasts), 1), np.nan)
    t = [estimate(c.design, c.response(model.connectivity)).t for c in contrasts]
    return np.nan_to_num(np.abs(t)).max(axis=1, keepdims=True)


def _t_surrogate(contrasts: Sequence[Contrast], model: Measured) -> np.ndarray:
    """Contrasts x measures: the mean t on the surrogates."""
    copies = map(model.scaled, model.surrogates)
    t = [np.array([estimate(c.design, c.response(copy)).t for c in contrasts]) for copy in copies]
    return _mean(t, (len(contrasts), model.values.shape[1]))


def _p_study(batches: list[Batch]) -> list[np.ndarray]:
    maxima = np.max([batch.maxima[1] for batch in batches], axis=0)
    return [family_p(batch.evidence, maxima) for batch in batches]


def _p_dynamic(
    contrasts: Sequence[Contrast],
    models: Sequence[Measured],
    outcomes: Collection[str],
    effects: list[Batch],
    flips: Flips,
) -> list[np.ndarray]:
    """Study-wide p of each effect on metrics less their surrogates' mean; 1 if little is left."""
    excesses = []
    for model in models:
        expected = _mean(list(map(model.scaled, model.surrogates)), model.values.shape)
        whole = model.scaled(model.values if model.whole is None else model.whole)
        excesses.append(Batch(contrasts, whole - expected, model.among(outcomes), flips))
    adjusted = []
    for excess, batch, p in zip(excesses, effects, _p_study(excesses), strict=True):
        left, whole = excess.estimates.effect, batch.estimates.effect
        adjusted.append(np.where(left * whole <= _LEAST_EXCESS * whole**2, 1, p[: len(left)]))
    return adjusted


def run_tests(
    contrasts: Sequence[Contrast],
    models: Sequence[Measured],
    draws: int,
    seed: int,
    outcomes: Collection[str] = (),
) -> list[pd.DataFrame]:
    """One table of tests for each model. All share their flips, so `p_study` covers them all."""
    if not contrasts:
        return [pd.DataFrame(columns=_TEST_COLUMNS) for _ in models]
    flips, primary = flips_for(contrasts, draws, seed), [model.among(outcomes) for model in models]
    batches = [
        Batch(contrasts, model.scaled(model.values), chosen, flips)
        for model, chosen in zip(models, primary, strict=True)
    ]
    p_study = [np.where(*each, np.nan) for each in zip(primary, _p_study(batches), strict=True)]
    p_excess = [np.full(batch.estimates.n.shape, np.nan) for batch in batches]
    # A second bootstrap is needed only to judge effects that survive.
    if len(models[0].surrogates) and any((p < ALPHA).any() for p in p_study):
        p_excess = _p_dynamic(contrasts, models, outcomes, batches, flips)

    tables = []
    for model, batch, p, excess in zip(models, batches, p_study, p_excess, strict=True):
        t, t_surrogate = batch.estimates.t, _t_surrogate(contrasts, model)
        t_static = np.broadcast_to(_t_static(contrasts, model), t.shape)
        p_dynamic = np.where(p[: len(t)] < ALPHA, excess, np.nan)
        dynamic = (p_dynamic < ALPHA) & (t_surrogate * t < t**2) & ~(t_static >= np.abs(t))
        checks = {"t_surrogate": t_surrogate, "t_static": t_static, "p_dynamic": p_dynamic}
        table = _effects(
            contrasts,
            model,
            batch,
            p=batch.p,
            p_fwe=family_p(batch.evidence, batch.maxima[0]),
            p_study=p,
            dynamic=batch.with_omnibus(dynamic.astype(int)),
            exploratory=np.tile(1 - model.among(outcomes), (len(p), 1)),
            **{name: batch.with_omnibus(each, by_pairs=False) for name, each in checks.items()},
        )
        tables.append(table.assign(q_fdr=false_discovery_q(table["p"].to_numpy()))[_TEST_COLUMNS])
    return tables


def site_effects(
    contrasts: Sequence[Contrast], model: Measured, draws: int, seed: int
) -> pd.DataFrame:
    """Each contrast within each site that has enough subjects for it."""
    parts, sites = [], []
    for contrast in contrasts:
        for site in np.unique(contrast.sites[contrast.sites != ""]):
            parts.append(contrast.take(contrast.sites == site))
            sites.append(str(site))
    values, tables = model.scaled(model.values), []
    for part, site in zip(parts, sites, strict=True):
        batch = Batch([part], values, model.among(()), flips_for(contrasts, draws, seed))
        tables.append(_effects([part], model, batch).assign(site=site)[_SITE_COLUMNS])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_SITE_COLUMNS)
