"""Peak memory of each group step for 1,000 subjects x 4,800 frames x 50 regions, with 12 states.

It needs 5 GB of scratch space.
"""

import multiprocessing
import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hmmfmri.config import Settings
from hmmfmri.store.cleaned import Cleaned, write_cleaned
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest, Run
from validation import Figure

SUBJECTS, FRAMES, REGIONS, STATES = 1000, 4800, 50, 12


def _write_runs(layout: Layout) -> Manifest:
    generator = np.random.default_rng(0)
    maps = 0.5 * generator.standard_normal((STATES, REGIONS), np.float32)
    runs = [Run(f"sub-{number:04d}", f"sub-{number:04d}", tr=0.72) for number in range(SUBJECTS)]
    for run in runs:
        path = generator.integers(STATES, size=FRAMES).repeat(generator.geometric(0.1, FRAMES))
        series = maps[path[:FRAMES]] + generator.standard_normal((FRAMES, REGIONS), np.float32)
        fd = generator.random(FRAMES)
        cleaned = Cleaned("", series, fd, series.mean(axis=1), mean_fd=fd.mean(), tr=0.72)
        write_cleaned(layout.cleaned(run.key), cleaned)
    return Manifest(runs, [str(number + 1) for number in range(REGIONS)])


def _step(name: str, *arguments: object) -> float:
    getattr(import_module(f"hmmfmri.steps.{name}"), name)(*arguments)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def _peak(title: str, name: str, *arguments: object) -> Figure:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        peak = fresh.submit(_step, name, *arguments).result()
    return Figure(f"peak memory, {title}", f"{peak:.2f} GB", "under 3 GB", peak < 3)


def figures() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        # The search looks at a subset, so further starts would add time and no memory.
        settings = Settings(input=Path(folder, "in"), output=Path(folder, "out"), restarts=4)
        manifest = _write_runs(Layout(settings.output))
        yield _peak("assemble", "assemble", settings, manifest)
        for model in ("cpd", "gaussian"):
            for name in ("fit", "decode", "surrogates", "refit", "diagnose"):
                yield _peak(f"{name} {model}", name, settings, manifest, Fit(model, STATES))
