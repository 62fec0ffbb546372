"""The subjects' pages."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.character import ACTIVITY
from hmmfmri.analysis.prediction.reference import Reference
from hmmfmri.errors import InputError
from hmmfmri.files import write_text
from hmmfmri.inputs.tables.events import read_events
from hmmfmri.report import plot_subject
from hmmfmri.report.brain import strip
from hmmfmri.report.pages import (
    Drawn,
    by_measure,
    modelled_regions,
    render,
    signal_unit,
    unit_metrics,
)
from hmmfmri.report.plot_metrics import subject_metrics
from hmmfmri.report.plot_states import Regions
from hmmfmri.report.plot_subject import RunTracks, States
from hmmfmri.results.fit import FitResults
from hmmfmri.results.folder import Results
from hmmfmri.results.frames import Frames
from hmmfmri.store.cleaned import Cleaned, read_cleaned
from hmmfmri.store.manifest import Manifest, Run

MOST_BYTES = 500_000
_CAPTION_BYTES = 1500
_MOST_TIMELINES = 4
_CARPET_ROWS = 240  # shared by a page's timelines
_MOST_OVERLAYS = 3
_PERCENTILES = ["p5", "p25", "p50", "p75", "p95"]


class Panel(NamedTuple):
    """A figure of one kind, and what its caption needs."""

    kind: str
    drawn: Drawn
    about: dict[str, Any]


class _Model:
    """One fit's results for each subject."""

    def __init__(self, result: FitResults, regions: Regions) -> None:
        self.result, self.regions, self.names = result, regions, result.names
        self.spread = cache(self._spread)
        units, self.metrics = unit_metrics(result)
        self.units: dict[str, list[tuple[int, str, str]]] = defaultdict(list)
        for place, (subject, session, task) in enumerate(units.to_numpy()):
            self.units[subject].append((place, session, task))
        with result.arrays("subject_parameters.npz") as saved:
            self.basis = saved["basis"]
            self.own = [saved[name] for name in ("means", "covariances", "transitions")]

    @cached_property
    def reference(self) -> Reference:
        return Reference.read(self.result.folder / "reference.npz")

    def _spread(self, session: str, task: str) -> tuple[np.ndarray, int]:
        table = self.reference.spread(session, task)
        return table[_PERCENTILES].to_numpy(float).T, int(table["n"].max())

    def among_controls(self, subject: str) -> Iterator[Panel]:
        for unit, session, task in self.units[subject]:
            spread, count = self.spread(session, task)
            values = by_measure(np.vstack([self.metrics[unit], spread]), self.result.fit.k)
            about = {"model": self, "session": session, "task": task, "count": count}
            yield Panel("metrics", Drawn.of(subject_metrics(values, self.names)), about)

    def own_states(self, subject: str, signal: str) -> Iterator[Panel]:
        for unit, session, task in self.units[subject]:
            own = plot_subject.OwnStates(self.basis, *(values[unit] for values in self.own))
            maps = self.result.maps.to_numpy()
            canvas = plot_subject.own_states(own, maps, self.names, self.regions, signal)
            yield Panel("own", Drawn.of(canvas), {"model": self, "session": session, "task": task})

    def own_brains(self, subject: str, signal: str) -> Iterator[Panel]:
        for unit, session, task in self.units[subject]:
            canvas = plot_subject.own_brains(self.own[0][unit], self.names, self.regions, signal)
            yield Panel(
                "brains", Drawn.of(canvas), {"model": self, "session": session, "task": task}
            )


def _run_name(run: Run) -> str:
    """The entities that tell a subject's runs apart."""
    shared = ("sub-", "space-", "cohort-", "res-", "den-")
    return " ".join(part for part in run.key.split("_") if not part.startswith(shared)) or "Run 1"


class SubjectPages:
    """Writes the subjects' pages, reading what they share only once."""

    def __init__(self, results: Results, manifest: Manifest) -> None:
        self.results, self.manifest = results, manifest
        self.frames = frames = Frames.of_work(
            results.layout, [each.fit for each in results.featured]
        )
        # Means that are noise in the group are no more in one subject.
        drawn = next((each for each in results.featured if ACTIVITY in each.character.kinds), None)
        regions = modelled_regions(results, with_views=drawn is not None)
        regions = regions._replace(views=[strip(regions.views)] if regions.views else [])
        self.models = [_Model(result, regions) for result in results.featured]
        self.on_brain = [each for each in self.models if each.result is drawn and regions.views]
        column = {name: place for place, name in enumerate(manifest.regions)}
        self.columns = [column[n] for i in regions.order if (n := regions.names[i]) in column]
        self.modelled = {key: place for place, key in enumerate(frames.runs["key"])}
        self.rows = {row.source: row for row in results.runs.itertuples()}
        self.runs: dict[str, list[Run]] = defaultdict(list)
        for run in manifest.runs:
            self.runs[run.participant_id].append(run)
        self.subjects = sorted(self.runs)
        self.events = cache(self._events)

    def _events(self, path: Path) -> dict[str, np.ndarray]:
        try:
            events = read_events(path, self.results.settings.label_column)
        except InputError:  # The group page gives the cause.
            return {}
        spans, labels = (
            events[["onset", "duration"]].to_numpy().cumsum(axis=1),
            events["label"].to_numpy(),
        )
        return {label: spans[labels == label] for label in set(labels)}

    def _tracks(self, run: Run, cleaned: Cleaned) -> RunTracks:
        place, frames = self.modelled[run.key], self.frames
        states = {
            fit.model: States(
                frames.shown_path(fit, place), frames.posteriors[fit][frames.of(place)]
            )
            for fit in (model.result.fit for model in self.models)
        }
        return RunTracks(
            name=_run_name(run),
            times=cleaned.start_time + cleaned.tr * np.arange(len(cleaned.series)),
            tr=cleaned.tr,
            series=cleaned.series[:, self.columns],
            fd=cleaned.fd,
            events=self.events(run.events) if run.events else {},
            modelled_times=frames.onsets[frames.of(place)],
            states=states,
        )

    def _timelines(self, runs: list[tuple[Run, Cleaned]]) -> Iterator[Panel]:
        tracks = [self._tracks(run, cleaned) for run, cleaned in runs if run.key in self.modelled]
        count = min(len(tracks), _MOST_TIMELINES)
        for place in range(count):
            part = tracks[place * len(tracks) // count : (place + 1) * len(tracks) // count]
            legends = {model.result.fit.model: model.names for model in self.models}
            canvas = plot_subject.timeline(
                part, _CARPET_ROWS // max(count, 2), legends if place == count - 1 else {}
            )
            yield Panel("timeline", Drawn.of(canvas), {"runs": [run.name for run in part]})

    def _overlays(self, runs: list[tuple[Run, Cleaned]]) -> Iterator[Panel]:
        """The runs whose regions are least covered, as that is where an atlas fits worst."""
        pictured = [(run, cleaned) for run, cleaned in runs if cleaned.mean_image.size]
        pictured.sort(key=lambda pair: np.nansum(pair[1].coverage))
        for run, cleaned in pictured[:_MOST_OVERLAYS]:
            canvas = plot_subject.overlay(cleaned.mean_image, cleaned.label_image)
            about = {"run": _run_name(run), "some": len(pictured) > _MOST_OVERLAYS}
            yield Panel("overlay", Drawn.of(canvas), about)

    def write(self, subject: str) -> None:
        """Write one page. Figures are added, the most needed first, for as long as they fit."""
        results, place = self.results, self.subjects.index(subject)
        runs = [(run, read_cleaned(results.layout.cleaned(run.key))) for run in self.runs[subject]]
        context = {
            "results": results,
            "subject": subject,
            "previous": self.subjects[place - 1] if place else None,
            "following": self.subjects[(place + 1) % len(self.subjects)],
            "runs": [(_run_name(run), self.rows[run.source]) for run, _ in runs],
            "notes": Counter(note for _, cleaned in runs for note in cleaned.notes).most_common(),
            "untested": self.untested.get(subject, []),
            "placement": self.placement.get(subject),
            "score": results.scores.get(subject),
            "names": self.models[0].names,
        }
        overlays = self._overlays(runs)
        compared = self.models if results.is_placed or not results.is_applied else []
        wanted = chain(
            self._timelines(runs),
            islice(overlays, 1),
            *(model.among_controls(subject) for model in compared),
            *(model.own_states(subject, signal_unit(results)) for model in self.models),
            *(model.own_brains(subject, signal_unit(results)) for model in self.on_brain),
            overlays,
        )
        room = MOST_BYTES - len(render("subject.html", **context, panels=[], cut=True).encode())
        panels = []
        for panel in wanted:
            room -= len(panel.drawn.svg.encode()) + _CAPTION_BYTES
            if room < 0:
                break
            panels.append(panel)
        page = render("subject.html", **context, panels=panels, cut=room < 0)
        write_text(results.layout.subject_page(subject), page)

    @cached_property
    def untested(self) -> dict[Any, list[str]]:
        reasons = self.results.untested.groupby("participant_id")["reason"].unique()
        return reasons.map(list).to_dict()

    @cached_property
    def placement(self) -> dict[Any, pd.DataFrame]:
        return dict(iter(self.results.unusual.groupby("participant_id")))
