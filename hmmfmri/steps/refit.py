"""Fit a model again, from another seed and to each half of the cohort, to see what repeats."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hmmfmri.analysis.diagnostics.halves import Halves
from hmmfmri.analysis.diagnostics.selection import per_frame
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.group.labelling import frame_labels
from hmmfmri.group.subjects import run_families
from hmmfmri.group.training import scope_of
from hmmfmri.hmm.agreement import agreement
from hmmfmri.models import evidence
from hmmfmri.models.fitting import fit_form, recount
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.models.records import MODELS
from hmmfmri.saved import load
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.derivatives import write_json
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest

# Refits use random subjects up to about this many frames, so their cost stops growing.
SAMPLE_FRAMES = 300_000

Refit = Callable[[np.ndarray, int], PreparedModel]  # from places in the halves' series, and a seed


def _describe(halves: Halves, subjects: np.ndarray, unit: str) -> str:
    size, total = halves.subjects.max() + 1, subjects.max() + 1
    if len(subjects) == 1:
        return "the run"
    units = "families" if unit == "family" else f"{unit}s"
    return f"the {units}" if size == total else f"{size} of the {total} {units}"


def _held_out(models: list[PreparedModel], halves: Halves, seed: int) -> dict[str, Any]:
    """Score each half's model on the other half."""
    if (baseline := MODELS[models[0].name].baseline) is None:
        return {}
    frames, own, rival = evidence.held_out_likelihoods(models, halves, baseline)
    gain = evidence.surrogate_gain(models, halves, seed)
    values: dict[str, Any] = {"by_subject": {"frames": gain.frames, "gain": gain.sums}}
    values["surrogate_gain"], values["surrogate_gain_error"] = gain.mean, gain.error
    for name, sums in (
        ("held_out_log_likelihood", own),
        ("baseline_log_likelihood", rival),
        ("baseline_gain", own - rival),
    ):
        values[name], values[f"{name}_error"] = per_frame(sums, frames)
    return values


def _repeat(
    model: PreparedModel, again: Refit, halves: Halves, is_whole: bool, seed: int
) -> dict[str, Any]:
    """Three refits serve every check: one from another seed, and one for each half."""
    values: dict[str, Any] = {}
    reported = evidence.posteriors(model, halves.series)

    def compare(name: str, *models: PreparedModel) -> None:
        first, second = (
            reported if each is model else evidence.posteriors(each, halves.series)
            for each in models
        )
        found = agreement(first, second)
        values[name] = found.overall
        values[f"{name}_by_state"] = found.by_state[agreement(reported, first).order]

    every = np.arange(len(halves.series))
    if MODELS[model.name].supervised:  # Counting labels draws no random numbers.
        compare("seed_agreement", model, model)
    else:
        compare("seed_agreement", model if is_whole else again(every, seed), again(every, seed + 1))
    try:
        models = [again(halves.half(which), seed + 2 + which) for which in (0, 1)]
    except InputError as error:
        return values | {"halves_fault": str(error)}
    compare("split_half_agreement", *models)
    return values | _held_out(models, halves, seed)


def _refits(
    settings: Settings, manifest: Manifest, fit: Fit, cohort: Cohort, model: PreparedModel
) -> dict[str, Any]:
    record, scope = MODELS[fit.model], scope_of(settings, fit, cohort)
    labels = frame_labels(settings, manifest, cohort) if record.supervised else None
    runs = labels.labelled_runs() if labels else np.arange(len(cohort.series))
    subjects, unit = cohort.subjects(runs)
    if settings.family_column and unit == "subject":  # Relatives would make the halves agree.
        families = run_families(settings, cohort.runs)[runs]
        subjects, unit = np.unique(families, return_inverse=True)[1], "family"
    series = [cohort.series[run] for run in runs]
    halves = Halves.to_report(series, subjects, SAMPLE_FRAMES, settings.seed)
    form = record.candidates(settings)[model.setup]

    def again(places: np.ndarray, seed: int) -> PreparedModel:
        chosen = [halves.series[place] for place in places]
        if labels:
            return recount(model, chosen, labels.subset(runs[halves.runs[places]]))
        return fit_form(scope, model.setup, form, chosen, seed)

    is_whole = len(set(halves.runs)) == len(runs)
    values = _repeat(model, again, halves, is_whole, settings.seed)
    values["frames_per_parameter"] = cohort.kept.sum() / model.n_parameters_
    values["values_per_parameter"] = values["frames_per_parameter"] * model.n_channels
    return values | {"halves": _describe(halves, subjects, unit)}


def refit(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write `refits.json`, which `diagnose` turns into a verdict."""
    layout = Layout(settings.output)
    cohort, model = Cohort.open(layout), load(layout.results(fit) / "model.npz")
    values = _refits(settings, manifest, fit, cohort, model)
    write_json(layout.fit_work(fit) / "refits.json", values)
