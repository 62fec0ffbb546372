"""An HMM's parameters from the joint probabilities of three consecutive frames' symbols.

Given the middle state, the past, present and future are independent, so their joint probability
tensor is a rank-K CPD, whichever three channels are taken. Stacking all channels' one-hot codes
decomposes every such tensor at once, with states that are the same across channels.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.hmm.agreement import best_match
from hmmfmri.hmm.blocks import Block, read_only
from hmmfmri.hmm.chains.markov import normalise
from hmmfmri.hmm.kernels.simd import padded
from hmmfmri.hmm.kernels.symbols import codebook, look_up, tally
from hmmfmri.hmm.parallel import add_up

_SUBSPACE_ROUNDS = 3
_SLICES_TRIED = 30


class Estimate(NamedTuple):
    emissions: np.ndarray  # channels x states x symbols
    pairs: np.ndarray  # the joint probability of consecutive states

    @property
    def transmat(self) -> np.ndarray:
        return normalise(self.pairs)


class Triples:
    """Expectations over runs of three usable frames, through products with the one-hot codes.

    Linear maps of the code are channels x symbols x columns arrays. Nothing is ever as large as
    frames x codes or codes x codes.
    """

    def __init__(self, blocks: Sequence[Block], n_symbols: int, weights: Sequence[np.ndarray]):
        self.n_symbols = n_symbols
        self.parts = []
        for block, weight in zip(blocks, weights, strict=True):
            inside = block.usable.copy()
            inside[block.bounds[:-1]] = inside[block.bounds[1:] - 1] = False
            middle = (inside[1:-1] & block.usable[:-2] & block.usable[2:]) * weight[1:-1]
            if middle.any():
                self.parts.append((block.values, middle[:, None]))
        if not self.parts:
            raise InputError(
                "The decomposition needs three usable frames in a row, and no run has them. Censor "
                'fewer frames, or use another model or solver="baum-welch".'
            )
        self.count = sum(middle.sum() for _, middle in self.parts)

    @staticmethod
    def _at(symbols: np.ndarray, offset: int) -> np.ndarray:
        return symbols[1 + offset : len(symbols) - 1 + offset]

    def code_times(
        self, offset: int, linear: np.ndarray, other: int, shape: Callable | None = None
    ) -> np.ndarray:
        """E[code at `offset` x (`linear` of the code at `other`)]."""
        book = codebook(linear)

        def visit(part: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            scores = look_up(self._at(part[0], other), book)
            if shape:
                scores = padded(shape(scores[:, : linear.shape[2]]))
            scores *= part[1]
            return tally(self._at(part[0], offset), scores, self.n_symbols)

        return add_up(visit, self.parts)[:, :, : linear.shape[2]] / self.count

    def frequencies(self) -> np.ndarray:
        def visit(part: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            return tally(self._at(part[0], 0), padded(part[1]), self.n_symbols)

        return add_up(visit, self.parts)[:, :, :1] / self.count

    def core(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """E[past x present x future] and E[past x future], of `left` past and `right` others."""
        size, book = left.shape[2], codebook(np.concatenate([left, right], axis=2))

        def visit(part: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            scores = np.ascontiguousarray(look_up(part[0], book)[:, : 2 * size].T)
            past, present, future = (
                scores[:size, :-2] * part[1].T,
                scores[size:, 1:-1],
                scores[size:, 2:],
            )
            return np.array([(row * present) @ future.T for row in past]), past @ future.T

        core, outer = add_up(visit, self.parts)
        return core / self.count, outer / self.count


def coupled(triples: Triples, n_states: int, generator: np.random.Generator) -> list[Estimate]:
    """Two estimates from all the cross-channel tensors: the exact one, and a constrained one.

    The exact one is consistent when the data follow an HMM. When they do not, it can fall far
    outside the simplex; the constrained one keeps each frame's state weights inside it.
    """
    frequencies = triples.frequencies()
    left, right = _leading_subspaces(triples, frequencies, n_states, generator)
    past_factor = _decompose(*triples.core(left, right), generator)
    # Weights of the previous frame's code whose expectation picks out the present state.
    pickers = left @ np.linalg.pinv(past_factor).T
    joint = triples.code_times(0, pickers, -1)
    mass = joint.sum(axis=(0, 1))
    emissions = joint / np.where(np.abs(mass) > 1e-300, mass, 1) * frequencies.sum()
    # Solving for the pairs before clipping the emissions keeps them unbiased.
    scale = _inverse_root(frequencies)
    readers = scale * np.linalg.pinv(_flat(scale * emissions)).T.reshape(emissions.shape)
    pairs = _flat(readers).T @ _flat(triples.code_times(0, readers, 1))
    held = triples.code_times(0, readers, 0, _onto_simplex)
    floor = 0.1 / triples.count
    exact = Estimate(_probabilities(emissions, floor), np.maximum(pairs, floor))
    return [exact, Estimate(_probabilities(held, floor), exact.pairs)]


def uncoupled(
    blocks: Sequence[Block],
    n_symbols: int,
    n_states: int,
    weights: Sequence[np.ndarray],
    generator: np.random.Generator,
) -> Estimate:
    """Each channel decomposed alone, its states matched to the first's, and the pairs averaged."""
    estimates, beliefs = [], []
    for channel in range(blocks[0].values.shape[1]):
        columns = [read_only(block.values[:, channel : channel + 1]) for block in blocks]
        alone = [
            Block(column, block.bounds, column[:, 0] < n_symbols)
            for column, block in zip(columns, blocks, strict=True)
        ]
        emissions, pairs = coupled(Triples(alone, n_symbols, weights), n_states, generator)[0]
        # Two channels' states are the same where they explain the same frames.
        book = codebook(normalise(emissions.mT * pairs.sum(axis=1)))
        belief = look_up(read_only(np.concatenate(columns)), book)[:, :n_states]
        beliefs.append(belief - belief.mean(axis=0))
        order = best_match(beliefs[0].T @ beliefs[-1])
        estimates.append(Estimate(emissions[:, order], pairs[order][:, order]))
    emissions, pairs = zip(*estimates, strict=True)
    return Estimate(np.concatenate(emissions), np.mean(pairs, axis=0))


def _flat(linear: np.ndarray) -> np.ndarray:
    return linear.reshape(-1, linear.shape[2])


def _inverse_root(frequencies: np.ndarray) -> np.ndarray:
    return np.divide(1, np.sqrt(frequencies), out=np.zeros_like(frequencies), where=frequencies > 0)


def _leading_subspaces(
    triples: Triples, frequencies: np.ndarray, size: int, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The leading singular vectors of the scaled pair moment, by subspace iteration."""
    scale = _inverse_root(frequencies)
    shape = (*frequencies.shape[:2], min(size + 4, frequencies.size))
    right = generator.standard_normal(shape)
    for _ in range(_SUBSPACE_ROUNDS):
        left = np.linalg.qr(_flat(scale * triples.code_times(0, scale * right, 1)))[0]
        image = _flat(scale * triples.code_times(1, scale * left.reshape(shape), 0))
        vectors, _, turn = np.linalg.svd(image, full_matrices=False)
        right = vectors.reshape(shape)
    return scale * (left @ turn.T).reshape(shape)[:, :, :size], scale * right[:, :, :size]


def _decompose(core: np.ndarray, outer: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """The core's first factor, started from the slice whose eigenvalues lie furthest apart."""
    from tensorly.cp_tensor import CPTensor
    from tensorly.decomposition import parafac

    size = len(core)
    directions = generator.standard_normal((_SLICES_TRIED, size))
    slices = np.einsum("ijk,sj->sik", core, directions) @ np.linalg.pinv(outer)
    values, vectors = np.linalg.eig(slices)
    gaps = np.diff(np.sort(values.real), axis=1).min(axis=1, initial=np.inf)
    best = np.argmax(gaps / np.linalg.norm(directions, axis=1))
    # A complex pair spans the same plane as its real and imaginary parts.
    first = vectors[best].real + vectors[best].imag
    left, strength, right = np.linalg.svd(np.einsum("ki,ijl->kjl", np.linalg.pinv(first), core))
    start = CPTensor((np.ones(size), [first, (left[:, :, 0] * strength[:, :1]).T, right[:, 0].T]))
    ridge = 1e-12 * np.linalg.norm(core) ** (4 / 3)
    return parafac(core, size, init=start, n_iter_max=50, tol=1e-7, l2_reg=ridge).factors[0]


def _probabilities(columns: np.ndarray, floor: float) -> np.ndarray:
    return normalise(np.maximum(columns.mT, floor))


def _onto_simplex(scores: np.ndarray) -> np.ndarray:
    """Each row's nearest probability vector."""
    excess = np.sort(scores, axis=1)[:, ::-1].cumsum(axis=1) - 1
    shift = (excess / np.arange(1, scores.shape[1] + 1)).max(axis=1, keepdims=True)
    return np.maximum(scores - shift, 0)
