"""EM passes and whole fits beside the peers', on one core unless said."""

import numpy as np

from benchmarks import _peers as peers
from benchmarks._timing import faster, isolated, seconds
from hmmfmri import ICAHMM, CoupledCPDHMM, GaussianHMM, SegmentHMM
from hmmfmri.hmm.blocks import pack
from hmmfmri.hmm.fitting.em import Ascent
from hmmfmri.hmm.parallel import threads
from hmmfmri.simulate.sequences import gaussian, wide
from testbed import cni
from validation import Figure

STEPS = 10


def our_pass(estimator, runs):
    """The mean of the first steps from a random start, when fewest frames can be skipped."""
    estimator.set_params(n_restarts=1)
    with threads():
        problem = estimator._problem(pack(runs, estimator._encode))
        start = estimator._start(problem, np.random.default_rng(0))
        if isinstance(estimator, SegmentHMM):
            start = estimator._with_durations(start)
        passes = 1 + Ascent(problem, start).run(0, STEPS).n_iter
        return seconds(lambda: Ascent(problem, start).run(0, STEPS)) / passes


def our_fit(estimator, runs, repeats=3):
    estimator.fit([runs[0][:200]])  # loads the compiled code, as the peers' warm-up does
    return seconds(lambda: estimator.fit(runs), repeats)


def kernel_rates(runs, n_states):
    """GFLOP/s of a large float32 matrix product, and of each matrix kernel's needed arithmetic."""
    square = np.ones((2000, 2000), np.float32)
    estimator = GaussianHMM(n_states, n_restarts=1, max_iter=1).fit(runs)
    problem = estimator._problem(pack(runs, estimator._encode))
    emission = estimator._start(problem, np.random.default_rng(0)).emission
    blocks, size = problem.blocks, runs[0].shape[1] + 1
    weights = [np.ones_like(emission.table(block)) for block in blocks]
    work = problem.n_frames * n_states * size * (size + 1) / 1e9  # a triangle of products
    pairs = list(zip(blocks, weights, strict=True))
    return (
        2 * 2000**3 / 1e9 / seconds(lambda: square @ square.copy()),
        work / seconds(lambda: [emission.table(block).size for block in blocks]),
        work / seconds(lambda: [emission.accumulate(*pair, 0) for pair in pairs]),
    )


def figures():
    rivals = {
        "dynamax": peers.dynamax_gaussian,
        "glhmm": peers.glhmm_gaussian,
        "hmmlearn": peers.hmmlearn_gaussian,
    }
    for channels, states, target in ((50, 8, 7), (15, 8, 4), (100, 8, 4), (50, 4, 4), (50, 16, 4)):
        runs = gaussian(0, n_channels=channels, n_states=states).runs
        theirs = {name: isolated(rival, runs, states) for name, rival in rivals.items()}
        name = f"Gaussian EM pass, simulation G, {channels} channels, {states} states"
        yield faster(name, isolated(our_pass, GaussianHMM(states), runs), theirs, target)

    runs = wide(0).runs
    ours = isolated(our_fit, CoupledCPDHMM(8, n_bins=None, n_restarts=1, random_state=0), runs)
    theirs = {"20 dynamax passes": 20 * isolated(peers.dynamax_categorical, runs, 8)}
    yield faster("whole coupled-CPD fit, simulation W, one start", ours, theirs, 10)

    runs = gaussian(0, n_channels=20).runs
    theirs = {"dynamax": isolated(peers.dynamax_autoregressive, runs, 8)}
    for name, estimator in (("ica", ICAHMM(8)), ("segment", SegmentHMM(8))):
        ours = isolated(our_pass, estimator, runs)
        yield faster(f"`{name}` pass, one lag, 20 channels", ours, theirs, 1)

    runs = cni.components(cni.regions())
    ours = np.median(
        [isolated(our_fit, GaussianHMM(random_state=seed), runs, 1) for seed in range(3)]
    )
    theirs = {"glhmm": np.median([isolated(peers.glhmm_default, runs, 6) for _ in range(3)])}
    yield faster("whole Gaussian search on `cni2019`, against one default fit", ours, theirs, 1)

    runs = gaussian(0).runs
    one, two = (isolated(our_pass, GaussianHMM(8), runs, threads=count) for count in (1, 2))
    yield faster("Gaussian EM pass, two threads", two, {"one thread": one}, 1.7)
    ratio = isolated(our_pass, GaussianHMM(8), gaussian(0, 1000).runs) / one
    yield Figure(
        "Gaussian EM pass, ten times the runs", f"{ratio:.1f} times the time", "<= 11", ratio <= 11
    )

    limit, *rates = isolated(kernel_rates, runs, 8)
    for name, rate in zip(("likelihood", "second-moment"), rates, strict=True):
        share = f"{rate / limit:.0%} ({rate:.0f} of {limit:.0f} GFLOP/s)"
        yield Figure(f"{name} kernel's share of the matrix-product rate", share)
