"""Average one image in the atlas' regions."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from hmmfmri.archive import write_archive
from hmmfmri.errors import InputError
from hmmfmri.inputs.naming import without_folders
from hmmfmri.store.layout import Layout
from hmmfmri.store.manifest import Manifest, Run

if TYPE_CHECKING:
    from hmmfmri.config import Settings
    from hmmfmri.inputs.images.atlas import Atlas


def parcellate(settings: "Settings", manifest: Manifest, run: Run) -> None:
    """Write a run's raw region means, or the reason why there are none."""
    from hmmfmri.images import parcellate_image

    assert manifest.atlas_file is not None
    reason, arrays = "", {}
    if not run.problem:
        atlas = _atlas(manifest.atlas_file, manifest.atlas_file.stat().st_mtime_ns)
        try:
            arrays = parcellate_image(settings.input / run.source, atlas, run.mask)._asdict()
        except InputError as error:
            reason = without_folders(str(error), settings, run, manifest.atlas_file)
    write_archive(Layout(settings.output).parcellated(run.key), {"reason": reason}, arrays)


@lru_cache(maxsize=1)
def _atlas(path: Path, _modified: int) -> "Atlas":
    from hmmfmri.inputs.images.atlas import read_atlas

    return read_atlas(path)
