"""One record for each step. Snakemake's rules, the progress display and reruns follow from them.

A step's function has the step's name, and lies in the module of that name in `steps/`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from hmmfmri.store.layout import Fit, Layout


class Each(Enum):
    """What one job covers, and so what the function takes after the settings and the manifest."""

    IMAGE = auto()  # a `Run`
    RUN = auto()  # a `Run`; Snakemake starts these in batches
    COHORT = auto()  # nothing
    FIT = auto()  # a `Fit`
    FOLD = auto()  # a `Fit` and the fold's number
    ALL_FITS = auto()  # the list of them


class Source(Enum):
    """What a step can read besides settings, its run's own files and other steps' outputs."""

    ATLAS = auto()
    ATLAS_FILES = auto()  # with their names
    REGIONS = auto()
    EVENTS = auto()
    PARTICIPANTS = auto()
    GROUP_AND_SITE = auto()
    SITE_AND_MOTION = auto()
    FAMILIES = auto()
    SAVED_MODEL = auto()
    SAVED_FILES = auto()  # all that `apply` reads beside the model
    NOTES = auto()
    ALL_SETTINGS = auto()


class Need(NamedTuple):
    """Memory and time: a fixed part, and a part for each megabyte of data."""

    megabytes: float
    megabytes_each: float
    minutes: float
    minutes_each: float
    threaded: bool = False


# Images and runs are read one at a time; fits hold the cohort and a reduced copy of it.
_LIGHT = Need(2000, 2, 20, 0.05)
_HEAVY = Need(3000, 4, 45, 0.5, threaded=True)


@dataclass(frozen=True)
class Step:
    """All that the workflow knows of a step."""

    name: str
    stage: str  # as the terminal shows it
    each: Each
    outputs: Mapping[str, str]  # those with a fixed name, relative to OUTPUT
    after: tuple[str, ...] = ()  # the steps whose outputs it reads, where the workflow has them
    settings: tuple[str, ...] = ()  # those that it reads, and that no step before it does
    sources: tuple[Source, ...] = ()
    need: Need = _LIGHT
    fits_model: bool = False  # it also reads `FITTING` and the settings in the model's record
    keeps_model: bool = False  # only a change makes it run again, and no file that another lost
    group: str | None = None  # jobs that may share a cluster job
    role: str = ""  # the step that it stands in for

    @property
    def is_participant_level(self) -> bool:
        return self.each in (Each.IMAGE, Each.RUN)


_HERE = Layout(Path())
_ANY_K: Any = "{k}"
_RESULTS = _HERE.results(Fit("{model}", _ANY_K))
_WORK = _HERE.fit_work(Fit("{model}", _ANY_K))


def _files(folder: Path, names: str) -> dict[str, str]:
    """Outputs, each named by its file's stem."""
    return {Path(name).stem: str(folder / name) for name in names.split()}


FITTING = ("setup", "restarts", "seed")
LABELLING = ("label_column", "baseline_label", "label_delay")
DENOISING = ("denoise", "confounds", "fd_threshold", "high_pass", "low_pass", "global_signal")
_GROUPS = ("group_column", "control", "site_column", "family_column")
_DESIGN = (*_GROUPS, "categorical", "covariates", "fd_column", "test", "within", "interactions")
_FOR_PAGES = (
    *("assemble", "fit", "decode", "diagnose", "select", "compare"),
    *("describe", "patterns", "predict", "reference", "apply_place"),
)

PARCELLATE = Step(
    "parcellate",
    "Parcellating images",
    Each.IMAGE,
    {"means": str(_HERE.parcellated("{key}"))},
    sources=(Source.ATLAS,),
    need=Need(1000, 0.5, 5, 0.005),
    group="images",
)
CLEAN = Step(
    "clean",
    "Denoising",
    Each.RUN,
    {"cleaned": str(_HERE.cleaned("{key}"))},
    ("parcellate",),
    (*DENOISING, "keep_spikes", "max_mean_fd", "min_frames", "min_coverage"),
    (Source.ATLAS, Source.REGIONS),
    Need(1500, 1, 15, 0.05),
)
ASSEMBLE = Step(
    "assemble",
    "Fitting models",
    Each.COHORT,
    # Snakemake keeps `index` for itself.
    {"cohort": str(_HERE.cohort / "index.json")}
    | _files(_HERE.cohort, "series.npy frames.npz")
    | _files(_HERE.group, "runs.tsv"),
    ("clean",),
    ("standardise", "target_tr"),
)
FIT = Step(
    "fit",
    "Fitting models",
    Each.FIT,
    _files(_RESULTS, "model.npz"),
    ("assemble",),
    need=_HEAVY,
    fits_model=True,
    keeps_model=True,
)
DECODE = Step(
    "decode",
    "Decoding states",
    Each.FIT,
    _files(_RESULTS, "metrics.tsv run_metrics.tsv maps.tsv transitions.tsv durations.tsv")
    | _files(_RESULTS, "connectivity.npz subject_parameters.npz")
    | _files(_WORK, "path.npz posteriors.npy account.json"),
    ("assemble", "fit"),
    ("label_column",),
    (Source.EVENTS,),
    _HEAVY,
)
DESCRIBE = Step(
    "describe",
    DECODE.stage,
    Each.ALL_FITS,
    _files(_HERE.group, "regions.tsv") | _files(_RESULTS, "state_names.tsv"),
    ("assemble", "fit", "decode"),
    ("subject_maps", "space"),
    (Source.ATLAS_FILES, Source.NOTES),
)
SURROGATES = Step(
    "surrogates",
    "Checking the states",
    Each.FIT,
    _files(_WORK, "surrogate_metrics.npz"),
    ("assemble", "fit"),
    need=_HEAVY,
)
REFIT = Step(
    "refit",
    "Checking the states",
    Each.FIT,
    _files(_WORK, "refits.json"),
    ("assemble", "fit"),
    ("family_column",),
    (Source.FAMILIES,),
    _HEAVY,
)
DIAGNOSE = Step(
    "diagnose",
    "Checking the states",
    Each.FIT,
    _files(_RESULTS, "diagnostics.json"),
    ("assemble", "fit", "decode", "surrogates", "refit"),
    ("site_column", "fd_column", "test", "predict"),
    (Source.SITE_AND_MOTION,),
)
SELECT = Step(
    "select",
    "Checking the states",
    Each.ALL_FITS,
    _files(_HERE.group, "selection.tsv"),
    ("refit", "diagnose"),
)
TANGENT = Step(
    "tangent",
    "Predicting groups",
    Each.COHORT,
    _files(_HERE.cohort, "tangent.npz"),
    ("assemble",),
    (*_GROUPS, "seed"),
    (Source.GROUP_AND_SITE, Source.FAMILIES),
    _HEAVY,
)
FOLD = Step(
    "fold",
    "Predicting groups",
    Each.FOLD,
    {"scores": str(_WORK / "fold-{fold}.npz")},
    ("assemble", "tangent"),
    need=_HEAVY,
    fits_model=True,
)
PREDICT = Step(
    "predict",
    "Predicting groups",
    Each.FIT,
    {"summary": str(_RESULTS / "prediction.json"), "scores": str(_RESULTS / "prediction.tsv")},
    ("assemble", "fold"),
    (*_DESIGN, "seed"),
    (Source.PARTICIPANTS,),
)
COMPARE = Step(
    "compare",
    "Comparing subjects",
    Each.ALL_FITS,
    _files(_HERE.group, "design.json subjects.tsv demographics.tsv")
    | _files(_RESULTS, "tests.tsv site_effects.tsv descriptives.tsv scatter.tsv")
    | _files(_RESULTS, "conditions.tsv synchrony.tsv state_shares.tsv"),
    ("assemble", "decode", "surrogates"),
    (*_DESIGN, *LABELLING, "outcomes", "draws", "seed"),
    (Source.PARTICIPANTS,),
)
PATTERNS = Step(
    "patterns",
    COMPARE.stage,
    Each.ALL_FITS,
    _files(_RESULTS, "pattern_tests.tsv"),
    ("assemble", "decode", "describe"),
    (*_DESIGN, "draws", "seed"),
    (Source.PARTICIPANTS,),
    _HEAVY,
)
REFERENCE = Step(
    "reference",
    "Comparing subjects",
    Each.FIT,
    _files(_RESULTS, "reference.npz"),
    ("assemble", "fit", "decode"),
    (*_GROUPS, "predict", "seed", "space"),
    (Source.GROUP_AND_SITE, Source.FAMILIES, Source.ATLAS_FILES),
)
GROUP_PAGE = Step(
    "group_page",
    "Writing reports",
    Each.ALL_FITS,
    {"page": str(_HERE.group_page)},
    _FOR_PAGES,
    sources=(Source.NOTES, Source.ALL_SETTINGS),
)
SUBJECT_PAGES = Step(
    "subject_pages",
    "Writing reports",
    Each.ALL_FITS,
    {"pages": str(_HERE.subject_page("{participant_id}"))},
    _FOR_PAGES,
    sources=(Source.NOTES,),
)


def _applying(step: Step, name: str, **changes: Any) -> Step:
    return replace(step, name=name, role=step.name, **changes)


APPLY_ASSEMBLE = _applying(
    ASSEMBLE, "apply_assemble", stage=DECODE.stage, sources=(Source.SAVED_MODEL,)
)
APPLY_MODEL = _applying(
    FIT,
    "apply_model",
    stage=DECODE.stage,
    settings=("seed",),  # of the surrogates
    sources=(Source.SAVED_MODEL, Source.SAVED_FILES),
    need=_LIGHT,
    fits_model=False,
)
APPLY_DECODE = _applying(DECODE, "apply_decode")
APPLY_DIAGNOSE = _applying(DIAGNOSE, "apply_diagnose")
APPLY_PLACE = Step(
    "apply_place",
    COMPARE.stage,
    Each.FIT,
    _files(_RESULTS, "placement.tsv"),
    ("assemble", "fit", "decode"),
)

# Each workflow's steps, in an order that they can run in.
PARTICIPANT = (PARCELLATE, CLEAN)
RUN = (
    *(*PARTICIPANT, ASSEMBLE, FIT, DECODE, DESCRIBE, SURROGATES, REFIT, DIAGNOSE, SELECT),
    *(TANGENT, FOLD, PREDICT, COMPARE, PATTERNS, REFERENCE, GROUP_PAGE, SUBJECT_PAGES),
)
APPLY = (
    *(*PARTICIPANT, APPLY_ASSEMBLE, APPLY_MODEL, APPLY_DECODE, DESCRIBE, SURROGATES),
    *(APPLY_DIAGNOSE, COMPARE, PATTERNS, APPLY_PLACE, GROUP_PAGE, SUBJECT_PAGES),
)
STEPS = {step.name: step for step in (*RUN, *APPLY)}
