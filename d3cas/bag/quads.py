"""Queries four at a time. Each block of entries is then loaded once for four sums, which triples the rate."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Ints, Singles
from ..compiled import hot_kernel, kernel, step
from .index import Index, nearest_in_sight
from .lanes import LANES, add_squared_gap, bits_within, least_key, load, splat, store

QUAD = 4
_AXES_A_LOOK = 24  # how often a sum checks whether it has passed its limit


class Routes(NamedTuple):
    """Queries in fours that share their nearest group. A group's last four repeats a query if it is short."""

    to_pivots: Singles  # for each query, its distance to each pivot, as `nearest_group` leaves them
    quads: Ints  # (fours, 4) numbers of queries
    groups: Ints  # for each four


@kernel
def route(index: Index, queries: Singles) -> Routes:
    count, group_count = len(queries), len(index.head)
    to_pivots, nearest = np.empty((count, group_count), np.float32), np.empty(count, np.int64)
    _measure(index, queries, to_pivots, nearest, np.empty(QUAD, np.int64))
    places = np.zeros(group_count, np.int64)
    for query in range(count):
        places[nearest[query]] += 1
    fours = 0
    for group in range(group_count):
        places[group], fours = QUAD * fours, fours + (places[group] + QUAD - 1) // QUAD
    quads, groups = np.empty((fours, QUAD), np.int64), np.empty(fours, np.int64)
    for query in range(count):
        four, member = places[nearest[query]] >> 2, places[nearest[query]] & QUAD - 1
        places[nearest[query]] += 1
        groups[four] = nearest[query]
        for other in range(QUAD):
            quads[four, max(other, member)] = query
    return Routes(to_pivots, quads, groups)


@hot_kernel
def _measure(index: Index, queries: Singles, to_pivots: Singles, nearest: Ints, quad: Ints) -> None:
    for first in range(0, len(queries), QUAD):
        for member in range(QUAD):
            quad[member] = min(first + member, len(queries) - 1)
        for block in range(len(index.pivots)):
            distances = quad_distances(index.pivots, block, queries, quad, math.inf)
            for member in range(QUAD):
                store(to_pivots[quad[member]], block * LANES, distances[member])
    for query in range(len(queries)):
        nearest[query] = nearest_in_sight(index, to_pivots[query])


@step
def quad_distances(blocks: Singles, block: int, queries: Singles, quad: Ints, limit: float) -> Any:
    """`block_distances` for four queries. It may stop early once every sum is past `limit`."""
    width, limits = queries.shape[1], splat(limit)
    start = block * (1 + width) * LANES
    first, second, third, fourth = queries[quad[0]], queries[quad[1]], queries[quad[2]], queries[quad[3]]
    a = b = c = d = load(blocks, start)
    done = 0
    while True:
        for axis in range(np.uint64(done), np.uint64(min(done + _AXES_A_LOOK, width))):
            entries = load(blocks, start + (1 + np.int64(axis)) * LANES)
            a = add_squared_gap(a, entries, splat(first[axis]))
            b = add_squared_gap(b, entries, splat(second[axis]))
            c = add_squared_gap(c, entries, splat(third[axis]))
            d = add_squared_gap(d, entries, splat(fourth[axis]))
        done += _AXES_A_LOOK
        if done >= width or not (
            bits_within(a, limits)
            or bits_within(b, limits)
            or bits_within(c, limits)
            or bits_within(d, limits)
        ):
            return a, b, c, d


@step
def search_group_for_four(
    index: Index, group: int, queries: Singles, quad: Ints, finds: Ints, limit: float
) -> None:
    """`search_group` for four queries, which betters their `finds`. None is further than `limit` yet."""
    block = index.head[group]
    while block >= 0:
        distances = quad_distances(index.blocks, block, queries, quad, limit)
        for member in range(QUAD):
            finds[member] = min(finds[member], least_key(distances[member]) << 32 | block)
        block = index.next_block[block]
