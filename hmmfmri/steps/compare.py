"""The group tests."""

from collections import Counter

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.design import Comparison, design_comparison
from hmmfmri.analysis.comparison.inference import Measured, run_tests, site_effects
from hmmfmri.analysis.comparison.study import Study
from hmmfmri.analysis.features import within_state_connectivity
from hmmfmri.analysis.metrics import UNIT, find_units
from hmmfmri.config import Settings
from hmmfmri.group.describe import name_states
from hmmfmri.group.subjects import decoded_scans, read_study, selected_study, unit_metrics
from hmmfmri.store.cohort import Cohort, Decoded
from hmmfmri.store.derivatives import write_json, write_table
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


def compare(settings: Settings, manifest: Manifest, fits: list[Fit]) -> None:
    """Write every model's tests and site effects, who was tested, and the design."""
    layout = Layout(settings.output)
    cohort = Cohort.open(layout)
    study = read_study(settings, cohort.runs)
    comparison = design_comparison(study)
    models = []
    unit_of_run = find_units(cohort.runs)[1]
    units = [np.flatnonzero(unit_of_run == unit) for unit in range(len(study.units))]
    for fit in fits:
        with np.load(layout.fit_work(fit) / "surrogate_metrics.npz") as saved:
            surrogates = saved["values"]
        scans = decoded_scans(layout, cohort, fit)
        connectivity = within_state_connectivity(scans, units) if comparison.contrasts else None
        models.append(Measured(fit.k, unit_metrics(layout, cohort, fit), surrogates, connectivity))
    tables = run_tests(comparison.contrasts, models, settings.draws, settings.seed)
    for fit, model, table in zip(fits, models, tables, strict=True):
        names = Decoded.open(layout, fit).state_names
        by_site = site_effects(comparison.contrasts, model)
        write_table(layout.results(fit) / "tests.tsv", name_states(table, names))
        write_table(layout.results(fit) / "site_effects.tsv", name_states(by_site, names))
    subjects = _subjects(selected_study(settings, manifest), study, comparison)
    write_table(layout.group / "subjects.tsv", subjects)
    write_json(layout.group / "design.json", _design(settings, subjects, comparison))


def _subjects(selected: Study, included: Study, comparison: Comparison) -> pd.DataFrame:
    table = selected.keys.assign(group=selected.groups, site=selected.sites)
    table = table.merge(included.keys.assign(reason=comparison.reasons), how="left", on=UNIT)
    reasons = table.pop("reason").fillna("no usable run")
    table = table.assign(tested=(reasons == "").astype(int), reason=reasons)
    return table.mask(table == "")


def _design(settings: Settings, subjects: pd.DataFrame, comparison: Comparison) -> dict:
    tested = subjects[subjects["tested"] == 1]
    sizes = Counter(tested.drop_duplicates(["participant_id", "group"])["group"].dropna())
    order = sorted(sizes, key=lambda group: (group != settings.control, group))
    return {
        "control": settings.control,
        "groups": {group: sizes[group] for group in order},
        "covariates": comparison.covariates,
        "site_column": settings.site_column,
        "sites": sorted(set(tested["site"].dropna())),
        "within": settings.within,
        "contrasts": list(dict.fromkeys(contrast.name for contrast in comparison.contrasts)),
        "draws": settings.draws,
        "notes": comparison.notes,
    }
