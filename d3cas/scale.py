"""Units: what to divide each column by, so that distances mean something."""

import math

import numpy as np

from .arrays import Floats, Ints, Mask
from .compiled import kernel
from .micro_clusters import MicroClusters
from .order import even_steps, median, quantile

SAME_UNIT = 10.0  # columns whose spreads are this close are taken to share a unit
_BAND = 30.0  # and no chain of such columns spans more than this
_SAMPLE = 256
_TRIMMED = 3  # of the sample, at each end


def column_scale(rows: MicroClusters, previous: Floats, *, one_unit: bool) -> Floats:
    """A divisor for each column. It stays `previous` until that is clearly wrong."""
    picks = even_steps(rows.weight, _SAMPLE)
    means = rows.mean[picks]
    means.sort(axis=0)
    spread = _robust_spread(rows, picks, means)
    varies = spread > 0
    known = spread[varies]
    if not len(known):
        return previous
    scale = np.full(len(spread), median(known))
    if not one_unit:
        scale[varies] = _banded(known, means[_TRIMMED:-_TRIMMED], varies)
    change = (scale / previous)[varies].tolist()
    return previous if max(change) < 2 * min(change) and 1e-3 < max(change) < 1e3 else scale


def _robust_spread(rows: MicroClusters, picks: Ints, sorted_means: Floats) -> Floats:
    """Each column's standard deviation without its wildest 1%, or with them if nothing else varies."""
    within = rows.scatter[picks] / rows.weight[picks, None]
    within.sort(axis=0)
    variance = _trimmed_variance(sorted_means, within)
    if not variance.all():
        whole = rows.pooled()
        variance = np.where(variance > 0, variance, whole.scatter[0] / whole.weight[0])
    # Rounding error in a constant column is no spread.
    spread = np.sqrt(variance)
    return np.asarray(spread * (spread > 1e-13 * np.abs(rows.mean[picks[_SAMPLE // 2]])))


@kernel
def _trimmed_variance(means: Floats, within: Floats) -> Floats:
    """That between the sample's rows plus that within them. The columns of both are sorted."""
    width = means.shape[1]
    sums, squares, variance = np.zeros(width), np.zeros(width), np.zeros(width)
    for row in range(_SAMPLE):
        clipped = min(max(row, _TRIMMED), _SAMPLE - 1 - _TRIMMED)
        for axis in range(width):
            offset = means[clipped, axis] - means[_SAMPLE // 2, axis]
            sums[axis] += offset / _SAMPLE
            squares[axis] += offset * offset / _SAMPLE
            variance[axis] += within[row, axis] / (_SAMPLE - _TRIMMED) if row < _SAMPLE - _TRIMMED else 0.0
    for axis in range(width):
        variance[axis] += max(squares[axis] - sums[axis] ** 2, 0.0)
    return variance


def _banded(spread: Floats, sorted_values: Floats, columns: Mask) -> Floats | float:
    """Give columns of like spread one divisor, which leaves shapes in those columns undistorted."""
    if spread.max() <= SAME_UNIT * spread.min():
        return math.sqrt(spread @ spread / len(spread))
    scale, bands = np.empty_like(spread), [np.argsort(spread)]
    # A row of clusters makes its column wide, but the clusters' own width shows the unit.
    narrow = spread * np.array([_clump_share(column) for column in sorted_values.T[columns]])
    while bands:
        band = bands.pop()
        steps = narrow[band[1:]] / spread[band[:-1]]
        if steps.max(initial=1.0) > SAME_UNIT or narrow[band].max() > _BAND * spread[band[0]]:
            bands += np.split(band, [int(np.argmax(steps)) + 1])
        else:
            scale[band] = np.sqrt(np.mean(spread[band] ** 2))
    return scale


def _clump_share(sorted_values: Floats) -> float:
    """The share of a column's spread that is left within its clumps, if it has many; else 1."""
    gaps = np.diff(sorted_values)
    ordered = np.sort(gaps)
    clump = np.concatenate([[0], gaps > 8 * quantile(ordered, 0.5)]).cumsum()
    sizes = np.bincount(clump)
    if quantile(ordered, 0.25) == 0 or (sizes >= 4).sum() < 4:
        return 1.0
    offsets = sorted_values - sorted_values[0]
    return max(float((offsets - (np.bincount(clump, offsets) / sizes)[clump]).std() / offsets.std()), 0.05)
