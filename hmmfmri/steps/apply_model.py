"""Copy a saved model, with what belongs to it, so that this output can be applied in turn."""

from hmmfmri.config import Settings
from hmmfmri.files import copy_file
from hmmfmri.group.trained import Trained, saved_files
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


def apply_model(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write `model.npz`, `reference.npz` and the atlas."""
    folder = Trained.of(settings).folder
    for name in saved_files(folder):
        copy_file(folder / name, Layout(settings.output).results(fit) / name)
