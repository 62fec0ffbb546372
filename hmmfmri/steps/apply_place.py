"""Place new subjects among a saved model's controls."""

import numpy as np
import pandas as pd

from hmmfmri.analysis.metrics import find_units, long_table
from hmmfmri.analysis.prediction.reference import Reference
from hmmfmri.config import Settings
from hmmfmri.group.describe import name_states
from hmmfmri.group.subjects import decoded_scans, runs_of, unit_metrics
from hmmfmri.store.cohort import Cohort, Decoded
from hmmfmri.store.derivatives import write_table
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


def apply_place(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write where each new subject lies among a saved model's controls, and their score."""
    layout = Layout(settings.output)
    cohort, results = Cohort.open(layout), layout.results(fit)
    saved = Reference.read(results / "reference.npz")
    units, values = find_units(cohort.runs)[0], unit_metrics(layout, cohort, fit)
    placed = saved.place_all(units, values)
    table = long_table(units, fit.k, value=values, percentile=placed[0], z=placed[1])
    names = Decoded.open(layout, fit).state_names
    write_table(results / "placement.tsv", name_states(table, names))
    if saved.classifier:
        _, features, linear = saved.classifier
        ids = np.unique(cohort.runs["participant_id"])
        tables = features.of(
            decoded_scans(layout, cohort, fit), runs_of(cohort.runs, ids), cohort.tr
        )
        scores = pd.DataFrame({"participant_id": ids, "score": linear.score(tables)})
        write_table(results / "scores.tsv", scores)
