"""Fit one model to the cohort, blind to the subjects' groups.

The workflow imports this module to learn which fits there are, so pandas and the estimators are
imported only where they are used.
"""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import hmmfmri
from hmmfmri.analysis.dual import group_parameters
from hmmfmri.analysis.labels import Labels
from hmmfmri.bids.layout import Fit, Layout
from hmmfmri.bids.manifest import Manifest
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.files import atomic
from hmmfmri.limits import MAX_STATES
from hmmfmri.saved import PreparedModel
from hmmfmri.signals.discretise import quantile_edges
from hmmfmri.signals.prepare import kept_frames
from hmmfmri.signals.reduce import fit_projection
from hmmfmri.steps.trained import inherited_settings, model_file, origin, saved_fit

__all__ = ["fit", "fit_model", "fits", "inherited_settings", "refit"]

MIN_FRAMES_PER_STATE = 10


def fits(settings: Settings, manifest: Manifest) -> list[Fit]:
    """Every model and number of states that the command asks for."""
    if settings.model_dir:
        return [saved_fit(settings, manifest, settings.model_dir)]
    found = []
    for model in dict.fromkeys(settings.model):
        sizes = sorted(set(settings.states))
        if model == "supervised":
            from hmmfmri.steps.supervise import label_names

            sizes = [len(label_names(settings, manifest))]
        elif sizes[-1] > MAX_STATES:
            raise InputError(f"--states {sizes[-1]} is past the limit of {MAX_STATES} states")
        found += [Fit(model, k) for k in sizes]
    return found


def _estimator(settings: Settings, fit: Fit, seed: int) -> Any:
    if fit.model == "supervised":
        return hmmfmri.SupervisedHMM()
    choices: dict[str, tuple[str, dict[str, Any]]] = {
        "cpd": ("CoupledCPDHMM", {"n_bins": settings.bins}),
        "gaussian": (
            "GaussianHMM",
            {"covariance_type": settings.covariance_type, "zero_mean": settings.zero_mean},
        ),
        "ica": ("ICAHMM", {"lags": settings.lags}),
        "segment": ("SegmentHMM", {"lags": settings.lags, "duration": settings.duration}),
    }
    name, options = choices[fit.model]
    build = getattr(hmmfmri, name)
    return build(n_states=fit.k, n_restarts=settings.restarts, random_state=seed, **options)


def _check_size(settings: Settings, fit: Fit, runs: Sequence[np.ndarray]) -> None:
    frames = sum(int(kept_frames(run).sum()) for run in runs)
    if frames < MIN_FRAMES_PER_STATE * fit.k:
        raise InputError(
            f"{settings.input}: {fit.k} states are more than the data can carry. Its {frames} "
            f"usable frames allow at most {frames // MIN_FRAMES_PER_STATE} states, at "
            f"{MIN_FRAMES_PER_STATE} frames a state; lower --states, or add runs"
        )


def _train(model: PreparedModel, runs: Sequence[np.ndarray], labels: Labels | None) -> None:
    reduced = [model.reduce(run) for run in runs]
    if labels is None:
        model.estimator.fit(reduced)
    else:
        model.estimator.fit(reduced, labels.tags())


def fit_model(
    settings: Settings,
    fit: Fit,
    regions: list[str],
    tr: float,
    runs: Sequence[np.ndarray],
    seed: int,
    labels: Labels | None = None,
) -> PreparedModel:
    """Learn the preparation and the estimator from standardised runs; `labels` for supervised."""
    _check_size(settings, fit, runs)
    estimator = _estimator(settings, fit, seed)
    model = PreparedModel(estimator, fit.model, regions, regions, tr, settings.standardise)
    if labels is not None:
        model.bin_edges, model.state_names = quantile_edges(runs, settings.bins), labels.names
    elif fit.model != "cpd":
        model.projection = fit_projection(runs, settings.components)
    _train(model, runs, labels)
    return model


def refit(
    model: PreparedModel, runs: Sequence[np.ndarray], seed: int, labels: Labels | None = None
) -> PreparedModel:
    """The same model with the same preparation, fitted to other runs or from another seed."""
    options = model.estimator.get_params()
    if "random_state" in options:
        options["random_state"] = seed
    other = replace(model, estimator=type(model.estimator)(**options), group=None)
    _train(other, runs, labels)
    return other


def fit(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write `model.npz`: a new fit, or for `apply` the saved model."""
    from hmmfmri.steps.cohort import Cohort
    from hmmfmri.steps.supervise import frame_labels

    layout = Layout(settings.output)
    target = layout.results(fit) / "model.npz"
    if settings.model_dir:
        with atomic(target) as scratch:
            shutil.copyfile(model_file(settings.model_dir), scratch)
        return
    cohort = Cohort.open(layout)
    labels = frame_labels(settings, manifest, cohort) if fit.model == "supervised" else None
    model = fit_model(
        settings, fit, cohort.regions, cohort.tr, cohort.series, settings.seed, labels
    )
    if labels is None:
        paths, weights = [], []
        for decoding in model.decode_prepared(cohort.series):
            paths.append(decoding.path)
            weights.append(decoding.posteriors.astype(np.float32))
    else:
        paths = labels.frames
        weights = [path[:, None] == np.arange(fit.k) for path in paths]
    model.group = group_parameters(cohort.series, weights, paths)
    model.atlas_regions, model.origin = list(manifest.regions), origin(settings, manifest)
    model.save(target)
