"""Digests of what jobs read. None depends on where a folder lies, or on a file's times."""

import os
from pathlib import Path
from typing import Any

from hmmfmri import __version__
from hmmfmri.config import Settings
from hmmfmri.jobs.command import Command, Job
from hmmfmri.jobs.content import digest, file_digest
from hmmfmri.models.records import MODELS
from hmmfmri.rules import FITTING, LABELLING, Each, Source, Step
from hmmfmri.store.manifest import Manifest

_RUN_PATHS = ("events", "mask", "confounds", "outliers")


def participant_sources(manifest: Manifest) -> dict[Source, Any]:
    """The values of the sources that the participant level reads."""
    names = ("regions", "columns", "tool", "regions_in", "denoise", "atlas_name")
    return {
        Source.ATLAS: file_digest(manifest.atlas_file or manifest.atlas_path),
        Source.REGIONS: [getattr(manifest, name) for name in names],
    }


def group_sources(settings: Settings, manifest: Manifest) -> dict[Source, Any]:
    """Those of the group level.

    The participants table counts by the values that a step uses, so that correcting an age repeats
    the tests and no fold's fit.
    """
    from hmmfmri.group.saving import atlas_files
    from hmmfmri.inputs.tables.participants import read_participants

    table = read_participants(settings)

    def columns(*names: str | None) -> str:
        chosen = [name for name in names if name]
        if table is None or not chosen:
            return ""
        return table[["participant_id", "session", *dict.fromkeys(chosen)]].to_csv(index=False)

    events = {path: file_digest(path) for path in {run.events for run in manifest.runs} if path}
    atlas = {name: (path.name, file_digest(path)) for name, path in atlas_files(settings).items()}
    return {
        Source.ATLAS_FILES: atlas or settings.atlas,
        Source.EVENTS: [(run.key, events[run.events]) for run in manifest.runs if run.events],
        Source.PARTICIPANTS: "" if table is None else table.to_csv(index=False),
        Source.GROUP_AND_SITE: columns(settings.group_column, settings.site_column),
        Source.SITE_AND_MOTION: columns(settings.site_column, settings.fd_column),
        Source.FAMILIES: columns(settings.family_column),
        Source.NOTES: [
            manifest.notes,
            manifest.networks,
            manifest.atlas_labels,
            manifest.simulated,
            manifest.generator,
        ],
        Source.ALL_SETTINGS: settings.model_dump(mode="json"),
    }


def saved_sources(model_dir: Path) -> dict[Source, Any]:
    """Those of `apply`."""
    from hmmfmri.group.trained import saved_files

    files = {str(name): file_digest(model_dir / name) for name in saved_files(model_dir)}
    files["diagnostics.json"] = file_digest(model_dir / "diagnostics.json")
    return {Source.SAVED_MODEL: files["model.npz"], Source.SAVED_FILES: files}


def _values(settings: Settings, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in names}


def shared_digest(command: Command, step: Step) -> str:
    """Of all that a step's jobs have in common."""
    sources = [command.sources[source.name] for source in step.sources]
    return digest([__version__, step.name, _values(command.settings, step.settings), sources])


def own_digest(command: Command, job: Job) -> str:
    """Of what sets one job apart, other than its files."""
    if job.step.is_participant_level:
        (run,) = command.arguments(job)
        facts = {name: value for name, value in vars(run).items() if name not in _RUN_PATHS}
        return digest(facts if job.step.each is Each.RUN else bool(run.problem))
    if job.step.fits_model:
        record = MODELS[job.fit.model]
        values = _values(
            command.settings, FITTING + record.settings + LABELLING * record.supervised
        )
        return digest([values, command.sources[Source.EVENTS.name] * record.supervised])
    return digest(command.arguments(job))


def source_files(command: Command, job: Job) -> list[str]:
    """The files of a job's own run, relative to INPUT."""
    if not job.step.is_participant_level:
        return []
    (run,) = command.arguments(job)
    if run.problem:  # none of them is read
        return []
    if job.step.each is Each.IMAGE:
        companions = [run.mask]
    else:
        about = run.confounds and run.confounds.removesuffix(".tsv") + ".json"
        companions = [run.confounds, about, run.outliers]
    names = [os.path.relpath(path, command.settings.input) for path in companions if path]
    return [run.source] * (job.step.each is Each.IMAGE or not run.is_image) + names
