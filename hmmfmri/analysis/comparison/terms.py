"""The parts of a contrast's name."""

from collections.abc import Iterable
from typing import NamedTuple

OMNIBUS = "omnibus"


class Term(NamedTuple):
    """A numeric column; one of its levels against another; or with no reference, all its levels."""

    column: str
    level: str = ""
    reference: str = ""

    @property
    def name(self) -> str:
        parts = (f"{self.column}[{level}]" for level in self[1:] if level)
        return "-".join(parts) or self.column

    @property
    def is_omnibus(self) -> bool:
        return bool(self.level) and not self.reference


def name_of(terms: Iterable[Term]) -> str:
    return ":".join(term.name for term in terms)
