"""Naming users' files in results, which must not show where those lie on this machine."""

import re
from pathlib import Path

from hmmfmri.config import Settings
from hmmfmri.store.manifest import Run


def without_folders(text: str, settings: Settings, run: Run | None = None, *others: Path) -> str:
    """A message with the files under INPUT named from there, and all others by their names."""
    if "/" not in text:
        return text
    own = (run.events, run.mask, run.confounds, run.outliers) if run else ()
    files = [*(Path(str(file)) for file in own if file), *settings.source_files, *others]
    roots = {settings.input, settings.input.resolve()}
    outside = {file.parent for file in files if not any(map(file.is_relative_to, roots))}
    # Sidecars and participants tables are also inherited from the folders above.
    folders = roots | outside | {parent for each in roots | outside for parent in each.parents[:-1]}
    for folder in sorted(map(str, folders - {Path("/")}), key=len, reverse=True):
        text = re.sub(rf"(?<![\w/.-]){re.escape(folder)}/", "", text)
        if Path(folder) in roots:
            text = re.sub(rf"(?<![\w/.-]){re.escape(folder)}(?![\w/-])", "INPUT", text)
    return text
