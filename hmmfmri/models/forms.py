"""The forms that models take: an estimator, its options, and the channels that it sees."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Self


class Channels(Enum):
    """What an estimator sees. All but the last two leave out the global signal."""

    SLOW = auto()  # the components that change most slowly
    LEADING = auto()  # principal components of unit variance
    STRONG = auto()  # principal components that keep their variance
    INDEPENDENT = auto()  # `LEADING`, turned by ICA
    REGRESSED = auto()  # the regions
    PRINCIPAL = auto()
    REGIONS = auto()


@dataclass(frozen=True)
class Form:
    """How one model looks for one kind of state."""

    estimator: str  # a class in hmm/estimators/
    channels: Channels
    options: Mapping[str, Any] = field(default_factory=dict)
    size: int | None = None  # the usual number of components; None leaves it to the amount of data
    components: int | str | None = None  # as the user gave it
    # The covariance of a Gaussian HMM that finds the states, which the estimator then describes.
    guide: str | None = None
    # Frames count in full up to this many for each independent sample, about as in unfiltered BOLD
    # at a TR of 2 s. Past it, more frames only repeat the noise, and would cut it into states.
    full_frames: float = 1.7
    # The slow components that a run is evened out in. More cancel more of its noise, but in a short
    # scan also some of a task's response.
    evened: int = 40
    restores: bool = True  # whether each run's baseline is restored

    def with_options(self, **options: Any) -> Self:
        return replace(self, options={**self.options, **options})


FALLBACK = "patterns"  # where the data support no other set-up
# What the states of each set-up differ in, as the report says it.
SETUPS = {
    "activity": "states that differ in which regions are active",
    "connectivity": "states that differ in amplitude and connectivity",
    "dynamics": "states that differ in their sources and rhythms",
    "patterns": "the strongest recurring patterns of activity",
    "plain": "states of any kind, with no allowance for BOLD's nuisance",
}
