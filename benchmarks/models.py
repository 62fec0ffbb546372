"""EM passes and whole fits beside the peers', on one core unless said."""

from itertools import chain

import numpy as np

from benchmarks import _peers as peers
from benchmarks._timing import faster, instruction_sets, isolated, seconds
from hmmfmri import ICAHMM, CoupledCPDHMM, GaussianHMM, SegmentHMM
from hmmfmri.hmm.blocks import pack
from hmmfmri.hmm.fitting.em import Ascent
from hmmfmri.hmm.parallel import threads
from hmmfmri.simulate.sequences import gaussian, wide
from testbed import cni
from testbed.cohorts import default_fit
from validation import Figure

STEPS, SEEDS = 10, range(3)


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


def default_fit_seconds(model, runs, seed):
    default_fit(model, 2, runs[:4], cni.TR)  # loads the compiled code
    return seconds(lambda: default_fit(model, 6, runs, cni.TR, seed), 1)


def _passes(vectors):
    runs = gaussian(0).runs
    theirs = {"glhmm": peers.glhmm_gaussian, "hmmlearn": peers.hmmlearn_gaussian}
    theirs = {name: isolated(rival, runs, 8) for name, rival in theirs.items()}
    for form in ("full", "tied", "diag"):
        theirs["dynamax"] = isolated(peers.dynamax_gaussian, runs, 8, form)
        ours = isolated(our_pass, GaussianHMM(8, covariance_type=form), runs)
        target = 10 if (form, vectors) == ("full", "AVX-512") else 6
        yield faster(f"Gaussian EM pass of G, {form}", ours, theirs, target)
        theirs = {}

    for channels, states in ((15, 8), (100, 8), (50, 4), (50, 16)):
        runs = gaussian(0, n_channels=channels, n_states=states).runs
        theirs = {"dynamax": isolated(peers.dynamax_gaussian, runs, states)}
        name = f"full, with {channels} channels and {states} states"
        yield faster(name, isolated(our_pass, GaussianHMM(states), runs), theirs, 5)

    runs = gaussian(0, n_channels=20).runs
    theirs = {"dynamax": isolated(peers.dynamax_autoregressive, runs, 8)}
    for name, estimator in (("ica", ICAHMM(8)), ("segment", SegmentHMM(8))):
        ours = isolated(our_pass, estimator, runs)
        yield faster(f"`{name}` pass, one lag, 20 channels", ours, theirs, 1)

    limit, *rates = isolated(kernel_rates, gaussian(0).runs, 8)
    for name, rate in zip(("likelihood", "second-moment"), rates, strict=True):
        share = f"{rate / limit:.0%} ({rate:.0f} of {limit:.0f} GFLOP/s)"
        goal = (">= 65%", rate / limit >= 0.65) if vectors == "AVX2" else ()
        yield Figure(f"{name} kernel's share of the matrix-product rate", share, *goal)


def _fits():
    runs = wide(0).runs
    ours = isolated(our_fit, CoupledCPDHMM(8, n_bins=None, n_restarts=1, random_state=0), runs)
    theirs = {"20 dynamax passes": 20 * isolated(peers.dynamax_categorical, runs, 8)}
    yield faster("whole coupled-CPD fit of W, one start", ours, theirs, 12)

    runs = cni.regions()
    fits = [isolated(peers.glhmm_default, cni.components(runs), 6) for _ in SEEDS]
    for model, target in (("gaussian", 2), ("cpd", 2), ("ica", 1)):
        ours = np.median([isolated(default_fit_seconds, model, runs, seed) for seed in SEEDS])
        name = f"default `{model}` fit of `cni2019`"
        yield faster(name, ours, {"one glhmm fit": np.median(fits)}, target)


def figures():
    for vectors in instruction_sets():
        for figure in chain(_passes(vectors), _fits()):
            yield figure._replace(name=f"{vectors}: {figure.name}")

    runs = gaussian(0).runs
    one, two = (isolated(our_pass, GaussianHMM(8), runs, threads=count) for count in (1, 2))
    yield faster("Gaussian EM pass, two threads", two, {"one thread": one}, 1.7)
    ratio = isolated(our_pass, GaussianHMM(8), gaussian(0, 1000).runs) / one
    yield Figure(
        "Gaussian EM pass, ten times the runs", f"{ratio:.1f} times the time", "<= 11", ratio <= 11
    )
