"""Timing in a fresh process that is held to a number of cores."""

import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from time import perf_counter
from unittest.mock import patch

from hmmfmri.hmm.kernels import simd
from validation import Figure

_THREADS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_AVX2 = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def instruction_sets():
    """The name of each set to measure, while processes that start are held to it."""
    if simd.BYTES == 64:
        with patch.dict(os.environ, _AVX2):
            yield "AVX2"
    yield {16: "128-bit vectors", 32: "AVX2", 64: "AVX-512"}[simd.BYTES]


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
