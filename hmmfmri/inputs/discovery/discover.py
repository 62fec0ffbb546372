"""Which files are the runs: one for each acquisition, in the task and space that were asked for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery import exclusion
from hmmfmri.inputs.discovery.companions import Companions
from hmmfmri.inputs.discovery.folders import File, Folders
from hmmfmri.inputs.discovery.names import PRODUCT_ENTITIES, identity, label, loose
from hmmfmri.inputs.discovery.pattern import match_pattern
from hmmfmri.inputs.discovery.repeats import check_variants, joined_tables
from hmmfmri.inputs.images.atlas import atlas_entity, is_cifti
from hmmfmri.inputs.images.named_atlas import names_a_file
from hmmfmri.inputs.images.templates import NO_SPACE, OWN_SPACES, check_template, space_of, suits
from hmmfmri.inputs.tables.text import listing
from hmmfmri.inputs.upstream.base import Tool, is_bids_table
from hmmfmri.inputs.upstream.fmriprep import is_preprocessed
from hmmfmri.inputs.upstream.tools import find_tool


class Discovery(NamedTuple):
    root: str
    is_image: bool
    tool: Tool
    nearby: Companions
    space: str | None
    runs: list[tuple[File, str]]  # each with its problem, if one is known
    peers: list[File]  # the same kind of file for every subject, selected or not
    subjects: set[str]  # the labels of all that have a scan, of any kind
    notes: list[str]


def discover(settings: Settings, folders: Folders) -> Discovery:
    root, is_image, files = _candidates(settings, folders)
    subjects = {label(file.entities["sub"]) for file in files}
    left_out, notes = exclusion.excluded(settings.exclude, files), []
    nearby = Companions(folders, root, settings.participants)
    files = _select(files, "ses", settings.session, "--session")
    files = _select(files, "task", settings.task, "--task")
    # Choices are made before subjects are selected, so that every job of an array agrees.
    if not is_image:
        files = _one_product(settings, files)
    tool = find_tool(files, is_image, nearby)
    if joined := {
        file.path for file in ([] if is_image else joined_tables(files, tool.joins_runs))
    }:
        files = [file for file in files if file.path not in joined]
        notes.append(
            f"{len(joined)} table(s) of runs joined end to end are not read, as the runs are."
        )
    wanted = [file for file in files if file.path not in left_out] or files
    space = _choose_space(settings, wanted, is_image)
    peers = [file for file in wanted if _space(file) == space]
    check_variants(peers)
    if settings.resolution:
        peers = _select(peers, "res", [settings.resolution], "--resolution", fallback="den")
    files = _select(files, "sub", settings.participant_label, "--participant-label")
    tasks = sorted(
        {file.entities.get("task", "none") for file in files if file.path not in left_out}
    )
    if len(tasks) > 1 and not settings.task and settings.within != "task":
        raise InputError(
            f"{root} has several tasks: {listing(tasks, 30)}. Choose one or more with --task."
        )
    runs = [
        (file, exclusion.REASON if file.path in left_out else problem)
        for file, problem in _one_for_each_run(files, peers, space)
    ]
    resolutions = sorted({_resolution(file) for file in peers} - {""})
    if len(resolutions) > 1:
        used = sorted({_resolution(file) for file, problem in runs if not problem})
        notes.append(
            f"Of the resolutions {listing(resolutions)}, {listing(used)} was read; "
            "--resolution chooses another."
        )
    named = None if space == NO_SPACE else space
    return Discovery(root, is_image, tool, nearby, named, runs, peers, subjects, notes)


def _candidates(settings: Settings, folders: Folders) -> tuple[str, bool, list[File]]:
    top = str(settings.input.absolute())
    if not settings.input.is_dir():
        raise InputError(f"{top} is not a folder. INPUT is the output folder of fMRIPrep.")
    if settings.timeseries:
        return top, False, match_pattern(top, settings.timeseries)
    raw = False
    for root in (top, *(f"{top}/{tool}" for tool in ("fmriprep", "xcp_d", "halfpipe"))):
        found = folders.functional(root) if Path(root).is_dir() else ()
        files = [file for file in found if label(file.entities["sub"])]
        if images := list(filter(is_preprocessed, files)):
            return root, True, images
        if tables := list(filter(is_bids_table, files)):
            return root, False, tables
        raw = raw or any(file.suffix == "bold" and "desc" not in file.entities for file in files)
    if raw:
        done = Path(top, "derivatives", "fmriprep")
        raise InputError(
            f"{top} holds raw BOLD runs, which must be preprocessed first. "
            + (
                f"Give its fMRIPrep output, {done}, as INPUT."
                if done.is_dir()
                else "Run fMRIPrep (https://fmriprep.org) and give its output folder as INPUT."
            )
        )
    raise InputError(
        f"{top} has no sub-*/func/*_desc-preproc_bold.nii.gz from fMRIPrep and no region tables "
        "from XCP-D. Check the folder, or name your tables with --timeseries."
    )


def _select(
    files: list[File], key: str, wanted: Iterable[str], option: str, fallback: str = ""
) -> list[File]:
    values = [label(file.entities.get(key) or file.entities.get(fallback, "")) for file in files]
    present = set(values) - {""}
    chosen = set()
    for typed in wanted:
        name = label(typed, key)
        near = [name] if name in present else [x for x in present if loose(x) == loose(name)]
        if len(near) != 1:
            raise InputError(
                f"{option} {typed} matches no run. "
                + (f"There are: {listing(sorted(present), 20)}." if present else "Leave it out.")
            )
        chosen.add(near[0])
    return [
        file for file, value in zip(files, values, strict=True) if value in chosen or not chosen
    ]


def table_atlas(file: File) -> str | None:
    return file.entities.get("atlas") or file.entities.get("seg")


def _one_product(settings: Settings, files: list[File]) -> list[File]:
    """Tables of one atlas and one way of denoising."""
    atlases = sorted({name for file in files if (name := table_atlas(file))})
    if len(atlases) > 1:
        wanted = settings.atlas or ""
        wanted = atlas_entity(Path(wanted)) if names_a_file(wanted) else wanted
        files = [file for file in files if (table_atlas(file) or "-").lower() == wanted.lower()]
        if not files:
            raise InputError(
                f"{settings.input} has tables for several atlases: {listing(atlases, 30)}. "
                "Choose one with --atlas NAME, or with --timeseries."
            )
    for key in PRODUCT_ENTITIES[2:]:
        values = sorted({f"{key}-{file.entities[key]}" for file in files if key in file.entities})
        if len(values) > 1:
            raise InputError(
                f"{settings.input} has several kinds of table: {listing(values, 30)}. Choose one, "
                f"as with --timeseries 'sub-{{subject}}/func/*{values[0]}_*timeseries.tsv'."
            )
    return files


def _space(file: File) -> str:
    return space_of(file.entities)


def _resolution(file: File) -> str:
    return file.entities.get("res") or file.entities.get("den", "")


def _choose_space(settings: Settings, files: list[File], is_image: bool) -> str:
    is_surface = {_space(file): is_cifti(file.name) for file in files}
    spaces = sorted(is_surface)
    if settings.space and (is_image or spaces != [NO_SPACE]):
        wanted = space_of({"space": settings.space.removeprefix("space-")}).casefold()
        spaces = [space for space in spaces if f"{space.casefold()}:".startswith(f"{wanted}:")]
        if not spaces:
            raise InputError(
                f"--space {settings.space} matches no run. "
                f"There are: {listing(sorted(is_surface))}."
            )
    atlas = Path(settings.atlas) if settings.atlas and names_a_file(settings.atlas) else None

    def prefer(test: Callable[[str], bool]) -> list[str]:
        return [space for space in spaces if test(space)] or spaces

    if is_image:
        surface = atlas is not None and is_cifti(atlas)
        spaces = prefer(lambda space: is_surface[space] == surface)
        if all(is_surface[space] != surface for space in spaces):
            raise InputError(
                f"The runs in {listing(spaces)} are "
                + (
                    f"volumes, but {atlas} is for CIFTI. Give a label volume with --atlas."
                    if surface
                    else "CIFTI series. Give a .dlabel.nii or .dscalar.nii file with --atlas."
                )
            )
        if atlas:
            spaces = prefer(lambda space: suits(atlas, space))
    # One atlas serves all subjects, which only a template allows.
    spaces = prefer(lambda space: space not in OWN_SPACES)
    if is_image and atlas:
        check_template(atlas, None if spaces[0] == NO_SPACE else spaces[0])
    if len(spaces) > 1:
        raise InputError(
            f"{settings.input} has runs in several spaces: {listing(spaces)}. "
            "Choose one with --space."
        )
    subjects = {file.entities["sub"] for file in files if _space(file) == spaces[0]}
    if is_image and spaces[0] in OWN_SPACES - {NO_SPACE} and len(subjects) > 1:
        raise InputError(
            f"The runs are in each subject's own space ({spaces[0]}), which no one atlas fits. "
            "Have fMRIPrep write a template's space, or parcellate each and use --timeseries."
        )
    return spaces[0]


def _one_for_each_run(files: list[File], peers: list[File], space: str) -> list[tuple[File, str]]:
    suitable = {file.path for file in peers}
    counts = Counter(map(_resolution, peers))

    def rank(file: File) -> tuple[object, ...]:
        resolution = _resolution(file)
        return (
            file.path not in suitable,
            "echo" in file.entities,
            -counts[resolution],
            loose(resolution) != "2",
            resolution,
            file.extension in (".nii", ".ptseries.nii"),
        )

    by_run: dict[frozenset[tuple[str, str]], list[File]] = defaultdict(list)
    for file in files:
        by_run[identity({key: label(value) for key, value in file.entities.items()})].append(file)
    runs = []
    for versions in by_run.values():
        best, *others = sorted(versions, key=rank) if len(versions) > 1 else versions
        rivals = [best.path, *(file.path for file in others if rank(file) == rank(best))]
        problem = ""
        if best.path not in suitable:
            problem = (
                f"{best.path} has no version in the chosen space ({space}) and resolution. "
                "Preprocess it as the others were."
            )
        elif rivals[1:] and "echo" in best.entities:
            problem = (
                f"{best.path} is one of several echoes, and their combination is missing. "
                "Let fMRIPrep combine them."
            )
        elif rivals[1:]:
            problem = (
                f"Several files claim to be one run: {', '.join(rivals[:3])}. Remove the copies, "
                "or tell them apart with {run}, {task} or {session} in --timeseries."
            )
        runs.append((best, problem))
    return runs
