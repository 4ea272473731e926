"""Clusters and noise, described in the user's units."""

import math
from collections.abc import Sequence

import numpy as np

from .arrays import Floats
from .bag.frame import Frame
from .compiled import kernel
from .density.regions import Regions
from .metrics import METRICS
from .micro_clusters import MicroClusters
from .order import distinct, even_steps, median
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
        self._one_unit = len(set(frame.scale.tolist())) == 1
        self._eps = self._length(regions.level)
        ids = distinct(regions.labels)
        group = ids.searchsorted(regions.labels)
        self._ids = ids.tolist()
        self._wholes = rows.pooled(group)  # a row for each id, with the noise first if there is any
        self._order, self._sizes = group.argsort(kind="stable"), np.bincount(group)
        self._centers = self._wholes.center
        self._extents = self._find_extents()

    def clusters(self, previous: list[Cluster], now: float, half_life: float | None) -> list[Cluster]:
        """Heaviest first."""
        if max(self._ids, default=-1) < 0:
            return []
        wholes, known_since = self._wholes, {cluster.id: cluster.first_seen for cluster in previous}
        eps = self._eps[self._order[self._sizes.cumsum() - self._sizes]]
        radius, traits, clusters = wholes.radius, self._traits(), []
        for place, id_ in enumerate(self._ids):
            if id_ < 0:
                continue
            weight, last_seen = wholes.weight.item(place), wholes.last_seen.item(place)
            # The micro-clusters that a moving cluster began with are long gone.
            first_seen = min(wholes.first_seen.item(place), known_since.get(id_, math.inf))
            clusters.append(
                Cluster(
                    id=id_,
                    weight=weight,
                    rate=steady_rate(weight, max(now, last_seen) - first_seen, half_life),
                    center=self._centers[place].tolist(),
                    radius=radius.item(place),
                    extent=self._extents[place],
                    first_seen=first_seen,
                    last_seen=last_seen,
                    traits=traits[place],
                    eps=eps.item(place),
                    micro_clusters=self._sizes.item(place),
                )
            )
        return sorted(clusters, key=lambda cluster: -cluster.weight)

    def noise(self, evicted: float) -> Noise:
        is_held, weights = min(self._ids, default=0) < 0, self._wholes.weight.tolist()
        weight = evicted + (weights[0] if is_held else 0.0)
        return Noise(
            weight=weight,
            share=weight / (sum(weights) + evicted) if weight else 0.0,
            center=self._centers[0].tolist() if is_held else None,
            extent=self._extents[0] if is_held else None,
            micro_clusters=self._sizes.item(0) if is_held else 0,
            evicted_weight=evicted,
        )

    def chosen(self, given: Parameters, min_weight: float, half_life: float | None, budget: int) -> Chosen:
        levels, rows = self._eps[self._labels >= 0], self._rows
        variance = median(self._frame.variance(rows)[even_steps(rows.weight, 128)]) if len(rows) else 0.0
        return Chosen(
            mode="automatic" if given.eps is None else "eps",
            metric=given.metric,
            eps=given.eps,
            eps_range=[float(levels.min()), float(levels.max())] if len(levels) else None,
            min_weight=min_weight,
            radius=given.radius or float(self._length(np.array(variance, np.float64))),
            scale=None if self._one_unit else self._frame.scale.tolist(),
            half_life=half_life,
            max_micro_clusters=budget,
        )

    def _length(self, squared: Floats) -> Floats:
        return self._metric.distance(np.sqrt(squared) * (self._frame.scale[0] if self._one_unit else 1.0))

    def _find_extents(self) -> Sequence[Extent | None]:
        rows, order = self._rows, self._order
        if rows.width > MAX_EXTENT_WIDTH or not len(rows):
            return [None] * len(self._ids)
        # Evenly spread points reach the square root of three standard deviations.
        margins = np.sqrt(3 * rows.scatter / rows.weight[:, None])
        low, high = self._metric.boxes(rows.mean[order], margins[order], self._centers, self._sizes)
        return list(map(Extent, low.tolist(), high.tolist()))

    def _traits(self) -> list[list[Trait]]:
        wholes = self._wholes
        if self._rows.metric == "geo" or len(wholes) == 1:
            return [[] for _ in self._ids]
        everything = wholes.pooled()
        elsewhere, deviations = _contrasts(
            wholes.weight, wholes.mean, everything.weight[0], everything.mean[0], everything.scatter[0]
        )
        strongest = (-np.abs(deviations)).argsort(kind="stable")[:, :MAX_TRAITS].tolist()
        return [
            [
                Trait(self._fields[axis], wholes.mean.item(place, axis), elsewhere.item(place, axis), gap)
                for axis in axes
                if abs(gap := deviations.item(place, axis)) >= LEAST_TRAIT
            ]
            for place, axes in enumerate(strongest)
        ]


@kernel
def _contrasts(
    weights: Floats, means: Floats, total: float, overall_mean: Floats, overall_scatter: Floats
) -> tuple[Floats, Floats]:
    """For each part and field: the mean of all other parts, and the gap to it in standard deviations."""
    elsewhere, deviations = np.zeros(means.shape), np.zeros(means.shape)
    for part, weight in enumerate(weights):
        for axis, mean in enumerate(means[part]):
            gap = (mean - overall_mean[axis]) * total / (total - weight)
            between = gap**2 * weight * ((total - weight) / total)
            # The floor keeps a field finite that is constant inside and outside.
            within = max(overall_scatter[axis] - between, 1e-6 * overall_scatter[axis]) / total
            if total - weight >= 1e-9 * total and within > (1e-13 * mean) ** 2:
                elsewhere[part, axis], deviations[part, axis] = mean - gap, gap / math.sqrt(within)
    return elsewhere, deviations


def steady_rate(weight: float, age: float, half_life: float | None) -> float | None:
    """The steady rate that would have built up this weight in this time."""
    if age < 1e-9:
        return None
    if half_life is None:
        return weight / age
    decay = math.log(2) / half_life
    return weight * decay / -math.expm1(-decay * age)
