"""Compare each model's numbers of states, and recommend one: `selection.tsv`."""

import numpy as np
import pandas as pd

from hmmfmri.analysis.diagnostics.selection import recommend
from hmmfmri.analysis.diagnostics.verdict import DISTINCT, has_too_many_states
from hmmfmri.config import Settings
from hmmfmri.models.records import MODELS
from hmmfmri.store.derivatives import read_json, write_table
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest

_COLUMNS = {
    "held_out_log_likelihood": "held_out_log_likelihood",
    "standard_error": "held_out_log_likelihood_error",
    "split_half_agreement": "split_half_agreement",
    **{name: name for name in ("surrogate_gain", "surrogate_gain_error", "setup", "verdict")},
}
_FEWEST_STATES = 2


def _recommended(layout: Layout, diagnostics: dict[Fit, dict]) -> Fit | None:
    """One of a model's fits with the best verdict, unless their checks ask for fewer states."""
    sound = [fit for fit in sorted(diagnostics) if not has_too_many_states(diagnostics[fit])]
    if not sound:
        return None
    sound = [fit for fit in sound if diagnostics[fit]["verdict"] == DISTINCT] or sound
    scores = [read_json(layout.fit_work(fit) / "refits.json")["by_subject"] for fit in sound]
    sums, frames = np.array([each["gain"] for each in scores]), np.array(scores[0]["frames"])
    agreement = np.array([diagnostics[fit]["split_half_agreement"] for fit in sound])
    return sound[recommend(np.array([fit.k for fit in sound]), sums, frames, agreement)]


def select(settings: Settings, manifest: Manifest, fits: list[Fit]) -> None:
    """Write `selection.tsv`. A supervised model has no choice to make, and no rows."""
    layout = Layout(settings.output)
    models: dict[str, dict[Fit, dict]] = {}
    for fit in fits:
        if not MODELS[fit.model].supervised:
            file = layout.results(fit) / "diagnostics.json"
            models.setdefault(fit.model, {})[fit] = read_json(file)
    rows = []
    for diagnostics in models.values():
        best, sizes = _recommended(layout, diagnostics), [fit.k for fit in diagnostics]
        edges = {min(sizes), max(sizes)} - {_FEWEST_STATES}
        for fit, values in diagnostics.items():
            marks = int(fit == best), int(fit == best and fit.k in edges)
            rows.append([*fit, *map(values.get, _COLUMNS.values()), *marks])
    table = pd.DataFrame(rows, columns=["model", "k", *_COLUMNS, "recommended", "at_edge"])
    write_table(layout.group / "selection.tsv", table)
