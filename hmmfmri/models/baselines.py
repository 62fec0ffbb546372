"""Each model's rival without states, on the channels that the model sees."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Runs = Sequence[Any]  # frames x channels arrays


class Baseline(NamedTuple):
    name: str
    # From an estimator and its training runs, the log-likelihood of each frame of other runs.
    score: Callable[[Any, Runs, Runs], Runs]


def _chains(estimator: Any, train: Runs, test: Runs) -> Runs:
    from hmmfmri.analysis.diagnostics.baselines import chain_log_likelihood
    from hmmfmri.signals.discretise import discretise

    edges = estimator.bin_edges_
    seen, unseen = ([discretise(run, edges) for run in runs] for runs in (train, test))
    return chain_log_likelihood(seen, unseen, edges.shape[1] + 1)


def _autoregression(estimator: Any, train: Runs, test: Runs) -> Runs:
    from hmmfmri.analysis.diagnostics.baselines import var_log_likelihood

    return var_log_likelihood(train, test, max(getattr(estimator, "lags", 1), 1))


CHAINS = Baseline("a Markov chain for each channel", _chains)
AUTOREGRESSION = Baseline("one vector autoregression", _autoregression)
