"""The participant level: parcellate each image, and denoise each run."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from hmmfmri.archive import write_archive
from hmmfmri.errors import InputError
from hmmfmri.store.layout import Layout
from hmmfmri.store.manifest import Manifest, Run

if TYPE_CHECKING:
    from hmmfmri.config import Settings
    from hmmfmri.inputs.images.atlas import Atlas


def parcellate_run(settings: "Settings", manifest: Manifest, run: Run) -> None:
    """Write a run's raw region means, or the reason why there are none."""
    from hmmfmri.images import parcellate_image

    assert manifest.atlas_file is not None
    reason, arrays = "", {}
    if not run.problem:
        atlas = _atlas(manifest.atlas_file, manifest.atlas_file.stat().st_mtime_ns)
        try:
            arrays = parcellate_image(settings.input / run.source, atlas, run.mask)._asdict()
        except InputError as error:
            reason = str(error)
    write_archive(Layout(settings.output).parcellated(run.key), {"reason": reason}, arrays)


@lru_cache(maxsize=1)
def _atlas(path: Path, _modified: int) -> "Atlas":
    from hmmfmri.inputs.images.atlas import read_atlas

    return read_atlas(path)


def clean_run(settings: "Settings", manifest: Manifest, run: Run) -> None:
    """Write a run's denoised series for the cohort and as a table, or the reason against it."""
    # Imported here, as they bring pandas, which the image jobs can do without.
    from hmmfmri.steps.clean import clean
    from hmmfmri.store.cleaned import write_cleaned
    from hmmfmri.store.derivatives import write_json
    from hmmfmri.store.timeseries import write_timeseries

    layout = Layout(settings.output)
    cleaned = clean(settings, manifest, run)
    table = layout.timeseries(run.key, manifest.atlas_name)
    if not cleaned.reason:
        write_timeseries(table, manifest.regions, cleaned.series)
        about = {
            "Description": "Denoised region means; n/a is a censored frame or an unusable region.",
            "Sources": [run.source],
            "RepetitionTime": cleaned.tr,
            "SamplingFrequency": 1 / cleaned.tr,
            "StartTime": cleaned.start_time,
            "Atlas": manifest.atlas_name,
            "DenoisingStrategy": manifest.denoise,
            "ConfoundRegressors": cleaned.regressors,
            "NumberOfVolumes": cleaned.n_frames,
            "NumberOfVolumesCensored": cleaned.n_frames - cleaned.n_frames_kept,
            "MeanFramewiseDisplacement": cleaned.mean_fd,
            "Coverage": cleaned.coverage.astype(float).round(4) if run.is_image else None,
            "Notes": cleaned.notes,
        }
        write_json(table.with_suffix(".json"), about)
    write_cleaned(layout.cleaned(run.key), cleaned)
