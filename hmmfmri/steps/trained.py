"""What `apply` needs to know of a saved model before any job runs."""

from pathlib import Path
from typing import Any

from hmmfmri.archive import read_archive
from hmmfmri.bids.layout import Fit
from hmmfmri.bids.manifest import Manifest
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.signals.regions import check_same_atlas

# New data must be treated as the training data were. What describes the input, such as --tr and
# --timeseries, is left out: assuming it of other files could give a wrong result in silence.
_INHERITED = {
    *("atlas", "atlas_labels", "space", "denoise", "confounds", "fd_threshold", "max_mean_fd"),
    *("low_pass", "min_frames", "min_coverage", "global_signal", "standardise", "lags", "bins"),
    *("label_column", "baseline_label", "label_delay"),
}


def origin(settings: Settings, manifest: Manifest, fit: Fit) -> dict[str, Any]:
    """What a model records of the command that fitted it."""
    inherited = settings.model_dump(mode="json", include=_INHERITED)
    return {"k": fit.k, "atlas": manifest.atlas_name, "settings": inherited}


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


def read_description(model_dir: Path) -> dict[str, Any]:
    """The saved model's name, regions, TR and origin, without loading its estimator."""
    path = model_file(model_dir)
    description = read_archive(path)[0].get("prepared")
    if not isinstance(description, dict) or not description.get("origin"):
        raise InputError(
            f"{path} does not say which regions it models or how they were prepared; "
            "name a model that `hmmfmri run` wrote"
        )
    return description


def inherited_settings(model_dir: Path) -> dict[str, Any]:
    """The training command's settings that `apply` takes as its defaults."""
    description = read_description(model_dir)
    inherited = dict(description["origin"]["settings"])
    for name in ("atlas", "atlas_labels"):
        value = inherited[name]
        if value and Path(value).is_absolute() and not Path(value).exists():
            inherited[name] = None  # The model was moved; the regions are still checked.
    inherited |= {"model": [description["name"]], "states": [description["origin"]["k"]]}
    return {name: value for name, value in inherited.items() if value is not None}


def saved_fit(settings: Settings, manifest: Manifest, model_dir: Path) -> Fit:
    """The saved model's name and size, once it is known to suit the new data."""
    from hmmfmri.saved import load

    path, description = model_file(model_dir), read_description(model_dir)
    model = load(path)
    trained = description["origin"]["settings"]
    for name in ("standardise", "global_signal"):
        if getattr(settings, name) != trained[name]:
            option = f"--{name.replace('_', '-')}"
            raise InputError(
                f"{path} was fitted with {option} {trained[name]}, and cannot decode data "
                f"prepared with {option} {getattr(settings, name)}; leave that option out"
            )
    atlas = description["origin"]["atlas"]
    if atlas and manifest.atlas_name and atlas.lower() != manifest.atlas_name.lower():
        raise InputError(
            f"{path} was fitted with atlas {atlas}, but the data's atlas is "
            f"{manifest.atlas_name}; give the model's atlas with --atlas"
        )
    try:
        check_same_atlas(manifest.regions, model.atlas_regions)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Fit(model.name, model.n_states)
