"""Decode new runs with a saved model."""

from hmmfmri.config import Settings
from hmmfmri.group.decoding import write_states
from hmmfmri.saved import load
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


def apply_decode(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write the states."""
    layout = Layout(settings.output)
    cohort, model = Cohort.open(layout), load(layout.results(fit) / "model.npz")
    write_states(settings, manifest, model, cohort, model.decode_prepared(cohort.series))
