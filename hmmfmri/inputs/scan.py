"""Scan the input once, and list the runs for every later step."""

import os
from dataclasses import replace
from pathlib import Path

from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.discover import Discovery, discover, table_atlas
from hmmfmri.inputs.discovery.folders import File, Folders
from hmmfmri.inputs.discovery.names import label, run_key
from hmmfmri.inputs.images import named_atlas
from hmmfmri.inputs.images.atlas import atlas_entity, is_cifti, name_regions, read_atlas
from hmmfmri.inputs.naming import without_folders
from hmmfmri.inputs.recipe import Recipe, default_strategy
from hmmfmri.inputs.tables.axis import AXES, survey
from hmmfmri.inputs.tables.regions import match_columns
from hmmfmri.inputs.tables.text import fold, listing
from hmmfmri.inputs.upstream.base import Tool, is_bids_table
from hmmfmri.limits import TR_RANGE
from hmmfmri.store.manifest import Manifest, Run

_LATEST_START = 1e5  # seconds, either way; beyond it, a StartTime is in other units


def scan(settings: Settings) -> Manifest:
    """The selected runs, their files and their regions. No BOLD image is opened."""
    found = discover(settings, Folders())
    if found.is_image and settings.frames_cut is not None:
        raise InputError("--frames-cut is for region tables; preprocessed images have every frame.")
    recipe = Recipe.of(settings, settings.denoise or default_strategy(found.is_image))
    runs = sorted((_run(settings, found, *run) for run in found.runs), key=lambda run: run.key)
    notes = [*found.notes, *_check_participants(settings, found)]
    runs = _fill_tr(settings, runs)
    runs = [
        replace(run, problem=run.problem or _problem(run, recipe) or own)
        for run, own in zip(runs, found.tool.problems(runs), strict=True)
    ]
    if all(run.problem for run in runs):
        raise InputError(f"None of the {len(runs)} run(s) can be used. {runs[0].problem}")
    _check_columns(runs, recipe, found.tool)
    if untimed := sum(run.frames_cut is None and bool(run.events) for run in runs):
        notes.append(
            f"The events of {untimed} run(s) are not used: {found.tool.name} may have cut "
            "first frames, and nothing says how many. Give that number with --frames-cut, or put "
            "fMRIPrep's output beside INPUT, in a folder named fmriprep."
        )
    manifest = _regions(settings, found)
    return replace(
        manifest,
        runs=[_finished(settings, found.tool, run) for run in runs],
        denoise=recipe.strategy,
        denoising=recipe.describe(found.tool.name, found.is_image),
        notes=[without_folders(note, settings) for note in (*notes, *manifest.notes)],
        tool=found.tool.name,
        generator=" ".join(found.nearby.generator).strip(),
        simulated=found.nearby.description.get("Simulated") is True,
    )


def _run(settings: Settings, found: Discovery, file: File, problem: str) -> Run:
    facts = {}
    try:
        sidecar = found.nearby.sidecar(file)
        facts = found.tool.facts(file, found.nearby, sidecar)
        facts["tr"] = sidecar.number(*TR_RANGE, "RepetitionTime") or facts.get("tr")
        facts["start_time"] = sidecar.number(-_LATEST_START, _LATEST_START, "StartTime") or 0.0
    except InputError as error:
        problem = problem or str(error)
    if settings.frames_cut is not None:
        facts["frames_cut"] = settings.frames_cut
    session, task = (label(file.entities.get(key, "")) or None for key in ("ses", "task"))
    return Run(
        key=run_key(file.entities),
        participant_id=f"sub-{label(file.entities['sub'])}",
        session=session,
        task=task,
        source=os.path.relpath(file.path, settings.input),
        is_image=found.is_image,
        events=found.nearby.events(file),
        problem=problem,
        **facts,
    )


def _finished(settings: Settings, tool: Tool, run: Run) -> Run:
    skipped = (run.frames_cut or 0) * (run.tr or 0) * tool.cuts_companions
    return replace(
        run,
        problem=without_folders(run.problem, settings, run),
        events=None if run.frames_cut is None else run.events,
        start_time=run.start_time + skipped,
    )


def _check_participants(settings: Settings, found: Discovery) -> list[str]:
    """Ids are held against all scans, selected or not, as one match says little of the others."""
    if not settings.named_columns or (settings.level == "participant" and not settings.tr_column):
        return []

    from hmmfmri.inputs.tables.participants import check_ids

    wanted = {label(file.entities["sub"]) for file in found.peers}
    absent = check_ids(settings, wanted, found.subjects)
    if not absent or settings.participant_label:
        return []
    return [f"{len(absent)} listed subject(s) have no scan: {listing(absent)}."]


def _fill_tr(settings: Settings, runs: list[Run]) -> list[Run]:
    """Give runs whose sidecars have no TR that of --tr-column, or else of --tr."""
    if settings.tr and all(run.tr or run.problem for run in runs):
        for run in (run for run in runs if not run.problem):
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


def _problem(run: Run, recipe: Recipe) -> str:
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
    return ""


def _check_columns(runs: list[Run], recipe: Recipe, tool: Tool) -> None:
    """Stop now if no run has the confounds asked for. Usually the first run settles it."""
    faults = []
    for run in runs if recipe.needs_confounds else ():
        if run.problem or not run.confounds:
            continue
        try:
            confounds = tool.confounds(run.confounds, recipe.named)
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


def _atlas(settings: Settings, found: Discovery) -> tuple[Path | None, Path | None, str | None]:
    """The atlas' file, its table of regions if that does not lie beside it, and its name."""
    own = next(filter(None, map(table_atlas, found.peers)), None) if not found.is_image else None
    wanted = settings.atlas or (named_atlas.DEFAULT_ATLAS if found.is_image else None)
    if wanted and named_atlas.names_a_file(wanted):
        path, table = Path(wanted).absolute(), None
    elif wanted is None or (own and wanted.lower() == own.lower()):
        return None, None, own and label(own)
    else:
        space = found.space if found.is_image else settings.space or found.space
        path = named_atlas.find_named_atlas(wanted, named_atlas.template_for(space, found.is_image))
        table = named_atlas.named_labels(path)
    return path, table, atlas_entity(path) or None


def _regions(settings: Settings, found: Discovery) -> Manifest:
    path, table, name = _atlas(settings, found)
    atlas = read_atlas(path) if path else None
    named = name_regions(atlas, settings.atlas_labels or table)
    networks = [region.network for region in named.values()]
    manifest = Manifest(
        runs=[],
        regions=[region.name for region in named.values()],
        atlas_name=name,
        atlas_path=None if path is None or is_cifti(path) else path,
        atlas_labels=list(named),
        networks=networks if any(networks) else [],
        atlas_file=path if found.is_image else None,
        has_maps=bool(atlas and atlas.maps),
    )
    if found.is_image:
        return manifest
    paths = [file.path for file in found.peers]
    stated = settings.regions_in or ("columns" if all(map(is_bids_table, found.peers)) else None)
    axis, grids = survey(paths, stated, list(named), set(map(fold, manifest.regions)))
    headers = [grid.column_names if axis == "columns" else grid.row_names for grid in grids]
    plain = {id(names): list(map(found.tool.plain_name, names)) for names in _distinct(headers)}
    sizes = [grid.shape[AXES.index(axis)] for grid in grids]
    regions, columns = match_columns([plain.get(id(x)) for x in headers], sizes, named, paths[0])
    ignored = dict.fromkeys(title for grid in grids for title in grid.ignored)
    notes = [f"These are not regions, and are not read: {listing(ignored)}."] if ignored else []
    return replace(manifest, regions=regions, regions_in=axis, columns=columns, notes=notes)


def _distinct(headers: list[list[str] | None]) -> list[list[str]]:
    """Tables with the same header share one list."""
    return list({id(names): names for names in headers if names}.values())
