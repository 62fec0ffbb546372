"""Whether the default models find the states that real BOLD is known to hold."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from hmmfmri import load
from hmmfmri.analysis.diagnostics.verdict import DISTINCT
from hmmfmri.hmm.agreement import agreement
from testbed import bold
from testbed.bold import Fitted
from validation import Figure

DEFAULTS = ("gaussian", "cpd", "ica")
MODELS = (*DEFAULTS, "segment")
SEEDS, PLANTED_SEEDS = (1, 2, 3), (1, 2, 3, 4, 5)
# For each figure, the least for every model and the least for the best default one.
FLOORS = {
    "film synchrony": (0.22, 0.30),
    "task information": (0.09, 0.16),
    "weak: accuracy": (0.88, 0.88),
    "networks: accuracy": (0.83, 0.87),
    "variance: accuracy": (0.90, 0.93),
    "rest: split-half agreement": (0, 0.70),
}
RANGES = {
    "weak: effect recovered": (0.85, 1.15),
    "networks: effect recovered": (0.85, 1.15),
    "weak: p_study": (0, 0.05),
    "networks: p_study": (0, 0.05),
    "rest: global signal": (0, 0.15),
    "rest: stasis": (0, 0.45),
}
COUNTS = {"distinct states": len(PLANTED_SEEDS), "dwell time is dynamic": len(PLANTED_SEEDS) - 1}
Row = tuple[str, str, int, float]  # figure, model, seed, value


def _fitted(folder: Path, scans: bold.Scans, k: int, seed: int) -> Fitted:
    own = folder / str(len(list(folder.iterdir())))
    return Fitted(own, scans, k, f"--model {' '.join(MODELS)} --seed {seed}")


def _watched(folder: Path) -> Iterator[Row]:
    for seed in SEEDS:
        film, task = (_fitted(folder, scans, 6, seed) for scans in (bold.film(), bold.task()))
        for model in MODELS:
            yield "film synchrony", model, seed, film.synchrony(model)
            yield "task information", model, seed, task.information(model)


def _planted(folder: Path) -> Iterator[Row]:
    for kind in bold.VISIT_SECONDS:
        for seed in PLANTED_SEEDS:
            scans = bold.planted(bold.rest().take(slice(seed % 2, None, 2)), kind, seed)
            fitted = _fitted(folder, scans, bold.K_PLANTED, seed).judged()
            for model in MODELS:
                values = {
                    "accuracy": fitted.match(model)[0],
                    "effect recovered": fitted.effect_recovered(model),
                    "p_study": fitted.test(model, "occupancy")["p_study"],
                    "distinct states": fitted.diagnostics(model)["verdict"] == DISTINCT,
                    "dwell time is dynamic": fitted.test(model, "dwell_time")["dynamic"],
                }
                yield from ((f"{kind}: {name}", model, seed, x) for name, x in values.items())


def _resting(folder: Path) -> Iterator[Row]:
    scans = bold.rest()
    runs = list(scans.runs.values())
    signal = np.concatenate([run.mean(axis=1) for run in runs])
    for seed in SEEDS:
        # Another stream than the pipeline's, so that these halves are not those of its own checks.
        halves = np.sort(np.random.default_rng([seed, 1]).permutation(len(runs)).reshape(2, -1))
        fits = [_fitted(folder, scans.take(half), 6, seed) for half in halves]
        for model in MODELS:
            paths = [load(fit.file(model, "model.npz")).predict(runs) for fit in fits]
            first, second = (np.eye(6)[np.concatenate(each)] for each in paths)
            fitted = first @ np.linalg.lstsq(first, signal)[0]
            stasis = np.mean([np.bincount(path).max() / len(path) for path in paths[0]])
            yield "rest: split-half agreement", model, seed, agreement(first, second).overall
            yield "rest: global signal", model, seed, fitted.var() / signal.var()
            yield "rest: stasis", model, seed, stasis


def _span(values: pd.Series) -> str:
    return f"{values.min():.3f} to {values.max():.3f}"


def _judge(name: str, table: pd.DataFrame) -> Iterator[Figure]:
    """`table` has a row for each seed and a column for each model."""
    kind, _, figure = name.partition(": ")
    for model in MODELS:
        values, label = table[model], f"{name}, {model}"
        if figure in COUNTS:
            # More time in a state of high variance is also a static difference in covariance.
            least = 0 if kind == "variance" and "dwell" in figure else COUNTS[figure]
            target = (f">= {least}", values.sum() >= least) if least else ()
            yield Figure(label, f"{values.sum():.0f} of {len(values)}", *target)
        elif name in RANGES:
            low, high = RANGES[name]
            yield Figure(label, _span(values), f"{low} to {high}", values.between(low, high).all())
        elif least := FLOORS.get(name, (0, 0))[kind == "variance" and model in ("gaussian", "ica")]:
            yield Figure(label, _span(values), f">= {least}", values.min() >= least)
        else:
            yield Figure(label, _span(values))
    if name in FLOORS:
        best, least = table[list(DEFAULTS)].max(axis=1), FLOORS[name][1]
        yield Figure(f"{name}, the best default", _span(best), f">= {least}", best.min() >= least)


def figures() -> Iterator[Figure]:
    for case in (_watched, _planted, _resting):
        with TemporaryDirectory() as folder:
            rows = pd.DataFrame(case(Path(folder)), columns=["figure", "model", "seed", "value"])
        for name, own in rows.astype({"value": float}).groupby("figure", sort=False):
            yield from _judge(name, own.pivot(index="seed", columns="model", values="value"))
