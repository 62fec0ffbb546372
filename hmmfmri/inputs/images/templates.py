"""The space that an atlas' name states, and whether data lie in it."""

import re
from pathlib import Path

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.names import parse_name

NO_SPACE = "none"
OWN_SPACES = {NO_SPACE, "T1w", "T2w", "anat", "func", "boldref", "individual", "native"}
_FAMILY = "MNI152"  # any of the adult templates
_TEMPLATES = re.compile(
    r"MNI152NLin(6|2009[abc])(A?sym)?|MNI152Lin|FSLMNI152|MNI305|MNIColin27|MNIInfant|"
    r"MNIPediatricAsym|(?<![a-z])(?:MNI(?:152)?|Talairach)(?![a-z])",
    re.IGNORECASE,
)
_ALIASES = {
    **dict.fromkeys(["fslmni152", "fsl", "mni152nlin6"], "MNI152NLin6Asym"),
    "mni152nlin2009c": "MNI152NLin2009cAsym",
    **dict.fromkeys(["mni", "icbm152"], _FAMILY),
    "talairach": "Talairach",
}


def space_of(entities: dict[str, str]) -> str:
    """As `TEMPLATE` or `TEMPLATE:cohort-N`. NiBabies writes the cohort after a plus."""
    space, _, cohort = (entities.get("space") or entities.get("tpl") or NO_SPACE).partition("+")
    cohort = entities.get("cohort", cohort)
    return f"{space}:cohort-{cohort}" if cohort else space


def _parts(space: str) -> tuple[str, str]:
    template, _, cohort = space.partition(":")
    return _ALIASES.get(template.casefold(), template), re.sub(r"^cohort-0*", "", cohort)


def stated_space(atlas: Path) -> str | None:
    entities = parse_name(atlas.name).entities
    if not entities.keys() & {"space", "tpl"}:
        found = sorted((match[0] for match in _TEMPLATES.finditer(atlas.name)), key=len)
        entities = entities | {"space": found[-1] if found else ""}
    template, colon, cohort = space_of(entities).partition(":")
    return None if template == NO_SPACE else _parts(template)[0] + colon + cohort


def suits(atlas: Path, space: str | None) -> bool:
    """Whether the atlas' name allows data in this space."""
    if (stated := stated_space(atlas)) is None:
        return True
    (ours, our_cohort), (theirs, their_cohort) = _parts(stated), _parts(space or NO_SPACE)
    if _FAMILY in (ours, theirs):
        return ours.upper().startswith(_FAMILY) and theirs.upper().startswith(_FAMILY)
    return ours.casefold() == theirs.casefold() and our_cohort in ("", their_cohort)


def check_template(atlas: Path, space: str | None) -> None:
    if not suits(atlas, space):
        raise InputError(
            f"The name of {atlas} says that it is in {stated_space(atlas)}, but the data are in "
            f"{space or 'no named space'}. Use an atlas in the data's space."
        )
