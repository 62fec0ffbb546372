"""Every figure of one model, for the group page and for `fit.figure`."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.bootstrap import ALPHA
from hmmfmri.analysis.metrics import MEASURE, UNIT, measure_names
from hmmfmri.errors import InputError
from hmmfmri.report import plot_dynamics, plot_evidence, plot_metrics, plot_states, plot_timing
from hmmfmri.report.canvas import Canvas
from hmmfmri.report.colours import group_colour
from hmmfmri.report.pages import by_measure, modelled_regions, signal_unit, unit_metrics
from hmmfmri.report.plot_evidence import Estimate
from hmmfmri.report.plot_metrics import Members
from hmmfmri.report.plot_states import Regions
from hmmfmri.report.wording import METRIC_NAMES, METRIC_UNITS, describe_contrast, known, measured
from hmmfmri.results.fit import FitResults
from hmmfmri.results.tables import grid, records

KINDS = (
    *("states", "connectivity", "profiles", "maps", "sources", "transitions", "group_transitions"),
    *("sequences", "durations", "events", "conditions", "synchrony", "metrics", "scores", "sites"),
    *("confusion", "prediction", "diagnostics"),
)
_MOST_SESSIONS = 4  # that get a row each in the figure of metrics
_SITE_FIGURES = 3
_MOST_TIMELINES = 4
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


class Part(NamedTuple):
    """One figure of a kind: its file's name, and what its caption needs."""

    name: str
    canvas: Canvas
    about: Any = None


def row_shares(counts: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=1, keepdims=True)
    return counts / np.where(totals > 0, totals, np.nan)


def _numbered(kind: str, canvases: Iterator[Canvas]) -> Iterator[Part]:
    return (Part(f"{kind}-{place}", canvas) for place, canvas in enumerate(canvases, 1))


class Figures:
    """A method for each of `KINDS`, which yields nothing where the analysis has no such figure."""

    def __init__(self, result: FitResults, regions: Regions) -> None:
        self.result, self.results, self.regions = result, result.results, regions
        self.names, self.k = result.names, result.fit.k

    def _in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the groups and sort by them, with a baseline session, such as `pre`, first."""
        results = self.results
        table = table[UNIT].fillna("").merge(results.units, on=UNIT, how="left")
        baselines = [
            describe_contrast(name, results).baseline for name in results.design["contrasts"]
        ]
        table["later"] = ~table["session"].isin(baselines)
        return table.sort_values(["group", "later", "session"], kind="stable")

    def _colour(self, group: Any) -> str:
        groups = list(self.results.units["group"].cat.categories)
        return group_colour(groups.index(group) if group in groups else 0)

    @cached_property
    def _occupancy(self) -> np.ndarray:
        path = self.result.frames.paths[self.result.fit][self.result.frames.kept]
        return np.bincount(path, minlength=self.k) / len(path)

    @cached_property
    def _metrics(self) -> tuple[pd.DataFrame, np.ndarray]:
        """With one subject, the units are runs."""
        is_alone = self.results.n_subjects == 1
        return unit_metrics(self.result, "run_metrics.tsv" if is_alone else "metrics.tsv")

    def states(self) -> Iterator[Part]:
        about = self.result.character, self.names, self._occupancy, self.regions
        return _numbered("states", plot_states.state_gallery(*about))

    def connectivity(self) -> Iterator[Part]:
        with self.result.arrays("connectivity.npz") as saved:
            about = saved["correlation"], self.names, self._occupancy, self.regions
        return _numbered("connectivity", plot_states.connectivity(*about))

    def profiles(self) -> Iterator[Part]:
        if self.result.character.networks:
            yield Part("profiles", plot_states.profiles(self.result.character, self.names))

    def maps(self) -> Iterator[Part]:
        maps, unit = self.result.maps.to_numpy(), signal_unit(self.results)
        yield Part("maps", plot_states.state_maps(maps, self.names, self.regions, unit))

    def sources(self) -> Iterator[Part]:
        if not self.result.has("sources.tsv"):
            return
        spectra = self.result.table("spectra").groupby("state")
        for state, rows in self.result.table("sources").groupby("state"):
            weights = grid(rows, "component", "region", "weight").to_numpy()
            power = grid(spectra.get_group(state), "component", "frequency", "power")
            about = weights, power.to_numpy(), power.columns.to_numpy(), self.regions
            yield Part(f"sources-{state}", plot_states.sources(*about))

    def transitions(self) -> Iterator[Part]:
        matrix = self.result.transitions.to_numpy()
        yield Part("transitions", plot_dynamics.transitions(matrix, self._occupancy))

    def group_transitions(self) -> Iterator[Part]:
        groups, (units, values) = list(self.results.design["groups"]), self._metrics
        own = pd.DataFrame(values[:, measure_names(self.k)["metric"] == "transition"])
        means = own.groupby(self._in_order(units)["group"], observed=False).mean()
        matrices = {name: means.loc[name].to_numpy().reshape(self.k, -1) for name in groups}
        if len(matrices) > 1:
            yield Part("group-transitions", plot_dynamics.group_transitions(matrices))

    def sequences(self) -> Iterator[Part]:
        frames = self.result.frames
        runs = self._in_order(frames.runs)
        # One subject's runs get a row each.
        row = "participant_id" if self.results.n_subjects > 1 else runs.index
        groups: dict[str, list[np.ndarray]] = {}
        for (group, _), members in runs.groupby(["group", row], observed=True):
            paths = [frames.shown_path(self.result.fit, run) for run in members.index]
            groups.setdefault(str(group), []).append(np.concatenate(paths).astype(np.uint8))
        yield Part("sequences", plot_dynamics.sequences(groups, self.names, frames.tr))

    def durations(self) -> Iterator[Part]:
        yield Part("durations", plot_dynamics.durations(self.result.table("durations"), self.names))

    def events(self) -> Iterator[Part]:
        if len(table := self.result.rows("event_occupancy.tsv")):
            yield Part("events", plot_timing.event_occupancy(table, self.names))

    def conditions(self) -> Iterator[Part]:
        if len(tests := self.result.condition_tests):
            for task, rows in tests.groupby("task"):
                name = f"task-{task!s}_conditions" if task else "conditions"
                yield Part(name, plot_timing.conditions(rows, self.names), task)

    def synchrony(self) -> Iterator[Part]:
        tests = self.result.synchrony_tests
        if (tests["p_study"] < ALPHA).any():
            shares = self.result.rows("state_shares.tsv").fillna({"run": ""})
            shares = shares[shares["task"].isin(tests.loc[tests["p_study"] < ALPHA, "task"])]
            timelines = {
                str(run): own for run, own in list(shares.groupby("run"))[:_MOST_TIMELINES]
            }
            yield Part("synchrony", plot_timing.shares_over_time(timelines, self.names))

    def metrics(self) -> Iterator[Part]:
        """A figure for each task."""
        (units, values), found = self._metrics, self.result.found
        for task, rows in self._in_order(units).groupby("task"):
            rows, own = rows.reset_index(drop=True), values[rows.index]
            by = ["group", *["session"] * (1 < rows["session"].nunique() <= _MOST_SESSIONS)]
            first = 0 if self.results.settings.group_column else 1
            groups = [
                Members(
                    ", ".join(map(str, key[first:])), part.index.to_numpy(), self._colour(key[0])
                )
                for key, part in rows.groupby(by, observed=True, sort=False)
            ]
            marked = [
                (row.metric, int(row.state) - 1 if known(row.state) else None)
                for row in records(found[found["task"].isin([task, ""])])
            ]
            canvas = plot_metrics.metrics_by_group(
                by_measure(own, self.k), groups, self.names, marked
            )
            yield Part(f"task-{task!s}_metrics" if task else "metrics", canvas, task)

    def scores(self) -> Iterator[Part]:
        if not len(table := self.result.rows("scatter.tsv")):
            return
        colours = {group: self._colour(group) for group in table["group"].dropna().unique()}
        for place, (key, rows) in enumerate(table.groupby(["contrast", "session", "task"]), 1):
            contrast = describe_contrast(str(key[0]), self.results)
            tests = (
                own for _, own in rows.groupby([*MEASURE, "condition"], dropna=False, sort=False)
            )
            panels = [(measured(records(own)[0], self.names, short=True), own) for own in tests]
            canvas = plot_metrics.scatter(panels, contrast.score, bool(contrast.change), colours)
            yield Part(f"scores-{place}", canvas, records(rows)[0])

    def sites(self) -> Iterator[Part]:
        """The strongest tests, over all sites and within each."""
        sites, tests = (
            self.result.rows("site_effects.tsv"),
            self.result.ranked.dropna(subset="effect"),
        )
        keys = [
            name for name in ("contrast", "session", "task", *MEASURE, "condition") if name in sites
        ]
        for place, test in enumerate(records(tests.head(_SITE_FIGURES * bool(len(sites))))):
            own = tests[keys].iloc[[place]].astype(object)
            if len(rows := sites.astype(dict.fromkeys(keys, object)).merge(own, on=keys)):
                labelled = [(row.site, row) for row in records(rows)] + [("All sites", test)]
                estimates = [
                    Estimate(f"{name} (n = {row.n})", row.effect, row.ci_low, row.ci_high)
                    for name, row in labelled
                ]
                ratio, unit = test.scale == "ratio", METRIC_UNITS[test.metric]
                label = (
                    f"{METRIC_NAMES[test.metric]}, {'ratio' if ratio else f'difference ({unit})'}"
                )
                canvas = plot_evidence.forest(estimates, label, int(ratio), logarithmic=ratio)
                yield Part(f"sites-{place + 1}", canvas, test)

    def confusion(self) -> Iterator[Part]:
        if validation := self.result.json("validation.json"):
            shares = row_shares(np.array(validation["confusion_matrix"]))
            canvas = plot_dynamics.shares(shares, self.names, "Label", "Decoded as (%)", ())
            yield Part("confusion", canvas)

    def prediction(self) -> Iterator[Part]:
        if self.results.settings.predict and (found := self.result.json("prediction.json")):
            estimates = [
                Estimate(label, found["auc"][key], *found["auc_interval"][key])
                for key, label in _PREDICTORS.items()
                if known(found["auc"][key])
            ]
            yield Part(
                "prediction", plot_evidence.forest(estimates, "Area under the ROC curve", 0.5)
            )

    def diagnostics(self) -> Iterator[Part]:
        scores = {
            label: values
            for key, label in _STATE_CHECKS.items()
            if any(map(known, values := self.result.agreements.get(key) or []))
        }
        if scores:
            yield Part("diagnostics", plot_evidence.by_state(scores, self.names))


def as_matplotlib(result: FitResults, kind: str) -> Any:
    """All of a kind's parts, one under the other."""
    from hmmfmri.report.convert import stacked

    if kind not in KINDS:
        raise InputError(f"There is no figure {kind!r}. Choose one of: {', '.join(KINDS)}.")
    regions = modelled_regions(result.results, with_views=kind in ("states", "sources"))
    if not (parts := list(getattr(Figures(result, regions), kind)())):
        raise InputError(
            f"{result.title} has no figure {kind!r}: this analysis has nothing for it."
        )
    return stacked([part.canvas for part in parts])
