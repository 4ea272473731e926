"""Repeated points. A thousand copies of one record say less about density than a thousand records do."""

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..micro_clusters import even_steps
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
        usual, share, around = np.median(weight), weight / weight.sum(), distance[:, 10]
        stands_alone = (share >= 0.003) & (weight >= 10 * usual) & (around > 9 * np.median(around))
        is_repeat = (variance == 0) & (share < 0.05) & ~stands_alone
        weight = np.where(is_repeat, np.minimum(weight, 3 * max(usual, 1.0)), weight)
    return _capped(weight, lowest_cap=max(min_weight, 50.0))


def independent_points(weight: Floats, variance: Singles, near: Ints, distance: Floats) -> float:
    """How many independent points the bag is worth.

    A million points would make every ripple significant, so the number is capped; that is also why a faster
    stream gives the same picture. Repeated or rounded points are worth fewer. They show as roughness: how the
    level grows with weight differs from one place to the next.
    """
    total, (least, most) = float(weight.sum()), POINTS_WORTH
    distinct = float(np.where(variance > 0, weight, np.minimum(weight, 1)).sum())
    if len(weight) <= FEW_POINTS:
        return min(total, most)
    if distinct <= least:
        return distinct
    rise = np.log(
        level_at(weight, near, distance, total / 250) / level_at(weight, near, distance, total / 500)
    )
    sample = even_steps(weight, 1_000)
    beyond = np.minimum(
        (np.cumsum(weight[near[sample]], axis=1) < total / 125).sum(axis=1), near.shape[1] - 1
    )
    low, high = np.quantile(rise[sample] - rise[near[sample, beyond]], [0.25, 0.75])
    by_roughness = 260 / max(high - low, 0.01) ** 2.4  # fitted to sets of known size, drawn again and again
    as_given = POINTS_TAKEN_AS_GIVEN * min(1.0, POINTS_TAKEN_AS_GIVEN / distinct)
    return max(least, min(distinct, max(min(by_roughness, most), as_given)))


def _capped(weight: Floats, lowest_cap: float) -> Floats:
    lightest_first = np.sort(weight)
    total_if_capped = np.cumsum(lightest_first) + lightest_first * np.arange(len(weight))[::-1]
    allowed = lightest_first <= np.maximum(HEAVIEST_SHARE * total_if_capped, lowest_cap)
    if allowed.all():
        return weight
    return np.minimum(weight, max(HEAVIEST_SHARE * total_if_capped[allowed].max(initial=0), lowest_cap))
