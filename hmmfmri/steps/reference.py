"""Save with a model what `apply` needs: the controls, the classifier and the atlas."""

from hmmfmri.analysis.features import StateFeatures
from hmmfmri.analysis.prediction.classifier import fit_linear
from hmmfmri.analysis.prediction.reference import Classifier, Reference
from hmmfmri.config import Settings
from hmmfmri.group.saving import save_defaults
from hmmfmri.group.subjects import Labelled, decoded_scans, read_study, runs_of, unit_metrics
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.derivatives import read_json
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


def reference(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write the controls' metrics and, with --predict, a classifier fitted on every subject."""
    layout = Layout(settings.output)
    cohort = Cohort.open(layout)
    study = read_study(settings, cohort.runs)
    classifier = None
    if settings.predict:
        ids, _, labels = Labelled.of(study)
        scans = decoded_scans(layout, cohort, fit)
        features = StateFeatures.fit(scans)
        tables = features.of(scans, runs_of(cohort.runs, ids), cohort.tr)
        linear = fit_linear(tables, labels.patient, labels.inner_folds(settings.seed))
        classifier = Classifier(cohort.regions, features, linear)
    controls = study.groups == (settings.control or "")
    sessions, tasks = study.keys.loc[controls, ["session", "task"]].to_numpy(str).T
    values = unit_metrics(layout, cohort, fit)[controls]
    model_id = read_json(layout.fit_work(fit) / "account.json")["model_id"]
    defaults = save_defaults(settings, layout.results(fit))
    saved = Reference(
        settings.control, fit.k, values, sessions, tasks, classifier, model_id, defaults
    )
    saved.write(layout.results(fit) / "reference.npz")
