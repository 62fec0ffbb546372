"""Writing every run's states, and what follows from them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri import __version__
from hmmfmri.analysis.metrics import metric_tables
from hmmfmri.config import Settings
from hmmfmri.files import write_text
from hmmfmri.group import describe
from hmmfmri.hmm.estimators.base import Decoding
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.store.cohort import Cohort, float_rows, write_arrays
from hmmfmri.store.derivatives import write_json, write_table
from hmmfmri.store.layout import Fit, Layout, source_uri
from hmmfmri.store.manifest import Manifest


def _states_text(onsets: np.ndarray, kept: np.ndarray, decoding: Decoding) -> str:
    # One format call for the whole run is several times as fast as pandas.
    k = decoding.posteriors.shape[1]
    header = "\t".join(["onset", "censored", "state", *(f"p{n + 1}" for n in range(k))])
    values = np.column_stack([onsets, ~kept, decoding.path + 1, decoding.posteriors])
    return header + ("\n%.9g\t%d\t%d" + "\t%.7f" * k) * len(kept) % tuple(values.flat) + "\n"


def _named_states(
    onsets: np.ndarray, kept: np.ndarray, decoding: Decoding, names: list[str]
) -> pd.DataFrame:
    table = pd.DataFrame({"onset": onsets, "censored": 1 - kept, "state": decoding.path + 1})
    table[[f"p{n + 1}" for n in range(len(names))]] = decoding.posteriors.round(7)
    return describe.name_states(table, names)


def _sidecar(model: PreparedModel, source: str) -> dict[str, Any]:
    state: dict[str, Any] = {"Description": "The state on the most likely path, from 1."}
    if model.state_names:
        state["Levels"] = {str(n): name for n, name in enumerate(model.state_names, 1)}
    return {
        "Model": model.name,
        "NumberOfStates": model.n_states,
        "RepetitionTime": model.tr,
        "Sources": [source_uri(source)],
        "SoftwareVersion": __version__,
        "onset": {"Description": "The frame's time from the start of the run.", "Units": "s"},
        "censored": {"Description": "1 if the frame gave no evidence and enters no metric."},
        "state": state,
        **{
            f"p{n}": {"Description": f"The probability of state {n}, given the whole run."}
            for n in range(1, model.n_states + 1)
        },
    }


def _write_runs(
    layout: Layout, fit: Fit, model: PreparedModel, cohort: Cohort, decodings: Iterable[Decoding]
) -> np.ndarray:
    """Write each run's table and the cohort's posteriors, and return the path of all frames."""
    paths = []
    times, masks = cohort.split(cohort.onsets), cohort.split(cohort.kept)
    with float_rows(layout.fit_work(fit) / "posteriors.npy", (len(cohort.kept), fit.k)) as stream:
        for key, source, onsets, kept, decoding in zip(
            cohort.runs["key"], cohort.runs["source"], times, masks, decodings, strict=True
        ):
            file = layout.states(key, fit)
            if model.state_names:
                write_table(file, _named_states(onsets, kept, decoding, model.state_names))
            else:
                write_text(file, _states_text(onsets, kept, decoding))
            write_json(file.with_suffix(".json"), _sidecar(model, source))
            stream.write(decoding.posteriors.astype(np.float32).tobytes())
            paths.append(decoding.path)
    return np.concatenate(paths).astype(np.intp)


def _account(model: PreparedModel) -> dict[str, Any]:
    """How the model was fitted, for the steps that need not load it."""
    return {
        "model_id": model.origin.get("id"),
        "converged": getattr(model, "converged_", True),
        "n_iter": getattr(model, "n_iter_", None),
        "consensus": getattr(model, "consensus_", False),
        "setup": model.setup,
        "baselines_restored": model.state_means is not None,
        "runs_evened_out": bool(model.n_evened),
        "n_components": model.projection and model.n_channels,
        "variance_kept": model.projection and model.projection.variance_kept,
        **model.account,
    }


def write_states(
    settings: Settings,
    manifest: Manifest,
    model: PreparedModel,
    cohort: Cohort,
    decodings: Iterable[Decoding],
) -> np.ndarray:
    """Write every `*_states.tsv`, the metrics and the states' tables. Returns all frames' path."""
    assert model.group is not None
    layout, fit = Layout(settings.output), Fit(model.name, model.n_states)
    results, path = layout.results(fit), _write_runs(layout, fit, model, cohort, decodings)
    write_json(layout.fit_work(fit) / "account.json", _account(model))
    paths, kept = cohort.split(path), cohort.split(cohort.kept)
    metrics, run_metrics = metric_tables(cohort.runs, paths, kept, fit.k, cohort.tr)
    tables = {"metrics": metrics, "run_metrics": run_metrics} | describe.model_tables(model)
    tables["durations"] = describe.durations(model, cohort, path)
    around, notes = describe.event_occupancy(settings, manifest, cohort, path, fit.k)
    if around is not None:
        tables["event_occupancy"] = around
    if around is not None or notes:
        write_json(results / "event_occupancy.json", {"notes": notes})
    for name, table in tables.items():
        write_table(results / f"{name}.tsv", describe.name_states(table, model.state_names))

    posteriors = np.load(layout.fit_work(fit) / "posteriors.npy", mmap_mode="r")
    subjects = describe.subject_arrays(model, cohort, cohort.split(np.asarray(posteriors)), paths)
    write_arrays(results / "subject_parameters.npz", subjects)
    write_arrays(
        results / "connectivity.npz",
        {"regions": model.regions, "correlation": model.group.correlations},
    )
    write_arrays(
        layout.fit_work(fit) / "path.npz",
        {"path": path.astype(np.uint8), "state_names": np.array(model.state_names or [], str)},
    )
    return path
