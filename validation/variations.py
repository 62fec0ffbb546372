"""Planted states at other TRs, with other filters and with other numbers of regions."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import signal
from sklearn.cluster import AgglomerativeClustering

from testbed import bold
from testbed.bold import Fitted, Scans
from validation import Figure

SEED = 7
MARGIN = 0.02  # by which a default may fall short of the best plain set-up


def _at_tr(scans: Scans, tr: float, thermal: float = 0) -> Scans:
    """Resample, and add the white noise that faster scans have, as a share of the signal's SD."""
    ratio, generator = Fraction(scans.tr / tr).limit_denominator(50), np.random.default_rng(SEED)

    def change(run):
        run = signal.resample_poly(run, ratio.numerator, ratio.denominator, padtype="line")
        return run + generator.normal(0, thermal, run.shape)

    return scans.changed(change, tr)


def _in_networks(scans: Scans, size: int) -> Scans:
    profiles = np.corrcoef(np.vstack(list(scans.runs.values())).T)
    members = np.eye(size)[AgglomerativeClustering(size).fit_predict(profiles)]
    return scans.changed(lambda run: run @ members)


def _backgrounds() -> Iterator[tuple[str, Scans]]:
    rest = bold.rest().take(slice(1, None, 2))
    film, task = (bold.as_background(each, 480, SEED) for each in (bold.film(), bold.task()))
    yield "TR 3 s, filtered, 112 regions", _at_tr(rest, 3)
    yield "TR 0.8 s, filtered, 112 regions", _at_tr(rest, 0.8)
    yield "TR 2.5 s, filtered, 17 regions", _in_networks(rest, 17)
    yield "TR 2 s, filtered, 119 regions", task
    yield "TR 2 s, unfiltered, 267 regions", film
    yield "TR 0.8 s, unfiltered, 267 regions", _at_tr(film, 0.8, 0.7)
    yield "TR 2 s, unfiltered, 17 regions", _in_networks(film, 17)


def _accuracies(scans: Scans, options: str) -> list[float]:
    with TemporaryDirectory() as folder:
        fitted = Fitted(Path(folder), scans, bold.K_PLANTED, options)
        return [fitted.match(model)[0] for model in fitted.fits]


def figures() -> Iterator[Figure]:
    for name, background in _backgrounds():
        for kind in bold.VISIT_SECONDS:
            scans = bold.planted(background, kind, SEED)
            ours, plain = _accuracies(scans, ""), _accuracies(scans, "--setup plain --restarts 8")
            yield Figure(
                f"{name}, {kind}: gaussian, cpd, ica",
                ", ".join(f"{value:.2f}" for value in ours),
                f"the best plain set-up's {max(plain):.2f}",
                max(ours) >= max(plain) - MARGIN,
            )
