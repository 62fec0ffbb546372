"""A row for each subject: what would make one look twice."""

import numpy as np
import pandas as pd

from hmmfmri.analysis.metrics import MEASURE, UNIT, long_table
from hmmfmri.analysis.prediction.reference import Reference
from hmmfmri.report.pages import unit_metrics
from hmmfmri.results.fit import FitResults
from hmmfmri.results.folder import Results


def _stasis(result: FitResults) -> pd.Series:
    """The share of each subject's kept frames that their most visited state takes."""
    frames, k = result.frames, result.fit.k
    subjects, ids = pd.factorize(frames.runs["participant_id"])
    codes = subjects.repeat(np.diff(frames.bounds)) * k + frames.paths[result.fit]
    counts = np.bincount(codes[frames.kept], minlength=len(ids) * k).reshape(-1, k)
    return pd.Series(counts.max(axis=1) / counts.sum(axis=1), ids)


def _most_unusual(result: FitResults) -> pd.DataFrame:
    """Each subject's metric that lies farthest from the controls', other than the transitions."""
    if result.results.is_applied and not result.results.is_placed:
        return pd.DataFrame(columns=[*MEASURE, "z"])
    units, values = unit_metrics(result)
    z = Reference.read(result.folder / "reference.npz").place_all(units, values)[1]
    table = long_table(units, result.fit.k, z=z).dropna(subset="z").query("metric != 'transition'")
    table = table.iloc[np.argsort(-table["z"].abs(), kind="stable")]
    return table.drop_duplicates("participant_id").set_index("participant_id")[[*MEASURE, "z"]]


def roster(results: Results) -> pd.DataFrame:
    """Left-out subjects have the motion and the censoring of the runs that were left out."""
    tested = results.runs[UNIT].merge(results.units, "left", UNIT)[
        "mean_fd"
    ]  # as --fd-column has it
    runs = results.runs.assign(mean_fd=tested.fillna(results.runs["mean_fd"]))
    subjects = runs.groupby("participant_id")
    shown = runs[runs["included"] == subjects["included"].transform("max")]
    weights = shown["n_frames"].where(shown["mean_fd"].notna())
    sums = shown[["n_frames", "n_frames_kept"]].assign(
        weight=weights, fd=weights * shown["mean_fd"]
    )
    sums = sums.groupby(shown["participant_id"]).sum(min_count=1)
    table = pd.DataFrame(
        {
            "group": subjects["group"].first(),
            "runs": subjects.size(),
            "analysed": subjects["included"].sum(),
            "mean_fd": sums["fd"] / sums["weight"],
            "censored": 1 - sums["n_frames_kept"] / sums["n_frames"],
        }
    )
    stasis = pd.concat(list(map(_stasis, results.featured)), axis=1).reindex(table.index)
    return table.assign(stasis=stasis.to_numpy().tolist()).join(_most_unusual(results.featured[0]))
