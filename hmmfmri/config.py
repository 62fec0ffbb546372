"""The one definition of every setting. The command line, the YAML and the schema follow it."""

import difflib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hmmfmri.errors import InputError
from hmmfmri.limits import MAX_BINS, MAX_FRAMES, MAX_REGIONS, MAX_STATES
from hmmfmri.models import records

ModelName: Any = Literal[tuple(records.MODELS)]
Metric = Literal[
    "occupancy", "dwell_time", "interval", "visit_rate", "transition", "switch_rate", "entropy",
    "condition_occupancy", "synchrony",
]  # fmt: skip
Positive = Annotated[float, Field(gt=0)]


def _locate(path: Path | str) -> Path:
    """One spelling of a path, whichever folder the command starts in.

    A final link is not followed: in a DataLad dataset only its name carries the entities.
    """
    path = Path(os.path.expanduser(path))  # noqa: PTH111  # pathlib raises on an unknown ~name
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


Location = Annotated[Path, AfterValidator(_locate)]


@dataclass(frozen=True)
class About:
    """How a setting is shown to users."""

    topic: str
    metavar: str
    text: str


FOLDERS = "Folders"
SELECTION = "Choosing runs"
ATLAS = "Atlas"
TABLES = "Region tables and timing"
CLEANING = "Denoising"
PARTICIPANTS = "Participants table"
COMPARISON = "Group comparison"
MODELS = "Models"
OUTPUTS = "Further outputs"
LABELS = "Labels from events"


class Settings(BaseModel):
    """What a command was asked to do."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, protected_namespaces=(), allow_inf_nan=False
    )

    input: Annotated[
        Location, About(FOLDERS, "INPUT", "fMRIPrep or XCP-D output, or a folder of region tables.")
    ]
    output: Annotated[Location, About(FOLDERS, "OUTPUT", "The folder for the results.")]
    level: Annotated[
        Literal["participant", "group"],
        About(FOLDERS, "", "participant stops after denoising; group runs all that is missing."),
    ] = "group"
    model_dir: Annotated[
        Location | None,
        About(FOLDERS, "MODEL_DIR", "A saved model to apply, such as out/group/model-cpd_k-6."),
    ] = None

    participant_label: Annotated[
        list[str], About(SELECTION, "LABEL", "Only these subjects, with or without sub-.")
    ] = []
    task: Annotated[list[str], About(SELECTION, "TASK", "Only these tasks.")] = []
    session: Annotated[list[str], About(SELECTION, "LABEL", "Only these sessions.")] = []
    exclude: Annotated[
        list[str],
        About(
            SELECTION,
            "PATTERN",
            "Leave out these subjects or runs, as sub-07 or sub-07_run-2, or those in a file.",
        ),
    ] = []
    space: Annotated[
        str | None, About(SELECTION, "SPACE", "The output space to read, if there are several.")
    ] = None
    resolution: Annotated[
        str | None, About(SELECTION, "LABEL", "The res- label to read, if there are several.")
    ] = None

    atlas: Annotated[
        str | None,
        About(
            ATLAS,
            "FILE|NAME",
            "Labels or maps, as a file or from TemplateFlow. Images default to Schaefer 100 in"
            " their own space. For tables it gives region names and brain pictures.",
        ),
    ] = None
    atlas_labels: Annotated[
        Location | None, About(ATLAS, "FILE", "Region names, as a table, a list or a colour table.")
    ] = None

    timeseries: Annotated[
        str | None,
        About(
            TABLES,
            "PATTERN",
            "Start from region tables under INPUT, such as 'sub-{subject}/series.csv'. The pattern"
            " may also hold {session}, {task}, {run} and *.",
        ),
    ] = None
    regions_in: Annotated[
        Literal["rows", "columns"] | None,
        About(TABLES, "", "Where the regions are, for tables that do not show it."),
    ] = None
    frames_cut: Annotated[
        Annotated[int, Field(ge=0, le=MAX_FRAMES)] | None,
        About(TABLES, "N", "The dummy scans that were cut from the start of each table."),
    ] = None
    tr: Annotated[
        Positive | None, About(TABLES, "SECONDS", "The repetition time, if the data do not say.")
    ] = None
    tr_column: Annotated[
        str | None, About(TABLES, "COL", "The participants column with each subject's TR.")
    ] = None
    target_tr: Annotated[
        Positive | None,
        About(TABLES, "SECONDS", "The TR to bring all runs to; unset, the longest."),
    ] = None

    denoise: Annotated[
        Literal["scrubbing", "simple", "compcor", "none"] | None,
        About(CLEANING, "", "Unset: scrubbing for images, and none for tables."),
    ] = None
    confounds: Annotated[
        list[str],
        About(CLEANING, "COL", "Confounds columns to regress in place of the strategy's."),
    ] = []
    fd_threshold: Annotated[
        Positive | None,
        About(CLEANING, "MM", "Censor frames that move more; 0.5 with scrubbing."),
    ] = None
    max_mean_fd: Annotated[
        Positive | None,
        About(CLEANING, "MM", "Leave out runs with more mean framewise displacement."),
    ] = None
    keep_spikes: Annotated[
        bool, About(CLEANING, "", "Do not censor spikes and unsteady first frames that are found.")
    ] = False
    high_pass: Annotated[
        Annotated[float, Field(ge=0)] | None,
        About(
            CLEANING, "HZ", "Remove slower drifts, in place of the strategy's 128 s; 0 keeps all."
        ),
    ] = None
    low_pass: Annotated[Positive | None, About(CLEANING, "HZ", "Remove faster fluctuations.")] = (
        None
    )
    min_frames: Annotated[
        int,
        Field(ge=3, le=MAX_FRAMES),
        About(CLEANING, "N", "Leave out runs with fewer frames kept."),
    ] = 30
    min_coverage: Annotated[
        float,
        Field(ge=0, le=1),
        About(CLEANING, "FRACTION", "The share of a region that must hold signal."),
    ] = 0.5
    global_signal: Annotated[
        Literal["keep", "regress"],
        About(CLEANING, "", "What to do with the global signal."),
    ] = "keep"
    standardise: Annotated[
        Literal["run", "centre", "none"],
        About(CLEANING, "", "Z-score each region in each run, centre it, or neither."),
    ] = "run"

    participants: Annotated[
        Location | None, About(PARTICIPANTS, "FILE", "The table; unset, INPUT/participants.tsv.")
    ] = None
    id_column: Annotated[str, About(PARTICIPANTS, "COL", "Its column of subject ids.")] = (
        "participant_id"
    )
    na_values: Annotated[
        list[str], About(PARTICIPANTS, "VALUE", "Its codes for a missing value, such as -9999.")
    ] = []
    real_values: Annotated[
        list[float],
        About(PARTICIPANTS, "NUMBER", "Its values that look like such codes, and are real."),
    ] = []
    categorical: Annotated[
        list[str],
        About(PARTICIPANTS, "COL", "Columns whose numbers are categories."),
    ] = []

    group_column: Annotated[
        str | None,
        About(COMPARISON, "COL", "The column with each subject's group."),
    ] = None
    control: Annotated[
        str | None,
        About(COMPARISON, "VALUE", "The group that others are compared with."),
    ] = None
    covariates: Annotated[
        list[str],
        About(COMPARISON, "COL", "Columns to adjust for, besides motion."),
    ] = []
    site_column: Annotated[
        str | None,
        About(COMPARISON, "COL", "The column with each subject's site."),
    ] = None
    fd_column: Annotated[
        str | None,
        About(
            COMPARISON,
            "COL",
            "The column with mean framewise displacement, for data without confounds.",
        ),
    ] = None
    test: Annotated[
        list[str],
        About(COMPARISON, "COL", "Further columns to test, such as symptoms or sex."),
    ] = []
    interactions: Annotated[
        list[str], About(COMPARISON, "A:B", "Pairs of columns to test, such as group:age.")
    ] = []
    family_column: Annotated[
        str | None,
        About(COMPARISON, "COL", "The column with an id that twins and siblings share."),
    ] = None
    outcomes: Annotated[
        list[Metric],
        About(
            COMPARISON,
            "METRIC",
            "The metrics that p_study corrects over, named in advance; the rest are exploratory.",
        ),
    ] = []
    within: Annotated[
        Literal["session", "task"] | None,
        About(COMPARISON, "", "Test the change within subjects."),
    ] = None
    draws: Annotated[
        int,
        Field(ge=99, le=1_000_000),
        About(COMPARISON, "N", "Bootstrap draws behind each p value."),
    ] = 10_000
    predict: Annotated[
        bool, About(COMPARISON, "", "Cross-validate a patient-or-control classifier.")
    ] = False

    model: Annotated[
        list[ModelName],
        Field(min_length=1),
        About(MODELS, "NAME", f"The models to fit: {', '.join(get_args(ModelName))}."),
    ] = ["gaussian", "cpd", "ica"]
    states: Annotated[
        list[Annotated[int, Field(ge=2, le=MAX_STATES)]],
        Field(min_length=1),
        About(MODELS, "K", "The number of states. Several are each fitted, and compared."),
    ] = [6]
    setup: Annotated[
        Literal["auto", "activity", "connectivity", "dynamics", "patterns", "plain"],
        About(MODELS, "", "What the states differ in; auto chooses from the data."),
    ] = "auto"
    bins: Annotated[
        Annotated[int, Field(ge=2, le=MAX_BINS)] | None,
        About(MODELS, "N", "Bins of cpd and supervised; unset, 4 a region or 8 a component."),
    ] = None
    components: Annotated[
        Annotated[int, Field(ge=1, le=MAX_REGIONS)] | Literal["auto", "none"],
        About(
            MODELS,
            "N|auto|none",
            "The components that ica, gaussian and segment see; auto suits the set-up, and none"
            " gives them the regions.",
        ),
    ] = "auto"
    lags: Annotated[
        Annotated[int, Field(ge=0, le=50)] | None,
        About(MODELS, "N", "Past frames that ica and segment predict from; unset, by the set-up."),
    ] = None
    covariance_type: Annotated[
        Literal["full", "diag", "tied", "spherical"] | None,
        About(MODELS, "", "The form of gaussian's covariances; unset, by the set-up."),
    ] = None
    zero_mean: Annotated[
        bool, About(MODELS, "", "Let gaussian's states differ in covariance only.")
    ] = False
    duration: Annotated[
        Literal["negative-binomial", "poisson", "nonparametric", "geometric"],
        About(MODELS, "", "The distribution of segment's visit lengths."),
    ] = "negative-binomial"
    restarts: Annotated[
        Annotated[int, Field(ge=1, le=10_000)] | None,
        About(MODELS, "N", "Starts to search among; unset, each model's full search."),
    ] = None
    seed: Annotated[
        int,
        Field(ge=0, lt=2**32),
        About(MODELS, "N", "The seed of everything random."),
    ] = 0

    subject_maps: Annotated[
        bool, About(OUTPUTS, "", "Write each subject's own state maps as images too.")
    ] = False

    label_column: Annotated[
        str, About(LABELS, "COL", "The events column that holds the labels.")
    ] = "trial_type"
    baseline_label: Annotated[
        str | None,
        About(LABELS, "NAME", "The label of frames outside all events."),
    ] = None
    label_delay: Annotated[
        float,
        About(LABELS, "SECONDS", "The lag from an event to its signal."),
    ] = 5.0

    @field_validator("*", mode="before")
    @classmethod
    def _accept_one_for_many(cls, value: Any, info: ValidationInfo) -> Any:
        many = get_origin(cls.model_fields[str(info.field_name)].annotation) is list
        if many and not isinstance(value, list | tuple):
            return [] if value is None else [value]
        return value

    @field_validator("*")
    @classmethod
    def _drop_repeats(cls, value: Any) -> Any:
        return list(dict.fromkeys(value)) if isinstance(value, list) else value

    @field_validator("participant_label")
    @classmethod
    def _drop_prefix(cls, labels: list[str]) -> list[str]:
        return sorted({label.removeprefix("sub-") for label in labels})

    @field_validator("states")
    @classmethod
    def _ascend(cls, states: list[int]) -> list[int]:
        return sorted(states)

    @field_validator("interactions")
    @classmethod
    def _need_two(cls, pairs: list[str]) -> list[str]:
        parts = [[name.strip() for name in pair.split(":")] for pair in pairs]
        if any(len(set(filter(None, names))) != 2 or len(names) != 2 for names in parts):
            raise ValueError("each must be two different columns and a colon, as in group:age")
        return list({frozenset(names): ":".join(names) for names in parts[::-1]}.values())[::-1]

    @field_validator("atlas")
    @classmethod
    def _locate_atlas(cls, atlas: str | None) -> str | None:
        """Jobs run in another folder, so a file needs its full path. A name stays a name."""
        if atlas and ("/" in atlas or "." in atlas):
            return str(_locate(atlas))
        return atlas

    @field_validator("exclude")
    @classmethod
    def _locate_lists(cls, entries: list[str]) -> list[str]:
        def is_list(entry: str) -> bool:
            is_run = Path(entry).name.startswith("sub-")
            return not is_run and ("." in entry or "/" in entry or Path(entry).is_file())

        return [str(_locate(entry)) if is_list(entry) else Path(entry).name for entry in entries]

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.group_column is None and self.control is not None:
            raise ValueError("--control needs --group-column, the column that holds that value")
        if self.group_column is None and self.predict:
            raise ValueError("--predict needs --group-column and --control")
        if self.model_dir is not None and self.predict:
            raise ValueError("--predict is for training; a saved model brings its own classifier")
        if self.tr is not None and self.tr_column is not None:
            raise ValueError("--tr and --tr-column both give the repetition time; choose one")
        if self.high_pass and self.low_pass and self.high_pass >= self.low_pass:
            raise ValueError("--high-pass must be under --low-pass, or nothing is left")
        if self.zero_mean and self.covariance_type in ("tied", "spherical"):
            raise ValueError(
                f"--zero-mean with --covariance-type {self.covariance_type} makes all states "
                "the same"
            )
        return self

    @property
    def crossed(self) -> tuple[tuple[str, ...], ...]:
        """The two columns of each interaction."""
        return tuple(tuple(pair.split(":")) for pair in self.interactions)

    @property
    def source_files(self) -> list[Path]:
        """The files that options name."""
        named = (self.participants, self.atlas and Path(self.atlas), self.atlas_labels)
        return [path for path in (*named, *map(Path, self.exclude)) if path and path.is_absolute()]

    @property
    def named_columns(self) -> list[str]:
        """The columns of the participants table that options name."""
        named = [self.group_column, self.site_column, self.fd_column, self.tr_column]
        named += [self.family_column, *self.covariates, *self.test, *self.categorical]
        named += [name for pair in self.crossed for name in pair]
        return list(dict.fromkeys(filter(None, named)))


ABOUT = {
    name: next(item for item in field.metadata if isinstance(item, About))
    for name, field in Settings.model_fields.items()
}


def flag(name: str) -> str:
    """A setting's name on the command line."""
    return name.upper() if ABOUT[name].topic == FOLDERS else "--" + name.replace("_", "-")


def validate(values: dict[str, Any]) -> Settings:
    """Settings from plain values, or an `InputError` that words each fault for users."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        faults: dict[str, list[str]] = {}
        for fault in error.errors():
            subject, cause = _describe(fault)
            faults.setdefault(subject, []).append(cause)
        lines = [subject + ", or ".join(causes) for subject, causes in faults.items()]
        raise InputError(".\n".join(lines) + ".") from None


def _describe(fault: Any) -> tuple[str, str]:
    if not fault["loc"]:
        return "", fault["msg"].removeprefix("Value error, ")
    name, given = str(fault["loc"][0]), fault["input"]
    if name not in ABOUT:
        close = difflib.get_close_matches(name, ABOUT, n=1)
        return f"{name!r} is not a setting", f"; the nearest is {close[0]!r}" if close else ""
    if fault["type"] == "missing":
        return f"The setting {name!r} ", "is required"
    cause = fault["msg"].replace("Input", "it").removeprefix("Value error, ")
    hint = " (put it in quotes)" if fault["type"] == "string_type" else ""
    return f"{flag(name)} cannot be {given!r}: ", cause + hint
