"""The one definition of every setting. The command line, the YAML and the schema follow it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

ModelName = Literal["cpd", "ica", "gaussian", "segment", "supervised"]


class Settings(BaseModel):
    """What a command was asked to do."""

    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())

    input: Path
    output: Path
    level: Literal["participant", "group"] = "group"
    model_dir: Path | None = None

    atlas: str | None = None
    atlas_labels: Path | None = None
    participant_label: list[str] = []
    task: list[str] = []
    session: list[str] = []
    space: str | None = None
    resolution: str | None = None

    timeseries: str | None = None
    tr: float | None = None
    tr_column: str | None = None
    target_tr: float | None = None
    regions_in: Literal["rows", "columns"] | None = None

    denoise: Literal["scrubbing", "simple", "compcor", "none"] | None = None
    confounds: list[str] = []
    fd_threshold: float | None = None
    max_mean_fd: float | None = None
    low_pass: float | None = None
    min_frames: int = 30
    min_coverage: float = 0.5
    global_signal: Literal["keep", "regress"] = "keep"
    standardise: Literal["run", "centre", "none"] = "run"

    participants: Path | None = None
    id_column: str = "participant_id"
    na_values: list[str] = []
    group_column: str | None = None
    control: str | None = None
    covariates: list[str] = []
    categorical: list[str] = []
    site_column: str | None = None
    fd_column: str | None = None
    test: list[str] = []
    within: Literal["session", "task"] | None = None
    draws: int = 10_000
    predict: bool = False

    model: list[ModelName] = ["cpd", "ica"]
    states: list[int] = [6]
    bins: int = 4
    components: int | Literal["auto", "none"] = "auto"
    lags: int = 1
    covariance_type: Literal["full", "diag", "tied"] = "full"
    zero_mean: bool = False
    duration: Literal["negative-binomial", "poisson", "nonparametric", "geometric"] = (
        "negative-binomial"
    )
    restarts: int | None = None
    seed: int = 0

    label_column: str = "trial_type"
    baseline_label: str | None = None
    label_delay: float = 5.0
