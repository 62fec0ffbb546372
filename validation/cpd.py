"""The coupled-CPD solvers on simulations P and W."""

from time import perf_counter

import numpy as np

from hmmfmri import CoupledCPDHMM
from hmmfmri.simulate.sequences import published, wide
from testbed.scoring import em_from_truth, relative_errors, total_variation
from validation import Figure

FAILURE = 0.02  # a transition error above it means the wrong states were found
# Each solver's settings, and its targets for the mean transition and emission errors.
SOLVERS = {
    "coupled, unrefined": ({"refine": False}, (0.009, 0.035)),
    "coupled, refined": ({"n_restarts": 1}, (0.006, 0.021)),
    "coupled, default search": ({}, (0.006, 0.021)),
    "uncoupled, unrefined": ({"solver": "uncoupled", "refine": False}, None),
    "uncoupled, refined": ({"solver": "uncoupled", "n_restarts": 1}, None),
    "Baum-Welch, one start": ({"solver": "baum-welch", "n_restarts": 1}, None),
}


def figures():
    simulations = [published(seed) for seed in range(100)]
    for name, (settings, targets) in SOLVERS.items():
        errors, seconds = [], []
        for seed, simulation in enumerate(simulations):
            model = CoupledCPDHMM(4, n_bins=None, random_state=seed, **settings)
            start = perf_counter()
            model.fit(simulation.runs)
            seconds.append(perf_counter() - start)
            errors.append(relative_errors(model, simulation))
        for index, (matrix, mean) in enumerate(zip("TO", np.mean(errors, axis=0), strict=True)):
            goal = (f"<= {targets[index]}", mean <= targets[index]) if targets else ()
            yield Figure(f"P, {name}: mean {matrix} error", f"{mean:.4f}", *goal)
        failures = sum(error[0] > FAILURE for error in errors)
        goal = ("0", failures == 0) if targets and "refine" not in settings else ()
        yield Figure(f"P, {name}: fits of 100 with T error over {FAILURE}", str(failures), *goal)
        yield Figure(f"P, {name}: median seconds", f"{np.median(seconds):.3f}")

    ratios = []
    for seed in range(20):
        simulation = wide(seed)
        model = CoupledCPDHMM(8, n_bins=None, n_restarts=1, random_state=seed).fit(simulation.runs)
        best = em_from_truth(CoupledCPDHMM(8, n_bins=None), simulation)
        ratios.append(total_variation(model, simulation) / total_variation(best, simulation))
    name = "W, 20 models, one start: worst error over that of EM from the truth"
    yield Figure(name, f"{max(ratios):.3f}", "<= 1.1", max(ratios) <= 1.1)
