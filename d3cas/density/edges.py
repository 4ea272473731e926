"""Where each cluster ends and noise begins: the level chosen for it."""

import numpy as np

from ..arrays import Floats
from .hierarchy import Group
from .landscape import Landscape
from .tune import T

_STEP, _BINS, _WINDOW = 0.1, 60, 6  # of the histogram of log density


def choose_levels(land: Landscape, groups: list[Group], min_weight: float) -> tuple[Floats, Floats]:
    """For each group, the typical level of its cluster, and the highest that belongs to it."""
    typical, fence, unit = np.transpose([_bulk(land, group, min_weight) for group in groups])
    below = np.concatenate([(np.log(land.level[g.rows]) - typical[n]) / unit[n] for n, g in enumerate(groups)])
    counts = np.concatenate([land.weight[group.rows] for group in groups]) / land.observation
    return np.exp(typical), np.exp(np.minimum(fence, typical + unit * _background(below, counts)))


def _bulk(land: Landscape, group: Group, min_weight: float) -> tuple[float, float, float]:
    """Grow a cluster from its densest part until it holds all rows within Tukey's fence for outliers.

    Noise may outweigh the cluster in its group, so the quartiles of the whole group would not do. Returns
    the median and the fence as log levels, and the change in log level that divides density by e.
    """
    rows = group.rows[np.argsort(land.level[group.rows])]
    logs, taken = np.log(land.level[rows]), np.cumsum(land.weight[rows])
    inside = min(int(np.searchsorted(taken, min_weight)) + 1, len(logs))
    if group.border < np.inf:
        # What stands well above the border with other clusters is no background, even beside a denser spot.
        inside = max(inside, int(np.searchsorted(logs, np.log(group.border) - T.above)))
    while True:
        low, middle, high = logs[np.searchsorted(taken, taken[inside - 1] * np.array([0.25, 0.5, 0.75]))]
        growth = land.growth_of(rows[:inside])
        fence = max(middle + T.fence * (high - low) ** T.fp, middle + max(T.fmin * growth, T.fabs))
        grown = int(np.searchsorted(logs, fence, side="right"))
        if grown <= inside:
            return middle, fence, max(growth, 1.0)
        inside = grown


def _background(below: Floats, counts: Floats) -> float:
    """How far below its cluster's typical log density a row is background noise; infinite if there is none.

    The tail of a cluster holds less and less weight at lower and lower density. Where it stops shrinking,
    a background has taken over.
    """
    histogram = np.histogram(below, _BINS, (0, _BINS * _STEP), weights=counts)[0]
    sums = np.convolve(histogram, np.ones(_WINDOW), "valid")
    middle = (np.arange(len(sums)) + _WINDOW / 2) * _STEP
    further = middle - middle[:, None]
    shrink = np.exp(-T.slope * further)
    excess = 2 * (np.sqrt(sums) - np.sqrt(shrink * (sums[:, None] + 1))) / np.sqrt(1 + shrink)
    excess = np.where((further >= _WINDOW * _STEP) & (further <= T.far) & (middle[:, None] >= T.first), excess, -np.inf).max(axis=1)
    return float(middle[np.argmax(excess >= T.near * excess.max())]) if excess.max() > T.bz else np.inf
