"""Each query's several nearest entries.

A heap or a sorted list would branch on every entry. Here a query keeps whole blocks of distances, finds a
limit that leaves about enough of them by bisection, and ranks those by counting, all on vectors.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Ints, Singles
from ..compiled import hot_kernel, kernel, step
from .index import Index, next_group
from .lanes import (
    LANES,
    bit_count,
    bits_within,
    count_less,
    key_value,
    least_key,
    load,
    lowest_bit,
    splat,
    store,
)
from .quads import QUAD, Routes, quad_distances, route
from .queries import QUERIES_AT_ONCE

EVERY_GROUP = 1 << 30
_NO_LIMIT = 3e38  # above every distance, but below the infinity that marks an empty lane
_BISECTIONS = 40


class _Pool(NamedTuple):
    """For each of four queries, the blocks that have an entry within its limit."""

    distances: Singles  # (4, blocks * 16)
    blocks: Ints  # (4, blocks)
    size: Ints
    trimmed: Ints  # the size after the limit was last lowered
    limit: Singles


class _Shortlist(NamedTuple):
    distances: Singles
    entries: Ints
    ranks: Singles
    ties: Ints  # for each rank, how many have taken it


@kernel
def nearest_several(index: Index, queries: Singles, count: int, probes: int) -> tuple[Ints, Singles]:
    """For each query, the `count` nearest entries and their distances, nearest first.

    Once it has that many, it need look in no more than `probes` groups. `EVERY_GROUP` makes it exact.
    """
    entries = np.zeros((len(queries), count), np.int64)
    distances = np.full((len(queries), count), np.inf, np.float32)
    blocks, room = len(index.blocks), 2 * count + 2 * LANES
    pool = _Pool(
        np.empty((QUAD, blocks * LANES), np.float32),
        np.empty((QUAD, blocks), np.int64),
        np.empty(QUAD, np.int64),
        np.empty(QUAD, np.int64),
        np.empty(QUAD, np.float32),
    )
    shortlist = _Shortlist(
        np.empty(room, np.float32),
        np.empty(room, np.int64),
        np.empty(room, np.float32),
        np.empty(room, np.int64),
    )
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        part = queries[start : start + QUERIES_AT_ONCE]
        _search(index, part, route(index, part), probes, pool, shortlist, entries[start:], distances[start:])
    return entries, distances


@hot_kernel
def _search(
    index: Index,
    queries: Singles,
    routes: Routes,
    probes: int,
    pool: _Pool,
    shortlist: _Shortlist,
    entries: Ints,
    distances: Singles,
) -> None:
    count = entries.shape[1]
    for four in range(len(routes.quads)):
        quad = routes.quads[four]
        for member in range(QUAD):
            pool.size[member], pool.trimmed[member], pool.limit[member] = 0, 0, _NO_LIMIT
        for member in range(QUAD):
            query, probed = quad[member], 0
            if member and query == quad[member - 1]:
                break
            while probed < probes - min(member, 1) or pool.limit[member] == np.float32(_NO_LIMIT):
                if pool.size[member] > 2 * pool.trimmed[member]:
                    _lower_limit(pool, member, count, count // 2 + 4)
                group = next_group(index, routes.to_pivots[query], pool.limit[member])
                if group < 0:
                    break
                _gather(index, group, queries, quad, member, routes.to_pivots, pool)
                probed += 1
            _lower_limit(pool, member, count, count // 4 + 4)
            _rank(
                shortlist, _shortlist(index, pool, member, count, shortlist), entries[query], distances[query]
            )


@step
def _gather(
    index: Index, group: int, queries: Singles, quad: Ints, first: int, to_pivots: Singles, pool: _Pool
) -> None:
    """Add a group's blocks to the pools of the queries from `first` on that have not struck it."""
    wanted, limit = 0, np.float32(0)
    for member in range(first, QUAD):
        if to_pivots[quad[member], group] < math.inf:
            wanted, limit = wanted | 1 << member, max(limit, pool.limit[member])
            to_pivots[quad[member], group] = math.inf
    block = index.head[group]
    while block >= 0:
        distances = quad_distances(index.blocks, block, queries, quad, float(limit))
        for member in range(QUAD):
            size = pool.size[member]
            store(pool.distances[member], size * LANES, distances[member])
            pool.blocks[member, size] = block
            is_near = bits_within(distances[member], splat(pool.limit[member])) != 0
            pool.size[member] = size + (wanted >> member & is_near)
        block = index.next_block[block]


@hot_kernel
def _lower_limit(pool: _Pool, member: int, count: int, spare: int) -> None:
    """Lower a query's limit until it has `count` entries within it, and few more than `spare` besides."""
    distances, size, high = pool.distances[member], pool.size[member], pool.limit[member]
    if _within(distances, size, high) < count:
        return
    least = least_key(load(distances, 0))
    for place in range(size):
        least = min(least, least_key(load(distances, place * LANES)))
    low = key_value(least)
    if high == np.float32(_NO_LIMIT):
        high = np.float32(0)
        for place in range(size * LANES):
            high = max(high, distances[place] if distances[place] < math.inf else high)
    held, haste = _within(distances, size, high), 1.0
    for _ in range(_BISECTIONS):
        if held <= count + spare:
            break
        middle = np.float32(low + (high - low) * haste * min(max((count + spare / 2) / held, 0.25), 0.75))
        if haste == 1 and not low < middle < high:
            break
        below = _within(distances, size, float(middle))
        # Distances can span many powers of ten, so steps that cut off little grow longer.
        haste = haste / 4 if 2 * below > held > 4 * count and middle > low else 1.0
        low, high, held = (low, middle, below) if below >= count else (middle, high, held)
    kept = 0
    for place in range(size):
        lanes = load(distances, place * LANES)
        store(distances, kept * LANES, lanes)
        pool.blocks[member, kept] = pool.blocks[member, place]
        kept += bits_within(lanes, splat(high)) != 0
    pool.size[member], pool.trimmed[member], pool.limit[member] = kept, kept, high


@step
def _within(distances: Singles, blocks: int, limit: float) -> int:
    count, limits = 0, splat(limit)
    for block in range(blocks):
        count += bit_count(bits_within(load(distances, block * LANES), limits))
    return count


@step
def _shortlist(index: Index, pool: _Pool, member: int, count: int, shortlist: _Shortlist) -> int:
    """Copy out the entries within the limit. If they are too many, as ties can be, the furthest give way."""
    taken, room, limits = 0, len(shortlist.entries) - LANES, splat(pool.limit[member])
    for place in range(pool.size[member]):
        lanes = bits_within(load(pool.distances[member], place * LANES), limits)
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & lanes - 1
            shortlist.distances[taken] = pool.distances[member, place * LANES + lane]
            shortlist.entries[taken] = index.entry_at[pool.blocks[member, place] * LANES + lane]
            taken += 1
            if taken == room:
                taken -= 1
                furthest = taken
                for other in range(taken):
                    furthest = (
                        other if shortlist.distances[other] > shortlist.distances[furthest] else furthest
                    )
                shortlist.distances[furthest] = shortlist.distances[taken]
                shortlist.entries[furthest] = shortlist.entries[taken]
    return taken


@step
def _rank(shortlist: _Shortlist, taken: int, entries: Ints, distances: Singles) -> None:
    for start in range(0, taken, LANES):
        lanes, ranks = load(shortlist.distances, start), splat(0)
        for other in range(taken):
            ranks = count_less(ranks, splat(shortlist.distances[other]), lanes)
        store(shortlist.ranks, start, ranks)
    for place in range(taken):
        shortlist.ties[place] = 0
    for place in range(taken):
        tied = int(shortlist.ranks[place])
        rank = tied + shortlist.ties[tied]
        shortlist.ties[tied] += 1
        if rank < len(entries):
            entries[rank], distances[rank] = shortlist.entries[place], shortlist.distances[place]
