"""Writing data in memory as the files that the pipeline reads."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri.errors import InputError
from hmmfmri.hmm.runs import as_list, check_table, column_names
from hmmfmri.inputs.discovery.names import label
from hmmfmri.store.timeseries import write_timeseries

PATTERN = "sub-{subject}/*_series.*"
_DIGEST_LENGTH = 12


def subject_ids(keys: Iterable[Any]) -> list[str]:
    """Each key as `sub-<label>`. Two that would become one are refused."""
    ids: dict[str, Any] = {}
    for key in keys:
        whole = int(key) if isinstance(key, float) and key.is_integer() else key
        subject = f"sub-{label(str(whole), 'sub')}"
        if subject == "sub-" or subject in ids:
            raise InputError(
                f"The subject id {key!r} is not distinct from {ids.get(subject, '')!r}: only its "
                "letters and digits count."
            )
        ids[subject] = key
    return list(ids)


def _write_run(stem: Path, run: Any, name: str) -> None:
    values, names = check_table(run, name), column_names(run)
    index = getattr(run, "index", None) if names else None
    if index is not None and not pd.api.types.is_numeric_dtype(index):
        raise InputError(
            f"{name} must be frames x regions, and its index does not count frames or seconds. "
            "Transpose it, or reset its index."
        )
    if names is None:
        np.save(stem.with_name(f"{stem.name}.npy"), values)
        return
    # Rows that were dropped leave gaps in the index, and are censored in their true places.
    if index is not None and not isinstance(index, pd.RangeIndex):
        values, names = np.column_stack([index, values]), ["frame", *names]
    write_timeseries(stem.with_name(f"{stem.name}.tsv"), names, values.astype(np.float32))


def write_runs(folder: Path, source: Mapping[Any, Any]) -> None:
    """Write each subject's runs, to be found by `PATTERN`."""
    if not source:
        raise InputError("source is empty; give a run, or a list of runs, for each subject id.")
    for subject, own in zip(subject_ids(source), source.values(), strict=True):
        if not (runs := as_list(own)):
            raise InputError(f"{subject} has no run. Give one, or leave the subject out.")
        (folder / subject).mkdir(parents=True)
        for number, run in enumerate(runs, 1):
            entity = f"_run-{number:0{len(str(len(runs)))}d}" * (len(runs) > 1)
            _write_run(folder / subject / f"{subject}{entity}_series", run, f"A run of {subject}")


def write_participants(path: Path, table: pd.DataFrame, id_column: str) -> None:
    """The ids are in `id_column`, or else in an index that is not the default one."""
    has_own_index = not isinstance(table.index, pd.RangeIndex) or table.index.name == id_column
    is_indexed = id_column not in table.columns and has_own_index
    named = [name or id_column for name in table.index.names]
    table.to_csv(path, sep="\t", na_rep="n/a", index=is_indexed, index_label=named)


def content_name(path: Path) -> str:
    """A name for a file or a folder that only the same content gets."""
    digest = hashlib.sha256()
    for file in sorted(path.rglob("*.*")) if path.is_dir() else [path]:
        digest.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())
    return f"{path.stem}-{digest.hexdigest()[:_DIGEST_LENGTH]}{path.suffix}"
