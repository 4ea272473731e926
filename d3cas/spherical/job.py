"""One whole clustering, the same for the estimator, the command and every MPI rank."""

import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..team import Team
from .lloyd import Fit, Progress, at_random, far_apart, iterate
from .shares import share_of
from .threads import threads

MAX_CENTRE_VALUES = 500_000_000  # clusters times terms; each takes 28 bytes
_STARTS = {"k-means++": far_apart, "random": at_random}


@dataclass(frozen=True)
class Job:
    """See `SphericalKMeans` for the meaning of each."""

    n_clusters: int
    init: str | Floats = "k-means++"
    n_init: int = 1
    max_iter: int = 300
    tol: float = 0.001
    seed: int = 0
    n_threads: int | None = None

    def __post_init__(self) -> None:
        for name in ("n_clusters", "n_init", "max_iter", "n_threads"):
            value = getattr(self, name)
            if not (isinstance(value, Integral) and int(value) > 0) and (name, value) != ("n_threads", None):
                raise InputError(f"{name} must be a whole number above 0, not {value!r}")
        if not (isinstance(self.tol, Real) and 0 <= float(self.tol) < 1):
            raise InputError(f"tol is a share of the documents, from 0 to below 1, not {self.tol!r}")
        if isinstance(self.init, str) and self.init not in _STARTS:
            raise InputError(f"init must be {', '.join(_STARTS)} or an array of starts, not {self.init!r}")

    def run(self, matrix: Any, weight: Floats, team: Team, progress: Progress = lambda *_: None) -> Fit:
        """`matrix` and `weight` are this rank's rows. Every rank gets the same centres."""
        if self.n_clusters * matrix.shape[1] > MAX_CENTRE_VALUES:
            raise InputError(
                f"{self.n_clusters:,} clusters of {matrix.shape[1]:,} terms are more than "
                f"{MAX_CENTRE_VALUES:,} values: use fewer of either"
            )
        with threads(self.n_threads or max(1, usable_cores() // team.on_this_host)) as pool:
            share, random = share_of(matrix, pool), np.random.default_rng(self.seed)
            count = sum(team.gather(int(np.count_nonzero(weight * share.inverse_length))))
            if count < self.n_clusters:
                raise InputError(
                    f"{self.n_clusters} clusters are more than the usable rows (n_samples={count}); "
                    "an empty row is not one, nor is one whose weight is zero"
                )
            if isinstance(self.init, str):
                draw = _STARTS[self.init]
                starts = (draw(share, weight, self.n_clusters, random, team) for _ in range(self.n_init))
            else:
                starts = (one for one in [self._given_starts(self.init, share.width)])
            fits = (iterate(share, weight, one, self.max_iter, self.tol, team, progress) for one in starts)
            return min(fits, key=lambda fit: fit.inertia)

    def _given_starts(self, starts: Floats, width: int) -> Floats:
        if starts.shape != (self.n_clusters, width):
            raise InputError(f"init has shape {starts.shape}, not ({self.n_clusters}, {width})")
        lengths = np.linalg.norm(starts, axis=1, keepdims=True)
        if not lengths.all():
            raise InputError(f"row {np.argmin(lengths)} of init is zero, so it has no direction")
        return np.asarray(starts / lengths)


def usable_cores() -> int:
    """Those that this process may run on, or fewer if OMP_NUM_THREADS says so."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(wanted))) if wanted.isdecimal() else cores
