"""Checks of a model's states: a plain sentence for each check, and whether it passed."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

MIN_SEED_AGREEMENT = 0.8
MIN_SPLIT_HALF_AGREEMENT = 0.6  # and at least halfway from chance to 1
MIN_OCCUPANCY = 0.01
MIN_VALUES_PER_PARAMETER = 20  # a frame gives one value for each channel
MAX_MOTION_CORRELATION = 0.3
MAX_SHARE_BETWEEN_SUBJECTS = 0.25  # of a state's occupancy, explained by a nuisance
MAX_GLOBAL_CORRELATION = 0.4
MAX_UNIFORMITY = 0.5
MIN_RELIABILITY = 0.4
SIGNIFICANT = 0.01
STANDARD_ERRORS = 2.5
# In nats. No real scan is exactly Gaussian, so in a large cohort any sliver would be significant.
MIN_GAIN_A_MINUTE = 0.25
_MOST_DECIMALS = 5
_MOST_NATS = 7.0  # past a thousand times, the factor says no more than "far"


class Check(NamedTuple):
    name: str
    passed: bool | None  # None for a finding that is only information
    sentence: str


def _check(name: str, passed: bool | np.bool_ | None, finding: str, consequence: str) -> Check:
    passed = None if passed is None else bool(passed)
    return Check(name, passed, f"{finding}. {consequence}." if passed is False else f"{finding}.")


def beyond_chance(agreement: float, k: int) -> float:
    """An agreement between fits of `k` states, as a share of the way from chance to 1."""
    return (agreement * k - 1) / (k - 1)


def beats_surrogates(gain: float, error: float | None, tr: float) -> bool:
    """Whether a gain in nats a frame is beyond chance, and large enough to matter."""
    return bool(gain > max(STANDARD_ERRORS * (error or 0), MIN_GAIN_A_MINUTE * tr / 60))


def _apart(value: float, limit: float, decimals: int) -> str:
    """With as many more decimals as keep a value from being rounded onto its limit."""
    while (
        value != limit and round(value, decimals) == round(limit, 9) and decimals < _MOST_DECIMALS
    ):
        decimals += 1
    return f"{value:.{decimals}f}"


def percent(value: float, limit: float, decimals: int = 0) -> str:
    """A share that a check holds against `limit`."""
    return f"{_apart(100 * value, 100 * limit, decimals)}%"


def _states(numbers: Iterable[int]) -> str:
    names = [str(number + 1) for number in numbers]
    return f"state{'s' * (len(names) > 1)} {', '.join(names)}"


def _strongest(values: np.ndarray) -> tuple[str, float]:
    state = int(np.nanargmax(np.abs(values)))
    return _states([state]), float(values[state])


def _against(gain: float, error: float | None, rival: str) -> str:
    clear = abs(gain) > STANDARD_ERRORS * (error or 0)
    times = np.exp(min(abs(gain), _MOST_NATS))
    size = (
        f"{times - 1:.1%}"
        if times < 2
        else f"{times:,.1f} times"
        if abs(gain) < _MOST_NATS
        else "far"
    )
    finding = f"{size} {'more' if gain > 0 else 'less'} likely under the model than {rival}"
    return f"An average held-out frame is {finding}{'' if clear else ', which is within chance'}"


def convergence(converged: bool, passes: int) -> Check:
    return _check(
        "convergence",
        converged,
        "The fit converged" if converged else f"The fit had not converged after {passes} passes",
        "Its states may still have been changing; try fewer states",
    )


def seed_agreement(overall: float, by_state: list[float]) -> Check:
    state = int(np.argmin(by_state))
    return _check(
        "seed_agreement",
        overall >= MIN_SEED_AGREEMENT,
        f"A fit from another seed agrees on {percent(overall, MIN_SEED_AGREEMENT)} of the decoding "
        f"(least for {_states([state])}: {by_state[state]:.0%})",
        "These states are one of several solutions; try fewer states",
    )


def split_half_agreement(overall: float, by_state: list[float], halves: str) -> Check:
    state = int(np.argmin(by_state))
    return _check(
        "split_half_agreement",
        overall >= MIN_SPLIT_HALF_AGREEMENT and beyond_chance(overall, len(by_state)) >= 0.5,
        f"Fits to two halves of {halves} agree on {percent(overall, MIN_SPLIT_HALF_AGREEMENT)} of "
        f"the decoding (least for {_states([state])}: {by_state[state]:.0%})",
        "The states may not replicate in another sample; try fewer states, or more data",
    )


def no_halves(cause: str) -> Check:
    return Check(
        "split_half_agreement",
        False,
        f"Half of the data cannot be fitted, so the states' robustness is unknown ({cause}).",
    )


def stasis(value: float, k: int, unit: str) -> Check:
    return _check(
        "stasis",
        value <= (1 + 1 / k) / 2,  # halfway from equal shares to one state a subject
        f"On average a {unit} spends {percent(value, (1 + 1 / k) / 2)} of the time in one state "
        "(stasis)",
        f"The states tell {unit}s apart more than moments in time, so read them as traits",
    )


def empty_states(occupancy: np.ndarray) -> Check:
    rare = np.flatnonzero(occupancy < MIN_OCCUPANCY)
    return _check(
        "empty_states",
        not len(rare),
        f"The rarest state has an occupancy of {percent(occupancy.min(), MIN_OCCUPANCY, 1)}",
        f"Too little is known of the near-empty {_states(rare)}; try fewer states",
    )


def frames_per_parameter(frames: float, values: float) -> Check:
    return _check(
        "frames_per_parameter",
        values >= MIN_VALUES_PER_PARAMETER,
        f"There are {frames:.1f} kept frames ({_apart(values, MIN_VALUES_PER_PARAMETER, 0)} "
        "values) for each parameter",
        "The model can fit noise; try fewer states, components or bins",
    )


def motion(by_frame: np.ndarray, by_subject: np.ndarray, chance: float) -> Check:
    findings, passed = [], True
    if np.isfinite(by_frame).any():
        state, r = _strongest(by_frame)
        findings.append(
            f"r = {_apart(r, np.sign(r) * MAX_MOTION_CORRELATION, 2)} from frame to frame ({state})"
        )
        passed = abs(r) <= MAX_MOTION_CORRELATION
    if np.isfinite(by_subject).any():
        state, r = _strongest(by_subject)
        findings.append(f"r = {r:.2f} across subjects ({state})")
        passed &= r**2 <= MAX_SHARE_BETWEEN_SUBJECTS or chance >= SIGNIFICANT
    if not findings:
        return Check(
            "motion", None, "Head motion is unknown, so the states were not checked for it."
        )
    return _check(
        "motion",
        passed,
        f"The states' strongest tie to head motion is {', and '.join(findings)}",
        "A state may be motion; denoise more strictly, or lower --fd-threshold",
    )


def site(explained: np.ndarray, chance: float) -> Check:
    state, share = _strongest(explained)
    return _check(
        "site",
        share <= MAX_SHARE_BETWEEN_SUBJECTS or chance >= SIGNIFICANT,
        f"Site explains up to {percent(share, MAX_SHARE_BETWEEN_SUBJECTS)} of the variance in "
        f"subjects' occupancy ({state})",
        "A state may be a scanner or a protocol; see whether group effects hold within each site",
    )


def global_signal(
    explained: float,
    correlation: np.ndarray,
    uniformity: np.ndarray,
    amplitude: tuple[np.ndarray, np.ndarray, float],
) -> Check:
    """`amplitude` is each state's tie to its size within runs, across subjects, and that's p."""
    by_frame, by_subject, chance = amplitude
    # Any strong state moves the mean of all regions a little. One that is the global signal also
    # looks the same everywhere.
    level = (np.abs(correlation) > MAX_GLOBAL_CORRELATION) & (uniformity > MAX_UNIFORMITY)
    size = (by_subject > 0) & (by_subject**2 > MAX_SHARE_BETWEEN_SUBJECTS) & (chance < SIGNIFICANT)
    size |= by_frame > MAX_GLOBAL_CORRELATION
    finding = f"The states explain {explained:.0%} of the global signal's variance"
    ties = [
        "r = {1:.2f} {2} ({0})".format(*_strongest(values), where)
        for values, where in ((by_frame, "from frame to frame"), (by_subject, "across subjects"))
        if np.isfinite(values).any()
    ]
    faults = [
        fault.format(_states(np.flatnonzero(suspects)))
        for suspects, fault in (
            (level, "In {} most regions just rise or fall with it"),
            (size & ~level, "Time in {} grows with its amplitude"),
        )
        if suspects.any()
    ]
    return _check(
        "global_signal",
        not faults,
        finding + f"; their strongest tie to its amplitude is {', and '.join(ties)}" * bool(ties),
        f"{'. '.join(faults)}; compare with --global-signal regress",
    )


def reliability(values: dict[str, float], relied_on: bool) -> Check:
    """Low reliability only costs a group comparison power, so it fails only where `relied_on`."""
    occupancy, dwell = values["occupancy"], values["dwell_time"]
    passed = True if occupancy >= MIN_RELIABILITY else False if relied_on else None
    return _check(
        "reliability",
        passed,
        "The reliability between the halves of a run is r = "
        f"{_apart(occupancy, MIN_RELIABILITY, 2)} for occupancy"
        + (f" and {dwell:.2f} for dwell time" if np.isfinite(dwell) else "")
        + (", so one subject's values say little" if passed is not True else ""),
        "That limits correlations with scores, and prediction; longer runs would help",
    )


def no_states_baseline(gain: float, error: float | None, baseline: str, excused: bool) -> Check:
    """Real states lose to autocorrelation on smooth BOLD, so beating surrogates is an excuse."""
    wins = gain > STANDARD_ERRORS * (error or 0)
    return _check(
        "no_states_baseline",
        True if wins else None if excused else False,
        _against(gain, error, f"under one without states ({baseline})"),
        "Autocorrelation alone predicts these data as well or better",
    )


def surrogates(gain: float, error: float | None, tr: float) -> Check:
    return _check(
        "surrogates",
        beats_surrogates(gain, error, tr),
        _against(gain, error, "one of surrogate data, which have no states"),
        "The data look hardly more like these states than data without states do",
    )


def accuracy(balanced: float, chance: float) -> Check:
    return _check(
        "accuracy",
        balanced >= chance + 0.1 * (1 - chance),
        f"Held-out balanced accuracy is {balanced:.0%}, where chance is {chance:.0%}",
        "The regions say little about these labels; check --label-delay and the events' timing",
    )
