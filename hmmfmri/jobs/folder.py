"""Making sure that OUTPUT is ours to write to, and marking it as a BIDS derivative."""

import json
import os
from pathlib import Path

from hmmfmri import __version__
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.files import write_text
from hmmfmri.store.layout import PRIVATE, SOURCE, Layout

_DESCRIPTION = "dataset_description.json"
_IGNORED = ".bidsignore"
ABOUT_THE_FOLDER = (_DESCRIPTION, _IGNORED)
_OUR_NAMES = {*ABOUT_THE_FOLDER, "group", "group.html", "work"}
# BIDS has no suffixes for these yet.
_NOT_BIDS = (
    "*_timeseries.*",
    "*_states.*",
    "*_maps.*",
    "*.html",
    "group",
    "work",
    "logs",
    "superseded",
)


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
    if (taken := _taken(output)) and not (output / PRIVATE).is_dir():
        raise InputError(
            f"OUTPUT ({settings.output}) already holds {taken[0]}, and has no {PRIVATE} folder to"
            " show that hmmfmri wrote it. Choose a new or empty folder."
        )
    _description(output)


def _taken(output: Path) -> list[str]:
    names = [path.name for path in output.iterdir()] if output.exists() else []
    return sorted(name for name in names if name in _OUR_NAMES or name.startswith("sub-"))


def check_demo_output(settings: Settings) -> None:
    """Refuse an OUTPUT that holds anything but the demo."""
    check_output(settings)
    if Layout(settings.output).demo_mark.exists():
        return
    if set(_taken(settings.output)) - set(ABOUT_THE_FOLDER):
        raise InputError(
            f"{settings.output} holds a real analysis, which the demo would replace. Choose "
            "another OUTPUT."
        )
    if settings.input.exists():
        raise InputError(f"{settings.input} exists and is not the demo's. Choose another OUTPUT.")


def is_writable(output: Path) -> bool:
    return not output.exists() or os.access(output, os.W_OK)


def claim_output(output: Path) -> None:
    """Create OUTPUT, with the folder that shows it to be ours."""
    if not is_writable(output):
        raise InputError(f"OUTPUT ({output}) is read-only, and needs new results. Choose another.")
    try:
        Layout(output).private.mkdir(parents=True, exist_ok=True)
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"Cannot create {output}: {error.strerror}. Choose another.") from None


def _description(output: Path) -> dict[str, object]:
    path = output / _DESCRIPTION
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError):
        raise InputError(f"{path} is not a JSON object. Correct it or delete it.") from None


def describe_output(settings: Settings) -> None:
    """Write the files that say what the folder is. Users' additions to them are kept."""
    layout, path = Layout(settings.output), settings.output / _IGNORED
    if settings.input.resolve() != layout.demo_input.resolve():
        layout.demo_mark.unlink(missing_ok=True)
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    if lacking := [line for line in _NOT_BIDS if line not in lines]:
        write_text(path, "\n".join([*lines, *lacking, ""]))
    description = {
        "Name": "Brain states from hmmfmri",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
    }
    generator = {"GeneratedBy": [{"Name": "hmmfmri", "Version": __version__}]}
    found = _description(settings.output)
    # Relative, so that both folders can move together, and no path of the machine is shared.
    own = found.get("DatasetLinks")
    links = (own if isinstance(own, dict) else {}) | {
        SOURCE: os.path.relpath(settings.input, settings.output)
    }
    if (wanted := description | found | generator | {"DatasetLinks": links}) != found:
        text = json.dumps(wanted, indent=2, ensure_ascii=False) + "\n"
        write_text(settings.output / _DESCRIPTION, text)
