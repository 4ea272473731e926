"""Order statistics. NumPy's own spend 30 to 200 µs on their options, which is most of a small bag's pass."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import Array, Floats, Ints


def median(values: NDArray[Any]) -> Any:
    """Along the first axis."""
    ordered = values.copy()
    ordered.sort(axis=0)
    return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2


def quantile(ordered: Floats, share: float) -> float:
    """Of sorted values, between the two nearest."""
    place, part = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered.item(int(place)), ordered.item(min(int(place) + 1, len(ordered) - 1))
    return float(low + part * (high - low))


def weighted_quantile(values: Floats, weight: Floats, share: float) -> float:
    """The least value that has this share of the weight at or below it."""
    order = values.argsort()
    taken = weight[order].cumsum()
    return float(values[order[taken.searchsorted(share * taken[-1])]])


def distinct(values: Array) -> Array:
    """In order, so that `searchsorted` on them numbers the values."""
    ordered, is_first = values.copy(), np.empty(len(values), np.bool_)
    ordered.sort()
    is_first[:1], is_first[1:] = True, ordered[1:] != ordered[:-1]
    return ordered[is_first]  # type: ignore[return-value]


def even_steps(weight: Floats, count: int) -> Ints:
    """The rows at `count` even steps of weight: a sample that needs no random numbers."""
    taken = weight.cumsum()
    return np.asarray(taken.searchsorted(_middles(count) * taken[-1]))


@lru_cache(maxsize=32)
def _middles(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count
