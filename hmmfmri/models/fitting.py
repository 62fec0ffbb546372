"""Fitting one form of a model to standardised runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hmmfmri.analysis.dual import group_parameters, state_means
from hmmfmri.analysis.labels import FrameLabels
from hmmfmri.hmm.registry import estimator_class
from hmmfmri.models.forms import Channels, Form
from hmmfmri.models.prepared import PreparedModel, batches
from hmmfmri.signals import channels
from hmmfmri.signals.discretise import quantile_edges
from hmmfmri.signals.prepare import kept_frames
from hmmfmri.signals.reduce import Moments

Runs = Sequence[np.ndarray]

# K states' means span K - 1 directions, and the slowest directions are never exactly those.
_SPARE_COMPONENTS = 2
_FRAMES_A_COMPONENT = 50  # in each state; with fewer, a further slow component adds mostly noise
# Their models either predict each frame from the last, or cut the signal as k-means does.
_UNWEIGHTED = (Channels.STRONG, Channels.REGRESSED, Channels.PRINCIPAL, Channels.REGIONS)
_FEW_PARAMETERS = (Channels.SLOW, Channels.STRONG, Channels.REGRESSED)  # for each of their states


@dataclass(frozen=True)
class Scope:
    """What every fit of one model to one cohort has in common."""

    name: str  # as in --model
    n_states: int
    regions: list[str]
    tr: float
    standardise: str
    restarts: int | None


def _size(form: Form, scope: Scope, moments: Moments) -> int:
    size = moments.count(form.components or "auto")
    if form.size and not form.components:
        size = form.size
        if form.channels is Channels.SLOW:  # The slowest come first, so little is lost.
            size = min(size, moments.n_frames // scope.n_states // _FRAMES_A_COMPONENT)
        size = max(size, scope.n_states + _SPARE_COMPONENTS)
    return size


def _basis(form: Form, size: int, scope: Scope, runs: Runs, moments: Moments) -> np.ndarray:
    match form.channels:
        case Channels.SLOW:
            return channels.slow_components(runs, moments, scope.tr, size, form.evened)
        case Channels.LEADING | Channels.STRONG:
            return channels.leading_components(moments, size, form.channels is Channels.LEADING)
        case Channels.INDEPENDENT:
            return channels.independent_components(runs, moments, size)
        case Channels.REGRESSED:
            return channels.without_global(moments, np.eye(len(scope.regions)))
    regions = moments.regions_for(size)
    return regions if form.components == "none" else moments.principal(regions, size)[0]


def learn_channels(scope: Scope, setup: str, form: Form, runs: Runs) -> PreparedModel:
    """The model with its channels learnt, and no estimator yet."""
    model = PreparedModel(
        None, scope.name, scope.regions, scope.regions, scope.tr, scope.standardise, setup
    )
    kind, removed, weight = form.channels, False, 1.0
    if kind is not Channels.REGIONS:
        moments = Moments.of(runs)
        size = _size(form, scope, moments)
        basis = _basis(form, size, scope, runs, moments)
        seen = basis[:, :size] if kind is Channels.SLOW else basis
        model.projection = moments.projection(seen)
        if kind is Channels.SLOW and scope.standardise == "run":
            model.projection, model.n_evened = replace(model.projection, basis=basis), seen.shape[1]
        removed = kind is not Channels.PRINCIPAL and channels.has_global_signal(moments)
    if kind not in _UNWEIGHTED:
        weight = min(form.full_frames / channels.frames_per_sample(runs, scope.tr), 1.0)
    model.account = {
        "channels": "regions" if form.components == "none" else kind.name.lower(),
        "global_signal_removed": removed,
        "frame_weight": weight,
        "options": {**form.options, "guide": form.guide},
    }
    return model


def _posteriors(estimator: Any, runs: Runs) -> list[np.ndarray]:
    parts = map(estimator.predict_proba, batches(runs))
    return [each.astype(np.float32) for part in parts for each in part]


def fit_form(scope: Scope, setup: str, form: Form, runs: Runs, seed: int) -> PreparedModel:
    """Learn the channels, the states and the runs' baselines."""
    model = learn_channels(scope, setup, form, runs)
    reduced = [model.reduce(run) for run in runs]
    common: dict[str, Any] = {"n_states": scope.n_states, "n_restarts": scope.restarts}
    common |= {"frame_weight": model.account["frame_weight"], "random_state": seed}
    common["exhaustive"] = form.channels in _FEW_PARAMETERS
    estimator = estimator_class(form.estimator)(**common, **form.options)
    guide = form.guide and estimator_class("GaussianHMM")(**common, covariance_type=form.guide)
    model.estimator = finder = (guide or estimator).fit(reduced)
    model.account["consensus"] = finder.consensus_
    restores = form.restores and scope.standardise != "none"
    if restores:
        model.state_means = state_means(reduced, _posteriors(finder, reduced))
        restored = (run for batch in batches(reduced) for run in model.restore_baselines(batch))
        for place, run in enumerate(restored):
            reduced[place] = run  # in place, as a large cohort would not fit twice
    if restores or guide:
        hold = bool(guide) or finder.consensus_
        model.estimator = estimator.fit_from(reduced, _posteriors(finder, reduced), hold=hold)
    if restores:
        model.state_means = state_means(reduced, _posteriors(estimator, reduced))
    return model


def describe_in_regions(model: PreparedModel, runs: Runs, labels: FrameLabels | None) -> None:
    """Give a model each state's parameters in regions, from its decoding or from the labels."""
    if labels is None:
        paths, weights = [], []
        for decoding in model.decode_prepared(runs):
            paths.append(decoding.path)
            weights.append(decoding.posteriors.astype(np.float32))
    else:
        paths = labels.frames
        weights = [path[:, None] == np.arange(model.n_states) for path in paths]
    model.group = group_parameters(runs, weights, paths)
    frames = (each[kept_frames(run)].sum(axis=0) for run, each in zip(runs, weights, strict=True))
    model.account["state_frames"] = np.sum(list(frames), axis=0, dtype=float).round().tolist()


def count_labels(scope: Scope, form: Form, runs: Runs, labels: FrameLabels) -> PreparedModel:
    """Learn the bins, and count a supervised model from them."""
    model = learn_channels(scope, "plain", form, runs)
    model.estimator, model.state_names = estimator_class(form.estimator)(), labels.names
    model.bin_edges = quantile_edges(runs, form.options["n_bins"])
    return recount(model, runs, labels)


def recount(model: PreparedModel, runs: Runs, labels: FrameLabels) -> PreparedModel:
    """A supervised model with the same bins, counted from other runs."""
    estimator = type(model.estimator)(**model.estimator.get_params())
    estimator.fit([model.reduce(run) for run in runs], labels.tags())
    return replace(model, estimator=estimator, group=None)
