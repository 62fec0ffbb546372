"""Scan the input once, and list the runs for every later step."""

import json
import os
from dataclasses import replace
from pathlib import Path

from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.companions import TR_RANGE, Companions, Sidecar
from hmmfmri.inputs.discovery.discover import Discovery, discover, table_atlas
from hmmfmri.inputs.discovery.folders import File, Folders
from hmmfmri.inputs.discovery.names import label, run_key
from hmmfmri.inputs.images import named_atlas
from hmmfmri.inputs.images.atlas import atlas_entity, is_cifti, name_regions, read_atlas
from hmmfmri.inputs.naming import without_folders
from hmmfmri.inputs.recipe import Recipe, default_strategy
from hmmfmri.inputs.tables.confounds import Confounds
from hmmfmri.inputs.tables.regions import survey, table_regions
from hmmfmri.store.manifest import Manifest, Run


def scan(settings: Settings) -> Manifest:
    """The selected runs, their files and their regions. No BOLD image is opened."""
    folders = Folders()
    found = discover(settings, folders)
    recipe = Recipe.of(settings, settings.denoise or default_strategy(found.is_image))
    companions = Companions(folders, found.root, settings.participants)
    runs = [_run(settings, companions, found.is_image, *run) for run in found.runs]
    runs = _fill_tr(settings, sorted(runs, key=lambda run: run.key))
    expects_outliers = not found.is_image and any(map(companions.outliers, found.peers))
    runs = [
        replace(run, problem=run.problem or _problem(run, recipe, expects_outliers)) for run in runs
    ]
    if all(run.problem for run in runs):
        raise InputError(f"None of the {len(runs)} run(s) can be used. {runs[0].problem}")
    _check_columns(runs, recipe)
    return replace(
        _regions(settings, found),
        runs=[replace(run, problem=without_folders(run.problem, settings, run)) for run in runs],
        denoise=recipe.strategy,
        denoising=recipe.describe(),
        notes=[without_folders(note, settings) for note in found.notes],
        simulated=_is_simulated(settings.input),
    )


def _is_simulated(folder: Path) -> bool:
    try:
        content = json.loads((folder / "dataset_description.json").read_bytes())
    except (OSError, ValueError):
        return False
    return isinstance(content, dict) and content.get("Simulated") is True


def _run(
    settings: Settings, companions: Companions, is_image: bool, file: File, problem: str
) -> Run:
    sidecar = Sidecar()
    try:
        sidecar = companions.sidecar(file)
    except InputError as error:
        problem = problem or str(error)
    session, task = (label(file.entities.get(key, "")) or None for key in ("ses", "task"))
    return Run(
        key=run_key(file.entities),
        participant_id=f"sub-{label(file.entities['sub'])}",
        session=session,
        task=task,
        source=os.path.relpath(file.path, settings.input),
        is_image=is_image,
        events=companions.events(file),
        problem=problem,
        mask=companions.mask(file) if is_image and not is_cifti(file.name) else None,
        confounds=companions.confounds(file, is_image),
        outliers=None if is_image else companions.outliers(file),
        **sidecar._asdict(),
    )


def _fill_tr(settings: Settings, runs: list[Run]) -> list[Run]:
    """Give runs whose sidecars have no TR that of --tr-column, or else of --tr."""
    if settings.tr and all(run.tr for run in runs):
        for run in runs:
            if abs(run.tr - settings.tr) > 1e-3:  # type: ignore[operator]
                raise InputError(
                    f"--tr is {settings.tr:g}, but the sidecar of {run.source} says {run.tr:g}. "
                    "Leave --tr out, or correct the sidecar."
                )
    listed = [0.0] * len(runs)
    if settings.tr_column:
        import pandas as pd

        from hmmfmri.inputs.tables.participants import read_participants, subject_values

        table = read_participants(settings, [settings.tr_column])
        assert table is not None
        units = [(run.participant_id, run.session) for run in runs]
        values = subject_values(table, pd.DataFrame(units, columns=["participant_id", "session"]))
        listed = values[settings.tr_column].fillna(0).tolist()
    return [
        replace(run, tr=run.tr or own or settings.tr) for run, own in zip(runs, listed, strict=True)
    ]


def _problem(run: Run, recipe: Recipe, expects_outliers: bool) -> str:
    if run.tr is None:
        return (
            f"{run.source} has no TR. Put RepetitionTime in its JSON sidecar, or give --tr or "
            "--tr-column."
        )
    if not TR_RANGE[0] <= run.tr <= TR_RANGE[1]:
        return f"{run.source} is given a TR of {run.tr:g}. Give it in seconds."
    if recipe.needs_confounds and not run.confounds:
        return (
            f"{run.source} has no desc-confounds_timeseries.tsv. Restore it, or use "
            "--denoise none without --confounds and motion thresholds."
        )
    if expects_outliers and not run.outliers:
        return f"{run.source} has no _outliers.tsv to say which frames are censored. Restore it."
    if run.scrubbed and not run.confounds:
        return (
            f"Scrubbed frames were deleted from {run.source}, and nothing says where. Put "
            "fMRIPrep's output beside INPUT, in a folder named fmriprep."
        )
    return ""


def _check_columns(runs: list[Run], recipe: Recipe) -> None:
    """Stop now if no run has the confounds asked for. Usually the first run settles it."""
    faults = []
    for run in runs if recipe.needs_confounds else ():
        if run.problem or not run.confounds:
            continue
        try:
            confounds = Confounds(run.confounds, recipe.named)
        except InputError:
            return  # an unreadable file says nothing of the settings; its own job reports it
        try:
            recipe.check(confounds)
        except InputError as error:
            faults.append(error)
        else:
            return
    if faults:
        raise faults[0]


def _atlas(settings: Settings, found: Discovery) -> tuple[Path | None, str | None]:
    """The atlas' file, and its name in outputs."""
    own = next(filter(None, map(table_atlas, found.peers)), None) if not found.is_image else None
    wanted = settings.atlas or (named_atlas.DEFAULT_ATLAS if found.is_image else None)
    if wanted and named_atlas.names_a_file(wanted):
        path = Path(wanted).absolute()
    elif wanted is None or (own and wanted.lower() == own.lower()):
        return None, own and label(own)
    else:
        space = found.space if found.is_image else settings.space or found.space
        if not found.is_image and not (space or "").startswith("MNI"):
            space = named_atlas.DEFAULT_TEMPLATE  # for names and pictures only
        path = named_atlas.find_named_atlas(wanted, space)
    return path, atlas_entity(path) or None


def _regions(settings: Settings, found: Discovery) -> Manifest:
    path, name = _atlas(settings, found)
    named = name_regions(read_atlas(path) if path else None, settings.atlas_labels)
    networks = [region.network for region in named.values()]
    manifest = Manifest(
        runs=[],
        regions=[region.name for region in named.values()],
        atlas_name=name,
        atlas_path=None if path is None or is_cifti(path) else path,
        atlas_labels=list(named),
        networks=networks if any(networks) else [],
        atlas_file=path if found.is_image else None,
    )
    if found.is_image:
        return manifest
    paths = [file.path for file in found.peers]
    # BIDS tools, HALFpipe and C-PAC always give a region a column.
    known = all(table_atlas(file) and file.suffix == "timeseries" for file in found.peers)
    axis, grids = survey(paths, settings.regions_in or ("columns" if known else None), len(named))
    regions, table_names = table_regions(grids, axis, named, paths[0])
    return replace(manifest, regions=regions, regions_in=axis, table_names=table_names)
