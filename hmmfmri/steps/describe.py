"""Name the regions' networks and the states, and write the states' maps as images."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri.analysis.metrics import UNIT
from hmmfmri.config import Settings
from hmmfmri.files import atomic
from hmmfmri.results.fit import FitResults
from hmmfmri.results.folder import Results
from hmmfmri.store.derivatives import write_table
from hmmfmri.store.layout import Fit
from hmmfmri.store.manifest import Manifest


def _write_image(stem: Path, image: Any) -> None:
    extension = ".nii.gz" if image.ndim > 2 else ".dscalar.nii"
    with atomic(stem.with_name(stem.name + extension)) as scratch:
        image.to_filename(scratch)


def _names(result: FitResults) -> pd.DataFrame:
    character = result.character
    own = {"state": range(1, result.fit.k + 1), "name": result.names, "kind": character.kinds}
    columns = [f"{name} network" if name in own else name for name in character.networks]
    return pd.DataFrame(own).join(pd.DataFrame(character.profiles, columns=columns))


def _write_subject_maps(result: FitResults) -> None:
    results = result.results
    with result.arrays("subject_parameters.npz") as saved:
        units, regions = np.column_stack([saved[name] for name in UNIT]), list(saved["regions"])
        for (subject, session, task), means in zip(units, saved["means"], strict=True):
            key = subject + f"_ses-{session}" * bool(session) + f"_task-{task}" * bool(task)
            image = results.anatomy.image(means, regions, result.names)
            _write_image(results.layout.subject_maps(key, result.fit), image)


def describe(settings: Settings, manifest: Manifest, fits: list[Fit]) -> None:
    """Write `regions.tsv`, and each model's `state_names.tsv` and its maps as an image."""
    results = Results.planned(settings, manifest, fits)
    write_table(results.layout.group / "regions.tsv", results.locate_regions())
    for result in results.models:
        write_table(result.folder / "state_names.tsv", _names(result))
        if results.anatomy.atlas:
            _write_image(result.folder / "maps", result.map_image())
            if settings.subject_maps:
                _write_subject_maps(result)
