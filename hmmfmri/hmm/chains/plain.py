"""Forward-backward as a textbook has it: the plain reading of what `markov.py` does quickly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmmfmri.errors import InputError


class Smoothing(NamedTuple):
    """What one run says of its states."""

    log_likelihood: float  # of the whole run, in nats
    posteriors: np.ndarray  # frames x states
    transitions: np.ndarray  # states x states expected counts


def forward_backward(
    startprob: ArrayLike, transmat: ArrayLike, log_likelihoods: ArrayLike
) -> Smoothing:
    """Each state's probability in each frame of one run, for emissions of your own.

    Parameters
    ----------
    startprob : array of shape (states,)
        The probability of each state in the first frame.
    transmat : array of shape (states, states)
        In row i, the probability of each state in the frame after state i.
    log_likelihoods : array of shape (frames, states)
        Each frame's log-likelihood in each state. A row of zeros is a missing frame.

    Returns
    -------
    Smoothing
        The run's `log_likelihood`, the `posteriors`, and the expected counts of `transitions`.

    References
    ----------
    Rabiner LR (1989). A tutorial on hidden Markov models and selected applications in speech
    recognition. Proceedings of the IEEE 77(2), 257-286.

    Examples
    --------
    >>> from hmmfmri import forward_backward
    >>> forward_backward([1, 0], [[0.9, 0.1], [0.1, 0.9]], [[0, 0], [0, 0]]).posteriors.round(2)
    array([[1. , 0. ],
           [0.9, 0.1]])
    """
    with np.errstate(divide="ignore"):  # an impossible step is minus infinity
        start, steps = np.log(np.asarray(startprob, float)), np.log(np.asarray(transmat, float))
    table = np.asarray(log_likelihoods, float)
    if not table.size or start.shape != table.shape[1:] or steps.shape != start.shape * 2:
        raise InputError(
            "The shapes must be states, states x states, and frames x states; got "
            f"{start.shape}, {steps.shape} and {table.shape}."
        )
    # The log-probability of a state with the frames up to it, and of the frames after it.
    logsumexp = np.logaddexp.reduce
    past, future = np.tile(start + table[0], (len(table), 1)), np.zeros(table.shape)
    for frame in range(1, len(table)):
        past[frame] = logsumexp(past[frame - 1][:, None] + steps, axis=0) + table[frame]
    for frame in reversed(range(len(table) - 1)):
        future[frame] = logsumexp(steps + table[frame + 1] + future[frame + 1], axis=1)
    total = logsumexp(past[-1])
    pairs = past[:-1, :, None] + steps + (table + future)[1:, None, :]
    return Smoothing(float(total), np.exp(past + future - total), np.exp(pairs - total).sum(axis=0))
