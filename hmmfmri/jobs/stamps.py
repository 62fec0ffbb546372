"""Short values that change when source data do. Rules carry them in their `params`."""

import hashlib
import json
from pathlib import Path
from typing import Any

from hmmfmri.config import Settings
from hmmfmri.store.manifest import Manifest


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _file_stamp(path: Path | None) -> Any:
    if path is None or not path.exists():
        return None
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


def group_stamps(settings: Settings, manifest: Manifest) -> dict[str, str]:
    """For each group step, a digest of what it reads besides settings and other jobs' outputs.

    The participants table counts by the values that a step uses, so that correcting an age
    repeats the tests and no fold's fit.
    """
    from hmmfmri.inputs.tables.participants import read_participants

    table = read_participants(settings)

    def columns(*names: str | None) -> str:
        chosen = [name for name in names if name]
        if table is None or not chosen:
            return ""
        return table[["participant_id", "session", *dict.fromkeys(chosen)]].to_csv(index=False)

    def saved(name: str) -> Any:
        return settings.model_dir and _file_stamp(settings.model_dir / name)

    events = digest([_file_stamp(run.events) for run in manifest.runs])
    everything = "" if table is None else table.to_csv(index=False)
    shared = {name: value for name, value in vars(manifest).items() if name != "runs"}
    sources = {
        "assemble": saved("model.npz"),
        "labels": events,
        "decode": events,
        "judge": columns(settings.site_column, settings.fd_column),
        "compare": everything,
        "fold": columns(settings.group_column, settings.site_column),
        "place": saved("reference.npz"),
        "report": [shared, _file_stamp(manifest.atlas_path)],
    }
    return {step: digest(source) for step, source in sources.items()}
