"""Both chains against the enumeration of every path."""

from itertools import groupby, pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

from hmmfmri import forward_backward
from hmmfmri.hmm.chains import durations
from hmmfmri.hmm.chains.markov import MarkovChain
from hmmfmri.hmm.chains.semimarkov import SegmentChain, SegmentValues
from hmmfmri.hmm.kernels.simd import padded

cases = given(
    seed=st.integers(0, 10**6),
    n_states=st.integers(2, 3),
    lengths=st.lists(st.integers(1, 6), min_size=1, max_size=3),
    spread=st.sampled_from([1.0, 20.0]),
)


def random_table(generator, lengths, n_states, spread):
    table = spread * generator.standard_normal((sum(lengths), n_states))
    table[generator.random(len(table)) < 0.2] = 0  # censored
    return table, np.cumsum([0, *lengths])


def check_against_enumeration(chain, table, bounds, log_prior):
    n_states = table.shape[1]
    smoothed, best = chain.smooth(padded(table), bounds), chain.best_path(padded(table), bounds)
    changes = np.zeros((n_states, n_states))
    for start, stop in pairwise(bounds):
        paths = np.array(list(product(range(n_states), repeat=stop - start)))
        scores = table[np.arange(start, stop), paths].sum(axis=1) + list(map(log_prior, paths))
        weights = np.exp(scores - logsumexp(scores))
        posteriors = np.einsum("p,ptk->tk", weights, np.eye(n_states)[paths])
        np.add.at(changes, (paths[:, :-1], paths[:, 1:]), weights[:, None])
        assert smoothed.log_likelihood[start:stop].sum() == pytest.approx(logsumexp(scores))
        np.testing.assert_allclose(
            smoothed.posteriors[start:stop, :n_states], posteriors, atol=1e-9
        )
        assert scores[(paths == best[start:stop]).all(axis=1)][0] == pytest.approx(scores.max())
    return smoothed.counts.transitions, changes


@cases
def test_markov_chain_equals_enumeration(seed, n_states, lengths, spread):
    generator = np.random.default_rng(seed)
    start, *rows = generator.dirichlet(np.ones(n_states), n_states + 1)
    transmat = np.array(rows)

    def log_prior(path):
        return np.log(start[path[0]]) + np.log(transmat[path[:-1], path[1:]]).sum()

    table, bounds = random_table(generator, lengths, n_states, spread)
    counts = check_against_enumeration(MarkovChain.of(start, transmat), table, bounds, log_prior)
    np.testing.assert_allclose(*counts, atol=1e-9)


@pytest.mark.parametrize("longest", [2, 3, 8])
@cases
def test_segment_chain_equals_enumeration(longest, seed, n_states, lengths, spread):
    generator = np.random.default_rng(seed)
    start = generator.dirichlet(np.ones(n_states))
    jumps = generator.random((n_states, n_states)) + 0.1
    short, tail = (
        generator.dirichlet(np.ones(longest), n_states),
        generator.uniform(0.1, 0.8, n_states),
    )
    logits = np.log(np.column_stack([short, tail / (1 - tail)]))
    chain = SegmentChain(
        SegmentValues(np.log(start), np.log(jumps), logits), "nonparametric", longest
    )
    np.fill_diagonal(jumps, 0)
    jumps /= jumps.sum(axis=1, keepdims=True)
    beyond = short[:, -1:] * (1 - tail[:, None]) * tail[:, None] ** np.arange(300)
    whole = np.hstack([short[:, :-1], beyond])
    remaining = whole[:, ::-1].cumsum(axis=1)[:, ::-1]
    remaining /= (whole @ np.arange(1, whole.shape[1] + 1))[:, None]

    def log_prior(path):
        visits = [(state, len(list(frames))) for state, frames in groupby(path)]
        probability = start[path[0]]
        for index, (state, length) in enumerate(visits):
            law = (whole if index else remaining)[state]
            if index == len(visits) - 1:
                probability *= law[length - 1 :].sum()
            else:
                probability *= law[length - 1] * jumps[state, visits[index + 1][0]]
        return np.log(probability)

    table, bounds = random_table(generator, lengths, n_states, spread)
    counted, changes = check_against_enumeration(chain, table, bounds, log_prior)
    np.testing.assert_allclose(counted, changes * (1 - np.eye(n_states)), atol=1e-9)


@pytest.mark.parametrize("n_states", [3, 11])
def test_geometric_durations_give_the_markov_chain(n_states):
    generator = np.random.default_rng(0)
    transmat = 0.8 * np.eye(n_states) + 0.2 * generator.dirichlet(np.ones(n_states), n_states)
    markov = MarkovChain.of(generator.dirichlet(np.ones(n_states)), transmat)
    segment = SegmentChain.like(markov, "geometric", 7)
    table, bounds = random_table(generator, [700, 1, 300], n_states, 1.0)
    one, other = (chain.smooth(padded(table), bounds) for chain in (markov, segment))
    np.testing.assert_allclose(one.log_likelihood, other.log_likelihood, atol=1e-9)
    np.testing.assert_allclose(
        one.posteriors[:, :n_states], other.posteriors[:, :n_states], atol=1e-9
    )
    table += 1e-6 * generator.random(table.shape)  # censored frames tie
    paths = [chain.best_path(padded(table), bounds) for chain in (markov, segment)]
    np.testing.assert_array_equal(*paths)


@pytest.mark.parametrize("explicit", [False, True])
def test_a_million_frames_do_not_underflow(explicit):
    chain = MarkovChain.of(np.array([0.5, 0.5]), np.array([[0.9, 0.1], [0.1, 0.9]]))
    chain = SegmentChain.like(chain, "poisson", 20) if explicit else chain
    truth = np.arange(10**6) // 10 % 2
    table, bounds = padded(np.where(np.eye(2)[truth], -500.0, -2000.0)), np.array([0, 10**6])
    smoothed = chain.smooth(table, bounds)
    assert -501 < smoothed.log_likelihood.mean() < -500
    np.testing.assert_allclose(smoothed.posteriors[:, 1], truth, atol=1e-8)
    np.testing.assert_array_equal(chain.best_path(table, bounds), truth)


@pytest.mark.parametrize(
    ("family", "log_size", "law"),
    [
        ("negative-binomial", np.log(3), stats.nbinom(3, 3 / 9)),
        ("poisson", 16, stats.poisson(6)),
        ("geometric", 0, stats.nbinom(1, 1 / 7)),
    ],
)
def test_duration_families_equal_scipys(family, log_size, law):
    fitted = durations.distribution(family, np.array([[np.log(6), log_size]]), 9)
    np.testing.assert_allclose(fitted.table[0], [*law.pmf(range(8)), law.sf(7)], rtol=1e-5)
    assert fitted.mean[0] == pytest.approx(7, rel=1e-5)


@pytest.mark.parametrize("n_states", [2, 7, 19])
def test_the_kernel_equals_the_plain_function_on_a_long_run(n_states):
    generator = np.random.default_rng(n_states)
    start, *rows = generator.dirichlet(np.ones(n_states), n_states + 1)
    table, bounds = random_table(generator, [500], n_states, 3.0)
    quick = MarkovChain.of(start, np.array(rows)).smooth(padded(table), bounds)
    plain = forward_backward(start, rows, table)
    assert quick.log_likelihood.sum() == pytest.approx(plain.log_likelihood)
    np.testing.assert_allclose(quick.posteriors[:, :n_states], plain.posteriors, atol=1e-9)
    np.testing.assert_allclose(quick.counts.transitions, plain.transitions, atol=1e-7)
