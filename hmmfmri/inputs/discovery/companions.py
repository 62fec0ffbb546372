"""The files and the timing that go with a run: sidecars, mask, confounds, outliers and events."""

from pathlib import Path
from typing import Any, NamedTuple

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.folders import File, Folders, raw_dataset
from hmmfmri.inputs.discovery.names import comparable
from hmmfmri.inputs.tables.text import is_number
from hmmfmri.limits import MAX_FRAMES

TR_RANGE = (0.01, 30.0)  # seconds; beyond it, the value is in other units


class Sidecar(NamedTuple):
    """What a run's JSON files say, in the manifest's terms."""

    tr: float | None = None
    start_time: float = 0.0
    dropped_first: int = 0
    scrubbed: int = 0
    mean_fd: float | None = None


class Companions:
    """Looks for a run's files beside it, in fMRIPrep's output nearby, and in the raw dataset."""

    def __init__(self, folders: Folders, root: str, participants: Path | None) -> None:
        self._folders, self._root = folders, root
        near = [Path(root, "fmriprep"), Path(root).parent / "fmriprep"]
        self._fmriprep = [str(path) for path in near if path.is_dir() and str(path) != root][:1]
        raw = [raw_dataset(Path(root)), participants and participants.absolute().parent]
        self._raw = [
            str(path)
            for path in dict.fromkeys(raw)
            if path and str(path) != root and (path / "dataset_description.json").exists()
        ]

    def _chains(self, file: File, others: list[str]) -> list[list[str]]:
        own = self._folders.above(self._root, file)
        return [own, *(self._folders.mirrored(root, file) for root in others)]

    def mask(self, file: File) -> str | None:
        def grid(other: File) -> list[str | None]:
            entities = comparable(other.entities)
            return [entities.get(key) for key in ("space", "cohort", "res", "den")]

        masks = [
            other
            for other in self._folders.of_run([file.folder], file, "mask")
            if other.entities.get("desc") == "brain"
            and other.extension in (".nii", ".nii.gz")
            and grid(other) == grid(file)
        ]
        return _of_echo(masks, file)

    def _table(self, folders: list[str], file: File, suffix: str, desc: str = "") -> str | None:
        found = self._folders.of_run(folders, file, suffix)
        tables = [other for other in found if other.extension == ".tsv"]
        return _of_echo([x for x in tables if not desc or x.entities.get("desc") == desc], file)

    def confounds(self, file: File, is_image: bool) -> str | None:
        # XCP-D's own motion table has lost the same first frames as its series.
        if not is_image and (motion := self._table([file.folder], file, "motion")):
            return motion
        for chain in self._chains(file, [] if is_image else self._fmriprep):
            for suffix in ("timeseries", "regressors"):
                if found := self._table(chain, file, suffix, "confounds"):
                    return found
        return None

    def outliers(self, file: File) -> str | None:
        return self._table([file.folder], file, "outliers")

    def events(self, file: File) -> Path | None:
        for chain in self._chains(file, self._raw):
            if found := self._folders.inherited(chain, file, "events", ".tsv"):
                return Path(found[-1].path)
        return None

    def sidecar(self, file: File) -> Sidecar:
        chains = self._chains(file, self._fmriprep + self._raw)
        values = self._merged(self._folders.inherited(chains[0], file, file.suffix, ".json"))
        if "RepetitionTime" not in values:
            # Any image of the same run has the same timing.
            for chain in chains:
                found = self._folders.inherited(chain, file, "bold", ".json")
                found += [
                    other
                    for other in self._folders.of_run(chain[-1:], file, "bold")
                    if other.extension.endswith(".json")
                ]
                values = self._merged(found) | values
                if "RepetitionTime" in values:
                    break

        def number(low: float, high: float, *keys: str) -> float | None:
            key = next((key for key in keys if key in values), None)
            return None if key is None else _number(*values[key], key, low, high)

        tr = number(*TR_RANGE, "RepetitionTime")
        if tr is None and "feature" in file.entities:  # HALFpipe keeps the TR under this key
            tr = number(*TR_RANGE, "SamplingFrequency")
        elif tr is None and is_giga_connectome(file):
            rate = number(1 / TR_RANGE[1], 1 / TR_RANGE[0], "SamplingFrequency")
            tr = rate and round(1 / rate, 6)
        start_time = number(-1e5, 1e5, "StartTime") or 0.0
        if file.suffix == "bold":
            return Sidecar(tr, start_time)
        discarded = "NumberOfVolumesDiscardedBy"
        first = number(0, MAX_FRAMES, f"{discarded}NonsteadyStatesDetector", "DummyScans")
        scrubbed = number(0, MAX_FRAMES, f"{discarded}MotionScrubbing")
        if scrubbed is None and is_giga_connectome(file):
            scrubbed = "scrub" in file.entities["desc"].lower()
        mean_fd = number(0, 1e3, "MeanFramewiseDisplacement", "FDMean")
        return Sidecar(tr, start_time, int(first or 0), int(scrubbed or 0), mean_fd)

    def _merged(self, files: list[File]) -> dict[str, tuple[Any, str]]:
        """Each key's value, and the file that had the last word on it."""
        return {
            key: (value, file.path)
            for file in files
            for key, value in self._folders.sidecar(file.path).items()
            if value is not None and value != "n/a"
        }


def is_giga_connectome(file: File) -> bool:
    return file.entities.get("desc", "").startswith("denoise") and "stat" not in file.entities


def _of_echo(files: list[File], file: File) -> str | None:
    """The file with the run's own echo, or else with none, or else the first."""
    echoes = [comparable(file.entities).get("echo"), None]
    for echo in echoes:
        for other in files:
            if comparable(other.entities).get("echo") == echo:
                return other.path
    return files[0].path if files else None


def _number(value: Any, path: str, key: str, low: float, high: float) -> float:
    text = str(value).strip()
    if not is_number(text) or "," in text or not low <= float(text) <= high:
        unit = " (seconds)" if "Time" in key else ""
        raise InputError(
            f"{path} gives {key} as {text[:40]}; it must be a number from {low:g} to "
            f"{high:g}{unit}. Correct the file."
        )
    return float(text)
