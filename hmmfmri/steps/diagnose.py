"""Say how far one model's states can be trusted."""

from hmmfmri.analysis.diagnostics.checks import accuracy
from hmmfmri.analysis.diagnostics.verdict import verdict
from hmmfmri.config import Settings
from hmmfmri.group.checking import Findings, fit_checks
from hmmfmri.models.records import MODELS
from hmmfmri.store.derivatives import read_json
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


def diagnose(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write `diagnostics.json`: the verdict, a sentence for each check, and the figures."""
    layout, record = Layout(settings.output), MODELS[fit.model]
    refits = read_json(layout.fit_work(fit) / "refits.json")
    refits.pop("by_subject", None)
    findings = Findings(settings, fit, refits)
    checks = list(fit_checks(findings.values, record, findings.cohort.tr))
    if record.supervised:
        validation = read_json(layout.results(fit) / "validation.json")
        checks.insert(0, accuracy(validation["balanced_accuracy"], validation["chance"]))
    findings.values["verdict"], findings.values["advice"] = verdict(checks)
    findings.write(checks)
