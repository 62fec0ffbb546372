"""What the names along a table's edge say: regions, time, or things that are not signal."""

import re

import numpy as np

from hmmfmri.inputs.tables.text import fold, is_number

SECONDS = {"time", "times", "time(s)", "seconds", "onset"}
TIME = SECONDS | {"timepoint", "frame", "volume", "vol", "subbrick", "secs", "timestamp", "scan"}
# Of which a table holds one.
OWNERS = {"subject", "subjectid", "participant", "participantid", "subj", "session", "run", "task"}
_ABOUT = {"", "unnamed:0", "index", "file", "filename", "group", "site", "condition", "trialtype"}
_ABOUT |= {"name", "label", "region", "roi", "network", "hemisphere", "age", "sex", "diagnosis"}
_ABOUT |= {"remarks", "remark", "notes", "note", "comments", "comment"}
_SUMMARIES = {"mean", "average", "avg", "median", "sd", "std", "stdev", "sem", "sum", "total"}
_SUMMARIES |= {"min", "max", "count", "25%", "50%", "75%", "rowmean", "meansignal", "wholebrain"}
_NUISANCE = {"global", "globalsignal", "globalmean", "gs", "background", "???", "censored"}
_NUISANCE |= {"fd", "framewisedisplacement", "dvars", "stddvars", "csf", "whitematter", "wm"}
_NUISANCE |= {f"{kind}{axis}" for kind in ("trans", "rot") for axis in "xyz"}
_NEVER_SIGNAL = TIME | OWNERS | _ABOUT | _SUMMARIES | _NUISANCE
# Also regions' names: the subiculum, the dysgranular insula. Their values have to tell.
SHORT = {"t", "tr", "id", "sub", "ses"}

_NUMBERED = re.compile(r"([^\W\d_]*)[\s_.:#-]*(\d+(?:[.,]\d+)?)(?:\[.*\])?")
_TIME_STEMS = TIME | {"t", "tr", "tp", "sample"}
_BLANK_STEMS = {"", "v", "x", "var", "column", "col", "unnamed"}  # as software makes them up
_LABEL_STEMS = {"roi", "region", "parcel", "label", "mean", "nzmean", "node", "area", "r", "p"}
_LABEL_STEMS |= {"ic", "comp", "component", "map", "network", "net"}


def is_signal(name: str) -> bool:
    return fold(name) not in _NEVER_SIGNAL


def numbering(names: list[str]) -> tuple[str, np.ndarray] | None:
    """The stem and the numbers of names such as 7, #7, Mean_7 or ROI 7, if all are of one kind."""
    found = [_NUMBERED.fullmatch(name) for name in names]
    stems = {match[1].casefold() if match else None for match in found}
    if len(stems) != 1 or None in stems:
        return None
    numbers = np.array([match[2].replace(",", ".") for match in found if match], float)
    return (stems.pop() or "", numbers) if numbers.max() < 1e12 else None


def label_numbers(names: list[str]) -> list[int] | None:
    """The numbers of names that say no more than a number does."""
    stem, numbers = numbering(names) or ("?", np.empty(0))
    if stem not in _BLANK_STEMS | _LABEL_STEMS or (numbers % 1).any():
        return None
    return numbers.astype(int).tolist()


def counts_up(names: list[str]) -> bool:
    """Whether names only number their places, as 0, 1, 2 or ROI1, ROI2 or 0.0, 2.5, 5.0 do."""
    _, numbers = numbering(names) or ("", np.empty(0))
    steps = np.diff(numbers)
    return bool(
        len(steps) > 1 and 0 <= numbers[0] <= 2 * steps[0] and np.ptp(steps) < 0.02 * steps[0]
    )


def meaning(names: list[str] | None) -> str:
    """Whether names are those of "regions" or of "time"; "" if they could be either."""
    if not names or len(set(names)) < 0.9 * len(names):
        return ""
    if found := numbering(names):
        stem, numbers = found
        if stem in _TIME_STEMS or (numbers % 1).any():
            return "time"
        if not stem:  # Frames rise, also where some are missing. Labels need not.
            return "regions" if (np.diff(numbers) < 0).any() else ""
        return "" if stem in _BLANK_STEMS else "regions"
    return "" if 2 * sum(map(is_number, names)) > len(names) else "regions"
