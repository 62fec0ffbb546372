"""Families of visit durations, and their M-step.

A distribution is a table P(1), ..., P(M - 1), P(M or more), and the chance that a visit which has
reached M frames goes on for another.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, gammaln

from hmmfmri.hmm.chains.markov import normalise, softmax

FAMILIES = ("negative-binomial", "poisson", "nonparametric", "geometric")

# 1 + a negative binomial covers three families: its size is free, held huge, or held at one.
_LOG_SIZE = {"negative-binomial": 0.0, "poisson": 16.0, "geometric": 0.0}
_LIMITS = np.array([[-7.0, -4.0], [12.0, 16.0]])  # of (log mean, log size)
_TRIALS = np.concatenate([[0], np.outer([-1, 1], 2.0 ** np.arange(-9, 1)).ravel()])
_RAREST = 1e-30


class Durations(NamedTuple):
    table: np.ndarray  # ... x M
    tail: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, tail: np.ndarray) -> "Durations":
        """Nothing is quite impossible, which the scaled recursions rely on."""
        return cls(normalise(np.maximum(table, _RAREST)), np.clip(tail, _RAREST, 1 - 1e-9))

    @property
    def survival(self) -> np.ndarray:
        """P(duration >= 1, ..., M)."""
        return self.table[..., ::-1].cumsum(axis=-1)[..., ::-1]

    @property
    def remainder(self) -> "Durations":
        """What is left of a visit that a run opens on."""
        table = self.survival.copy()
        table[..., -1] /= 1 - self.tail
        return Durations(normalise(table), self.tail)

    @property
    def mean(self) -> np.ndarray:
        return 1 / self.remainder.table[..., 0]

    def extended(self, longest: int) -> np.ndarray:
        """P(duration = 1, ..., `longest`)."""
        tail = self.tail[:, None]
        beyond = self.table[:, -1:] * (1 - tail) * tail ** np.arange(longest)
        return np.hstack([self.table[:, :-1], beyond])[:, :longest]

    def draw(self, states: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        edges = self.table[:, :-1].cumsum(axis=1)[states]
        short = 1 + (edges <= generator.random((len(states), 1))).sum(axis=1)
        extra = generator.geometric(1 - self.tail[states]) - 1
        return short + extra * (short == self.table.shape[1])


class Counts(NamedTuple):
    """Expected counts, with states first."""

    drawn: np.ndarray  # of the durations of visits that begin within a run
    opening: np.ndarray  # of the remainders that runs open on
    stays: np.ndarray  # in the tail
    leaves: np.ndarray


def distribution(family: str, parameters: np.ndarray, longest: int) -> Durations:
    """`parameters` ends in (log mean, log size), or in the table's logits and the tail's."""
    if family == "nonparametric":
        return Durations.of(softmax(parameters[:, :-1]), 1 / (1 + np.exp(-parameters[:, -1])))
    mean, size = np.moveaxis(np.exp(np.clip(parameters, *_LIMITS))[..., None], -2, 0)
    share, steps, last = mean / (mean + size), np.arange(longest - 1), longest - 1
    rising = np.log((size + steps) * share)
    logs = rising.cumsum(axis=-1) - rising - gammaln(steps + 1) - size * np.log1p(mean / size)
    beyond = betainc(last, size, share)
    # The tail's rate keeps the family's mean.
    biased = betainc(last - 1, size + 1, share) if last > 1 else 1
    excess = np.maximum(mean * biased / np.maximum(beyond, 1e-300) - last, 0)[..., 0]
    return Durations.of(np.concatenate([np.exp(logs), beyond], axis=-1), excess / (1 + excess))


def first_parameters(family: str, stay: np.ndarray, longest: int) -> np.ndarray:
    """The family's member with the mean duration of a Markov chain that stays with `stay`."""
    log_mean = np.log(stay / (1 - stay))
    if family != "nonparametric":
        return np.column_stack([log_mean, np.full_like(stay, _LOG_SIZE[family])])
    table = distribution("geometric", first_parameters("geometric", stay, longest), longest).table
    return np.column_stack([np.log(table), log_mean])


def log_prior(family: str, durations: Durations) -> float:
    """A free table gets one pseudo-visit spread over it, and its tail one of each outcome."""
    if family != "nonparametric":
        return 0.0
    table, tail = durations
    return float(np.log(table).mean(axis=1).sum() + np.log(tail * (1 - tail)).sum())


def improve(family: str, parameters: np.ndarray, counts: Counts) -> np.ndarray:
    """Raise the counts' likelihood. Opening remainders leave it without a closed form."""
    longest = counts.drawn.shape[1]
    if family == "nonparametric":
        return _improve_table(distribution(family, parameters, longest), counts)
    for axis in (0, 1, 0, 1) if family == "negative-binomial" else (0, 0):
        trials = parameters + _TRIALS[:, None, None] * np.eye(2)[axis]
        trial = distribution(family, trials, longest)
        tables = counts.drawn * np.log(trial.table) + counts.opening * np.log(trial.remainder.table)
        tails = counts.stays * np.log(trial.tail) + counts.leaves * np.log1p(-trial.tail)
        best = (tables.sum(axis=2) + tails).argmax(axis=0)
        parameters = np.clip(trials[best, np.arange(len(best))], *_LIMITS)
    return parameters


def _improve_table(durations: Durations, counts: Counts) -> np.ndarray:
    """A fixed-point step. An opening visit is seen in proportion to its length."""
    table, tail = durations
    longest, opened = table.shape[1], counts.opening.sum(axis=1) / durations.mean
    excess = tail / (1 - tail)
    lengths = np.arange(1, longest + 1) + np.outer(excess, np.eye(longest)[-1])
    seen = counts.drawn + table * (counts.opening / durations.survival).cumsum(axis=1) + 1 / longest
    table = seen / (counts.drawn.sum(axis=1, keepdims=True) + 1 + opened[:, None] * lengths)
    stays = counts.stays + counts.opening[:, -1] * excess + 1
    leaves = (
        counts.leaves
        + opened * durations.table[:, -1]
        + 1
        + opened * durations.table[:, -1] * excess
    )
    return np.column_stack([np.log(table), np.log(stays / leaves)])
