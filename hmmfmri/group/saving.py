"""What a fit records of its origin, so that `apply` can treat new scans alike on any machine."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from hmmfmri import rules
from hmmfmri.config import Settings
from hmmfmri.files import copy_file
from hmmfmri.inputs.images.atlas import read_atlas
from hmmfmri.inputs.images.labels import labels_beside
from hmmfmri.inputs.recipe import Recipe
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.models.records import MODELS
from hmmfmri.signals.regions import region_centres
from hmmfmri.store.layout import ATLAS_FOLDER
from hmmfmri.store.manifest import Manifest

# New data must be treated as the training data were. What describes the input, such as --tr and
# --timeseries, is left out: assuming it of other files could give a wrong result in silence.
_PREPARATION = (*rules.CLEAN.settings, "standardise")


def centres(manifest: Manifest) -> dict[str, list[float]]:
    """Where each region lies, in millimetres. Empty without a label volume."""
    if manifest.atlas_path is None:
        return {}
    atlas = read_atlas(manifest.atlas_path)
    middles = region_centres(atlas.regions, atlas.geometry).round(1).tolist()
    places = dict(zip(atlas.labels, middles, strict=False))  # a map may be strongest nowhere
    labels = dict(zip(manifest.regions, manifest.atlas_labels, strict=True))
    return {
        name: places[label]
        for name, label in labels.items()
        if np.isfinite(places.get(label, np.nan)).all()
    }


def denoising(settings: Settings, manifest: Manifest) -> dict[str, Any]:
    """What shapes a run's series, with the defaults filled in."""
    recipe = Recipe.of(settings, manifest.denoise)
    return {
        "input": "images" if manifest.runs[0].is_image else "tables",
        "denoise": recipe.strategy,
        "confounds": sorted(recipe.named),
        "fd_threshold": recipe.fd_threshold,
        "high_pass": recipe.high_pass,
        "low_pass": recipe.low_pass,
    }


def origin(settings: Settings, manifest: Manifest, model: PreparedModel) -> dict[str, Any]:
    """What a model records of the command that fitted it. Its `id` ties its other files to it."""
    assert model.group is not None
    record = MODELS[model.name]
    names = {*_PREPARATION, *rules.FITTING, *record.settings, *rules.LABELLING * record.supervised}
    digest = hashlib.sha256()
    for part in model.group:
        digest.update(np.ascontiguousarray(part).data)
    return {
        "id": digest.hexdigest()[:16],
        "atlas": manifest.atlas_name,
        "centres": centres(manifest),
        "denoising": denoising(settings, manifest),
        "settings": settings.model_dump(mode="json", include=names),
    }


def atlas_files(settings: Settings) -> dict[str, Path]:
    """The user's own atlas and labels, by their settings; "beside" is a table found by its name."""
    files = {"atlas_labels": settings.atlas_labels}
    if settings.atlas and (atlas := Path(settings.atlas)).is_absolute():
        files |= {"atlas": atlas, "beside": None if settings.atlas_labels else labels_beside(atlas)}
    return {name: path for name, path in files.items() if path}


def save_defaults(settings: Settings, folder: Path) -> dict[str, Any]:
    """Copy the atlas to a model's folder, and return the settings that no fit depends on."""
    defaults = settings.model_dump(include={"atlas", "space", "label_column"})
    for name, path in atlas_files(settings).items():
        defaults[name] = f"{ATLAS_FOLDER}/{path.name}"
        copy_file(path, folder / defaults[name])
    defaults.pop("beside", None)
    return defaults
