"""The tests of the states' metrics and timing."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.descriptives import demographics, descriptives, scatter
from hmmfmri.analysis.comparison.design import Comparison, design_comparison
from hmmfmri.analysis.comparison.inference import Measured, run_tests, site_effects
from hmmfmri.analysis.comparison.lengths import common_length, in_stretches
from hmmfmri.analysis.comparison.study import FRAMES, Study
from hmmfmri.analysis.comparison.terms import name_of
from hmmfmri.analysis.features import within_state_connectivity
from hmmfmri.analysis.metrics import UNIT, find_units, measure_names
from hmmfmri.config import Settings
from hmmfmri.group.describe import name_states
from hmmfmri.group.subjects import decoded_scans, read_study, selected_study, unit_metrics
from hmmfmri.group.timing import Tested, Timing, corrected
from hmmfmri.store.cohort import Cohort, Decoded
from hmmfmri.store.derivatives import write_json, write_table
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


@dataclass
class _Measurer:
    layout: Layout
    cohort: Cohort
    is_tested: bool
    length: int | None  # of the stretches that metrics are taken from, if not from whole scans

    def measure(self, fit: Fit, *extras: Tested) -> Measured:
        layout, cohort = self.layout, self.cohort
        unit_of_run = find_units(cohort.runs)[1]
        units = [np.flatnonzero(unit_of_run == unit) for unit in range(unit_of_run.max() + 1)]
        with np.load(layout.fit_work(fit) / "surrogate_metrics.npz") as saved:
            surrogates = saved["values"]
        scans, kept = decoded_scans(layout, cohort, fit), cohort.split(cohort.kept)
        values = whole = unit_metrics(layout, cohort, fit)
        if length := self.length:
            own = ((scans.take(runs).paths, [kept[run] for run in runs]) for runs in units)
            values = np.array([in_stretches(*each, fit.k, cohort.tr, length) for each in own])
        names = pd.concat(
            [measure_names(fit.k), *(each.names for each in extras)], ignore_index=True
        )
        return Measured(
            names.astype({"state": "Int64"}),
            np.hstack([values, *(each.values for each in extras)]),
            surrogates,
            within_state_connectivity(scans, units) if self.is_tested else None,
            whole,
        )


def compare(settings: Settings, manifest: Manifest, fits: list[Fit]) -> None:
    """Write every model's tests and descriptives, who was tested, and the design."""
    layout = Layout(settings.output)
    cohort = Cohort.open(layout)
    study = read_study(settings, cohort.runs)
    comparison, timing = design_comparison(study), Timing(settings, manifest, cohort, study)
    contrasts, drawing = comparison.contrasts, (settings.draws, settings.seed)
    length = common_length(contrasts, study.units[FRAMES].to_numpy())
    measurer = _Measurer(layout, cohort, bool(contrasts), length)
    decoded = [(Decoded.open(layout, fit).path, fit.k) for fit in fits]
    conditions = [timing.conditions(*each) for each in decoded]
    synchrony = [timing.synchrony(*each) for each in decoded]
    models = list(map(measurer.measure, fits, conditions, synchrony))
    tables = {
        "tests": run_tests(contrasts, models, *drawing, settings.outcomes),
        "site_effects": [site_effects(contrasts, model, *drawing) for model in models],
        "descriptives": [
            descriptives(study, _as_written(study, *each))
            for each in zip(models, synchrony, strict=True)
        ],
        "scatter": [scatter(study, contrasts, model) for model in models],
        "conditions": corrected(conditions),
        "synchrony": corrected(synchrony),
        "state_shares": [timing.shares(*each) for each in decoded],
    }
    for place, fit in enumerate(fits):
        names = Decoded.open(layout, fit).state_names
        for name, each in tables.items():
            write_table(layout.results(fit) / f"{name}.tsv", name_states(each[place], names))
    subjects = _subjects(selected_study(settings, manifest), study, comparison)
    design = _design(settings, subjects, comparison)
    design["stretch_seconds"] = length and length * cohort.tr
    if length:
        design["notes"].append(
            "Scan length differs with what is tested, and short scans have lower entropy and "
            f"durations. Those and the transitions are tested on stretches of {length} frames."
        )
    write_table(layout.group / "subjects.tsv", subjects)
    write_table(layout.group / "demographics.tsv", demographics(study))
    write_json(layout.group / "design.json", design)


def _as_written(study: Study, model: Measured, synchrony: Tested) -> Measured:
    """The measures as `metrics.tsv` and `synchrony.tsv` have them, where the tests took others."""
    assert model.whole is not None
    values = model.values.copy()
    values[:, : model.whole.shape[1]] = model.whole
    own = study.keys.merge(synchrony.table, how="left", on=UNIT)["synchrony"]
    values[:, -1] = own if np.isfinite(values[:, -1]).any() else np.nan
    return model._replace(values=values)


def _subjects(selected: Study, included: Study, comparison: Comparison) -> pd.DataFrame:
    table = selected.keys.assign(group=selected.groups, site=selected.sites)
    table = table.merge(included.keys.assign(reason=comparison.reasons), how="left", on=UNIT)
    reasons = table.pop("reason").fillna("no usable run")
    table = table.assign(tested=(reasons == "").astype(int), reason=reasons)
    motion = included.keys.assign(mean_fd=included.motion)
    return table.merge(motion, how="left", on=UNIT).replace("", None)


def _design(settings: Settings, subjects: pd.DataFrame, comparison: Comparison) -> dict:
    tested = subjects[subjects["tested"] == 1]
    sizes = Counter(tested.drop_duplicates(["participant_id", "group"])["group"].dropna())
    order = sorted(sizes, key=lambda group: (group != settings.control, group))
    terms = [each.terms for each in comparison.contrasts]
    terms += [each.omnibus for each in comparison.contrasts if each.omnibus]
    named = {name_of(parts): parts for parts in terms}
    return {
        "control": settings.control,
        "groups": {group: sizes[group] for group in order},
        "covariates": comparison.covariates,
        "site_column": settings.site_column,
        "sites": sorted(set(tested["site"].dropna())),
        "within": settings.within,
        "contrasts": list(named),
        "terms": named,
        "draws": settings.draws,
        "notes": comparison.notes,
    }
