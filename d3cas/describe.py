"""Clusters and noise, described in the user's units."""

import math
from collections.abc import Sequence

import numpy as np

from .arrays import Floats
from .bag.frame import Frame
from .density.regions import Regions
from .metrics import METRICS
from .micro_clusters import MicroClusters
from .parameters import Parameters
from .results import Chosen, Cluster, Extent, Noise, Trait

MAX_EXTENT_WIDTH = 256
MAX_TRAITS = 5
LEAST_TRAIT = 1.0  # standard deviations


class Describer:
    def __init__(
        self, rows: MicroClusters, regions: Regions, frame: Frame, fields: Sequence[str] | None
    ) -> None:
        self._rows, self._labels, self._frame = rows, regions.labels, frame
        self._fields = fields or [str(axis) for axis in range(rows.width)]
        self._metric = METRICS[rows.metric]
        self._one_unit = bool((frame.scale == frame.scale[0]).all())
        self._eps = self._length(regions.level)
        self._ids, self._firsts, group = np.unique(regions.labels, return_index=True, return_inverse=True)
        self._wholes = rows.pooled(group)  # one row for each id, and first for noise if there is any
        self._members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
        self._centers = self._wholes.center

    def clusters(self, previous: list[Cluster], now: float, half_life: float | None) -> list[Cluster]:
        """Heaviest first."""
        wholes, known_since = self._wholes, {cluster.id: cluster.first_seen for cluster in previous}
        radius, everything, clusters = wholes.radius, wholes.pooled(), []
        for place in np.flatnonzero(self._ids >= 0).tolist():
            id_, weight, last_seen = (
                int(self._ids[place]),
                float(wholes.weight[place]),
                float(wholes.last_seen[place]),
            )
            # The micro-clusters that a moving cluster began with are long gone.
            first_seen = min(float(wholes.first_seen[place]), known_since.get(id_, math.inf))
            clusters.append(
                Cluster(
                    id=id_,
                    weight=weight,
                    rate=steady_rate(weight, max(now, last_seen) - first_seen, half_life),
                    center=self._centers[place].tolist(),
                    radius=float(radius[place]),
                    extent=self._extent(place),
                    first_seen=first_seen,
                    last_seen=last_seen,
                    traits=self._traits(place, everything),
                    eps=float(self._eps[self._firsts[place]]),
                    micro_clusters=len(self._members[place]),
                )
            )
        return sorted(clusters, key=lambda cluster: -cluster.weight)

    def noise(self, evicted: float) -> Noise:
        is_held = bool((self._ids < 0).any())
        weight = evicted + (float(self._wholes.weight[0]) if is_held else 0.0)
        return Noise(
            weight=weight,
            share=weight / (float(self._wholes.weight.sum()) + evicted) if weight else 0.0,
            center=self._centers[0].tolist() if is_held else None,
            extent=self._extent(0) if is_held else None,
            micro_clusters=len(self._members[0]) if is_held else 0,
            evicted_weight=evicted,
        )

    def chosen(self, given: Parameters, min_weight: float, half_life: float | None, budget: int) -> Chosen:
        levels, rows = self._eps[self._labels >= 0], self._rows
        variance = np.median(self._frame.variance(rows.sample(128))) if len(rows) else 0.0
        return Chosen(
            mode="automatic" if given.eps is None else "eps",
            metric=given.metric,
            eps=given.eps,
            eps_range=[float(levels.min()), float(levels.max())] if len(levels) else None,
            min_weight=min_weight,
            radius=given.radius or float(self._length(np.array(variance, dtype=np.float64))),
            scale=None if self._one_unit else self._frame.scale.tolist(),
            half_life=half_life,
            max_micro_clusters=budget,
        )

    def _length(self, squared: Floats) -> Floats:
        return self._metric.distance(np.sqrt(squared) * (self._frame.scale[0] if self._one_unit else 1.0))

    def _extent(self, place: int) -> Extent | None:
        if self._rows.width > MAX_EXTENT_WIDTH:
            return None
        rows = self._rows[self._members[place]]
        # Evenly spread points reach the square root of three standard deviations.
        low, high = self._metric.box(
            rows.mean, np.sqrt(3 * rows.scatter / rows.weight[:, None]), self._centers[place]
        )
        return Extent(low.tolist(), high.tolist())

    def _traits(self, place: int, everything: MicroClusters) -> list[Trait]:
        weight, mean, total = self._wholes.weight[place], self._wholes.mean[place], everything.weight[0]
        if self._rows.metric == "geo" or total - weight < 1e-9 * total:
            return []
        gap = (mean - everything.mean[0]) * total / (total - weight)
        between = gap**2 * weight * (total - weight) / total
        # The floor keeps a field finite that is constant inside and outside.
        within = np.maximum(everything.scatter[0] - between, 1e-6 * everything.scatter[0]) / total
        varies = within > (1e-13 * mean) ** 2
        deviations = np.divide(gap, np.sqrt(within), out=np.zeros_like(gap), where=varies)
        return [
            Trait(
                self._fields[axis], float(mean[axis]), float(mean[axis] - gap[axis]), float(deviations[axis])
            )
            for axis in np.argsort(-np.abs(deviations), kind="stable")[:MAX_TRAITS]
            if abs(deviations[axis]) >= LEAST_TRAIT
        ]


def steady_rate(weight: float, age: float, half_life: float | None) -> float | None:
    """The steady rate that would have built up this weight in this time."""
    if age < 1e-9:
        return None
    if half_life is None:
        return weight / age
    decay = math.log(2) / half_life
    return weight * decay / -math.expm1(-decay * age)
