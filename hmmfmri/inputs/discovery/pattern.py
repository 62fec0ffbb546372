"""Region tables named by a pattern, such as `sub-{subject}/timeseries_{task}.csv`."""

import glob
import re
from pathlib import Path

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.folders import File
from hmmfmri.inputs.discovery.names import label, parse_name

_ENTITIES = {"{subject}": "sub", "{session}": "ses", "{task}": "task", "{run}": "run"}
_TOKENS = re.compile(r"(\{\w*\}|\*+)")


def _expression(tokens: list[str], value: str) -> re.Pattern[str]:
    parts: list[str] = []
    for place, token in enumerate(tokens):
        if key := _ENTITIES.get(token):
            parts.append(f"(?P={key})" if token in tokens[:place] else f"(?P<{key}>{value})")
        else:
            parts.append("[^/]*?" if place % 2 else re.escape(token))
    return re.compile("".join(parts))


def match_pattern(root: str, pattern: str) -> list[File]:
    """The files that match, with the entities that their paths and the placeholders give."""
    tokens = _TOKENS.split(Path(pattern).as_posix())
    for token in tokens[1::2]:
        if token not in _ENTITIES and "*" not in token:
            raise InputError(
                f"--timeseries {pattern} has the unknown placeholder {token}. "
                f"Use {', '.join(_ENTITIES)} or *."
            )
    wildcard = "".join("*" if place % 2 else glob.escape(part) for place, part in enumerate(tokens))
    # Whole labels first, so that `{subject}*` does not stop after one character.
    expressions = [_expression(tokens, value) for value in (r"[^\W_]+", "[^/]+?")]
    files = []
    # Unlike Path.glob, this keeps dangling links and skips hidden files.
    for relative in sorted(glob.glob(wildcard, root_dir=root)):  # noqa: PTH207
        *folders, name = relative.split("/")
        match = expressions[0].fullmatch(relative) or expressions[1].fullmatch(relative)
        own, suffix, extension = parse_name(name)
        if not match or extension.endswith(".json") or own.get("desc") == "confounds":
            continue
        if "sourcedata" in folders and "sourcedata" not in pattern:
            continue
        pairs = (folder.partition("-") for folder in folders)
        entities = {key: value for key, _, value in pairs if key in _ENTITIES.values() and value}
        entities |= own if "sub" in own else {}
        entities |= {key: label(value, key) for key, value in match.groupdict().items()}
        if not label(entities.get("sub", "")):
            raise InputError(
                f"--timeseries {pattern} does not say whose table {relative} is. "
                "Put {subject} where the path has the subject's id."
            )
        files.append(File(str(Path(root, relative).parent), name, entities, suffix, extension))
    if not files:
        raise InputError(
            f"No file in {root} matches --timeseries {pattern}. The pattern is relative to that "
            "folder, and * stays within one folder's name."
        )
    return files
