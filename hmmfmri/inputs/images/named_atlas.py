"""Atlases by name, from TemplateFlow."""

import re
from collections import deque
from pathlib import Path

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.names import parse_name
from hmmfmri.inputs.images.labels import labels_beside
from hmmfmri.inputs.images.nifti import open_nifti
from hmmfmri.inputs.tables.text import listing

DEFAULT_ATLAS = "Schaefer100"
DEFAULT_TEMPLATE = "MNI152NLin2009cAsym"


def names_a_file(atlas: str) -> bool:
    return any(mark in atlas for mark in "./\\") or Path(atlas).is_file()


def _full_name(name: str) -> str:
    short = re.fullmatch(r"schaefer(?:2018)?[-_: ]?(\d{1,2}00)?(?:x(7|17))?", name, re.IGNORECASE)
    return f"Schaefer2018:{short[1] or 100}Parcels{short[2] or 7}Networks" if short else name


def _is_filled(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0  # TemplateFlow's placeholders are empty


def _is_whole(path: Path) -> bool:
    """TemplateFlow downloads straight to the final path, so an interruption leaves a part there."""
    try:
        with open_nifti(path) as image:
            deque(image.frames(), maxlen=0)
    except InputError:
        return False
    return True


def named_labels(atlas: Path) -> Path | None:
    """A named atlas' table of regions, which may lie only under another template."""
    name = parse_name(atlas.name).entities["atlas"]
    root = next(parent for parent in atlas.parents if parent.name.startswith("tpl-")).parent
    return labels_beside(atlas) or min(
        root.glob(f"tpl-*/tpl-*_atlas-{name}_dseg.tsv"), default=None
    )


def template_for(space: str | None, is_image: bool) -> str | None:
    """Tables need an atlas only for names and pictures, which any template gives."""
    return space if is_image or (space or "").startswith("MNI") else DEFAULT_TEMPLATE


def find_named_atlas(name: str, space: str | None) -> Path:
    """The atlas called `ATLAS[:DESC]` in this template, downloaded if the cache lacks it."""
    from templateflow import TemplateFlowClient

    client = TemplateFlowClient()
    client.cache.ensure()
    root = client.cache.config.root
    template, _, cohort = (space or "").partition(":")
    # Reading names is instant, where TemplateFlow's own query indexes its whole archive.
    offered: dict[str, list[Path]] = {}
    for path in sorted((root / f"tpl-{template}" / cohort).glob("tpl-*_atlas-*seg.nii.gz")):
        entities, suffix, _ = parse_name(path.name)
        parts = [entities[key] for key in entities if key not in ("tpl", "cohort", "res")]
        offered.setdefault(":".join(parts + [suffix] * (suffix != "dseg")), []).append(path)
    if not offered:
        raise InputError(
            f"TemplateFlow ({root}) has no atlas for data in {space or 'no named space'}. "
            "Give a label image in the data's space with --atlas FILE."
        )
    wanted = _full_name(name).casefold()
    near = [key for key in offered if f"{key.casefold()}:".startswith(f"{wanted}:")]
    near = [key for key in near if key.casefold() == wanted] or near
    if len(near) != 1:
        kinds = sorted(near or {key.partition(":")[0] for key in offered})
        raise InputError(
            f"--atlas {name} is not a file, and names no single atlas that TemplateFlow has in "
            f"{space}. Choose from: {listing(kinds, 30)}."
        )
    path = max(offered[near[0]], key=lambda path: (_is_filled(path), "_res-02_" in path.name))
    if not _is_whole(path):
        entities, suffix, _ = parse_name(path.name)
        query = {"resolution" if key == "res" else key: value for key, value in entities.items()}
        try:
            path.write_bytes(b"")  # its mark for a file that is still to be fetched
            client.get(query.pop("tpl"), suffix=suffix, extension=".nii.gz", **query)
        except (RuntimeError, OSError) as error:
            if getattr(error, "errno", None) is not None:
                raise  # the disk's fault; a failed request carries no code
            raise InputError(
                f"{path} could not be downloaded from TemplateFlow. Run once on a machine with "
                "internet access and the same TEMPLATEFLOW_HOME, or give --atlas FILE."
            ) from error
    return path
