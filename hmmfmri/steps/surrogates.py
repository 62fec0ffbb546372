"""Decode surrogate runs, which have each run's spectra and no states."""

from hmmfmri.analysis.metrics import find_units
from hmmfmri.config import Settings
from hmmfmri.models import evidence
from hmmfmri.saved import load
from hmmfmri.store.cohort import Cohort, write_arrays
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest

LARGE_COHORT = 50_000_000  # values
SURROGATES = (20, 10)  # for each run, up to that size and past it


def surrogates(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write `surrogate_metrics.npz`, which tells `compare` what static differences would give."""
    layout = Layout(settings.output)
    cohort, model = Cohort.open(layout), load(layout.results(fit) / "model.npz")
    count = SURROGATES[len(cohort.kept) * model.n_channels > LARGE_COHORT]
    units = find_units(cohort.runs)[1]
    values = evidence.surrogate_metrics(model, cohort.series, units, count, settings.seed)
    write_arrays(layout.fit_work(fit) / "surrogate_metrics.npz", {"values": values})
