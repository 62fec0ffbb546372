"""Light work is done in batches, as starting a job costs more than cleaning a run."""

import json
from collections.abc import Sequence
from pathlib import Path

from hmmfmri.config import Settings
from hmmfmri.files import write_text
from hmmfmri.jobs.outputs import PRIVATE
from hmmfmri.jobs.stamps import digest
from hmmfmri.store.manifest import Manifest

RUNS_A_BATCH = 50
PAGES_A_BATCH = 100


def chunks(items: Sequence[str], size: int) -> list[list[str]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def _folder(output: Path) -> Path:
    return output / PRIVATE / "batches"


def batch_runs(settings: Settings, manifest: Manifest) -> dict[str, list[str]]:
    """The keys of each cleaning job, under a digest of all that the job reads.

    Runs stay with those that they were last cleaned with. Otherwise a group command would regroup
    the runs of earlier participant commands, and Snakemake would clean them all again.
    """
    shared = digest([settings.used_by("clean"), manifest.denoise, manifest.atlas_name])
    waiting = {run.key: run.clean_stamp for run in manifest.runs}

    def name(keys: list[str]) -> str:
        return digest([shared, [(key, waiting.get(key)) for key in keys]])

    batches = {}
    earlier = _folder(settings.output).glob("[0-9a-f]*.json")
    for path in sorted(earlier, key=lambda path: -path.stat().st_mtime_ns):
        keys = json.loads(path.read_bytes())
        if name(keys) == path.stem:
            batches[path.stem] = keys
            for key in keys:
                del waiting[key]
    return batches | {name(keys): keys for keys in chunks(list(waiting), RUNS_A_BATCH)}


def remember(output: Path, batches: dict[str, list[str]]) -> None:
    for name, keys in batches.items():
        write_text(_folder(output) / f"{name}.json", json.dumps(keys))
