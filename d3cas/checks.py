"""Which points the engine can take."""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Floats, Points
from .errors import InputError

MAX_DIMENSIONS = 4_096
MAX_WEIGHT = 1e50
MAX_MAGNITUDE = 1e100  # squares, summed over any stream, stay finite
_MAX_SQUARE = MAX_MAGNITUDE**2


def check_dimensions(dimensions: int, metric: str) -> None:
    if not 1 <= dimensions <= MAX_DIMENSIONS:
        raise InputError(f"points must have 1 to {MAX_DIMENSIONS} dimensions, not {dimensions}")
    if metric == "geo" and dimensions != 2:
        raise InputError(f"geo points are latitude and longitude, so 2 values, not {dimensions}")


def row_faults(points: Points, metric: str) -> dict[int, str]:
    """The rows of `points` that cannot be used, each with the reason."""
    faults: dict[int, str] = {}
    # One pass settles the usual case; a NaN fails the comparison. BLAS starts faster, but on much data it
    # would wake threads.
    squares = np.vdot(points, points) if points.size < 8_192 else np.einsum("ij,ij->", points, points)
    in_range = float(squares) <= _MAX_SQUARE
    if in_range and (metric == "euclidean" or (metric == "geo" and _all_on_earth(points))):
        return faults

    def reject(rows: ArrayLike, reason: str) -> None:
        faults.update(dict.fromkeys(np.flatnonzero(rows).tolist(), reason))

    if metric == "geo":
        reject(np.abs(points[:, 0]) > 90, "latitude is outside -90 to 90")
        reject((points[:, 1] < -180) | (points[:, 1] > 360), "longitude is outside -180 to 360")
    if metric == "cosine":
        reject(~points.any(axis=1), "a zero vector has no direction for the cosine metric")
    if not in_range:
        largest = np.abs(points).max(axis=1).astype(np.float64)
        reject(largest > MAX_MAGNITUDE, f"a value is larger than {MAX_MAGNITUDE:g}")
        reject(np.isinf(largest), "a value is infinite (inf)")
        reject(np.isnan(largest), "a value is missing (NaN)")
    return dict(sorted(faults.items()))


def _all_on_earth(points: Points) -> bool:
    return len(points) == 0 or bool(
        np.abs(points[:, 0]).max() <= 90 and -180 <= points.min() <= points.max() <= 360
    )


def checked_weights(sample_weight: ArrayLike, count: int, *, need_one: bool) -> Floats:
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape not in ((count,), ()):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {count} points")
    if not ((weights >= 0) & (weights <= MAX_WEIGHT)).all():
        raise InputError("sample_weight must hold finite numbers that are not negative")
    if need_one and not weights.any():
        raise InputError("sample_weight must hold at least one weight that is not zero")
    return np.broadcast_to(weights, count)
