"""Write a page for each subject, also for those whose runs were all left out."""

from hmmfmri.config import Settings
from hmmfmri.report.subject import SubjectPages
from hmmfmri.results.folder import Results
from hmmfmri.store.layout import Fit
from hmmfmri.store.manifest import Manifest


def subject_pages(settings: Settings, manifest: Manifest, fits: list[Fit]) -> None:
    """Write every `sub-*.html`."""
    results = Results.planned(settings, manifest, fits)
    pages = SubjectPages(results, manifest)
    for subject in pages.subjects:
        pages.write(subject)
