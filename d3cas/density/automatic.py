"""Clustering with no eps: build the whole hierarchy, and keep the clusters with most excess of mass."""

import numpy as np

from ..arrays import Floats, Singles
from ..bag.index import build_index
from ..bag.queries import nearest_several
from .hierarchy import build_hierarchy
from .regions import Regions

NEIGHBOURS = 24


def default_min_weight(total_weight: float) -> float:
    return max(10.0, total_weight / 150)


def automatic(coordinates: Singles, variance: Singles, weight: Floats, min_weight: float) -> Regions:
    count = len(weight)
    near, squared = nearest_several(build_index(coordinates, variance), coordinates, min(NEIGHBOURS, count))
    squared = squared + variance[:, None].astype(np.float64)
    before = np.cumsum(weight[near], axis=1) - weight[near]
    share = np.clip(max(10.0, weight.sum() / 500) - before, 0, weight[near])
    core = (share * squared).sum(axis=1) / share.sum(axis=1) + 1e-30
    left = np.concatenate([np.arange(count), np.repeat(np.arange(count), near.shape[1])])
    right = np.concatenate([np.arange(count), near.ravel()])
    level = np.concatenate([core, np.maximum(np.maximum(core[:, None], core[near]), squared / 2).ravel()])
    order = np.argsort(level)
    tree = build_hierarchy(weight, left[order], right[order], level[order], min_weight)
    nodes = len(tree.parent)
    placed = tree.node >= 0
    end = np.where(tree.parent >= 0, tree.start[tree.parent], np.inf) ** -0.5
    total = np.bincount(tree.node[placed], weight[placed], nodes)
    mass = np.bincount(tree.node[placed], (weight * tree.joined**-0.5)[placed], nodes) - total * end
    best, chosen = np.zeros(nodes + 1), np.full(nodes + 1, -1)
    for node, parent in enumerate(tree.parent):
        if mass[node] >= best[node] and (parent >= 0 or best[node] == 0):
            chosen[node], best[node] = node, mass[node]
        if parent >= 0:
            best[parent] += best[node]
            total[parent] += total[node]
            mass[parent] += total[node] * (end[node] - end[parent])
    for node in range(nodes - 1, -1, -1):
        if chosen[tree.parent[node]] >= 0:
            chosen[node] = chosen[tree.parent[node]]
    labels = chosen[tree.node]
    labels[labels >= 0] = np.unique(labels[labels >= 0], return_inverse=True)[1]
    return Regions(labels, variance, reach=4 * core, base=core, unit=np.full(count, 2 * np.median(core)))
