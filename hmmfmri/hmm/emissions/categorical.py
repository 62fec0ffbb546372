"""The emission of symbols, in channels that are independent given the state."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hmmfmri.hmm.blocks import Block
from hmmfmri.hmm.chains.markov import normalise, safe_log, softmax
from hmmfmri.hmm.fitting.em import Arrays
from hmmfmri.hmm.kernels.symbols import codebook, look_up, tally

UNSEEN = 1e-9  # the count given to a symbol that training never saw, so that it can be decoded


class SymbolLogits(NamedTuple):
    logits: np.ndarray  # states x channels x symbols


@dataclass(frozen=True)
class Categorical:
    """Each state has a distribution of symbols in each channel."""

    values: SymbolLogits
    pool: np.ndarray | None = None  # all frames' counts, 1 x channels x symbols

    @cached_property
    def _book(self) -> np.ndarray:
        return codebook(safe_log(self.probabilities).mT)

    @classmethod
    def of(cls, probabilities: np.ndarray, pool: np.ndarray | None = None) -> Self:
        return cls(SymbolLogits(safe_log(probabilities).swapaxes(0, 1)), pool)

    @property
    def probabilities(self) -> np.ndarray:
        """Channels x states x symbols."""
        return softmax(self.values.logits).swapaxes(0, 1)

    @property
    def n_channels(self) -> int:
        return self.values.logits.shape[1]

    def table(self, block: Block) -> np.ndarray:
        return look_up(block.values, self._book)

    def accumulate(self, block: Block, weights: np.ndarray, extra: float) -> Arrays:
        n_states, _, n_symbols = self.values.logits.shape
        return (tally(block.values, weights, n_symbols).transpose(2, 0, 1)[:n_states],)

    def update(self, statistics: Arrays, extra: float) -> Self:
        assert self.pool is not None
        (tallies,) = statistics
        counts = tallies + extra * self.pool + UNSEEN
        return replace(self, values=SymbolLogits(np.log(normalise(counts))))

    def sample(self, path: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        draws = generator.random((len(path), self.n_channels))
        symbols = np.zeros(draws.shape, int)
        for edge in self.probabilities.cumsum(axis=2).T[:-1]:
            symbols += draws >= edge[path]
        return symbols
