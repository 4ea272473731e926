"""Queries on an index, exact unless it has horizons. Distances are squared and include the entry's bias."""

import math

import numpy as np

from ..arrays import Ints, Singles
from ..compiled import kernel, step
from .index import (
    NOTHING,
    Index,
    block_distances,
    found_distance,
    found_entry,
    may_hold,
    nearest_group,
    next_group,
    search_group,
)
from .lanes import LANES, key_value, least_key, store

EVERY_GROUP = 1 << 30


@kernel
def nearest(index: Index, queries: Singles) -> tuple[Ints, Singles]:
    """For each query, the nearest entry and its distance."""
    entries, distances = np.empty(len(queries), np.int64), np.empty(len(queries), np.float32)
    to_pivots = np.empty(len(index.head), np.float32)
    for row in range(len(queries)):
        query = queries[row]
        group = nearest_group(index, query, to_pivots)
        find = search_group(index, group, query, NOTHING)
        limit = math.sqrt(found_distance(find))
        for other in range(len(index.head)):
            if other != group and may_hold(index, other, to_pivots, limit):
                find = search_group(index, other, query, find)
                limit = math.sqrt(found_distance(find))
        entries[row], distances[row] = found_entry(index, find), found_distance(find)
    return entries, distances


@kernel
def nearest_several(index: Index, queries: Singles, count: int, probes: int) -> tuple[Ints, Singles]:
    """For each query, the `count` nearest entries and their distances, nearest first.

    Once it has that many, it looks in no more than `probes` groups in all; give `EVERY_GROUP` for an exact
    answer.
    """
    entries = np.zeros((len(queries), count), np.int64)
    distances = np.full((len(queries), count), np.inf, np.float32)
    to_pivots, lanes = np.empty(len(index.head), np.float32), np.empty(LANES, np.float32)
    for row in range(len(queries)):
        group, probed = nearest_group(index, queries[row], to_pivots), 0
        while group >= 0 and (probed < probes or distances[row, -1] == np.inf):
            _rank_group(index, group, queries[row], lanes, entries[row], distances[row])
            group, probed = next_group(index, group, to_pivots, distances[row, -1]), probed + 1
    return entries, distances


@step
def _rank_group(
    index: Index, group: int, query: Singles, lanes: Singles, entries: Ints, distances: Singles
) -> None:
    """Insert the group's entries into a sorted list of the nearest so far."""
    last = len(entries) - 1
    block = index.head[group]
    while block >= 0:
        vector = block_distances(index.blocks, block, query)
        if key_value(least_key(vector)) < distances[last]:
            store(lanes, 0, vector)
            for lane in range(LANES):
                if lanes[lane] < distances[last]:
                    rank = last
                    while rank > 0 and distances[rank - 1] > lanes[lane]:
                        distances[rank], entries[rank] = distances[rank - 1], entries[rank - 1]
                        rank -= 1
                    distances[rank], entries[rank] = lanes[lane], index.entry_at[block * LANES + lane]
        block = index.next_block[block]


@kernel
def within(index: Index, query: Singles, limit: float, found: Ints) -> int:
    """Write the entries no further than `limit` (not squared) to `found`, and return how many."""
    to_pivots, lanes = np.empty(len(index.head), np.float32), np.empty(LANES, np.float32)
    nearest_group(index, query, to_pivots)
    count = 0
    for group in range(len(index.head)):
        block = index.head[group] if may_hold(index, group, to_pivots, limit) else -1
        while block >= 0:
            store(lanes, 0, block_distances(index.blocks, block, query))
            for lane in range(LANES):
                if lanes[lane] <= limit * limit:
                    found[count] = index.entry_at[block * LANES + lane]
                    count += 1
            block = index.next_block[block]
    return count
