"""DBSCAN at every eps at once: the tree of how clusters grow and join as eps rises.

This is the condensed tree of Campello, Moulavi and Sander ("Density-Based Clustering Based on Hierarchical
Density Estimates"), built from the bottom up and with weights in place of counts.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..bag.merge import find_root
from ..compiled import kernel


class Hierarchy(NamedTuple):
    """Nodes are clusters that are heavy enough, numbered children first. A level is a squared eps."""

    parent: Ints  # for each node; -1 for a root
    start: Floats  # for each node, the level at which it formed
    node: Ints  # for each micro-cluster, the first node that it is part of; -1 for none
    joined: Floats  # for each micro-cluster, the level at which it became so


@kernel
def build_hierarchy(weight: Floats, left: Ints, right: Ints, level: Floats, min_weight: float) -> Hierarchy:
    """Join along links, which must be sorted by level. Each row needs a link to itself, at its own level."""
    count = len(weight)
    parent, start, nodes = np.full(2 * count, -1), np.zeros(2 * count), 0
    node, joined = np.full(count, -1), np.full(count, np.inf)
    root, total, top = np.arange(count), weight.copy(), np.full(count, -1)
    ring = np.arange(count)  # the members of each component that has no node yet, as a cycle
    for link in range(len(level)):
        kept, other = find_root(root, left[link]), find_root(root, right[link])
        if top[kept] < top[other]:
            kept, other = other, kept
        unplaced = -1
        if kept != other:
            root[other] = kept
            total[kept] += total[other]
            if top[other] >= 0:
                parent[top[kept]] = parent[top[other]] = nodes
                top[kept], start[nodes], nodes = nodes, level[link], nodes + 1
            elif top[kept] >= 0:
                unplaced = other
            else:
                ring[kept], ring[other] = ring[other], ring[kept]
        if top[kept] < 0 and total[kept] >= min_weight:
            top[kept], start[nodes], nodes, unplaced = nodes, level[link], nodes + 1, kept
        while unplaced >= 0 and node[unplaced] < 0:
            node[unplaced], joined[unplaced] = top[kept], level[link]
            unplaced = ring[unplaced]
    return Hierarchy(parent[:nodes], start[:nodes], node, joined)
