"""Clustering with no eps: find the groups that are clearly apart, then choose a level for each."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..bag.frame import Frame
from ..micro_clusters import MicroClusters
from ..order import distinct
from .edges import are_background, choose_levels, is_even_scatter
from .hierarchy import separate_groups
from .landscape import Landscape, survey
from .regions import Regions
from .repeats import FEW_POINTS
from .rounding import unrounded
from .separation import Judge, could_hold_a_cluster

LIGHTEST_SHARE = 0.003  # of the weight; a newcomer with 1% of the traffic has 0.5% after one half-life
EDGE_SMOOTHING = 0.003  # edges are drawn on smoother levels, on which thin trails of noise look sparse
EDGE_LEEWAY = 1.12  # a row this close to the edge stays on the side that it was on
REACH = 3.0  # how far, in edge levels, a point may lie from its cluster's nearest micro-cluster


def automatic(
    rows: MicroClusters, frame: Frame, min_weight: float | None, before: Ints | None
) -> tuple[Regions, float]:
    """The regions, and the weight of the lightest cluster allowed. Weights are in points.

    `before` is each row's cluster id in the last pass, or -1; None if there was no such pass.
    """
    if rounding := unrounded(rows):
        pieces, counts = rounding
        land = survey(pieces, frame, min_weight or 0.0, most_points=len(pieces))
        theirs = None if before is None else before.repeat(counts)
        regions, lightest = _regions(land, frame.variance(rows), min_weight, theirs, counts.cumsum() - counts)
        # A few evenly spaced points that make no cluster together were not rounded: each is its own.
        if len(rows) > FEW_POINTS or (regions.labels >= 0).any():
            return replace(regions, labels=_without_gaps(regions.labels)), lightest
    land = survey(rows, frame, min_weight or 0.0)
    return _regions(land, frame.variance(rows), min_weight, before, slice(None))


def _regions(
    land: Landscape, variance: Singles, min_weight: float | None, before: Ints | None, first: Ints | slice
) -> tuple[Regions, float]:
    """A row that was cut into pieces goes by its `first`."""
    min_weight = min_weight or _default_min_weight(land)
    labels, edge, level, unit = _cluster(land, min_weight, before)
    edge = edge[first]
    return Regions(labels[first], variance, edge, REACH * edge, level[first], unit[first]), min_weight


def _without_gaps(labels: Ints) -> Ints:
    """A cluster of pieces that holds no row's first is left with no rows, and must not keep a label."""
    return np.where(labels < 0, -1, distinct(labels[labels >= 0]).searchsorted(labels))


def _default_min_weight(land: Landscape) -> float:
    return max(land.fewest, min(land.fewest, 6) * land.observation, LIGHTEST_SHARE * land.total)


def _cluster(land: Landscape, min_weight: float, before: Ints | None) -> tuple[Ints, Floats, Floats, Floats]:
    """For each row: its label, its cluster's highest level, its own level, and the usual level there."""
    groups, count = [], len(land.weight)
    if could_hold_a_cluster(land, min_weight, before):
        judge = Judge(land, min_weight, before)
        groups = [group for group in separate_groups(land, judge) if judge.is_heavy_enough(group.rows)]
    land = land.smoothed(EDGE_SMOOTHING * land.total)
    usual = land.level_quantile(0.5)
    labels, edge, unit = np.full(count, -1), np.zeros(count), np.full(count, usual)
    if not groups:
        return labels, edge, land.level, unit
    leeway = np.ones(count) if before is None else np.where(before >= 0, EDGE_LEEWAY, 1 / EDGE_LEEWAY)
    typicals, highests = choose_levels(land, groups, min_weight)
    limit = np.zeros(count)
    for group, highest in zip(groups, highests, strict=True):
        limit[group.rows] = highest
    is_inside, found = land.level <= limit * leeway, 0
    background = are_background(land, groups, typicals, (~is_inside).nonzero()[0])
    for group, typical, highest, is_background in zip(groups, typicals, highests, background, strict=True):
        unit[group.rows] = min(typical, usual)
        if not is_background:
            inside = group.rows[is_inside[group.rows]]
            labels[inside], edge[inside], unit[inside] = found, highest, typical
            found += len(inside) > 0
    if len(groups) == 1 and land.weight[is_inside].sum() > 0.8 * land.total:
        contrast = 1.3 if before is None else 1.15 if judge.was_cluster(groups[0].rows) else 1.45
        if is_even_scatter(land, groups[0].rows, contrast):
            labels[:] = -1
    return labels, edge, land.level, unit
