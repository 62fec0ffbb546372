"""Write the group's page, and the settings that it describes."""

import yaml

from hmmfmri import __version__
from hmmfmri.config import Settings
from hmmfmri.files import write_text
from hmmfmri.report.group import GroupPage
from hmmfmri.results.folder import Results
from hmmfmri.store.layout import Fit
from hmmfmri.store.manifest import Manifest


def group_page(settings: Settings, manifest: Manifest, fits: list[Fit]) -> None:
    """Write `group.html`, its figures in `group/figures/`, and `group/config.yaml`."""
    results = Results.planned(settings, manifest, fits)
    GroupPage(results, manifest).write()
    text = yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
    header = f"# The settings of these results, from hmmfmri {__version__}.\n"
    write_text(results.layout.config, header + text)
