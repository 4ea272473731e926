"""Clustering with no eps: find the groups that are clearly apart, then choose a level for each."""

import numpy as np

from ..arrays import Ints
from ..bag.queries import nearest_several
from .edges import choose_levels
from .hierarchy import separate_groups
from .landscape import Landscape, level_at
from .regions import Regions
from .tune import T


def default_min_weight(land: Landscape) -> float:
    total = float(land.weight.sum())
    return max(float(np.clip(total / T.kdiv, T.kmin, T.k)), T.minw * total, T.minu * land.observation)


def automatic(land: Landscape, min_weight: float) -> Regions:
    count = len(land.weight)
    labels, reach = np.full(count, -1), np.zeros(count)
    groups = [group for group in separate_groups(land, min_weight) if land.weight[group.rows].sum() >= min_weight]
    land = land.smoothed(T.eshare * land.weight.sum())
    typical, edges = choose_levels(land, groups, min_weight) if groups else ([], [])
    for label, ((rows, _), edge) in enumerate(zip(groups, edges, strict=True)):
        labels[rows[land.level[rows] <= edge]] = label
        reach[rows] = T.reach * edge
    if len(groups) == 1 and _is_featureless(land, np.flatnonzero(labels == 0)):
        labels[:] = -1
    return Regions(labels, land.variances.sum(axis=1), reach, land.level, np.full(count, 2 * np.median(land.level)))


def _is_featureless(land: Landscape, rows: Ints) -> bool:
    """Whether a lone group is just even scatter: random places in its box are as near to it as its own points."""
    if land.weight[rows].sum() < 0.8 * land.weight.sum():
        return False
    inside = land.coordinates[rows]
    probes = np.random.default_rng(0).uniform(inside.min(axis=0), inside.max(axis=0), (256, inside.shape[1]))
    near, distance = nearest_several(land.index, probes.astype(np.float32), land.near.shape[1])
    outer = level_at(land.weight, near, distance.astype(np.float64), land.smoothing)
    own = level_at(land.weight, land.near[:, 1:].copy(), land.distance[:, 1:].copy(), land.smoothing)
    typical = np.quantile(own[rows], 0.5, weights=land.weight[rows], method="inverted_cdf")
    return bool(np.log(np.median(outer) / typical) < np.log(T.hop) * land.growth_of(rows))
