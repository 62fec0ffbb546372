"""One run from raw region means to the series that is modelled, with its quality control."""

import math

import numpy as np

from hmmfmri.archive import read_archive
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.inputs.naming import without_folders
from hmmfmri.inputs.recipe import Recipe
from hmmfmri.inputs.tables.confounds import Confounds
from hmmfmri.inputs.tables.text import fold
from hmmfmri.inputs.timeline import read_timeline
from hmmfmri.inputs.upstream.tools import TOOLS
from hmmfmri.signals import denoise
from hmmfmri.signals.artefacts import blank_frames, wild_frames
from hmmfmri.store.cleaned import Cleaned, write_cleaned
from hmmfmri.store.derivatives import write_json
from hmmfmri.store.layout import Layout, source_uri
from hmmfmri.store.manifest import Manifest, Run
from hmmfmri.store.timeseries import write_timeseries

MIN_DEGREES_OF_FREEDOM = 10  # left after regression; with fewer, a series is mostly its regressors
MIN_USABLE_SHARE = 0.25  # of the regions


def clean(settings: Settings, manifest: Manifest, run: Run) -> None:
    """Write a run's denoised series for the cohort and as a table, or the reason against it."""
    layout = Layout(settings.output)
    cleaned = _cleaned(settings, manifest, run)
    table = layout.timeseries(run.key, manifest.atlas_name)
    if not cleaned.reason:
        write_timeseries(table, manifest.regions, cleaned.series)
        about = {
            "Description": "Denoised region means; n/a is a censored frame or an unusable region.",
            "Sources": [source_uri(run.source)],
            "RepetitionTime": cleaned.tr,
            "SamplingFrequency": 1 / cleaned.tr,
            "StartTime": cleaned.start_time,
            "Atlas": manifest.atlas_name,
            "DenoisingStrategy": manifest.denoise,
            "ConfoundRegressors": cleaned.regressors,
            "NumberOfVolumes": cleaned.n_frames,
            "NumberOfVolumesCensored": cleaned.n_frames - cleaned.n_frames_kept,
            "NumberOfVolumesBlank": cleaned.n_frames_blank,
            "NumberOfVolumesWild": cleaned.n_frames_wild,
            "MeanFramewiseDisplacement": cleaned.mean_fd,
            "Coverage": cleaned.coverage.astype(float).round(4) if run.is_image else None,
            "Notes": cleaned.notes,
        }
        write_json(table.with_suffix(".json"), about)
    write_cleaned(layout.cleaned(run.key), cleaned)


def _cleaned(settings: Settings, manifest: Manifest, run: Run) -> Cleaned:
    """The cleaned run. A fault in its files becomes its `reason`."""
    cleaned = Cleaned(reason=run.problem, tr=run.tr or math.nan, start_time=run.start_time)
    # A damaged work file is no fault of the run, so it is read outside the block below.
    parcellated: dict[str, np.ndarray] = {}
    if run.is_image and not run.problem:
        header, parcellated = read_archive(Layout(settings.output).parcellated(run.key))
        cleaned.reason = header["reason"]
    if not cleaned.reason:
        try:
            _fill(cleaned, settings, manifest, run, parcellated)
        except InputError as error:
            cleaned.reason = str(error)
    cleaned.reason = without_folders(cleaned.reason, settings, run)
    return cleaned


def _fill(
    cleaned: Cleaned,
    settings: Settings,
    manifest: Manifest,
    run: Run,
    parcellated: dict[str, np.ndarray],
) -> None:
    recipe = Recipe.of(settings, manifest.denoise)
    series, confounds = _read(cleaned, settings, manifest, run, recipe, parcellated)
    cleaned.n_frames = len(series)
    kept = recipe.kept(confounds) if confounds else np.ones(len(series), bool)
    kept[: run.unsteady] = False
    series = np.where(kept[:, None] & (np.abs(series) < 1e30), series, np.nan)
    cleaned.coverage = np.full(series.shape[1], np.nan, np.float32)
    if run.is_image and kept.any():
        coverage = parcellated["coverage"]
        cleaned.coverage = np.quantile(coverage[kept], 0.5, axis=0, method="higher")
        # A mean over other voxels than usual would be a step in the series.
        series[(coverage != cleaned.coverage) | (coverage < settings.min_coverage)] = np.nan
    has_frames = kept.sum() >= settings.min_frames and len(series) > 1
    kept, regions = _screen(cleaned, recipe, series, kept)
    cleaned.n_frames_kept = int(kept.sum())
    _check_motion(cleaned, run, recipe, confounds)
    if has_frames and regions.sum() < MIN_USABLE_SHARE * len(regions):
        raise InputError(
            f"{run.source} has a varying signal in only {regions.sum()} of {len(regions)} regions. "
            "Check the file, and that the atlas lies in its field of view (see --min-coverage)."
        )
    _check_length(cleaned, settings, run, kept)
    values, global_signal = _denoise(cleaned, run, recipe, confounds, series[:, regions], kept)
    # Drifts and motion can hide a spike until they are regressed out.
    if (
        recipe.censors_spikes
        and cleaned.regressors
        and (wild := wild_frames(values[:, np.isfinite(values[0])])).any()
    ):
        kept[np.flatnonzero(kept)[wild]] = False
        cleaned.n_frames_wild += int(wild.sum())
        _check_length(cleaned, settings, run, kept)
        values, global_signal = _denoise(cleaned, run, recipe, confounds, series[:, regions], kept)
    cleaned.series = np.full(series.shape, np.nan, np.float32)
    cleaned.series[np.ix_(kept, regions)] = values
    cleaned.global_signal = np.full(len(kept), np.nan, np.float32)
    cleaned.global_signal[kept] = global_signal
    if run.is_image and (shown := kept[parcellated["snapshot_frames"]]).any():
        snapshots = np.nan_to_num(parcellated["snapshots"][shown], posinf=0, neginf=0)
        cleaned.mean_image = snapshots.mean(axis=0, dtype=float).astype(np.float32)
        cleaned.label_image = parcellated["label_image"]


def _screen(
    cleaned: Cleaned, recipe: Recipe, series: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The frames and the regions that hold a signal."""
    frames, regions = denoise.usable(series, kept)
    if not regions.any():
        return kept, regions
    blank = np.flatnonzero(frames)[blank_frames(series[np.ix_(frames, regions)])]
    if len(blank):
        cleaned.n_frames_blank, frames[blank] = len(blank), False
        frames, regions = denoise.usable(series, frames)  # a region may have varied in only those
    if recipe.censors_spikes and regions.any():
        wild = np.flatnonzero(frames)[wild_frames(series[np.ix_(frames, regions)])]
        cleaned.n_frames_wild, frames[wild] = len(wild), False
    return frames, regions


def _check_length(cleaned: Cleaned, settings: Settings, run: Run, kept: np.ndarray) -> None:
    cleaned.n_frames_kept = int(kept.sum())
    if kept.sum() < settings.min_frames:
        raise InputError(
            f"{run.source} keeps {kept.sum()} of {len(kept)} frames, under the minimum of "
            f"{settings.min_frames} (--min-frames)."
        )


def _read(
    cleaned: Cleaned,
    settings: Settings,
    manifest: Manifest,
    run: Run,
    recipe: Recipe,
    parcellated: dict[str, np.ndarray],
) -> tuple[np.ndarray, Confounds | None]:
    """The acquired frames x the cohort's regions, and the confounds that go with them."""
    tool = TOOLS[manifest.tool]
    confounds = tool.confounds(run.confounds, recipe.named) if run.confounds else None
    if run.is_image:
        series = parcellated["means"]
    else:
        series, cleaned.start_time = read_timeline(settings, manifest, run, confounds)
    if confounds is None:
        return series, None
    if confounds.n_frames != len(series):
        advice = "If frames were cut from its start, give --frames-cut. " * (not run.is_image)
        raise InputError(
            f"{run.confounds} has {confounds.n_frames} rows, but {run.source} has {len(series)} "
            f"frames, so their times are unknown. {advice}Check that both come from one "
            "preprocessing, and that no file of censored frames is missing."
        )
    recipe.check(confounds)
    if recipe.strategy == "scrubbing" and confounds.get("std_dvars") is None:
        cleaned.notes.append("The confounds have no std_dvars, so only FD was used for censoring.")
    return series, confounds


def _check_motion(cleaned: Cleaned, run: Run, recipe: Recipe, confounds: Confounds | None) -> None:
    fd = confounds.get("framewise_displacement") if confounds else None
    cleaned.fd = np.full(cleaned.n_frames, np.nan if fd is None else fd, np.float32)
    if np.isfinite(cleaned.fd).any():
        cleaned.mean_fd = float(np.nanmean(cleaned.fd, dtype=float))
    elif run.mean_fd is not None:
        cleaned.mean_fd = run.mean_fd
    if recipe.max_mean_fd is None:
        return
    if math.isnan(cleaned.mean_fd):
        raise InputError(f"{run.source} has no known motion to hold against --max-mean-fd.")
    if cleaned.mean_fd > recipe.max_mean_fd:
        raise InputError(
            f"{run.source} has a mean FD of {cleaned.mean_fd:.3g} mm, over the limit of "
            f"{recipe.max_mean_fd:g} (--max-mean-fd)."
        )


def _denoise(
    cleaned: Cleaned,
    run: Run,
    recipe: Recipe,
    confounds: Confounds | None,
    series: np.ndarray,
    kept: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The kept frames' denoised values, and their global signal before it is regressed out."""
    values, (names, design) = series[kept], recipe.design(confounds, kept, cleaned.tr)
    # A table may have been denoised already, which fMRIPrep's global signal has not.
    listed = confounds.get("global_signal") if confounds and run.is_image else None
    is_listed = listed is not None and np.isfinite(listed[kept]).all()
    signal = listed[kept, None] if is_listed else values.mean(axis=1, keepdims=True)  # type: ignore[index]
    freedom = float(len(values))
    if recipe.low_pass:
        band = 2 * recipe.low_pass * cleaned.tr
        if band >= 1:
            raise InputError(
                f"{run.source} has a TR of {cleaned.tr:g} s, so --low-pass must be under "
                f"{0.5 / cleaned.tr:.3g} Hz."
            )
        filtered = denoise.low_pass(
            np.hstack([signal, design, values]), kept, recipe.low_pass, cleaned.tr
        )
        signal, design, values = np.split(filtered, [1, 1 + len(names)], axis=1)
        freedom *= band
    basis = denoise.span(design)
    local = [not fold(name).startswith("globalsignal") for name in names]
    global_signal = denoise.regress(signal, basis if all(local) else denoise.span(design[:, local]))
    if recipe.regress_global:
        names = list(dict.fromkeys([*names, "global_signal"]))
        basis = denoise.span(np.hstack([design, signal]))
    cleaned.regressors = names
    if (names or recipe.low_pass) and freedom - basis.shape[1] - 1 < MIN_DEGREES_OF_FREEDOM:
        raise InputError(
            f"{run.source} keeps {len(values)} frames, too few for {len(names)} regressors"
            f"{' after low-pass filtering' if recipe.low_pass else ''}: at least "
            f"{MIN_DEGREES_OF_FREEDOM} degrees of freedom must remain. "
            "Choose fewer with --confounds, or a lower --high-pass."
        )
    residuals = denoise.regress(values, basis)
    # What is left of a region that the regressors explain in full is rounding noise.
    explained = residuals.std(axis=0) <= 1e-6 * values.std(axis=0)
    if explained.all():
        raise InputError(f"{run.source} has no signal beyond its regressors. Choose other ones.")
    return np.where(explained, np.nan, residuals), global_signal[:, 0]
