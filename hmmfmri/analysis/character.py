"""What sets each state apart, and the name that this gives it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmfmri.analysis.dual import Parameters
from hmmfmri.analysis.networks import OTHER

ACTIVITY, AMPLITUDE, CONNECTIVITY, NOTHING = "activity", "amplitude", "connectivity", "nothing"
_SAMPLE_SECONDS = 8.0  # of BOLD, for about one independent value of its mean
_STANDARD_ERRORS = 3.0
# However large the cohort, less than this in a pattern's strongest regions is no pattern: in
# standard deviations, as the logarithm of a ratio of them, and as a correlation. A network's mean
# has to reach half as much.
FLOORS = {ACTIVITY: 0.2, AMPLITUDE: 0.1, CONNECTIVITY: 0.1}
_PEAK = 0.95  # the quantile of the regions that stands for the strongest
# A network is named only if it reaches these shares of the strongest in the state and in the model.
_WITHIN_STATE, _WITHIN_MODEL = 0.4, 0.2
_SAMPLED_REGIONS = 500  # whose edges tell whether connectivity stands out


class Character(NamedTuple):
    """For each state: what sets it apart, its name, and the values behind that.

    `patterns` has states x regions of each kind: the mean in standard deviations, the logarithm of
    the amplitude against that of all states, and the mean change in a region's correlations.
    """

    kinds: list[str]
    names: list[str]
    patterns: dict[str, np.ndarray]
    networks: list[str]
    profiles: np.ndarray  # states x networks, each in its state's own kind

    def shown(self, state: int) -> str:
        """The kind of pattern to draw. Where nothing stands out, a pale mean says so."""
        return ACTIVITY if self.kinds[state] == NOTHING else self.kinds[state]


def _peak(values: np.ndarray) -> float:
    return float(np.quantile(np.abs(values), _PEAK, method="higher"))


def _chosen(values: np.ndarray, floor: float) -> list[int]:
    """The strongest network, and the strongest of the other sign, or else the next."""
    strong = np.flatnonzero(np.abs(values) > max(floor, _WITHIN_STATE * np.abs(values).max()))
    ranked = strong[np.argsort(-np.abs(values[strong]), kind="stable")]
    opposite = ranked[values[ranked] * values[ranked[:1]] < 0] if ranked.size else ranked
    return [*ranked[:1], *(opposite[:1] if opposite.size else ranked[1:2])]


def _name(kind: str, values: np.ndarray, networks: list[str], floor: float, partner: str) -> str:
    if kind == NOTHING or not networks or not (chosen := _chosen(values, floor)):
        return ""
    rises, first = values > 0, chosen[0]
    if kind == ACTIVITY:
        return ", ".join(f"{networks[each]} {'↑' if rises[each] else '↓'}" for each in chosen)
    if kind == CONNECTIVITY:
        pair = dict.fromkeys([partner, networks[first]])
        return f"{' and '.join(pair)} {'more' if rises[first] else 'less'} coupled"
    if (values * values[first] > floor * abs(values[first])).all():
        return f"{'High' if rises[first] else 'Low'} amplitude everywhere"
    return ", ".join(
        f"{networks[each]} {'louder' if rises[each] else 'quieter'}" for each in chosen
    )


def characterise(group: Parameters, seconds: np.ndarray, networks: Sequence[str]) -> Character:
    """From the states in regions, the time spent in each, and each region's network if known."""
    shares, correlations = seconds / seconds.sum(), group.correlations
    variances = np.maximum(np.diagonal(group.covariances, axis1=1, axis2=2), 1e-30)
    within, shifts = shares @ variances, group.means - shares @ group.means
    usual = np.tensordot(shares.astype(correlations.dtype), correlations, 1)
    changes = np.subtract(correlations, usual, out=correlations)
    size = len(within)
    patterns = {
        ACTIVITY: shifts / np.sqrt(within + shares @ shifts**2),
        AMPLITUDE: np.log(variances / within) / 2,
        CONNECTIVITY: changes.sum(axis=2) / max(size - 1, 1),
    }
    named = [name for name in dict.fromkeys(networks) if name != OTHER]
    members = np.array(list(networks) or [""] * size, str) == np.array(named, str)[:, None]
    weights = members / members.sum(axis=1, keepdims=True)
    means = {kind: values @ weights.T for kind, values in patterns.items()}
    kinds, names, profiles = [], [], []
    for state, time in enumerate(seconds):
        chance = _STANDARD_ERRORS / np.sqrt(max(time / _SAMPLE_SECONDS, 1))
        noise = {ACTIVITY: chance, AMPLITUDE: chance / np.sqrt(2), CONNECTIVITY: chance}
        step = 1 + size // _SAMPLED_REGIONS
        own = {kind: values[state] for kind, values in patterns.items()}
        own[CONNECTIVITY] = changes[state, ::step, ::step]
        clear = [kind for kind in own if _peak(own[kind]) > max(FLOORS[kind], noise[kind])]
        # A mean counts unless the amplitude tells the state from the others better.
        if AMPLITUDE in clear and np.mean(own[ACTIVITY] ** 2) / 2 < np.mean(own[AMPLITUDE] ** 2):
            clear = [AMPLITUDE]
        kind, partner = [*clear, NOTHING][0], ""
        shown = ACTIVITY if kind == NOTHING else kind
        values, floor = means[shown][state], max(FLOORS[shown] / 2, noise[shown])
        if kind == CONNECTIVITY and named:
            pairs = weights @ changes[state] @ weights.T
            row = int(np.abs(pairs).max(axis=1).argmax())
            values, partner = pairs[row], named[row]
        floor = max(floor, _WITHIN_MODEL * np.abs(means[shown]).max(initial=0))
        kinds.append(kind)
        names.append(_name(kind, values, named, floor, partner) or f"State {state + 1}")
        profiles.append(values)
    return Character(kinds, names, patterns, named, np.array(profiles))
