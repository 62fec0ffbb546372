"""The tests of conditions and of synchrony, on the decoded states of real scans."""

from collections.abc import Iterator

import numpy as np

from hmmfmri import fit_states
from testbed import bold
from testbed.timing import blocks, conditions_p, synchrony_p
from validation import Figure

K, COHORTS, FEWER = 6, 1000, 100


def _paths(scans: bold.Scans) -> list[np.ndarray]:
    runs = list(scans.runs.values())
    return fit_states(runs, scans.tr, K).predict(runs)


def _error(name: str, p: list[float]) -> Figure:
    rate = np.mean(np.array(p) <= 0.05)
    return Figure(f"family-wise error: {name}", f"{rate:.3f}", "0.03-0.065", 0.03 <= rate <= 0.065)


def figures() -> Iterator[Figure]:
    generator = np.random.default_rng(0)

    def some(items: list, size: int) -> list:
        return [items[place] for place in generator.choice(len(items), size, replace=False)]

    rest, tr = _paths(bold.rest()), bold.rest().tr
    for size in (1, 20):
        p = []
        for seed in range(COHORTS):
            design, paths = blocks(200, generator), some(rest, size)
            p.append(conditions_p(paths, [design[: len(path)] for path in paths], K, tr, seed))
        yield _error(f"made-up blocks in {size} resting run(s)", p)
    p = [synchrony_p(some(rest, 15), K, tr, generator) for _ in range(COHORTS)]
    yield _error("synchrony of 15 subjects at rest", p)

    task = bold.task()
    names = np.unique(np.concatenate(task.truth))
    runs = list(
        zip(_paths(task), (np.searchsorted(names, each) for each in task.truth), strict=True)
    )
    for size in (1, 3, 10):
        p = [
            conditions_p(*zip(*some(runs, size), strict=True), K, task.tr, seed)
            for seed in range(FEWER)
        ]
        yield Figure(
            f"power: conditions, {size} run(s) of the task", f"{np.mean(np.array(p) <= 0.05):.2f}"
        )
    film = bold.film()
    first = [path for name, path in zip(film.runs, _paths(film), strict=True) if name.endswith("1")]
    for size in (2, 5):
        p = [
            synchrony_p([path[:150] for path in some(first, size)], K, film.tr, generator)
            for _ in range(FEWER)
        ]
        yield Figure(
            f"power: synchrony, {size} viewers of 5 minutes", f"{np.mean(np.array(p) <= 0.05):.2f}"
        )
