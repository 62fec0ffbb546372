"""Write the group's page and the subjects' pages, and sum up the result for the terminal."""

from collections.abc import Sequence

from hmmfmri.config import Settings
from hmmfmri.report import answer
from hmmfmri.report.results import FitResults, Frames, Results
from hmmfmri.store.cohort import Cohort, Decoded
from hmmfmri.store.layout import Fit
from hmmfmri.store.manifest import Manifest


def _frames(results: Results, fits: Sequence[FitResults]) -> Frames:
    cohort = Cohort.open(results.layout)
    decoded = {result.fit: Decoded.open(results.layout, result.fit) for result in fits}
    return Frames(
        runs=cohort.runs,
        bounds=cohort.bounds,
        tr=cohort.tr,
        kept=cohort.kept,
        onsets=cohort.onsets,
        paths={fit: states.path for fit, states in decoded.items()},
        posteriors={fit: states.posteriors for fit, states in decoded.items()},
        notes=cohort.notes,
    )


def group_page(settings: Settings, manifest: Manifest, fits: Sequence[Fit]) -> None:
    """Write group.html, and its figures in group/figures/."""
    from hmmfmri.report.group import GroupPage

    results = Results(settings, fits)
    GroupPage(results, manifest, _frames(results, results.fits)).write()


def subject_pages(
    settings: Settings, manifest: Manifest, fits: Sequence[Fit], participant_ids: Sequence[str]
) -> None:
    """Write the pages of a batch of subjects, also of those whose runs were all left out."""
    from hmmfmri.report.subject import SubjectPages

    results = Results(settings, fits)
    pages = SubjectPages(results, manifest, _frames(results, results.featured), participant_ids)
    for participant_id in participant_ids:
        pages.write(participant_id)


def summary(settings: Settings, fits: Sequence[Fit]) -> list[str]:
    """The sentences that the group page opens with."""
    results = Results(settings, fits)
    names = {result.fit: result.labels for result in results.fits}
    trust = [f"{title}. {sentences}" for title, sentences in answer.trust(results)]
    findings = answer.findings(results, names)[: 1 + answer.LEADING_FINDINGS]
    return [*answer.who(results), *findings, *trust]
