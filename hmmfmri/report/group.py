"""The group page, and its figures as files."""

from collections import Counter
from itertools import combinations
from typing import Any

import numpy as np

from hmmfmri.files import write_text
from hmmfmri.report import answer, plot_dynamics, plot_evidence, setups, trust
from hmmfmri.report.correspondence import correspondence
from hmmfmri.report.figures import KINDS, Figures, Part, row_shares
from hmmfmri.report.methods import methods
from hmmfmri.report.pages import Drawn, modelled_regions, render
from hmmfmri.report.roster import roster
from hmmfmri.report.wording import describe_contrast
from hmmfmri.results.fit import FitResults
from hmmfmri.results.folder import Results
from hmmfmri.store.derivatives import read_json
from hmmfmri.store.manifest import Manifest


class GroupPage:
    """Gathers what the template shows. Each figure is saved as it is drawn."""

    def __init__(self, results: Results, manifest: Manifest) -> None:
        self.results, self.manifest, self.frames = results, manifest, results.models[0].frames
        self.regions = modelled_regions(results, with_views=True)

    def _save(self, stem: str, part: Part) -> Drawn:
        link = f"group/figures/{stem}_{part.name}.svg"
        drawn = Drawn.of(part.canvas)._replace(link=link, about=part.about)
        write_text(self.results.layout.root / link, drawn.svg)
        return drawn

    def _section(self, result: FitResults) -> dict[str, Any]:
        figures, stem = Figures(result, self.regions), result.fit.name
        return {
            "result": result,
            "setup": list(setups.explain(result)),
            "figures": {
                kind: [self._save(stem, part) for part in getattr(figures, kind)()]
                for kind in KINDS
            },
        }

    def _correspondence(self, first: FitResults, second: FitResults) -> Drawn:
        a, b = (result.frames.paths[result.fit][self.frames.kept] for result in (first, second))
        counts = np.bincount(a * second.fit.k + b, minlength=first.fit.k * second.fit.k)
        counts = counts.reshape(first.fit.k, -1)
        titles = first.title, f"{second.title} (%)"
        canvas = plot_dynamics.shares(row_shares(counts), first.names, *titles, second.names)
        part = Part(f"against_{second.fit.name}", canvas, correspondence(counts))
        return self._save(first.fit.name, part)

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
            findings=answer.findings(results, named=True),
            further=list(answer.further(results, named=True)),
            cautions=list(answer.cautions(results)),
            leading=answer.LEADING_FINDINGS,
            trust=trust.trust(results),
            outcome=setups.outcome,
            recommendation=trust.recommendation,
            notes=[*self.manifest.notes, *self.frames.notes, *results.design["notes"]],
            run_notes=self._run_notes(),
            regions=self.regions,
            contrasts={
                name: describe_contrast(name, results) for name in results.design["contrasts"]
            },
            demographics=results.table("demographics").fillna({"group": "", "level": ""}),
            roster=roster(results),
            sections=[self._section(result) for result in results.models],
            selection={
                model: self._save(
                    f"model-{model}", Part("selection", plot_evidence.selection(table))
                )
                for model, table in results.selection.items()
            },
            correspondence=[
                (first, second, self._correspondence(first, second))
                for first, second in combinations(results.featured, 2)
            ],
            methods=methods(results, self.manifest, self.frames.tr),
        )
        write_text(results.layout.group_page, page)
