"""Making sure that OUTPUT is ours to write to, and marking it as a BIDS derivative."""

import json
from pathlib import Path

from hmmfmri import __version__
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.files import write_text
from hmmfmri.jobs.outputs import PRIVATE

_DESCRIPTION = "dataset_description.json"
_OUR_NAMES = {_DESCRIPTION, ".bidsignore", "group", "group.html", "work"}
# BIDS has no suffixes for these yet.
_NOT_BIDS = "*_timeseries.* *_states.* *.html group work logs"


def check_output(settings: Settings) -> None:
    """Refuse an OUTPUT where writing could harm the input, a saved model or others' results."""
    source, output = settings.input.resolve(), settings.output.resolve()
    derivatives = source / "derivatives"
    if output.is_relative_to(source) and derivatives not in output.parents:
        raise InputError(
            f"OUTPUT ({settings.output}) is INPUT or lies inside it, and the input is never"
            f" written to. Choose a folder elsewhere, or {derivatives / 'hmmfmri'}."
        )
    if source.is_relative_to(output) and not source.is_relative_to(output / "sourcedata"):
        raise InputError(
            f"INPUT ({settings.input}) lies inside OUTPUT. Choose a new folder for the results."
        )
    if settings.model_dir and settings.model_dir.resolve().is_relative_to(output):
        raise InputError(
            f"OUTPUT ({settings.output}) holds the saved model, whose results would be replaced."
            " Choose a new folder."
        )
    if output.exists() and not output.is_dir():
        raise InputError(f"OUTPUT ({settings.output}) is a file. Give a folder.")
    names = [path.name for path in output.iterdir()] if output.exists() else []
    taken = sorted(name for name in names if name in _OUR_NAMES or name.startswith("sub-"))
    if taken and not (output / PRIVATE).is_dir():
        raise InputError(
            f"OUTPUT ({settings.output}) already holds {taken[0]}, and has no {PRIVATE} folder to"
            " show that hmmfmri wrote it. Choose a new or empty folder."
        )


def claim_output(output: Path) -> None:
    """Create OUTPUT with its dataset description. Users' additions to that are kept."""
    try:
        (output / PRIVATE).mkdir(parents=True, exist_ok=True)
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"Cannot create {output}: {error.strerror}. Choose another.") from None
    if not (output / ".bidsignore").exists():
        write_text(output / ".bidsignore", _NOT_BIDS.replace(" ", "\n") + "\n")
    path = output / _DESCRIPTION
    description = {
        "Name": "Brain states from hmmfmri",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
    }
    generator = {"GeneratedBy": [{"Name": "hmmfmri", "Version": __version__}]}
    try:
        found = dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError):
        raise InputError(f"{path} is not a JSON object. Correct it or delete it.") from None
    if (wanted := description | found | generator) != found:
        write_text(path, json.dumps(wanted, indent=2, ensure_ascii=False) + "\n")
