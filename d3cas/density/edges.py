"""Where each cluster ends and noise begins: the level chosen for it."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..bag.neighbours import EVERY_GROUP, nearest_several
from ..compiled import hot_kernel, kernel
from ..order import median, weighted_quantile
from .hierarchy import Group
from .landscape import Landscape
from .levels import level_at

_STEP, _BINS, _WINDOW = 0.1, 60, 6  # of the histogram of log density
_MIDDLES = (np.arange(_BINS - _WINDOW + 1) + _WINDOW / 2) * _STEP  # of its windows
_FURTHER = _MIDDLES - _MIDDLES[:, None]  # for each pair of windows
_COMPARED = (_MIDDLES[:, None] >= 0.9) & (_FURTHER >= _WINDOW * _STEP) & (_FURTHER <= 2)
_SLOWEST_TAIL = 0.45  # a Gaussian's tail shrinks at 1 in the plane, and heavy tails more slowly
_BACKGROUND_EVIDENCE = 2.5
_ADJACENT = 5  # times a row's own weight: the neighbours that lie right beside it
_RIM_SHARE = 0.85  # of a true background, at most about two thirds touches a cluster


class Bulk(NamedTuple):
    """Levels are logarithms."""

    size: int  # how many of the rows, densest first
    typical: float
    fence: float
    unit: float  # the change in log level that divides density by e


def choose_levels(land: Landscape, groups: list[Group], min_weight: float) -> tuple[Floats, Floats]:
    """For each group, the typical level of its cluster, and the highest that belongs to it."""
    bulks = [_cluster_bulk(land, group, min_weight) for group in groups]
    below = np.full(len(land.weight), np.inf)
    for group, bulk in zip(groups, bulks, strict=True):
        below[group.rows] = (land.log_level[group.rows] - bulk.typical) / bulk.unit
    background = _background(below, land.weight / land.observation)
    if background < math.inf and _is_rim(land.weight, land.near, below, background):
        background = math.inf
    _, typical, fence, unit = np.array(bulks).T
    return np.exp(typical), np.exp(np.minimum(fence, typical + unit * background))


@hot_kernel
def _is_rim(weight: Floats, near: Ints, below: Floats, background: float) -> bool:
    """Whether what looks like a background is one layer of micro-clusters around the clusters.

    Wide ones at a cluster's edge hold its whole tail, which piles that weight up at one level.
    """
    layer = touching = 0.0
    for row in range(len(weight)):
        if background < below[row] < background + 2:
            layer, passed = layer + weight[row], 0.0
            for other in near[row]:
                if passed < _ADJACENT * weight[row] and below[other] <= background:
                    touching += weight[row]
                    break
                passed += weight[other]
    return touching > _RIM_SHARE * layer


def are_background(land: Landscape, groups: list[Group], typicals: Floats, noise: Ints) -> list[bool]:
    """Which groups are just stretches of the noise that other clusters have cut off from the rest.

    If they would far outweigh that noise, it is only the fringe of tighter clusters, and none is.
    """
    if len(noise) == 0:
        return [False] * len(groups)
    usual, most = land.level_quantile(0.5, noise), 2 * land.weight[noise].sum()
    alike = []  # the weight of each that is, or 0
    for group, typical in zip(groups, typicals.tolist(), strict=True):
        growth = land.growth_of(group.rows)
        is_flat = typical >= 0.75**growth * group.border and typical > 0.7**growth * usual
        alike.append(weight if is_flat and (weight := land.weight[group.rows].sum()) <= most else 0.0)
    are_few = sum(alike) <= most
    return [bool(are_few and weight) for weight in alike]


def is_even_scatter(land: Landscape, rows: Ints, contrast: float = 1.3) -> bool:
    """Whether random places in the rows' box are about as dense as the rows themselves (Hopkins's test)."""
    inside = land.coordinates[rows].astype(np.float64)
    low, high = inside.min(axis=0), inside.max(axis=0)
    probes = low + (high - low) * _unit_probes(len(low))
    near, distance = nearest_several(land.index, probes.astype(np.float32), land.near.shape[1], EVERY_GROUP)
    at_probes = level_at(land.weight, near, distance.astype(np.float64), land.smoothing)
    # A probe has no weight of its own, so the rows leave theirs out too.
    at_rows = level_at(land.weight, land.near[rows, 1:], land.distance[rows, 1:], land.smoothing)
    typical = weighted_quantile(at_rows, land.weight[rows], 0.5)
    return math.log(median(at_probes) / typical) < math.log(contrast) * land.growth_of(rows)


@lru_cache(maxsize=4)
def _unit_probes(width: int) -> Floats:
    return np.random.default_rng(0).random((256, width))


def _cluster_bulk(land: Landscape, group: Group, min_weight: float) -> Bulk:
    rows = group.rows[land.level[group.rows].argsort()]
    bulk = _bulk(land, rows, min_weight)
    rest = rows[bulk.size :]
    if not len(rest) or land.weight[rest].sum() < max(min_weight, land.weight[rows].sum() / 4):
        return bulk
    # Either a cluster in heavy noise, or a dense spot in a wider cluster.
    wider = _bulk(land, rest, min_weight)
    if group.border < np.inf:
        # A background is as sparse as the group's border, and no other large share of the data is sparser.
        floor = max(group.border, land.level_quantile(0.95))
        return wider if wider.typical < math.log(floor) - 1.5 * wider.unit else bulk
    return bulk if is_even_scatter(land, rest[: wider.size], contrast=2) else wider


def _bulk(land: Landscape, rows: Ints, min_weight: float) -> Bulk:
    return Bulk(*_grow(land.log_level[rows], land.weight[rows], land.growth[rows], float(min_weight)))


@kernel
def _grow(
    logs: Floats, weights: Floats, growths: Floats, min_weight: float
) -> tuple[int, float, float, float]:
    """Grow from the densest rows until all within a fence for outliers are in, as in Tukey's box plot.

    Noise may outweigh the cluster in its group, so the quartiles of the whole group would not do.
    """
    taken, growths = weights.cumsum(), (weights * growths).cumsum()
    count = min(int(np.searchsorted(taken, min_weight)) + 1, len(logs))
    while True:
        weight = taken[count - 1]
        low, high = logs[np.searchsorted(taken, 0.25 * weight)], logs[np.searchsorted(taken, 0.75 * weight)]
        middle, growth = logs[np.searchsorted(taken, 0.5 * weight)], growths[count - 1] / weight
        # An evenly filled shape has a sharp edge; a cluster whose density varies has a long tail.
        fence = middle + max(
            4 * min(high - low, 2) ** 1.3 * max(growth, 1) ** 0.5, high - middle, 0.8 * growth, 0.5
        )
        if count == len(logs) or logs[count] > fence:
            return count, middle, fence, max(growth, 1.0)
        while count < len(logs) and logs[count] <= fence:
            count += 1


@kernel
def _background(below: Floats, counts: Floats) -> float:
    """How far below its cluster's typical log density a row is background noise; infinite if there is none.

    A cluster's tail holds less and less weight at lower and lower density. Where it stops shrinking, a
    background has taken over.
    """
    sums = np.zeros(len(_MIDDLES))
    for row in range(len(below)):
        if 0 <= below[row] < _BINS * _STEP:
            last = int(below[row] / _STEP)
            for window in range(max(last - _WINDOW + 1, 0), min(last + 1, len(sums))):
                sums[window] += counts[row]
    evidence, most = np.empty(len(sums)), -math.inf
    for window in range(len(sums)):
        evidence[window] = -math.inf
        for other in range(window, len(sums)):
            if _COMPARED[window, other]:
                shrink = math.exp(-_SLOWEST_TAIL * _FURTHER[window, other])
                excess = 2 * (math.sqrt(sums[other]) - math.sqrt(shrink * (sums[window] + 1)))
                evidence[window] = max(evidence[window], excess / math.sqrt(1 + shrink))
        most = max(most, evidence[window])
    for window in range(len(sums)):
        if most >= _BACKGROUND_EVIDENCE and evidence[window] >= 0.95 * most:
            return float(_MIDDLES[window])
    return math.inf
