"""A saved model's folder, and whether it suits what `apply` was given."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from hmmfmri.analysis.prediction.reference import Reference
from hmmfmri.config import ABOUT, LABELS, MODELS, Settings, flag, validate
from hmmfmri.errors import InputError
from hmmfmri.group.saving import centres, denoising
from hmmfmri.inputs.images.named_atlas import names_a_file
from hmmfmri.inputs.recipe import default_strategy
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.saved import load
from hmmfmri.signals.regions import check_same_atlas, same_places
from hmmfmri.signals.resample import same_rate
from hmmfmri.store.derivatives import read_json
from hmmfmri.store.layout import ATLAS_FOLDER, Fit
from hmmfmri.store.manifest import Manifest

_STILL_READ = ("seed", "label_column")  # of the settings of models and labels


def saved_files(folder: Path) -> list[Path]:
    """The files that travel with a model, relative to its folder."""
    paths = [folder / "model.npz", folder / "reference.npz", *folder.glob(f"{ATLAS_FOLDER}/[!.]*")]
    return sorted(path.relative_to(folder) for path in paths if path.is_file())


def _model_file(model_dir: Path) -> Path:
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


def _read_model(model_dir: Path) -> PreparedModel:
    """The saved model, which has to be one that the pipeline wrote."""
    path = _model_file(model_dir)
    model = load(path)
    if not isinstance(model, PreparedModel) or not model.origin or model.group is None:
        raise InputError(
            f"{path} does not say which regions it models or how they were prepared; "
            "name a model that `hmmfmri run` wrote"
        )
    return model


def _read_diagnostics(path: Path) -> dict[str, Any]:
    try:
        return dict(read_json(path)) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged; copy it again, or remove it") from error


def _check_atlas(model: PreparedModel, manifest: Manifest) -> None:
    """Names can agree by accident, as numbers do, so compare the regions' places where known."""
    name, places = model.origin["atlas"], model.origin["centres"]
    check_same_atlas(manifest.regions, model.atlas_regions)
    if places and manifest.atlas_path:
        if not same_places(places, centres(manifest)):
            raise InputError(
                f"the regions of {manifest.atlas_path} lie elsewhere than those of the model's "
                f"atlas ({name}); give that one with --atlas"
            )
    elif name and manifest.atlas_name and name.lower() != manifest.atlas_name.lower():
        raise InputError(
            f"the model's atlas is {name}, but the data's is {manifest.atlas_name}; "
            "give the model's with --atlas"
        )


@dataclass(frozen=True)
class Trained:
    """The files of one fit. Only the model has to be there."""

    folder: Path
    model: PreparedModel
    reference: Reference | None
    diagnostics: dict[str, Any]

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Read MODEL_DIR, and refuse files that come from different fits."""
        folder = settings.model_dir
        assert folder is not None
        model, path = _read_model(folder), folder / "reference.npz"
        reference = Reference.read(path) if path.exists() else None
        diagnostics, own = _read_diagnostics(folder / "diagnostics.json"), model.origin.get("id")
        is_foreign = {
            "reference.npz": reference
            and (
                (reference.model_id, reference.n_states) != (own, model.n_states)
                or (reference.classifier and reference.classifier.regions != model.regions)
            ),
            "diagnostics.json": diagnostics and diagnostics.get("model_id") != own,
        }
        for name in filter(is_foreign.get, is_foreign):
            raise InputError(
                f"{folder / name} comes from another fit than the model.npz beside it. Copy the "
                "whole folder again from the output of one run."
            )
        return cls(folder, model, reference, diagnostics)

    @property
    def fit(self) -> Fit:
        return Fit(self.model.name, self.model.n_states)

    def settings(self, given: dict[str, Any]) -> Settings:
        """The given values, over the training command's."""
        values = self.model.origin["settings"] | (self.reference.defaults if self.reference else {})
        # Models of earlier formats were fitted with every spike left in.
        values = {"keep_spikes": True} | values
        values |= {"model": [self.fit.model], "states": [self.fit.k], "seed": None}
        for name in ("atlas", "atlas_labels"):
            if values.get(name) and names_a_file(values[name]):
                # Without the file, the regions are still checked.
                path = self.folder / values[name]
                values[name] = str(path) if path.exists() else None
        kept = {name: value for name, value in values.items() if value is not None}
        return validate(kept | given)

    def check_data(self, settings: Settings, manifest: Manifest) -> None:
        """Refuse data that the model cannot decode."""
        path, model = self.folder / "model.npz", self.model
        fixed = {name: model.origin["settings"][name] for name in ("standardise", "global_signal")}
        if settings.target_tr and not same_rate(settings.target_tr, model.tr):
            fixed["target_tr"] = model.tr
        for name, value in fixed.items():
            if getattr(settings, name) != value:
                raise InputError(
                    f"{path} was fitted with {flag(name)} {value}, and cannot decode data prepared "
                    f"with {flag(name)} {getattr(settings, name)}; leave that option out"
                )
        try:
            _check_atlas(model, manifest)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def _as_trained(self, settings: Settings) -> Settings:
        return self.settings({"input": settings.input, "output": settings.output})

    def unused_settings(self, settings: Settings) -> str:
        """A note on the given settings that only a fit would read, if there are any."""
        own = self._as_trained(settings)
        names = [name for name in ABOUT if ABOUT[name].topic in (MODELS, LABELS)]
        unused = [
            flag(name)
            for name in names
            if name not in _STILL_READ and getattr(settings, name) != getattr(own, name)
        ]
        note = f"A saved model is applied as it is, so these are not used: {', '.join(unused)}."
        return note if unused else ""

    def why_not_placed(self, settings: Settings, manifest: Manifest) -> str:
        """A note, unless the new subjects can be held against the training controls."""
        if self.reference is None:
            return "No subject is placed or scored, as the model's folder has no reference.npz."
        now, trained = denoising(settings, manifest), self.model.origin.get("denoising")
        if trained is None:  # Format 1 has the settings as they were typed.
            own = self._as_trained(settings)
            strategy = own.denoise or default_strategy(manifest.runs[0].is_image)
            trained = denoising(own, replace(manifest, denoise=strategy))
        differences = [
            f"{flag(name)} is {_shown(value)}, and was {_shown(trained.get(name))}"
            for name, value in now.items()
            if trained.get(name) != value
        ]
        if not differences:
            return ""
        return (
            "No subject is placed or scored, as the training controls were denoised otherwise: "
            f"{'; '.join(differences)}."
        )


def _shown(value: Any) -> str:
    return (
        " ".join(value)
        if value and isinstance(value, list)
        else "unset"
        if value in (None, [])
        else str(value)
    )
