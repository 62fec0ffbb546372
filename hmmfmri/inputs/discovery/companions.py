"""The files that go with a run: sidecars, mask, confounds and events."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.folders import File, Folders, raw_dataset
from hmmfmri.inputs.discovery.names import comparable
from hmmfmri.inputs.tables.text import is_number

VARIANTS = ("hash", "filt", "reg")  # tell apart the files of several ways to denoise one run


class Sidecar(NamedTuple):
    """What a run's JSON files say: each key's value, and the file that had the last word on it."""

    values: dict[str, tuple[Any, str]]

    def number(self, low: float, high: float, *keys: str) -> float | None:
        """The value of the first of these keys that is given."""
        key = next((key for key in keys if key in self.values), None)
        return None if key is None else _number(*self.values[key], key, low, high)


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

    @cached_property
    def description(self) -> dict[str, Any]:
        try:
            return self._folders.sidecar(f"{self._root}/dataset_description.json")
        except InputError:  # nothing depends on there being one
            return {}

    @cached_property
    def generator(self) -> tuple[str, str]:
        """The name and the version of the tool that the description credits, or empty texts."""
        credited = self.description.get("GeneratedBy") or [
            self.description.get("PipelineDescription")
        ]
        first = credited[0] if isinstance(credited, list) and isinstance(credited[0], dict) else {}
        return str(first.get("Name", "")), str(first.get("Version", ""))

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

    def _table(
        self, folders: list[str], file: File, suffix: str, desc: str, extension: str
    ) -> str | None:
        own = file.entities.items()

        def goes_with(other: File) -> bool:
            variants = ((key, other.entities[key]) for key in VARIANTS if key in other.entities)
            is_kind = other.extension == extension and desc in ("", other.entities.get("desc"))
            return (
                is_kind
                and "setting" not in other.entities
                and all(each in own for each in variants)
            )

        return _of_echo(list(filter(goes_with, self._folders.of_run(folders, file, suffix))), file)

    def beside(
        self, file: File, suffix: str, desc: str = "", extension: str = ".tsv"
    ) -> str | None:
        """The run's own table of this kind, in its folder."""
        return self._table([file.folder], file, suffix, desc, extension)

    def confounds(self, file: File, is_own: bool = False) -> str | None:
        """fMRIPrep's table for the run, in this dataset or, unless `is_own`, in one nearby."""
        for chain in self._chains(file, [] if is_own else self._fmriprep):
            for suffix in ("timeseries", "regressors"):
                if found := self._table(chain, file, suffix, "confounds", ".tsv"):
                    return found
        return None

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
        return Sidecar(values)

    def _merged(self, files: list[File]) -> dict[str, tuple[Any, str]]:
        return {
            key: (value, file.path)
            for file in files
            for key, value in self._folders.sidecar(file.path).items()
            if value is not None and value != "n/a"
        }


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
