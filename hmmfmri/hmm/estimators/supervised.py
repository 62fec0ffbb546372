"""An HMM counted from labelled sequences."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.hmm.blocks import Block, read_only
from hmmfmri.hmm.chains.markov import normalise, safe_log
from hmmfmri.hmm.emissions.categorical import Categorical
from hmmfmri.hmm.estimators.base import Decoding, Estimator
from hmmfmri.hmm.estimators.unsupervised import Seed, as_generator, decode_block

Symbol = str | int
Tokens = Sequence[Symbol] | np.ndarray
Tags = Sequence[Symbol | None] | np.ndarray


@dataclass(repr=False, eq=False)
class SupervisedHMM(Estimator):
    """The states are the tags, and the tables are smoothed counts.

    A sequence is a list of tokens (str or int), or a frames x channels array of integers, with one
    token a channel and negative values for missing ones. A frame tagged None is not counted.

    After a frame in state k, the sequence ends with probability `endprob_[k]`, and otherwise goes
    on by `transmat_[k]`. `emissionprob_` ([channels x] states x tokens) has the column that
    `vocabulary_` gives for each known token, and a last one for all others.

    Parameters
    ----------
    min_count
        Tokens seen less often are pooled as unknown.
    coverage
        Only the most frequent tokens that make up this share of the data are known.
    smoothing
        Added to every count.
    """

    min_count: int = 1
    coverage: float | None = None
    smoothing: float = 0.5

    @property
    def vocabulary_(self) -> dict[Symbol, int]:
        return {token: column for column, token in enumerate(self.tokens_)}

    def fit(self, sequences: Iterable[Tokens], tags: Iterable[Tags]) -> Self:
        """Count the tables. No pair of frames spans two sequences."""
        self._check_parameters()
        arrays, labels = _paired(sequences, tags)
        self.states_: list[Symbol] = _in_order({tag for each in labels for tag in each} - {None})
        if not self.states_:
            raise InputError("No frame has a tag, so there are no states to learn.")
        paths = [self._numbers(each) for each in labels]
        self.tokens_: list[Symbol] = self._frequent(arrays, paths)
        size, width = len(self.states_), len(self.tokens_) + 2
        n_channels = arrays[0].shape[1] if arrays[0].ndim == 2 else 1
        # Two more states: the border between sequences, and "no tag".
        steps = np.zeros((size + 2, size + 2))
        counts = np.zeros(n_channels * (size + 2) * width)
        for block, path in zip(self._blocks(arrays, n_channels), paths, strict=True):
            bordered = np.concatenate([[size], path, [size]])
            np.add.at(steps, (bordered[:-1], bordered[1:]), 1)
            rows = np.arange(n_channels) * (size + 2) + path[:, None] % (size + 2)
            np.add.at(counts, (rows * width + block.values).ravel(), 1)
        smoothing = self.smoothing + 1e-300  # so that a row without counts is uniform
        steps += smoothing
        self.startprob_ = normalise(steps[size, :size])
        self.transmat_ = normalise(steps[:size, :size])
        self.endprob_ = normalise(steps[:size, : size + 1])[:, size]
        emissions = normalise(counts.reshape(n_channels, -1, width)[:, :size, :-1] + smoothing)
        self.emissionprob_ = emissions if arrays[0].ndim == 2 else emissions[0]
        self.frequencies_ = normalise(steps[:size].sum(axis=1))
        self.converged_, self.n_iter_ = True, 1
        self.n_parameters_ = size * (n_channels * (width - 2) + size + 1) - 1
        return self

    def decode(self, sequences: Iterable[Tokens]) -> list[Decoding]:
        """Each sequence's path (as indices into `states_`), posteriors and log-likelihoods."""
        chain = self._chain()
        return [decode_block(chain, *each)[0] for each in self._tables(sequences, borders=True)]

    def predict(self, sequences: Iterable[Tokens]) -> list[list[Symbol]]:
        """Each sequence's most probable tags (Viterbi)."""
        chain, tables = self._chain(), self._tables(sequences, borders=True)
        return [self._tags(chain.best_path(table, block.bounds)) for table, block in tables]

    def predict_framewise(self, sequences: Iterable[Tokens]) -> list[list[Symbol]]:
        """The tags that the emissions and the tags' frequencies give, without transitions."""
        tables = self._tables(sequences, borders=False)
        prior = safe_log(self.frequencies_)
        return [self._tags((table[:, : len(prior)] + prior).argmax(axis=1)) for table, _ in tables]

    def predict_proba(self, sequences: Iterable[Tokens]) -> list[np.ndarray]:
        """Each sequence's frames x states posterior probabilities."""
        return [each.posteriors for each in self.decode(sequences)]

    def score(self, sequences: Iterable[Tokens]) -> float:
        """The total log-likelihood of the tokens, in nats."""
        chain, tables = self._chain(), self._tables(sequences, borders=True)
        return float(sum(chain.smooth(t, block.bounds).log_likelihood.sum() for t, block in tables))

    def log10_probability(self, tokens: Tokens, tags: Tags) -> float:
        """log10 P(tokens, tags) for one sequence, from its start to its end."""
        ((table, _),) = self._tables([tokens], borders=True)
        path = self._numbers(_paired([tokens], [tags])[1][0])
        if (path < 0).any():
            raise InputError(f"Every tag must be one of {self.states_}.")
        steps = np.append(self.startprob_[path[0]], self.transmat_[path[:-1], path[1:]])
        return float(safe_log(steps).sum() + table[np.arange(len(path)), path].sum()) / np.log(10)

    def sample(self, n_frames: int, random_state: Seed = None) -> tuple[list[Any], list[Symbol]]:
        """The tokens (None for an unknown one) and the tags of one simulated sequence."""
        generator = as_generator(random_state)
        path = self._chain().sample(n_frames, generator)
        tokens = np.array([*self.tokens_, None], object)[self._emission().sample(path, generator)]
        return (tokens if self.emissionprob_.ndim == 3 else tokens[:, 0]).tolist(), self._tags(path)

    @staticmethod
    def split(
        sequences: Sequence[Tokens],
        tags: Sequence[Tags],
        test_size: float = 0.2,
        random_state: Seed = None,
    ) -> tuple[list[Tokens], list[Tokens], list[Tags], list[Tags]]:
        """Whole sequences at random: training and test sequences, then their tags."""
        if len(sequences) < 2 or len(sequences) != len(tags) or not 0 < test_size < 1:
            raise InputError("A split needs two or more tagged sequences, and 0 < test_size < 1.")
        order = as_generator(random_state).permutation(len(sequences))
        cut = min(max(round(test_size * len(order)), 1), len(order) - 1)
        train, test = sorted(order[cut:]), sorted(order[:cut])
        return (
            [sequences[index] for index in train],
            [sequences[index] for index in test],
            [tags[index] for index in train],
            [tags[index] for index in test],
        )

    def check_learnt(self) -> None:
        """Raise unless the parameters and the learnt attributes make a whole model."""
        self._check_parameters()
        for name in ("startprob_", "endprob_", "frequencies_"):
            self._require_shape(name, len(self.states_))
        self._chain()
        self._emission()

    def _check_parameters(self) -> None:
        self._require_number("min_count", 0)
        self._require_number("coverage", 0, 1, whole=False, also=(None,))
        self._require_number("smoothing", 0, whole=False)

    def _frequent(self, arrays: list[np.ndarray], paths: list[np.ndarray]) -> list[Symbol]:
        counts: Counter[Symbol] = Counter()
        for array, path in zip(arrays, paths, strict=True):
            seen = array[path >= 0]
            if array.ndim == 2:
                counts.update(dict(enumerate(np.bincount(seen[seen >= 0]).tolist())))
            else:
                counts.update(seen.tolist())
        ranked = sorted(_in_order(+counts), key=lambda token: -counts[token])
        before = np.cumsum([0, *(counts[token] for token in ranked)])
        wanted = (1 if self.coverage is None else self.coverage) * before[-1] - 1e-9
        kept = (token for token, covered in zip(ranked, before, strict=False) if covered < wanted)
        return _in_order(token for token in kept if counts[token] >= self.min_count)

    def _blocks(self, arrays: Iterable[np.ndarray], n_channels: int) -> Iterable[Block]:
        vocabulary, unknown = self.vocabulary_, len(self.tokens_)
        for array in arrays:
            if array.ndim == 2:
                known = [vocabulary.get(token, unknown) for token in range(array.max() + 1)]
                symbols = np.array([*known, unknown + 1])[np.maximum(array, -1)]
            else:
                symbols = np.array([vocabulary.get(token, unknown) for token in array])[:, None]
            if symbols.shape[1] != n_channels:
                raise InputError(f"A sequence has {symbols.shape[1]} channels, not {n_channels}.")
            usable = symbols.min(axis=1) <= unknown
            yield Block(read_only(symbols, np.int32), np.array([0, len(array)]), usable)

    def _tables(self, sequences: Iterable[Tokens], borders: bool) -> list[tuple[np.ndarray, Block]]:
        emission, size = self._emission(), len(self.states_)
        blocks = self._blocks(map(_as_array, sequences), emission.n_channels)
        tables = [(emission.table(block), block) for block in blocks]
        for table, _ in tables if borders else ():
            table[:-1, :size] += safe_log(1 - self.endprob_)
            table[-1, :size] += safe_log(self.endprob_)
        return tables

    def _emission(self) -> Categorical:
        self._require_fitted()
        shape = (len(self.states_), len(self.tokens_) + 1)
        table = self._require_shape("emissionprob_", *self.emissionprob_.shape[:-2], *shape)
        return Categorical.of(table.reshape(-1, *shape))

    def _numbers(self, tags: list[Any]) -> np.ndarray:
        numbers = {tag: number for number, tag in enumerate(self.states_)}
        return np.array([numbers.get(tag, -1) for tag in tags])

    def _tags(self, path: np.ndarray) -> list[Symbol]:
        return np.array(self.states_, object)[path].tolist()


def _in_order(symbols: Iterable[Any]) -> list[Symbol]:
    plain = [each.item() if isinstance(each, np.generic) else each for each in symbols]
    if wrong := [each for each in plain if not isinstance(each, str | int)]:
        raise InputError(f"Tokens and tags must be str or int; got {wrong[0]!r}.")
    return sorted(plain, key=lambda each: (isinstance(each, str), each))


def _as_array(tokens: Tokens) -> np.ndarray:
    if isinstance(tokens, str) or not np.iterable(tokens) or not len(tokens):
        raise InputError(f"Each sequence must be a list of one or more tokens; got {tokens!r}.")
    if not np.ndim(next(iter(tokens))):
        return np.array(tokens, object)
    array = np.asarray(tokens)
    if array.ndim != 2 or array.dtype.kind not in "iu":
        raise InputError("A sequence with several channels must be frames x channels integers.")
    return array.astype(np.int32)


def _paired(sequences: Iterable[Tokens], tags: Iterable[Tags]) -> tuple[list, list[list[Any]]]:
    arrays, labels = list(map(_as_array, sequences)), [list(each) for each in tags]
    if len(arrays) != len(labels):
        raise InputError(f"There are {len(arrays)} sequences but {len(labels)} lists of tags.")
    for index, (array, each) in enumerate(zip(arrays, labels, strict=True)):
        if len(array) != len(each):
            raise InputError(f"Sequence {index} has {len(array)} tokens but {len(each)} tags.")
    return arrays, labels
