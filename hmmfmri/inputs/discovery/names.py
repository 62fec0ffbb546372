"""BIDS file names."""

import re
import unicodedata
from typing import NamedTuple

# These say how a table was made from an image.
PRODUCT_ENTITIES = (
    "atlas",
    "seg",
    "scale",
    "stat",
    "feature",
    "setting",
    "desc",
    "reg",
    "filt",
    "hash",
)
# These tell one run's files apart. Every other entity, known or not, tells runs apart.
_OUTPUT_ENTITIES = frozenset({*PRODUCT_ENTITIES, "space", "cohort", "res", "den", "hemi", "echo"})
_INDICES = ("run", "echo", "res")


class Name(NamedTuple):
    entities: dict[str, str]
    suffix: str
    extension: str


def parse_name(name: str) -> Name:
    """Split `sub-01_task-rest_bold.nii.gz` into its key-value pairs, suffix and extension.

    A name that is not made of pairs is all suffix, so that only its namesake goes with it.
    """
    *pairs, last = name.split("_")
    suffix, dot, extension = last.partition(".")
    split = (pair.partition("-") for pair in (*pairs, suffix))
    entities = {key: value for key, _, value in split if key and value}
    if not all("-" in pair for pair in pairs):
        suffix = "_".join((*pairs, suffix))
    return Name(entities, suffix, dot + extension.lower())


def comparable(entities: dict[str, str]) -> dict[str, str]:
    """Entities in the form in which `run-01` equals `run-1`."""
    return {key: value.lstrip("0") if key in _INDICES else value for key, value in entities.items()}


def identity(entities: dict[str, str]) -> frozenset[tuple[str, str]]:
    """What all the files of one run have in common."""
    return frozenset(
        pair
        for pair in comparable(entities).items()
        if pair[0] not in _OUTPUT_ENTITIES and pair != ("part", "mag")
    )


def run_key(entities: dict[str, str]) -> str:
    """The source entities that outputs are named by."""
    ordered = {key: entities[key] for key in ("sub", "ses", "task") if key in entities} | entities
    return "_".join(
        f"{label(key)}-{label(value)}"
        for key, value in ordered.items()
        if key not in PRODUCT_ENTITIES and label(key) and label(value)
    )


def label(text: str, entity: str = "") -> str:
    """The letters and digits of `text`, without a leading `<entity>-`."""
    if entity:
        text = re.sub(rf"^{entity}[-_ ]", "", text, flags=re.IGNORECASE)
    return "".join(filter(str.isalnum, unicodedata.normalize("NFC", text)))


def loose(text: str) -> str:
    """A label as it survives a spreadsheet, which drops leading zeros."""
    return text.casefold().lstrip("0")
