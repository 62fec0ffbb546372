"""Threads whose number never changes a result."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any, TypeVar

import numba
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_controller = cache(ThreadpoolController)
_local = threading.local()


@contextmanager
def threads() -> Iterator[None]:
    """Let `ordered_map` use numba's thread count, and keep BLAS to one thread meanwhile.

    A threaded BLAS sums in an order that depends on its thread count; whole blocks do not.
    """
    count, outer = numba.get_num_threads(), getattr(_local, "pool", None)
    with _controller().limit(limits=1, user_api="blas"), ThreadPoolExecutor(count) as pool:
        _local.pool = pool if count > 1 else None
        try:
            yield
        finally:
            _local.pool = outer
            pool.shutdown(cancel_futures=True)


def ordered_map(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Results in the items' order. A worker has no pool, so nested calls stay in its thread."""
    pool = getattr(_local, "pool", None)
    return pool.map(function, items) if pool and len(items) > 1 else map(function, items)


def add_up(function: Callable[[Item], Result], items: Sequence[Item]) -> Result:
    """The sum of the results (arrays, or nested tuples of them), always in the same order."""
    return reduce(_add, ordered_map(function, items))


def _add(left: Any, right: Any) -> Any:
    if not isinstance(left, tuple):
        return left + right
    return getattr(left, "_make", tuple)(map(_add, left, right))  # a named tuple keeps its names
