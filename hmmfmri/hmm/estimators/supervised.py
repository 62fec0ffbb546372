"""An HMM counted from labelled sequences."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain as chained
from typing import Any, Self

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.hmm.blocks import Block, read_only
from hmmfmri.hmm.chains.markov import normalise, safe_log
from hmmfmri.hmm.emissions.categorical import Categorical
from hmmfmri.hmm.estimators.base import Decoding, Estimator
from hmmfmri.hmm.estimators.unsupervised import Seed, as_generator, decode_block
from hmmfmri.hmm.runs import check_width, first_names
from hmmfmri.hmm.tokens import (
    Symbol,
    Tags,
    Tokens,
    as_sequences,
    as_tokens,
    check_pairs,
    sorted_symbols,
    tagged,
)


@dataclass(repr=False, eq=False)
class SupervisedHMM(Estimator):
    """The states are the tags, and the tables are smoothed counts.

    A sequence is a list of tokens (str or int), or a frames x channels table of integers, with one
    token a channel; there, NaN, masked and negative values are missing. A frame whose tag is None
    or NaN is not counted.

    Parameters
    ----------
    min_count : int, default=1
        Tokens seen less often are pooled as unknown.
    coverage : float, optional
        Only the most frequent tokens that make up this share of the data are known.
    smoothing : float, default=0.5
        Added to every count.

    Attributes
    ----------
    states_ : list
        The sorted tags.
    vocabulary_ : dict
        Each known token's column.
    emissionprob_ : ndarray of shape ([channels,] states, tokens)
        Its last column stands for all unknown tokens.
    startprob_, endprob_ : ndarrays of shape (states,)
        The probability that a sequence starts in each state, and that it ends after it.
    transmat_ : ndarray of shape (states, states)
        Where a sequence goes if it does not end.

    References
    ----------
    Rabiner LR (1989). A tutorial on hidden Markov models and selected applications in speech
    recognition. Proceedings of the IEEE 77(2), 257-286.

    Examples
    --------
    >>> from hmmfmri import SupervisedHMM
    >>> tagger = SupervisedHMM().fit([["low", "low", "high"]], [["rest", "rest", "task"]])
    >>> tagger.predict([["low", "high"]])
    [['rest', 'task']]
    """

    min_count: int = 1
    coverage: float | None = None
    smoothing: float = 0.5

    @property
    def vocabulary_(self) -> dict[Symbol, int]:
        return {token: column for column, token in enumerate(self.tokens_)}

    def fit(self, sequences: Iterable[Tokens], tags: Iterable[Tags]) -> Self:
        """Count the tables. No pair of frames spans two sequences.

        Parameters
        ----------
        sequences : list
            Lists of tokens, or frames x channels tables.
        tags : list
            For each sequence, a tag for each frame.

        Returns
        -------
        self
        """
        sequences, labels = tagged(sequences, tags)
        with self._learning(first_names(sequences)) as draft:
            draft._count(draft._arrays(sequences, labels), labels)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.target_tags.required = True
        return tags

    def _arrays(self, sequences: list[Any], labels: list[list[Any]]) -> list[np.ndarray]:
        arrays = [as_tokens(each, self._names) for each in sequences]
        check_pairs(arrays, labels)
        return arrays

    def _count(self, arrays: list[np.ndarray], labels: list[list[Any]]) -> None:
        self.states_: list[Symbol] = sorted_symbols(
            {tag for each in labels for tag in each} - {None}
        )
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
        self.converged_, self.n_iter_, self.n_features_in_ = True, 1, n_channels
        self.n_parameters_ = size * (n_channels * (width - 2) + size + 1) - 1

    def decode(self, sequences: Iterable[Tokens]) -> list[Decoding]:
        """Each sequence's path (as indices into `states_`), posteriors and log-likelihoods.

        Parameters
        ----------
        sequences : list
            As in `fit`. DataFrames' columns are matched by name.

        Returns
        -------
        list of Decoding
        """
        chain = self._chain()
        return [decode_block(chain, *each)[0] for each in self._tables(sequences, borders=True)]

    def predict(self, sequences: Iterable[Tokens]) -> list[list[Symbol]]:
        """Each sequence's most probable tags (Viterbi).

        Parameters
        ----------
        sequences : list
            As in `fit`. DataFrames' columns are matched by name.

        Returns
        -------
        list of lists
        """
        chain, tables = self._chain(), self._tables(sequences, borders=True)
        return [self._tags(chain.best_path(table, block.bounds)) for table, block in tables]

    def predict_framewise(self, sequences: Iterable[Tokens]) -> list[list[Symbol]]:
        """The tags that the emissions and the tags' frequencies give, without transitions.

        Parameters
        ----------
        sequences : list
            As in `fit`. DataFrames' columns are matched by name.

        Returns
        -------
        list of lists
        """
        tables = self._tables(sequences, borders=False)
        prior = safe_log(self.frequencies_)
        return [self._tags((table[:, : len(prior)] + prior).argmax(axis=1)) for table, _ in tables]

    def predict_proba(self, sequences: Iterable[Tokens]) -> list[np.ndarray]:
        """Each sequence's frames x states posterior probabilities.

        Parameters
        ----------
        sequences : list
            As in `fit`. DataFrames' columns are matched by name.

        Returns
        -------
        list of arrays
        """
        return [each.posteriors for each in self.decode(sequences)]

    def score(self, sequences: Iterable[Tokens], y: Iterable[Tags] | None = None) -> float:
        """The tokens' total log-likelihood in nats or, with `y`, the accuracy of `predict`.

        Parameters
        ----------
        sequences : list
            As in `fit`.
        y : list, optional
            The true tags, as scikit-learn's searches pass them. Untagged frames do not count.

        Returns
        -------
        float
        """
        if y is not None:
            sequences, labels = tagged(sequences, y)
            paths = self.predict(self._arrays(sequences, labels))
            pairs = zip(chained(*paths), chained(*labels), strict=True)
            return float(np.mean([found == true for found, true in pairs if true is not None]))
        chain, tables = self._chain(), self._tables(sequences, borders=True)
        return float(sum(chain.smooth(t, block.bounds).log_likelihood.sum() for t, block in tables))

    def log10_probability(self, tokens: Tokens, tags: Tags) -> float:
        """log10 P(tokens, tags) for one sequence, from its start to its end.

        Parameters
        ----------
        tokens, tags : list
            One sequence, and a known tag for each of its frames.

        Returns
        -------
        float
        """
        ((table, _),) = self._tables([tokens], borders=True)
        _, labels = tagged([tokens], [tags])
        check_pairs([table], labels)
        path = self._numbers(labels[0])
        if (path < 0).any():
            raise InputError(f"Every tag must be one of {self.states_}.")
        steps = np.append(self.startprob_[path[0]], self.transmat_[path[:-1], path[1:]])
        return float(safe_log(steps).sum() + table[np.arange(len(path)), path].sum()) / np.log(10)

    def sample(self, n_frames: int, random_state: Seed = None) -> tuple[list[Any], list[Symbol]]:
        """Simulate one sequence.

        Parameters
        ----------
        n_frames : int
            Its length.
        random_state : int or generator, optional
            The seed.

        Returns
        -------
        tokens, tags : list
            An unknown token is None.
        """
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
        """Divide whole sequences at random.

        Parameters
        ----------
        sequences, tags : list
            As in `fit`.
        test_size : float, default=0.2
            The share of the sequences to hold out.
        random_state : int or generator, optional
            The seed.

        Returns
        -------
        train, test, train_tags, test_tags : list
        """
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
        ranked = sorted(sorted_symbols(+counts), key=lambda token: -counts[token])
        before = np.cumsum([0, *(counts[token] for token in ranked)])
        wanted = (1 if self.coverage is None else self.coverage) * before[-1] - 1e-9
        kept = (token for token, covered in zip(ranked, before, strict=False) if covered < wanted)
        return sorted_symbols(token for token in kept if counts[token] >= self.min_count)

    def _blocks(self, arrays: Iterable[np.ndarray], n_channels: int) -> Iterable[Block]:
        vocabulary, unknown = self.vocabulary_, len(self.tokens_)
        for array in arrays:
            if array.ndim == 2:
                known = [vocabulary.get(token, unknown) for token in range(array.max() + 1)]
                symbols = np.array([*known, unknown + 1])[np.maximum(array, -1)]
            else:
                symbols = np.array([vocabulary.get(token, unknown) for token in array])[:, None]
            check_width(symbols, n_channels, "A sequence", type(self).__name__)
            usable = symbols.min(axis=1) <= unknown
            yield Block(read_only(symbols, np.int32), np.array([0, len(array)]), usable)

    def _tables(self, sequences: Iterable[Tokens], borders: bool) -> list[tuple[np.ndarray, Block]]:
        emission, size = self._emission(), len(self.states_)
        listed = as_sequences(sequences, self.emissionprob_.ndim == 3)
        blocks = self._blocks(
            (as_tokens(each, self._names) for each in listed), emission.n_channels
        )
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
