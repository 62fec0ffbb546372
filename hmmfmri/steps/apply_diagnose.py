"""Check a saved model's states in new runs. It is never refitted."""

from hmmfmri.config import Settings
from hmmfmri.group.checking import OF_THE_MODEL, Findings, fit_checks
from hmmfmri.group.trained import Trained
from hmmfmri.models.records import MODELS
from hmmfmri.store.layout import Fit
from hmmfmri.store.manifest import Manifest


def apply_diagnose(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write `diagnostics.json`, with the training run's verdict."""
    trained = Trained.of(settings).diagnostics
    findings = Findings(settings, fit, {name: trained.get(name) for name in OF_THE_MODEL})
    findings.write(list(fit_checks(findings.values, MODELS[fit.model], findings.cohort.tr)))
