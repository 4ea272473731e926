"""Where each cluster ends and noise begins: the level chosen for it."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..bag.neighbours import EVERY_GROUP, nearest_several
from ..compiled import kernel
from .hierarchy import Group
from .landscape import Landscape
from .levels import level_at

_STEP, _BINS, _WINDOW = 0.1, 60, 6  # of the histogram of log density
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
        below[group.rows] = (np.log(land.level[group.rows]) - bulk.typical) / bulk.unit
    background = _background(below, land.weight / land.observation)
    if background < math.inf and _is_rim(land, below, background):
        background = math.inf
    _, typical, fence, unit = np.array(bulks).T
    return np.exp(typical), np.exp(np.minimum(fence, typical + unit * background))


def _is_rim(land: Landscape, below: Floats, background: float) -> bool:
    """Whether what looks like a background is one layer of micro-clusters around the clusters.

    Wide ones at a cluster's edge hold its whole tail, which piles that weight up at one level.
    """
    rows = np.flatnonzero((below > background) & (below < background + 2))
    weight, near = land.weight[rows], land.near[rows]
    adjacent = np.cumsum(land.weight[near], axis=1) - land.weight[near] < _ADJACENT * weight[:, None]
    touches = (adjacent & (below[near] <= background)).any(axis=1)
    return bool(weight[touches].sum() > _RIM_SHARE * weight.sum())


def are_background(land: Landscape, groups: list[Group], typicals: Floats, noise: Ints) -> list[bool]:
    """Which groups are just stretches of the noise that other clusters have cut off from the rest.

    If they would far outweigh that noise, it is only the fringe of tighter clusters, and none is.
    """
    if len(noise) == 0:
        return [False] * len(groups)
    usual, most = land.level_quantile(0.5, noise), 2 * land.weight[noise].sum()
    weights = np.array([land.weight[group.rows].sum() for group in groups])
    growths = np.array([land.growth_of(group.rows) for group in groups])
    stand_out = typicals < 0.75**growths * np.array([group.border for group in groups])
    alike = ~stand_out & (weights <= most) & (typicals > 0.7**growths * usual)
    return list(alike & (weights[alike].sum() <= most))


def is_even_scatter(land: Landscape, rows: Ints, contrast: float = 1.3) -> bool:
    """Whether random places in the rows' box are about as dense as the rows themselves (Hopkins's test)."""
    inside = land.coordinates[rows]
    probes = np.random.default_rng(0).uniform(inside.min(axis=0), inside.max(axis=0), (256, inside.shape[1]))
    near, distance = nearest_several(land.index, probes.astype(np.float32), land.near.shape[1], EVERY_GROUP)
    at_probes = level_at(land.weight, near, distance.astype(np.float64), land.smoothing)
    # A probe has no weight of its own, so the rows leave theirs out too.
    at_rows = level_at(land.weight, land.near[rows, 1:], land.distance[rows, 1:], land.smoothing)
    typical = np.quantile(at_rows, 0.5, weights=land.weight[rows], method="inverted_cdf")
    return math.log(np.median(at_probes) / typical) < math.log(contrast) * land.growth_of(rows)


def _cluster_bulk(land: Landscape, group: Group, min_weight: float) -> Bulk:
    rows = group.rows[np.argsort(land.level[group.rows])]
    bulk = _bulk(land, rows, min_weight)
    rest = rows[bulk.size :]
    if land.weight[rest].sum() < max(min_weight, land.weight[rows].sum() / 4):
        return bulk
    # Either a cluster in heavy noise, or a dense spot in a wider cluster.
    wider = _bulk(land, rest, min_weight)
    if group.border < np.inf:
        # A background is as sparse as the group's border, and no other large share of the data is sparser.
        floor = max(group.border, land.level_quantile(0.95))
        return wider if wider.typical < math.log(floor) - 1.5 * wider.unit else bulk
    return bulk if is_even_scatter(land, rest[: wider.size], contrast=2) else wider


def _bulk(land: Landscape, rows: Ints, min_weight: float) -> Bulk:
    weight = land.weight[rows]
    return Bulk(
        *_grow(
            np.log(land.level[rows]),
            weight.cumsum(),
            (weight * land.growth[rows]).cumsum(),
            float(min_weight),
        )
    )


@kernel
def _grow(logs: Floats, taken: Floats, growths: Floats, min_weight: float) -> tuple[int, float, float, float]:
    """Grow from the densest rows until all within a fence for outliers are in, as in Tukey's box plot.

    Noise may outweigh the cluster in its group, so the quartiles of the whole group would not do. `taken` and
    `growths` are running sums of weight, and of growth times weight.
    """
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


def _background(below: Floats, counts: Floats) -> float:
    """How far below its cluster's typical log density a row is background noise; infinite if there is none.

    A cluster's tail holds less and less weight at lower and lower density. Where it stops shrinking, a
    background has taken over.
    """
    histogram = np.histogram(below, _BINS, (0, _BINS * _STEP), weights=counts)[0]
    sums = np.convolve(np.maximum(histogram, 0), np.ones(_WINDOW), "valid")
    middle = (np.arange(len(sums)) + _WINDOW / 2) * _STEP
    further = middle - middle[:, None]  # for each pair of windows
    shrink = np.exp(-_SLOWEST_TAIL * further)
    excess = 2 * (np.sqrt(sums) - np.sqrt(shrink * (sums[:, None] + 1))) / np.sqrt(1 + shrink)
    compared = (middle[:, None] >= 0.9) & (further >= _WINDOW * _STEP) & (further <= 2)
    evidence = np.where(compared, excess, -np.inf).max(axis=1)
    if evidence.max() < _BACKGROUND_EVIDENCE:
        return math.inf
    return float(middle[np.argmax(evidence >= 0.95 * evidence.max())])
