"""The diagnostics that need refits or surrogates. `judge` turns them into verdicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hmmfmri.analysis.baselines import chain_log_likelihood, var_log_likelihood
from hmmfmri.analysis.labels import Labels
from hmmfmri.analysis.metrics import count, find_units, measure, pool
from hmmfmri.analysis.selection import per_frame
from hmmfmri.analysis.surrogates import Surrogates
from hmmfmri.bids.derivatives import write_json
from hmmfmri.bids.layout import Fit, Layout
from hmmfmri.bids.manifest import Manifest
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.hmm.agreement import agreement
from hmmfmri.saved import PreparedModel, load
from hmmfmri.signals.discretise import discretise
from hmmfmri.signals.prepare import kept_frames
from hmmfmri.steps.cohort import Cohort, write_arrays
from hmmfmri.steps.fit import refit
from hmmfmri.steps.judge import judge
from hmmfmri.steps.supervise import frame_labels

__all__ = ["diagnose", "judge"]

# Refits use random subjects up to about this many frames, so their cost stops growing.
SAMPLE_FRAMES = 300_000
SAMPLE_SUBJECTS = 20  # at least
LARGE_COHORT = 50_000_000  # values; past it, ten surrogates stand in for twenty
HELD_OUT_SURROGATES = 3


@dataclass(frozen=True)
class _Sample:
    """The runs that refits use. Even and odd `subjects` are the two halves."""

    series: list[np.ndarray]
    subjects: np.ndarray
    labels: Labels | None
    description: str
    is_whole: bool

    def half(self, which: int) -> np.ndarray:
        return np.flatnonzero(self.subjects % 2 == which)

    def refit(self, model: PreparedModel, runs: np.ndarray, seed: int) -> PreparedModel:
        labels = self.labels.subset(runs) if self.labels else None
        return refit(model, [self.series[run] for run in runs], seed, labels)

    def posteriors(self, model: PreparedModel) -> np.ndarray:
        decodings = zip(self.series, model.decode_prepared(self.series), strict=True)
        return np.vstack([decoding.posteriors[kept_frames(run)] for run, decoding in decodings])


def _sample(cohort: Cohort, labels: Labels | None, seed: int) -> _Sample:
    runs = labels.labelled_runs() if labels else np.arange(len(cohort.series))
    if len(runs) == 1:
        middle = np.flatnonzero(cohort.kept)[cohort.kept.sum() // 2]
        return _Sample(np.split(cohort.series[0], [middle]), np.arange(2), None, "the run", True)
    subjects, unit = cohort.subjects(runs)
    total = subjects.max() + 1
    subjects = np.random.default_rng(seed).permutation(total)[subjects]
    frames = np.bincount(subjects, np.diff(cohort.bounds)[runs]).cumsum()
    size = min(max(int((frames <= SAMPLE_FRAMES).sum()), SAMPLE_SUBJECTS), total)
    runs, subjects = runs[subjects < size], subjects[subjects < size]
    return _Sample(
        [cohort.series[run] for run in runs],
        subjects,
        labels.subset(runs) if labels else None,
        f"the {unit}s" if size == total else f"{size} of the {total} {unit}s",
        size == total,
    )


def _held_out(
    model: PreparedModel,
    train: list[np.ndarray],
    test: list[np.ndarray],
    generator: np.random.Generator,
) -> np.ndarray:
    """For each test run: its frames, the model's log-likelihood, and that of the baseline, all on
    the same frames; then its kept frames, and how much better it is fitted than its surrogates."""
    seen, unseen = ([model.reduce(run) for run in runs] for runs in (train, test))
    if model.name == "cpd":
        edges = model.bin_edges_
        first, second = ([discretise(run, edges) for run in runs] for runs in (seen, unseen))
        plain = chain_log_likelihood(first, second, edges.shape[1] + 1)
    else:
        plain = var_log_likelihood(seen, unseen, max(getattr(model, "lags", 1), 1))
    rows = []
    for run, baseline in zip(unseen, plain, strict=True):
        source = Surrogates(run)
        copies = [source.draw_joined(generator) for _ in range(HELD_OUT_SURROGATES)]
        own, real, *copied = (
            decoding.log_likelihood
            for decoding in model.estimator.decode([run, source.counterpart(), *copies])
        )
        both = np.isfinite(own + baseline)
        gain = real - np.mean(copied, axis=0)
        rows.append(
            [
                both.sum(),
                own[both].sum(),
                baseline[both].sum(),
                np.isfinite(gain).sum(),
                np.nansum(gain),
            ]
        )
    return np.array(rows)


def _likelihoods(sample: _Sample, halves: list[PreparedModel], seed: int) -> dict[str, Any]:
    """Score each half's model on the other half."""
    totals = np.zeros((sample.subjects.max() + 1, 5))
    generator = np.random.default_rng(seed)
    for which, model in enumerate(halves):
        train, test = ([sample.series[run] for run in sample.half(h)] for h in (which, 1 - which))
        rows = _held_out(model, train, test, generator)
        np.add.at(totals, sample.subjects[sample.half(1 - which)], rows)
    frames, own, baseline, kept, gain = totals.T
    values: dict[str, Any] = {"by_subject": {"frames": frames, "log_likelihood": own}}
    for name, sums, counts in (
        ("held_out_log_likelihood", own, frames),
        ("baseline_log_likelihood", baseline, frames),
        ("baseline_gain", own - baseline, frames),
        ("surrogate_gain", gain, kept),
    ):
        values[name], values[f"{name}_error"] = per_frame(sums, counts)
    return values


def _refits(model: PreparedModel, sample: _Sample, seed: int) -> dict[str, Any]:
    """Three refits serve every check: one from another seed, and one for each half."""
    values: dict[str, Any] = {"halves": sample.description}
    reported = sample.posteriors(model)

    def compare(name: str, first: np.ndarray, second: np.ndarray) -> None:
        found = agreement(first, second)
        values[name] = found.overall
        values[f"{name}_by_state"] = found.by_state[agreement(reported, first).order]

    if sample.labels:  # Counting labels draws no random numbers.
        compare("seed_agreement", reported, reported)
    else:
        runs = np.arange(len(sample.series))
        first = reported if sample.is_whole else sample.posteriors(sample.refit(model, runs, seed))
        compare("seed_agreement", first, sample.posteriors(sample.refit(model, runs, seed + 1)))
    try:
        halves = [sample.refit(model, sample.half(which), seed + 2 + which) for which in (0, 1)]
    except InputError as error:
        return values | {"halves_fault": str(error)}
    compare("split_half_agreement", *map(sample.posteriors, halves))
    return values if sample.labels else values | _likelihoods(sample, halves, seed)


def surrogate_metrics(model: PreparedModel, cohort: Cohort, seed: int) -> np.ndarray:
    """Surrogates x units x measures, from surrogates that are decoded as the runs are."""
    projected = model.projection is not None
    n_surrogates = 20 if len(cohort.kept) * model.n_channels <= LARGE_COHORT else 10
    counts = []
    for number, (run, kept) in enumerate(
        zip(cohort.series, cohort.split(cohort.kept), strict=True)
    ):
        generator = np.random.default_rng([seed, number])
        # Projecting and turning phases commute, and components are fewer than regions.
        source = Surrogates(model.reduce(run) if projected else run)
        copies = [source.draw(generator) for _ in range(n_surrogates)]
        if model.state_names is None:
            paths = model.estimator.predict(copies)
        else:
            paths = [decoding.path for decoding in model.decode_prepared(copies)]
        counts.append([count(path, kept, model.n_states) for path in paths])
    units = find_units(cohort.runs)[1]
    return np.array([measure(pool(runs, units), cohort.tr) for runs in zip(*counts, strict=True)])


def diagnose(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write `checks.json` and `surrogate_metrics.npz`. A saved model is never refitted."""
    layout = Layout(settings.output)
    cohort, model = Cohort.open(layout), load(layout.results(fit) / "model.npz")
    values: dict[str, Any] = {}
    if not settings.model_dir:
        labels = frame_labels(settings, manifest, cohort) if model.state_names else None
        values = _refits(model, _sample(cohort, labels, settings.seed), settings.seed)
        values["frames_per_parameter"] = cohort.kept.sum() / model.n_parameters_
        values["values_per_parameter"] = values["frames_per_parameter"] * model.n_channels
    surrogates = surrogate_metrics(model, cohort, settings.seed)
    write_arrays(layout.fit_work(fit) / "surrogate_metrics.npz", {"values": surrogates})
    values |= {
        "converged": getattr(model, "converged_", True),
        "n_iter": getattr(model, "n_iter_", None),
        "consensus": getattr(model, "consensus_", False),
        "n_components": model.projection and model.n_channels,
        "variance_kept": model.projection and model.projection.variance_kept,
        "n_surrogates": len(surrogates),
    }
    write_json(layout.fit_work(fit) / "checks.json", values)
