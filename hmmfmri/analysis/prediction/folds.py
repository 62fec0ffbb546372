"""Nested cross-validation of patient against control: folds, held-out scores and their AUC."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmfmri.analysis.prediction.classifier import fit_linear, fit_ridge
from hmmfmri.errors import InputError

FEATURE_SETS = ("dynamic", "static", "combined")
N_FOLDS = 5
_Z = 1.959964
# Two subjects who look alike each raise the other's held-out score, so every chance likeness counts
# twice. That doubles the variance of an AUC, against that of independent scores.
_CROSS_VALIDATION = 2


class Diagnoses(NamedTuple):
    """For each subject: whether they are a patient, their site ("" for none), their family."""

    patient: np.ndarray
    sites: np.ndarray
    families: np.ndarray

    @property
    def by_site(self) -> bool:
        return len(set(self.sites)) > 1

    def take(self, subjects: np.ndarray) -> "Diagnoses":
        return Diagnoses(*(part[subjects] for part in self))

    def _subject_folds(self, seed: int) -> np.ndarray:
        """Whole families are dealt out in turn: those of controls first, then of patients."""
        _, family, sizes = np.unique(self.families, return_inverse=True, return_counts=True)
        order = np.random.default_rng(seed).permutation(len(sizes))
        shares = np.bincount(family, self.patient) / sizes
        return (np.argsort(order[np.argsort(shares[order], kind="stable")]) % N_FOLDS)[family]

    def _site_folds(self) -> np.ndarray:
        """A family goes with the site of its first member."""
        _, first, family = np.unique(self.families, return_index=True, return_inverse=True)
        sites = self.sites[first][family]
        _, site, sizes = np.unique(sites, return_inverse=True, return_counts=True)
        loads, folds = np.zeros(N_FOLDS), np.zeros(len(sizes), int)
        for largest in np.argsort(-sizes, kind="stable"):
            folds[largest] = loads.argmin()
            loads[folds[largest]] += sizes[largest]
        return folds[site]

    def _trainable(self, folds: np.ndarray) -> bool:
        rests = (self.patient[folds != fold] for fold in np.unique(folds))
        return all(np.bincount(rest, minlength=2).min() >= 2 for rest in rests)

    def folds(self, seed: int) -> np.ndarray:
        """Each subject's fold: whole sites if there are several, or else an even mix of classes."""
        controls, patients = np.bincount(self.patient, minlength=2)
        if min(controls, patients) < N_FOLDS:
            raise InputError(
                f"--predict needs at least {N_FOLDS} patients and {N_FOLDS} controls, and there "
                f"are {patients} and {controls}. Add subjects, or leave --predict out."
            )
        folds = self._site_folds() if self.by_site else self._subject_folds(seed)
        if not self._trainable(folds):
            raise InputError(
                "--predict holds out whole sites and families, and nearly all of the patients or "
                "of the controls are in one, so none are left to learn from. Leave --predict out."
            )
        return folds

    def inner_folds(self, seed: int) -> np.ndarray:
        """Folds for tuning on these training subjects: by site, if their sites allow it."""
        by_site = self._site_folds()
        return by_site if self._trainable(by_site) else self._subject_folds(seed)


def held_out_scores(
    tables: Sequence[np.ndarray], static: np.ndarray, labels: Diagnoses, test: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """Score the `test` subjects on state features, on static connectivity, and on both."""
    train = np.flatnonzero(~test)
    training = labels.take(train)
    inner = training.inner_folds(seed)
    linear = fit_linear([table[train] for table in tables], training.patient, inner)
    scores = {"dynamic": linear.score([table[test] for table in tables])}
    for name, kernel in (("static", static), ("combined", (static + linear.kernel(tables)) / 2)):
        ridge = fit_ridge(kernel[np.ix_(train, train)], training.patient, inner)
        scores[name] = ridge.score(kernel[np.ix_(test, train)])
    return scores


def covariate_scores(table: np.ndarray, labels: Diagnoses, seed: int) -> np.ndarray:
    """Every subject's held-out score from a table of subjects x covariates, on the same folds."""
    folds = labels.folds(seed)
    scores = np.zeros(len(folds))
    for fold in np.unique(folds):
        test, training = folds == fold, labels.take(folds != fold)
        linear = fit_linear([table[~test]], training.patient, training.inner_folds(seed))
        scores[test] = linear.score([table[test]])
    return scores


def auc(scores: np.ndarray, patient: np.ndarray) -> float:
    """The chance that a patient scores above a control; a tie counts as half."""
    controls = np.sort(scores[~patient])
    ranks = [np.searchsorted(controls, scores[patient], side) for side in ("left", "right")]
    return float(np.mean(ranks) / len(controls))


def auc_interval(area: float, labels: Diagnoses) -> list[float]:
    """The AUCs from which `area` is within 1.96 standard errors.

    The error is that of each candidate AUC under exponential scores, so the interval keeps a width
    when the groups separate perfectly. Relatives are taken to say no more than one of them would.
    """
    sizes, relatives = np.bincount(labels.patient), np.bincount(labels.families)[labels.families]
    limit = _Z**2 * _CROSS_VALIDATION * relatives.mean() / sizes.prod()
    true = np.append(np.linspace(0, 1, 10_001), area)
    overlap = 1 + (sizes.mean() - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    inside = true[(true - area) ** 2 <= limit * true * (1 - true) * overlap]
    return [float(inside.min()), float(inside.max())]
