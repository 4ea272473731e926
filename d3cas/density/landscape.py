"""How dense the data is around each micro-cluster."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..bag.build import build_index
from ..bag.frame import Frame
from ..bag.index import Index
from ..bag.neighbours import EVERY_GROUP, nearest_several
from ..compiled import hot_kernel
from ..micro_clusters import MicroClusters
from ..order import median, weighted_quantile
from .levels import level_at
from .repeats import independent_points, tamed

NEIGHBOURS = 48  # at least; they must hold about 1% of the weight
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
    total: float  # of the weights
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

    @cached_property
    def log_level(self) -> Floats:
        return np.log(self.level)

    @property
    def fewest(self) -> float:
        """The fewest independent points that say something about density here."""
        return fewest_points(self.total / self.observation)

    def level_quantile(self, share: float, rows: Ints | slice = slice(None)) -> float:
        """The level that this share of the rows' weight lies at or below."""
        return weighted_quantile(self.level[rows], self.weight[rows], share)

    def growth_of(self, rows: Ints) -> float:
        """A change in log level, divided by this, is a change in log density."""
        return _mean_of(self.growth, self.weight, rows)


def survey(
    rows: MicroClusters, frame: Frame, min_weight: float = 0.0, most_points: float = math.inf
) -> Landscape:
    """Weights are in points. No flood is capped below `min_weight`; all count as `most_points` at most."""
    coordinates, variance, count = frame.coordinates(rows.mean), frame.variance(rows), len(rows)
    index, neighbours = build_index(coordinates, variance), max(NEIGHBOURS, min(count // 84, 200))
    near, squared = nearest_several(index, coordinates, min(count, neighbours), EVERY_GROUP)
    distance = np.add(squared, variance[:, None], dtype=np.float64)
    weight = tamed(rows.weight, variance, distance, min_weight)
    total = float(weight.sum())
    points = min(independent_points(weight, variance, near, distance), most_points)
    observation = total / points
    # One micro-cluster says little about density, so a coarse bag is smoothed over several.
    few_rows = total * min(3.5 / count, 0.03 if median(variance) > 0 else 0.015)
    smoothing = max(fewest_points(points), min(fewest_points(points), 9) * observation, few_rows)
    half, level, double, fourfold = (
        level_at(weight, near, distance, smoothing * by) for by in (0.5, 1, 2, 4)
    )
    # A thick curve is a curve only at the wider scale; clumps of repeated points show at the narrower.
    growth = np.maximum(np.log2(fourfold / double), 0.7 * np.log2(level / half)).clip(*GROWTH)
    return Landscape(
        coordinates,
        frame.variances(rows),
        weight,
        total,
        index,
        near,
        distance,
        observation,
        smoothing,
        level,
        growth,
    )


@hot_kernel
def _mean_of(values: Floats, weight: Floats, rows: Ints) -> float:
    total = taken = 0.0
    for row in rows:
        total, taken = total + weight[row] * values[row], taken + weight[row]
    return total / taken


def fewest_points(points: float) -> float:
    """Ten points say something about density; in a very small set, five must do."""
    return min(max(points / 60, 5.0), 10.0)
