"""Decode the runs that a model was fitted to."""

from hmmfmri.config import Settings
from hmmfmri.group.decoding import write_states
from hmmfmri.group.labelling import HeldOut, frame_labels
from hmmfmri.saved import load
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.derivatives import write_json
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


def decode(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write the states. A supervised model decodes each run without having seen its labels."""
    layout = Layout(settings.output)
    cohort, model = Cohort.open(layout), load(layout.results(fit) / "model.npz")
    if not model.state_names:
        write_states(settings, manifest, model, cohort, model.decode_prepared(cohort.series))
        return
    held_out = HeldOut(model, cohort, frame_labels(settings, manifest, cohort))
    path = write_states(settings, manifest, model, cohort, held_out.decodings())
    write_json(layout.results(fit) / "validation.json", held_out.validation(path))
