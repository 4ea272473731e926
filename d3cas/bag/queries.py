"""Queries on an index, exact unless it has horizons. Distances are squared and include the entry's bias."""

import math

import numpy as np

from ..arrays import Ints, Singles
from ..compiled import hot_kernel, kernel, step
from .index import NOTHING, Index, block_distances, found_distance, found_entry, nearest_group, next_group
from .lanes import LANES, bits_within, lowest_bit, splat
from .quads import QUAD, Routes, route, search_group_for_four

QUERIES_AT_ONCE = 4_096
_ROUNDING = 1.0001  # a find's distance is rounded down


@kernel
def nearest(index: Index, queries: Singles) -> tuple[Ints, Singles]:
    """For each query, the nearest entry and its distance."""
    entries, distances = np.empty(len(queries), np.int64), np.empty(len(queries), np.float32)
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        part = queries[start : start + QUERIES_AT_ONCE]
        _nearest(
            index, part, route(index, part), np.empty(QUAD, np.int64), entries[start:], distances[start:]
        )
    return entries, distances


@hot_kernel
def _nearest(
    index: Index, queries: Singles, routes: Routes, finds: Ints, entries: Ints, distances: Singles
) -> None:
    for four in range(len(routes.quads)):
        quad, group = routes.quads[four], routes.groups[four]
        for member in range(QUAD):
            finds[member] = NOTHING
        for member in range(QUAD):
            to_pivots = routes.to_pivots[quad[member]]
            if member:
                group = next_group(index, to_pivots, found_distance(finds[member]))
            while group >= 0:
                search_group_for_four(index, group, queries, quad, finds, _furthest(finds, member))
                for other in quad:
                    routes.to_pivots[other, group] = math.inf
                group = next_group(index, to_pivots, found_distance(finds[member]))
            if member == 0 or quad[member] != quad[member - 1]:
                entries[quad[member]] = found_entry(index, finds[member])
                distances[quad[member]] = found_distance(finds[member])


@step
def _furthest(finds: Ints, first: int) -> float:
    """The furthest of the finds from `first` on. Those before it are settled."""
    worst = finds[first]
    for member in range(first, QUAD):
        worst = max(worst, finds[member])
    return _ROUNDING * found_distance(worst)


@kernel
def within(index: Index, query: Singles, limit: float, found: Ints) -> int:
    """Write the entries no further than `limit` (not squared) to `found`, and return how many."""
    to_pivots, count = np.empty(len(index.head), np.float32), 0
    group = nearest_group(index, query, to_pivots)
    while group >= 0:
        block, to_pivots[group] = index.head[group], math.inf
        while block >= 0:
            lanes = bits_within(block_distances(index.blocks, block, query), splat(limit * limit))
            while lanes:
                found[count] = index.entry_at[block * LANES + lowest_bit(lanes)]
                count, lanes = count + 1, lanes & lanes - 1
            block = index.next_block[block]
        group = next_group(index, to_pivots, limit * limit)
    return count
