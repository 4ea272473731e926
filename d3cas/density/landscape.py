"""How dense the data is around each micro-cluster."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..bag.build import build_index
from ..bag.frame import Frame
from ..bag.index import Index
from ..bag.queries import EVERY_GROUP, nearest_several
from ..compiled import kernel
from ..micro_clusters import MicroClusters, even_steps

NEIGHBOURS = 48  # at least; they must hold about 1% of the weight
POINTS_TAKEN_AS_GIVEN = 10_000
POINTS_WORTH = (800, 4_000)  # what a larger or repetitive stream counts as, at least and at most
HEAVIEST_SHARE = 0.02  # a flood of one point counts as no more, or it would make all else look small
GROWTH = (0.15, 2.5)


@dataclass(frozen=True, eq=False)
class Landscape:
    """One row for each micro-cluster. Lengths are squared, in the index's coordinates.

    A row's `level` is the mean squared distance from its points to the nearest `smoothing` of weight. That is
    the distance to measure of Chazal, Cohen-Steiner and Mérigot, which merging points barely changes. It
    plays the part of the least eps at which DBSCAN would call the row a core.
    """

    coordinates: Singles
    variances: Singles  # for each row and axis
    weight: Floats
    index: Index
    near: Ints  # the nearest rows, nearest first
    distance: Floats  # to each of them, from point to point
    observation: float  # the weight that counts as one independent point in tests
    smoothing: float
    level: Floats
    growth: Floats  # doublings of level for each doubling of weight: 2 on a curve, 1 on a plane, and so on

    def smoothed(self, mass: float) -> Self:
        """The same, with levels taken over at least this much weight."""
        if mass <= self.smoothing:
            return self
        return replace(self, smoothing=mass, level=level_at(self.weight, self.near, self.distance, mass))

    def growth_of(self, rows: Ints) -> float:
        """A change in log level, divided by this, is a change in log density."""
        weight = self.weight[rows]
        return float(weight @ self.growth[rows] / weight.sum())


def survey(rows: MicroClusters, frame: Frame, min_weight: float = 0.0) -> Landscape:
    """Weights are in points. None is capped below `min_weight`."""
    coordinates, variance = frame.coordinates(rows.mean), frame.variance(rows)
    weight = _capped(rows.weight, lowest_cap=max(min_weight, 50.0))
    index, total, count = build_index(coordinates, variance), float(weight.sum()), len(rows)
    near, squared = nearest_several(
        index, coordinates, min(count, max(NEIGHBOURS, min(count // 84, 200))), EVERY_GROUP
    )
    distance = np.add(squared, variance[:, None], dtype=np.float64)
    observation = total / _independent_points(weight, variance, near, distance)
    few_rows = total * min(3.5 / count, 0.015)  # one micro-cluster says little about density
    smoothing = max(fewest_points(total) * max(1.0, 0.9 * observation), few_rows)
    half, level, double, fourfold = (
        level_at(weight, near, distance, smoothing * by) for by in (0.5, 1, 2, 4)
    )
    # A thick curve is a curve only at the wider scale; clumps of repeated points show at the narrower.
    growth = np.clip(np.maximum(np.log2(fourfold / double), 0.7 * np.log2(level / half)), *GROWTH)
    return Landscape(
        coordinates,
        frame.variances(rows),
        weight,
        index,
        near,
        distance,
        observation,
        smoothing,
        level,
        growth,
    )


def fewest_points(total_weight: float) -> float:
    """Ten points say something about density; in a very small set, five must do."""
    return min(max(total_weight / 60, 5.0), 10.0)


@kernel
def level_at(weight: Floats, near: Ints, distance: Floats, mass: float) -> Floats:
    """For each list of neighbours, the mean distance to its first `mass` of weight."""
    levels = np.empty(len(near))
    for row in range(len(near)):
        taken, total = 0.0, 0.0
        for rank in range(near.shape[1]):
            share = min(weight[near[row, rank]], mass - taken)
            if share <= 0:
                break
            taken, total = taken + share, total + share * distance[row, rank]
        # Copies of one point are infinitely dense; far denser than their surroundings says the same.
        levels[row] = max(total / taken, 1e-6 * distance[row, min(1, near.shape[1] - 1)], 1e-30)
    return levels


def _capped(weight: Floats, lowest_cap: float) -> Floats:
    lightest_first = np.sort(weight)
    total_if_capped = np.cumsum(lightest_first) + lightest_first * np.arange(len(weight))[::-1]
    allowed = lightest_first <= np.maximum(HEAVIEST_SHARE * total_if_capped, lowest_cap)
    if allowed.all():
        return weight
    return np.minimum(weight, max(HEAVIEST_SHARE * total_if_capped[allowed].max(initial=0), lowest_cap))


def _independent_points(weight: Floats, variance: Singles, near: Ints, distance: Floats) -> float:
    """How many independent points the bag is worth.

    A million points would make every ripple significant, so the number is capped; that is also why a faster
    stream gives the same picture. Repeated or rounded points are worth fewer. They show as roughness: how the
    level grows with weight differs from one place to the next.
    """
    total, (least, most) = float(weight.sum()), POINTS_WORTH
    if total <= least:
        return total
    distinct = float(np.where(variance > 0, weight, np.minimum(weight, 1)).sum())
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
