"""Samples that reach every part of the space, so that a small cluster is not missed beside a busy one."""

import numpy as np

from d3cas.arrays import Floats, Ints, Points
from d3cas.metrics import METRICS

from ..wire.records import Records

_PIVOTS = 16
# Of a flood, only so many rows are measured: for each that is wanted, or by their cost, whichever is more.
_MEASURED_EACH, _MEASURED_NUMBERS = 64, 50_000


def thinned(records: Records, count: int, max_bytes: int, metric: str) -> Records:
    """A spread sample within both bounds."""
    while len(records) > count or records.sizes.sum() > max_bytes:
        fit = len(records) * max_bytes // int(records.sizes.sum())
        records = records[spread_sample(records.points, min(count, fit), metric)]
    return records


def spread_sample(points: Points, count: int, metric: str) -> Ints:
    """Up to `count` rows, in order. Chance alone would miss a small cluster beside a busy one.

    So half are the newest and others by chance, a quarter are drawn by their distance from a few random
    pivots, and a quarter are the furthest from those.
    """
    total, quarter = len(points), count // 4
    if total <= count or not quarter:
        return np.arange(max(0, total - count), total)
    random = np.random.default_rng(total)
    if not points.shape[1]:  # texts have no place to spread over
        others = random.choice(total - quarter, count - quarter, replace=False)
        return np.union1d(others, np.arange(total - quarter, total))
    step = -(-total // max(_MEASURED_EACH * count, _MEASURED_NUMBERS // (points.shape[1] + 8)))
    measured = np.arange(0, total - step + 1, step) + random.integers(step, size=total // step)
    positions = METRICS[metric].positions(points.take(measured, axis=0))
    distances = _squared_distances(positions, random.integers(len(measured), size=_PIVOTS))
    reach = np.cumsum(distances)
    chosen = (
        np.arange(total - quarter // 2, total),
        random.integers(total, size=count - 2 * quarter - quarter // 2),
        measured[np.searchsorted(reach, random.random(quarter) * reach[-1])],
        measured[np.argpartition(distances, -quarter)[-quarter:]],
    )
    return np.unique(np.concatenate(chosen))


def _squared_distances(positions: Floats, pivots: Ints) -> Floats:
    """To the nearest pivot, with each axis in units of the pivots' own spread."""
    spread = np.ptp(positions[pivots], axis=0)
    axes = np.subtract(positions.T, positions[pivots[0], :, None], order="C")
    axes /= np.where(spread > 1e-100, spread, 1.0)[:, None]
    coordinates = np.clip(axes, -1e6, 1e6, out=axes).astype(np.float32)
    lengths = np.einsum("ij,ij->j", coordinates, coordinates)
    gaps = np.einsum("ip,ij->pj", -2 * coordinates[:, pivots], coordinates)
    gaps += lengths[pivots, None]
    return np.asarray(np.maximum(gaps.min(axis=0) + lengths, 0), np.float64)
