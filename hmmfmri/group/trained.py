"""What `apply` needs to know of a saved model before any job runs."""

from pathlib import Path
from typing import Any

from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.saved import load
from hmmfmri.signals.regions import check_same_atlas, region_centres, same_places
from hmmfmri.store.layout import Fit
from hmmfmri.store.manifest import Manifest

# New data must be treated as the training data were. What describes the input, such as --tr and
# --timeseries, is left out: assuming it of other files could give a wrong result in silence.
_INHERITED = {
    *("atlas", "atlas_labels", "space", "denoise", "confounds", "fd_threshold", "max_mean_fd"),
    *("low_pass", "min_frames", "min_coverage", "global_signal", "standardise", "lags", "bins"),
    *("components", "covariance_type", "zero_mean", "duration", "restarts", "setup"),
    *("label_column", "baseline_label", "label_delay"),
}


def _centres(manifest: Manifest) -> dict[str, list[float]]:
    """Where each region lies, in millimetres. Empty without a label volume."""
    if manifest.atlas_path is None:
        return {}
    from hmmfmri.inputs.images.atlas import read_atlas

    atlas = read_atlas(manifest.atlas_path)
    centres = region_centres(atlas.regions, atlas.geometry).round(1).tolist()
    places = dict(zip(atlas.labels, centres, strict=True))
    labels = dict(zip(manifest.regions, manifest.atlas_labels, strict=True))
    return {name: places[label] for name, label in labels.items() if label in places}


def origin(settings: Settings, manifest: Manifest) -> dict[str, Any]:
    """What a model records of the command that fitted it."""
    inherited = settings.model_dump(mode="json", include=_INHERITED)
    return {"atlas": manifest.atlas_name, "centres": _centres(manifest), "settings": inherited}


def model_file(model_dir: Path) -> Path:
    """The model in MODEL_DIR."""
    path = model_dir / "model.npz"
    if path.is_file():
        return path
    found = [*model_dir.glob("model-*/model.npz"), *model_dir.glob("group/model-*/model.npz")]
    found += [model_dir] if model_dir.is_file() else []
    choices = " or ".join(sorted(str(file.parent) for file in found))
    raise InputError(
        f"{model_dir} is not a folder that holds a model.npz; "
        f"name {choices or 'a folder such as OUTPUT/group/model-cpd_k-6'}"
    )


def read_model(model_dir: Path) -> PreparedModel:
    """The saved model, which has to be one that the pipeline wrote."""
    path = model_file(model_dir)
    model = load(path)
    if not isinstance(model, PreparedModel) or not model.origin or model.group is None:
        raise InputError(
            f"{path} does not say which regions it models or how they were prepared; "
            "name a model that `hmmfmri run` wrote"
        )
    return model


def inherited_settings(model_dir: Path) -> dict[str, Any]:
    """The training command's settings that `apply` takes as its defaults."""
    model = read_model(model_dir)
    inherited = {name: model.origin["settings"].get(name) for name in sorted(_INHERITED)}
    for name in ("atlas", "atlas_labels"):
        value = inherited[name]
        if value and Path(value).is_absolute() and not Path(value).exists():
            inherited[name] = None  # The model was moved; the regions are still checked.
    inherited |= {"model": [model.name], "states": [model.n_states]}
    return {name: value for name, value in inherited.items() if value is not None}


def _check_atlas(model: PreparedModel, manifest: Manifest) -> None:
    """Names can agree by accident, as numbers do, so compare the regions' places where known."""
    name, centres = model.origin["atlas"], model.origin["centres"]
    check_same_atlas(manifest.regions, model.atlas_regions)
    if centres and manifest.atlas_path:
        if not same_places(centres, _centres(manifest)):
            raise InputError(
                f"the regions of {manifest.atlas_path} lie elsewhere than those of the model's "
                f"atlas ({name}); give that one with --atlas"
            )
    elif name and manifest.atlas_name and name.lower() != manifest.atlas_name.lower():
        raise InputError(
            f"the model's atlas is {name}, but the data's is {manifest.atlas_name}; "
            "give the model's with --atlas"
        )


def saved_fit(settings: Settings, manifest: Manifest, model_dir: Path) -> Fit:
    """The saved model's name and size, once it is known to suit the new data."""
    path, model = model_file(model_dir), read_model(model_dir)
    trained = model.origin["settings"]
    for name in ("standardise", "global_signal"):
        if getattr(settings, name) != trained[name]:
            option = f"--{name.replace('_', '-')}"
            raise InputError(
                f"{path} was fitted with {option} {trained[name]}, and cannot decode data "
                f"prepared with {option} {getattr(settings, name)}; leave that option out"
            )
    try:
        _check_atlas(model, manifest)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Fit(model.name, model.n_states)
