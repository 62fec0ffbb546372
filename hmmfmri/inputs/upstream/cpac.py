"""C-PAC: `.1D` tables, from which `Censor: Kill` deletes frames without a trace."""

import json
from dataclasses import replace
from pathlib import Path

from hmmfmri.inputs.discovery.companions import Companions, Sidecar
from hmmfmri.inputs.discovery.folders import File
from hmmfmri.inputs.tables.confounds import Confounds
from hmmfmri.inputs.tables.text import is_number, read_rows
from hmmfmri.inputs.upstream.base import Facts, Tool
from hmmfmri.store.manifest import Run


class Cpac(Tool):
    name = "C-PAC"

    def made(self, file: File, nearby: Companions) -> bool:
        is_named = file.extension == ".1d" and file.entities.get("desc") == "Mean"
        return is_named or "reg" in file.entities

    def facts(self, file: File, nearby: Companions, sidecar: Sidecar) -> Facts:
        """Its table of FD has every frame, so a shorter series shows that some were deleted."""
        motion = nearby.beside(file, "motion", "FDPower", ".1d")
        stated = json.dumps([value for value, _ in sidecar.values.values()]).casefold()
        scrubbed = int('"method": "kill"' in stated)
        return {"confounds": motion or nearby.confounds(file), "scrubbed": scrubbed}

    def problems(self, runs: list[Run]) -> list[str]:
        fault = (
            "C-PAC may have deleted frames from {}, and nothing says where. Use tables made "
            "without `Censor: Kill`, with --fd-threshold."
        )
        return [fault.format(run.source) * bool(run.scrubbed and not run.confounds) for run in runs]

    def confounds(self, path: str | Path, named: list[str]) -> Confounds:
        if not str(path).lower().endswith(".1d"):
            return super().confounds(path, named)
        rows = read_rows(path)
        rows = rows.take([row for row in range(len(rows.rows)) if is_number(rows.cells(row)[0])])
        titled = replace(rows, rows=["framewise_displacement", *rows.rows], lines=[0, *rows.lines])
        return Confounds(path, named, titled)
