"""What a user may choose about the engine. Everything has a default that needs no tuning."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from .errors import InputError

Metric = Literal["euclidean", "cosine", "geo"]
Scale = Literal["auto", "none"]

MIN_BUDGET = 16
MAX_BUDGET = 200_000


@dataclass(frozen=True)
class Parameters:
    """See `D3CAS` for the meaning of each. `half_life` is in seconds, and None never forgets."""

    eps: float | None = None
    min_weight: float | None = None
    half_life: float | Literal["auto"] | None = None
    metric: Metric = "euclidean"
    scale: Scale = "auto"
    radius: float | None = None
    max_micro_clusters: int | None = None

    def __post_init__(self) -> None:
        for name in ("eps", "min_weight", "radius"):
            _check_positive(name, getattr(self, name))
        if self.half_life != "auto":
            _check_positive(
                "half_life", self.half_life, " of seconds, a timedelta, 'auto', or None for never"
            )
        for name, choices in (("metric", get_args(Metric)), ("scale", get_args(Scale))):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        budget = self.max_micro_clusters
        if budget is not None and not (isinstance(budget, Integral) and MIN_BUDGET <= budget <= MAX_BUDGET):
            raise InputError(
                f"max_micro_clusters must be a whole number from {MIN_BUDGET} to {MAX_BUDGET}, not {budget!r}"
            )
        if self.eps is not None and self.radius is not None and self.radius > self.eps:
            raise InputError(f"radius ({self.radius}) must not be larger than eps ({self.eps})")

    def budget(self, dimensions: int) -> int:
        """The most micro-clusters that a bag holds."""
        if self.max_micro_clusters is not None:
            return int(self.max_micro_clusters)
        # Thin shapes need many small micro-clusters, and only in few dimensions can they be told apart.
        usual = 4_000 if dimensions <= 4 else 2_000
        if self.eps is None and self.radius is None:
            return usual
        return max(usual, min(16_000, 500_000 // dimensions))


def _check_positive(name: str, value: object, or_else: str = "") -> None:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a positive number{or_else}, not {value!r}")
