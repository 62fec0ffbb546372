"""The subjects and their metrics, as the comparison, the prediction and the reference read them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.design import design_comparison
from hmmfmri.analysis.comparison.study import Study, describe_units, family_numbers
from hmmfmri.analysis.features import Scans
from hmmfmri.analysis.metrics import CONDITION_OCCUPANCY, count, find_units, measure, pool
from hmmfmri.analysis.prediction.folds import Diagnoses
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.inputs.tables.participants import participants_file, read_participants, subject_values
from hmmfmri.store.cohort import Cohort, Decoded
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


def read_study(settings: Settings, runs: pd.DataFrame) -> Study:
    """The study of the units that `runs` make up."""
    units = describe_units(runs)
    table = read_participants(settings)
    return Study(
        units,
        units[[]] if table is None else subject_values(table, units),
        settings.group_column,
        settings.control,
        tuple(settings.covariates),
        settings.site_column,
        settings.fd_column,
        tuple(settings.test),
        settings.within,
        settings.crossed,
        settings.family_column,
        str(participants_file(settings)),
    )


def selected_study(settings: Settings, manifest: Manifest) -> Study:
    """The study of every selected run, before anything is known of its frames."""
    runs = pd.DataFrame([vars(run) for run in manifest.runs])
    return read_study(settings, runs.assign(n_frames=1, n_frames_kept=1, mean_fd=np.nan, tr=1))


def unit_metrics(layout: Layout, cohort: Cohort, fit: Fit) -> np.ndarray:
    """Units x measures, free of the rounding in metrics.tsv."""
    runs = zip(cohort.split(Decoded.open(layout, fit).path), cohort.split(cohort.kept), strict=True)
    counts = [count(path, kept, fit.k) for path, kept in runs]
    return measure(pool(counts, find_units(cohort.runs)[1]), cohort.tr)


def decoded_scans(layout: Layout, cohort: Cohort, fit: Fit) -> Scans:
    decoded = Decoded.open(layout, fit)
    return Scans(cohort.series, cohort.split(decoded.posteriors), cohort.split(decoded.path))


def runs_of(runs: pd.DataFrame, participant_ids: np.ndarray) -> list[np.ndarray]:
    """For each of the subjects, the numbers of their runs."""
    numbers = runs.groupby("participant_id").indices
    return [np.asarray(numbers[participant_id]) for participant_id in participant_ids]


class Labelled(NamedTuple):
    """The subjects that a classifier can learn from: those of one known group and site."""

    ids: np.ndarray
    groups: np.ndarray
    labels: Diagnoses

    @classmethod
    def of(cls, study: Study) -> "Labelled":
        table = study.keys.assign(group=study.groups, site=study.sites, family=study.families)
        known = (table["group"] != "") & ((table["site"] != "") | (study.site_column is None))
        table = table[known].drop_duplicates(["participant_id", "group"])
        table = table.drop_duplicates("participant_id", keep=False)
        ids, groups, sites = table[["participant_id", "group", "site"]].to_numpy(str).T
        return cls(
            ids, groups, Diagnoses(groups != study.control, sites, table["family"].to_numpy())
        )


def _check_outputs(settings: Settings, manifest: Manifest) -> None:
    if settings.subject_maps and not (settings.atlas or manifest.atlas_file):
        raise InputError("--subject-maps needs --atlas, which says where the regions lie.")
    if CONDITION_OCCUPANCY in settings.outcomes and not any(run.events for run in manifest.runs):
        raise InputError(f"--outcomes {CONDITION_OCCUPANCY} needs events, and no run has any.")


def run_families(settings: Settings, runs: pd.DataFrame) -> np.ndarray:
    """A number from 0 for each run, which a subject's runs share, and so do their relatives'."""
    names = np.full(len(runs), "")
    if column := settings.family_column:
        table = read_participants(settings, [column])
        assert table is not None
        names = subject_values(table, runs)[column].fillna("").to_numpy(str)
    return family_numbers(runs["participant_id"], names)


def check_design(settings: Settings, manifest: Manifest) -> None:
    """Raise InputError for each fault of the comparison that can be known before any job."""
    study = selected_study(settings, manifest)
    study.check()
    design_comparison(study)
    _check_outputs(settings, manifest)
    if settings.predict:
        Labelled.of(study).labels.folds(settings.seed)
