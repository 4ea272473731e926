"""Repeated points. A thousand copies of one record say less about density than a thousand records do."""

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..compiled import hot_kernel, kernel
from ..order import even_steps, median, quantile
from .levels import level_at

FEW_POINTS = 30  # with no more distinct points than this, the copies of each are all there is to cluster
POINTS_TAKEN_AS_GIVEN = 10_000
POINTS_WORTH = (800, 4_000)  # what a larger or repetitive stream counts as, at least and at most
HEAVIEST_SHARE = 0.02  # a flood of one point counts as no more, or it would make all else look small


def tamed(weight: Floats, variance: Singles, distance: Floats, min_weight: float) -> Floats:
    """Weights with which a much repeated point does not tower over the cluster that it is in.

    A flood stays heavy enough to be a cluster: one with 5% of the weight, or 0.3% where others are sparse.
    """
    if len(weight) > FEW_POINTS:
        around = distance[:, 10].copy()
        weight = _without_repeats(weight, variance, around, median(weight), median(around))
    lightest_first = weight.copy()
    lightest_first.sort()
    return np.minimum(weight, _cap(lightest_first, float(max(min_weight, 50.0))))


@kernel
def _without_repeats(
    weight: Floats, variance: Singles, around: Floats, usual_weight: float, usual_around: float
) -> Floats:
    """`around` is the distance to each row's tenth neighbour."""
    lowered, total = weight.copy(), weight.sum()
    for row in range(len(weight)):
        share = weight[row] / total
        stands_alone = share >= 0.003 and weight[row] >= 10 * usual_weight and around[row] > 9 * usual_around
        if variance[row] == 0 and share < 0.05 and not stands_alone:
            lowered[row] = min(weight[row], 3 * max(usual_weight, 1.0))
    return lowered


@hot_kernel
def _cap(lightest_first: Floats, lowest_cap: float) -> float:
    """The weight above which a row would be too large a share of the capped total."""
    cap, lighter, all_allowed = lowest_cap, 0.0, True
    for place, weight in enumerate(lightest_first):
        lighter += weight
        most = max(HEAVIEST_SHARE * (lighter + weight * (len(lightest_first) - 1 - place)), lowest_cap)
        if weight <= most:
            cap = max(cap, most)
        else:
            all_allowed = False
    return np.inf if all_allowed else cap


def independent_points(weight: Floats, variance: Singles, near: Ints, distance: Floats) -> float:
    """How many independent points the bag is worth.

    A million points would make every ripple significant, so the number is capped; that is also why a faster
    stream gives the same picture. Repeated or rounded points are worth fewer. They show as roughness: how the
    level grows with weight differs from one place to the next.
    """
    total, (least, most) = float(weight.sum()), POINTS_WORTH
    if len(weight) <= FEW_POINTS:
        return min(total, most)
    distinct = float(np.where(variance > 0, weight, np.minimum(weight, 1)).sum())
    if distinct <= least:
        return distinct
    rise = np.log(
        level_at(weight, near, distance, total / 250) / level_at(weight, near, distance, total / 500)
    )
    sample = even_steps(weight, 1_000)
    differences = (rise - rise[_first_beyond(weight, near, total / 125)])[sample]
    differences.sort()
    low, high = quantile(differences, 0.25), quantile(differences, 0.75)
    by_roughness = 260 / max(high - low, 0.01) ** 2.4  # fitted to sets of known size, drawn again and again
    as_given = POINTS_TAKEN_AS_GIVEN * min(1.0, POINTS_TAKEN_AS_GIVEN / distinct)
    return max(least, min(distinct, max(min(by_roughness, most), as_given)))


@kernel
def _first_beyond(weight: Floats, near: Ints, mass: float) -> Ints:
    """For each row, the neighbour that completes `mass` of weight, or else the last."""
    beyond = np.empty(len(near), np.int64)
    for row in range(len(near)):
        taken = 0.0
        for other in near[row]:
            beyond[row], taken = other, taken + weight[other]
            if taken >= mass:
                break
    return beyond
