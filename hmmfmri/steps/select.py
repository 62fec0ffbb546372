"""Compare each model's numbers of states, and recommend one: `selection.tsv`."""

import numpy as np
import pandas as pd

from hmmfmri.analysis.selection import recommend
from hmmfmri.bids.derivatives import read_json, write_table
from hmmfmri.bids.layout import Fit, Layout
from hmmfmri.bids.manifest import Manifest
from hmmfmri.config import Settings

_FIGURES = {
    "held_out_log_likelihood": "held_out_log_likelihood",
    "standard_error": "held_out_log_likelihood_error",
    "split_half_agreement": "split_half_agreement",
}


def _recommended(checks: dict[Fit, dict]) -> Fit:
    """One of a model's fits; the smallest if none could be scored."""
    scored = [
        fit for fit in sorted(checks) if checks[fit].get("held_out_log_likelihood") is not None
    ]
    if not scored:
        return min(checks)
    sums = np.array([checks[fit]["by_subject"]["log_likelihood"] for fit in scored])
    frames = np.array(checks[scored[0]]["by_subject"]["frames"])
    agreement = np.array([checks[fit]["split_half_agreement"] for fit in scored])
    return scored[recommend(np.array([fit.k for fit in scored]), sums, frames, agreement)]


def select(settings: Settings, manifest: Manifest, fits: list[Fit]) -> None:
    """Write `selection.tsv`. Supervised and saved models have no choice to make, and no rows."""
    layout = Layout(settings.output)
    models: dict[str, dict[Fit, dict]] = {}
    for fit in fits:
        if fit.model != "supervised" and not settings.model_dir:
            models.setdefault(fit.model, {})[fit] = read_json(layout.fit_work(fit) / "checks.json")
    rows = []
    for checks in models.values():
        best = _recommended(checks)
        for fit, values in checks.items():
            rows.append([*fit, *map(values.get, _FIGURES.values()), int(fit == best)])
    table = pd.DataFrame(rows, columns=["model", "k", *_FIGURES, "recommended"])
    write_table(layout.group / "selection.tsv", table)
