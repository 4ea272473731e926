"""How dense the data is around each micro-cluster."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..bag.index import Frame, Index, build_index
from ..bag.queries import nearest_several
from ..compiled import kernel
from ..micro_clusters import MicroClusters
from .tune import T

_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Landscape:
    """One row for each micro-cluster. Lengths are squared, in the index's coordinates.

    A row's `level` is the mean squared distance from its points to the nearest `smoothing` of weight: the
    distance to measure of Chazal, Cohen-Steiner and Mérigot, which merging points barely changes. It plays
    the part of the least eps at which DBSCAN would call the row a core.
    """

    coordinates: Singles
    variances: Singles  # for each row and axis
    weight: Floats
    index: Index
    near: Ints  # the nearest rows, nearest first
    distance: Floats  # to each of them, point to point
    observation: float  # the weight that counts as one independent point in tests
    smoothing: float
    level: Floats
    growth: Floats  # doublings of level for each doubling of weight: 2 on a curve, 1 on a plane, and so on

    def smoothed(self, mass: float) -> "Landscape":
        """The same, with levels taken over at least this much weight."""
        if mass <= self.smoothing:
            return self
        return replace(self, smoothing=mass, level=level_at(self.weight, self.near, self.distance, mass))

    def growth_of(self, rows: Ints) -> float:
        """A change in log level, divided by this, is a change in log density."""
        return float(self.weight[rows] @ self.growth[rows] / self.weight[rows].sum())


def survey(rows: MicroClusters, frame: Frame) -> Landscape:
    coordinates, variance, weight = frame.coordinates(rows.mean), frame.variance(rows), rows.weight
    index, total = build_index(coordinates, variance), float(weight.sum())
    near, distance = nearest_several(index, coordinates, min(int(T.K), len(rows)))
    distance = distance + variance[:, None].astype(np.float64)
    observation = total / _independent_points(weight, variance, near, distance)
    smoothing = max(float(np.clip(total / T.kdiv, T.kmin, T.k)), T.kunits * observation, T.kshare * total)
    level = level_at(weight, near, distance, smoothing)
    half, double, fourfold = (level_at(weight, near, distance, smoothing * times) for times in (0.5, 2, 4))
    growth = np.clip(np.log2(np.maximum((level / half) ** T.gf, fourfold / double)), T.gmin, T.gmax)
    variances = frame.variances(rows)
    return Landscape(coordinates, variances, weight, index, near, distance, observation, smoothing, level, growth)


@kernel
def level_at(weight: Floats, near: Ints, distance: Floats, mass: float) -> Floats:
    """For each list of neighbours, the mean distance to its first `mass` of weight."""
    levels = np.empty(len(near))
    for row in range(len(near)):
        taken, total = 0.0, 0.0
        for rank in range(near.shape[1]):
            share = min(weight[near[row, rank]], mass - taken)
            taken, total = taken + share, total + share * distance[row, rank]
        levels[row] = total / taken + _TINY
    return levels


def _independent_points(weight: Floats, variance: Singles, near: Ints, distance: Floats) -> float:
    """How many independent points the bag is worth.

    A million points make every ripple significant, so the number is capped; that is also why a faster stream
    gives the same picture. Repeated or rounded points are worth fewer, and show as roughness: the way the
    level grows with weight differs from one place to the next.
    """
    total = float(weight.sum())
    if total <= T.Nmin:
        return total
    curve = np.log(level_at(weight, near, distance, total / 250) / level_at(weight, near, distance, total / 500))
    sample = np.searchsorted(np.cumsum(weight), (np.arange(1000) + 0.5) / 1000 * total)
    outside = np.minimum((np.cumsum(weight[near[sample]], axis=1) < total / 125).sum(axis=1), near.shape[1] - 1)
    low, high = np.quantile(curve[sample] - curve[near[sample, outside]], [0.25, 0.75])
    worth = T.rc / max(high - low, 0.01) ** T.rp
    distinct = float(np.where(variance > 0, weight, np.minimum(weight, 1)).sum())
    trusted = T.Nraw * min(1, T.Nraw / distinct)
    return max(T.Nmin, min(distinct, max(min(worth, T.N0), trusted)))
