"""The group page, and its figures as files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri.analysis.metrics import UNIT
from hmmfmri.files import write_text
from hmmfmri.report import answer, plot_dynamics, plot_evidence, plot_states, setups
from hmmfmri.report.brain import View, atlas_views
from hmmfmri.report.canvas import Canvas
from hmmfmri.report.methods import methods
from hmmfmri.report.pages import (
    Drawn,
    by_measure,
    modelled_regions,
    render,
    signal_unit,
    state_names,
    unit_metrics,
)
from hmmfmri.report.plot_evidence import Estimate
from hmmfmri.report.plot_metrics import metrics_by_group
from hmmfmri.report.results import FitResults, Frames, Results, grid, records
from hmmfmri.report.wording import METRIC_NAMES, METRIC_UNITS, describe_contrast, known
from hmmfmri.store.derivatives import read_json
from hmmfmri.store.manifest import Manifest

_MOST_SESSIONS = 4  # that get a row each in the figure of metrics
_SITE_FIGURES = 3
_STATE_CHECKS = {
    "seed_agreement_by_state": "Seed agreement",
    "split_half_agreement_by_state": "Split-half agreement",
    "motion_correlation": "Motion (r)",
    "global_signal_correlation": "Global signal (r)",
    "site_variance_explained": "Site (variance share)",
}
_PREDICTORS = {
    "dynamic": "Brain states",
    "static": "Static connectivity",
    "combined": "Both together",
    "covariates": "Covariates alone",
}


def _views(manifest: Manifest, regions: Sequence[str]) -> list[View]:
    if manifest.atlas_path is None:
        return []
    labels = dict(zip(manifest.regions, manifest.atlas_labels, strict=True))
    may_be_mni = all("space-MNI152" in run.source for run in manifest.runs if run.is_image)
    return atlas_views(manifest.atlas_path, [labels.get(name, -1) for name in regions], may_be_mni)


def _row_shares(counts: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=1, keepdims=True)
    return counts / np.where(totals > 0, totals, np.nan)


class GroupPage:
    """Gathers what the template shows. Each figure is saved as it is drawn."""

    def __init__(self, results: Results, manifest: Manifest, frames: Frames) -> None:
        self.results, self.manifest, self.frames = results, manifest, frames
        regions = modelled_regions(results, manifest)
        self.regions = regions._replace(views=_views(manifest, regions.names))
        self.names = {result.fit: state_names(result, regions) for result in results.fits}
        self.contrasts = {
            name: describe_contrast(name, results) for name in results.design["contrasts"]
        }

    def _in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the groups and sort by them, with a baseline session, such as `pre`, first."""
        table = table[UNIT].fillna("").merge(self.results.units, on=UNIT, how="left")
        baselines = [contrast.baseline for contrast in self.contrasts.values()]
        table["later"] = ~table["session"].isin(baselines)
        return table.sort_values(["group", "later", "session"], kind="stable")

    def _save(self, stem: str, name: str, canvas: Canvas) -> Drawn:
        drawn = Drawn.of(canvas)._replace(link=f"group/figures/{stem}_{name}.svg")
        write_text(self.results.layout.root / drawn.link, drawn.svg)
        return drawn

    def _sequences(self, result: FitResults) -> Canvas:
        runs = self._in_order(self.frames.runs)
        # One subject's runs get a row each.
        row = "participant_id" if self.results.n_subjects > 1 else runs.index
        groups: dict[str, list[np.ndarray]] = {}
        for (group, _), members in runs.groupby(["group", row], observed=True):
            paths = [self.frames.shown_path(result.fit, run) for run in members.index]
            groups.setdefault(str(group), []).append(np.concatenate(paths).astype(np.uint8))
        return plot_dynamics.sequences(groups, self.names[result.fit], self.frames.tr)

    def _metrics(self, result: FitResults) -> Iterator[tuple[str, Canvas]]:
        """A figure for each task. With one subject, the points are runs."""
        alone = self.results.n_subjects == 1
        units, values = unit_metrics(result, "run_metrics.tsv" if alone else "metrics.tsv")
        for task, rows in self._in_order(units).groupby("task"):
            rows, own = rows.reset_index(drop=True), values[rows.index]
            by = ["group", *["session"] * (1 < rows["session"].nunique() <= _MOST_SESSIONS)]
            groups = {
                ", ".join(
                    map(str, key if self.results.settings.group_column else key[1:])
                ): members.index.to_numpy()
                for key, members in rows.groupby(by, observed=True, sort=False)
            }
            marked = [
                (row.metric, int(row.state) - 1 if known(row.state) else None)
                for row in records(result.found[result.found["task"].isin([task, ""])])
            ]
            measures = by_measure(own, result.fit.k)
            yield str(task), metrics_by_group(measures, groups, self.names[result.fit], marked)

    def _sites(self, result: FitResults) -> Iterator[tuple[Any, Canvas]]:
        """The strongest tests, over all sites and within each."""
        sites = result.table("site_effects.tsv")
        for place, test in enumerate(records(result.tests.head(_SITE_FIGURES))):
            keys = ["contrast", "session", "task", "metric", "state", "to_state"]
            rows = sites.merge(result.tests[keys].iloc[[place]], on=keys) if len(sites) else sites
            if len(rows):
                labelled = [(row.site, row) for row in records(rows)] + [("All sites", test)]
                estimates = [
                    Estimate(f"{name} (n = {row.n})", row.effect, row.ci_low, row.ci_high)
                    for name, row in labelled
                ]
                ratio, name = test.scale == "ratio", METRIC_NAMES[test.metric]
                label = f"{name}, " + (
                    "ratio" if ratio else f"difference ({METRIC_UNITS[test.metric]})"
                )
                yield test, plot_evidence.forest(estimates, label, int(ratio), logarithmic=ratio)

    def _sources(self, result: FitResults) -> Iterator[Canvas]:
        spectra = result.table("spectra.tsv").groupby("state")
        for state, rows in result.table("sources.tsv").groupby("state"):
            weights = grid(rows, "component", "region", "weight").to_numpy()
            power = grid(spectra.get_group(state), "component", "frequency", "power")
            frequencies = power.columns.to_numpy()
            yield plot_states.sources(weights, power.to_numpy(), frequencies, self.regions)

    def _figures(self, result: FitResults) -> Iterator[tuple[str, Canvas]]:
        """A model's figures that need nothing for their captions, by name."""
        names, maps, unit = (
            self.names[result.fit],
            result.maps.to_numpy(),
            signal_unit(self.results),
        )
        path = self.frames.paths[result.fit][self.frames.kept]
        occupancy = np.bincount(path, minlength=result.fit.k) / len(path)
        with result.arrays("connectivity.npz") as saved:
            correlation = saved["correlation"]
        gallery = plot_states.state_gallery(maps, correlation, names, occupancy, self.regions, unit)
        yield from ((f"states-{part}", canvas) for part, canvas in enumerate(gallery, 1))
        yield "maps", plot_states.state_maps(maps, names, self.regions, unit)
        table = grid(result.table("transitions.tsv"), "state", "to_state", "probability")
        yield "transitions", plot_dynamics.transitions(table.to_numpy(), occupancy)
        yield "sequences", self._sequences(result)
        yield "durations", plot_dynamics.durations(result.table("durations.tsv"), names)
        if result.has("event_occupancy.tsv") and len(events := result.table("event_occupancy.tsv")):
            yield "events", plot_dynamics.event_occupancy(events, names)
        scores = {
            label: values
            for key, label in _STATE_CHECKS.items()
            if any(map(known, values := result.diagnostics.get(key) or []))
        }
        if scores:
            yield "diagnostics", plot_evidence.by_state(scores, names)
        if validation := result.json("validation.json"):
            confusion = _row_shares(np.array(validation["confusion_matrix"]))
            yield "confusion", plot_dynamics.shares(confusion, names, "Label", "Decoded as (%)", ())
        if self.results.settings.predict and (prediction := result.json("prediction.json")):
            estimates = [
                Estimate(label, prediction["auc"][key], *prediction["auc_interval"][key])
                for key, label in _PREDICTORS.items()
                if known(prediction["auc"][key])
            ]
            yield "prediction", plot_evidence.forest(estimates, "Area under the ROC curve", 0.5)

    def _section(self, result: FitResults) -> dict[str, Any]:
        stem = result.fit.name
        sources = self._sources(result) if result.has("sources.tsv") else iter(())
        return {
            "result": result,
            "setup": list(setups.explain(result)),
            "names": self.names[result.fit],
            "figures": {name: self._save(stem, name, c) for name, c in self._figures(result)},
            "metrics": {
                task: self._save(stem, f"task-{task}_metrics" if task else "metrics", canvas)
                for task, canvas in self._metrics(result)
            },
            "sites": [
                (test, self._save(stem, f"sites-{place}", canvas))
                for place, (test, canvas) in enumerate(self._sites(result), 1)
            ],
            "sources": [
                self._save(stem, f"sources-{state}", canvas)
                for state, canvas in enumerate(sources, 1)
            ],
        }

    def _correspondence(self, first: FitResults, second: FitResults) -> Drawn:
        a, b = (self.frames.paths[result.fit][self.frames.kept] for result in (first, second))
        counts = np.bincount(a * second.fit.k + b, minlength=first.fit.k * second.fit.k)
        shares = _row_shares(counts.reshape(first.fit.k, -1))
        canvas = plot_dynamics.shares(
            shares,
            self.names[first.fit],
            first.title,
            f"{second.title} (%)",
            self.names[second.fit],
        )
        return self._save(first.fit.name, f"against_{second.fit.name}", canvas)

    def _run_notes(self) -> list[tuple[str, int]]:
        """What denoising remarked, and on how many runs."""
        layout, atlas = self.results.layout, self.manifest.atlas_name
        files = (
            layout.timeseries(key, atlas).with_suffix(".json") for key in self.frames.runs["key"]
        )
        return Counter(note for file in files for note in read_json(file)["Notes"]).most_common()

    def write(self) -> None:
        results = self.results
        page = render(
            "group.html",
            results=results,
            who=list(answer.who(results)),
            findings=answer.findings(results, self.names),
            leading=answer.LEADING_FINDINGS,
            trust=answer.trust(results),
            outcome=setups.outcome,
            recommendation=answer.recommendation,
            notes=[*self.manifest.notes, *self.frames.notes, *results.design["notes"]],
            run_notes=self._run_notes(),
            regions=self.regions,
            contrasts=self.contrasts,
            sections=[self._section(result) for result in results.fits],
            selection={
                model: self._save(f"model-{model}", "selection", plot_evidence.selection(table))
                for model, table in results.selection.items()
            },
            correspondence=[
                (first, second, self._correspondence(first, second))
                for first, second in combinations(results.featured, 2)
            ],
            methods=methods(results, self.manifest, self.frames.tr),
        )
        write_text(results.layout.group_page, page)
