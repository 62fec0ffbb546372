"""Timing in a fresh process that is held to a number of cores."""

import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from time import perf_counter
from unittest.mock import patch

from validation import Figure

_THREADS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@contextmanager
def cores(count):
    """Processes started meanwhile get `count` cores. JAX heeds only the affinity."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        with patch.dict(os.environ, dict.fromkeys(_THREADS, str(count))):
            yield
    finally:
        os.sched_setaffinity(0, allowed)


def isolated(function, *arguments, threads=1):
    context = multiprocessing.get_context("spawn")
    with (
        cores(threads),
        ProcessPoolExecutor(1, context, warnings.simplefilter, ("ignore",)) as pool,
    ):
        return pool.submit(function, *arguments).result()


def seconds(function, repeats=3):
    """The quickest of several calls, so that compiling and cold caches do not count."""
    times = []
    for _ in range(repeats):
        start = perf_counter()
        function()
        times.append(perf_counter() - start)
    return min(times)


def faster(name, ours, theirs, target=None):
    """How many times as fast we are as the quickest of `theirs`, a dict of seconds by name."""
    ratio = min(theirs.values()) / ours
    times = ", ".join(f"{peer} {time:.3g}" for peer, time in {"ours": ours, **theirs}.items())
    goal = (f">= {target}", ratio >= target) if target else ()
    return Figure(name, f"{ratio:.1f} times ({times} s)", *goal)
