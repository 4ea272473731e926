"""Units: what to divide each column by, so that distances mean something."""

import numpy as np

from .arrays import Floats
from .micro_clusters import MicroClusters

SAME_UNIT = 10.0  # columns whose spreads are this close are taken to share a unit
_BAND = 30.0  # and no chain of such columns spans more than this
_SAMPLE = 256
_TRIMMED = 3  # of the sample, at each end


def column_scale(rows: MicroClusters, previous: Floats, *, one_unit: bool) -> Floats:
    """A divisor for each column. It stays `previous` until that is clearly wrong."""
    sample = rows.sample(_SAMPLE)
    means = np.sort(sample.mean, axis=0)
    spread = _robust_spread(rows, sample, means)
    varies = spread > 0
    if not varies.any():
        return previous
    scale = np.full(len(spread), np.median(spread[varies]))
    if not one_unit:
        scale[varies] = _banded(spread[varies], means[_TRIMMED:-_TRIMMED, varies])
    change = (scale / previous)[varies]
    same_shape = change.max() < 2 * change.min()
    return previous if same_shape and 1e-3 < change.max() < 1e3 else scale


def _robust_spread(rows: MicroClusters, sample: MicroClusters, means: Floats) -> Floats:
    """Each column's standard deviation without its wildest 1%, or with them if nothing else varies."""
    means = np.clip(means, means[_TRIMMED], means[-1 - _TRIMMED]) - means[_SAMPLE // 2]
    within = np.sort(sample.scatter / sample.weight[:, None], axis=0)[:-_TRIMMED]
    variance = means.var(axis=0) + within.mean(axis=0)
    if not variance.all():
        whole = rows.pooled()
        variance = np.where(variance > 0, variance, whole.scatter[0] / whole.weight[0])
    # Rounding error in a constant column is no spread.
    spread = np.sqrt(variance)
    return np.where(spread > 1e-13 * np.abs(sample.mean[_SAMPLE // 2]), spread, 0.0)


def _banded(spread: Floats, sorted_values: Floats) -> Floats:
    """Give columns of like spread one divisor, which leaves shapes in those columns undistorted."""
    scale, bands = np.empty_like(spread), [np.argsort(spread)]
    narrow = spread
    if spread.max() > SAME_UNIT * spread.min():
        # A row of clusters makes its column wide, but the clusters' own width shows the unit.
        narrow = spread * np.array([_clump_share(column) for column in sorted_values.T])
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
    clump = np.cumsum(np.concatenate([[0], gaps > 8 * np.median(gaps)]))
    sizes = np.bincount(clump)
    if np.quantile(gaps, 0.25) == 0 or (sizes >= 4).sum() < 4:
        return 1.0
    offsets = sorted_values - sorted_values[0]
    return max(float((offsets - (np.bincount(clump, offsets) / sizes)[clump]).std() / offsets.std()), 0.05)
