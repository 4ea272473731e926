"""Work in runs, one for each thread. The kernels and BLAS let go of the interpreter's lock."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise

import numpy as np
from threadpoolctl import ThreadpoolController

from ..arrays import Ints

_LEAST_WORK = 50_000  # multiplications that are worth waking a thread for


class Threads:
    def __init__(self, count: int, pool: ThreadPoolExecutor) -> None:
        self._count, self._pool = count, pool

    def share(self, job: Callable[[int, int], object], work_before: Ints) -> None:
        """Call `job(start, end)` on runs of like work. `work_before` is a running sum that starts at 0."""
        count = max(1, min(self._count, int(work_before[-1]) // _LEAST_WORK))
        inner = np.searchsorted(work_before, np.arange(1, count) * (work_before[-1] / count)).tolist()
        own, *others = pairwise([0, *inner, len(work_before) - 1])
        started = [self._pool.submit(job, *run) for run in others]
        job(*own)
        for future in started:
            future.result()


@contextmanager
def threads(count: int) -> Iterator[Threads]:
    with ThreadPoolExecutor(count) as pool, _controller().limit(limits=1, user_api="blas"):
        yield Threads(count, pool)


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes milliseconds
