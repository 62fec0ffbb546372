"""The list of runs that planning hands to every later step."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from hmmfmri.files import write_text


class Columns(NamedTuple):
    """What a cohort's tables call their columns."""

    names: list[str]  # one a region; "" for one that no table has
    unused: list[str]  # the background, and labels that the atlas skips
    order: list[str]  # of a table without a header; empty where the others' orders differ


@dataclass(frozen=True)
class Run:
    """One acquisition and the files that belong to it.

    `session` and `task` are bare labels. `source` is relative to the input folder; the other
    paths are absolute.
    """

    key: str
    participant_id: str
    session: str | None = None
    task: str | None = None
    source: str = ""
    is_image: bool = False
    tr: float | None = None
    start_time: float = 0.0
    events: Path | None = None
    problem: str = ""  # why the run cannot be used, where planning can already tell
    mask: str | None = None
    confounds: str | None = None
    outliers: str | None = None
    frames_cut: int | None = 0  # from the start of a table, by another tool; None if unknown
    unsteady: int = 0  # first frames that the tool counts as dummy scans, and may have kept
    scrubbed: int = 0  # frames that it took out elsewhere, without saying which
    mean_fd: float | None = None  # as a table's sidecar gives it


@dataclass(frozen=True)
class Manifest:
    """The selected runs, sorted by key, and what they share."""

    runs: list[Run]
    regions: list[str]
    denoise: str = "none"
    atlas_name: str | None = None
    atlas_path: Path | None = None  # a volume, for pictures
    atlas_labels: list[int] = field(default_factory=list)  # one a region
    notes: list[str] = field(default_factory=list)
    networks: list[str] = field(default_factory=list)  # one a region, if the label table has them
    denoising: str = ""  # what is done to each run, in sentences for a methods section
    atlas_file: Path | None = None  # what images are parcellated with: a volume or a CIFTI file
    regions_in: str = "columns"
    columns: Columns = field(default_factory=lambda: Columns([], [], []))
    tool: str = ""  # that prepared the data, if it is known
    generator: str = ""  # the same with its version, as the dataset's description has it
    has_maps: bool = False  # whether the atlas is a stack of maps
    simulated: bool = False  # as the dataset's description says

    def write(self, path: Path) -> None:
        content = vars(self) | {"runs": [vars(run) for run in self.runs]}
        write_text(path, json.dumps(content, default=str))

    @classmethod
    def read(cls, path: Path) -> Self:
        content = json.loads(Path(path).read_bytes())
        for name in ("atlas_path", "atlas_file"):
            content[name] = content[name] and Path(content[name])
        content["runs"] = [
            Run(**run | {"events": run["events"] and Path(run["events"])})
            for run in content["runs"]
        ]
        return cls(**content | {"columns": Columns(*content["columns"])})
