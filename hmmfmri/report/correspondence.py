"""How far two models' decodings agree, in words."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from hmmfmri.report.wording import listed

# Cohen's kappa, with the usual bounds of substantial and of fair agreement.
_WORDS = (
    (0.6, "They found largely the same states"),
    (0.2, "Their states overlap only in part"),
    (-np.inf, "They found different states"),
)
_SAME_STATE = 0.6  # the kappa of being in a state or not, from which two states count as one


def _kappa(observed: np.ndarray, chance: np.ndarray) -> np.ndarray:
    return (observed - chance) / np.maximum(1 - chance, 1e-9)


def correspondence(counts: np.ndarray) -> str:
    """From the frames that lie in each state of one model (rows) and of the other (columns)."""
    joint = counts / counts.sum()
    rows, columns = linear_sum_assignment(joint, maximize=True)
    both, first, second = joint[rows, columns], joint.sum(axis=1)[rows], joint.sum(axis=0)[columns]
    verdict = next(text for least, text in _WORDS if _kappa(both.sum(), first @ second) >= least)
    alike = _kappa(1 - first - second + 2 * both, 1 - first - second + 2 * first * second)
    pairs = [
        f"{a + 1} with {b + 1}" for a, b in np.column_stack([rows, columns])[alike >= _SAME_STATE]
    ]
    return (
        f"{verdict}: once the states are paired, the models agree on {both.sum():.0%} of the "
        f"frames, where chance gives {first @ second:.0%}. "
        + (f"Close pairs, by row and column: {listed(pairs)}." if pairs else "No pair is close.")
    )
