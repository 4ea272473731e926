"""A two-level spatial index over micro-clusters: a few pivots, each with a chain of blocks of sixteen.

Each entry has a bias that is added to its squared distance. With a micro-cluster's variance as bias, the sum
is the mean squared distance to its points. Plain distance to the mean would favour wide micro-clusters,
overwhelmingly so in many dimensions. Pivots have their group's variance as bias, for the same reason.

An entry may also have a horizon, beyond which a query is of no interest to it. In many dimensions the nearest
entry to a noise point is usually in a cluster; horizons lead the search to other noise instead.
"""

import math
from typing import Any, NamedTuple

from ..arrays import Ints, Singles
from ..compiled import step
from .lanes import (
    LANES,
    add,
    add_squared_gap,
    key_value,
    least_key,
    load,
    multiply,
    splat,
    store,
    within_limits,
)

NOTHING = 0x7F800000 << 32  # a find at an infinite distance
_SLACK = 1.0001  # for rounding
PROBES = 4  # further groups that an approximate search may look in


class Index(NamedTuple):
    """Blocks are (1 + width, 16): a row of biases, infinite in empty lanes, then one for each axis.

    The last group is for strays: it is the nearest only to a query that is beyond every other's horizon.
    """

    pivots: Singles  # blocks of pivots; a pivot's number is its group's
    blocks: Singles  # blocks of entries
    entry_at: Ints  # for each lane of `blocks`, the entry there
    lane_of: Ints  # for each entry, its lane
    group_of: Ints  # for each entry, its group
    next_block: Ints  # for each block, the next of its group, or -1
    head: Ints  # for each group, its newest block, or -1
    size: Ints  # for each group, how many entries it has
    extent: Singles  # for each group, how far from the pivot its entries lie
    horizon: Singles  # for each group, the biased squared distance beyond all its entries' horizons
    blocks_used: Ints  # one counter


@step
def insert(index: Index, entry: int, group: int) -> None:
    """Give a new entry a lane. `move` must follow."""
    lane = index.size[group] % LANES
    if lane == 0:
        block = index.blocks_used[0]
        index.blocks_used[0] += 1
        index.next_block[block] = index.head[group]
        index.head[group] = block
    index.size[group] += 1
    index.group_of[entry] = group
    index.lane_of[entry] = index.head[group] * LANES + lane
    index.entry_at[index.lane_of[entry]] = entry


@step
def move(index: Index, entry: int, coordinates: Singles, squared_horizon: float) -> None:
    block, lane = divmod(index.lane_of[entry], LANES)
    group, squared = index.group_of[entry], 0.0
    for axis in range(len(coordinates)):
        index.blocks[block, 1 + axis, lane] = coordinates[axis]
        squared += (coordinates[axis] - index.pivots[group >> 4, 1 + axis, group & LANES - 1]) ** 2
    index.extent[group] = max(index.extent[group], math.sqrt(squared))
    horizon = (math.sqrt(squared) + math.sqrt(squared_horizon)) ** 2 + _pivot_bias(index, group)
    index.horizon[group] = max(index.horizon[group], _SLACK * horizon)


@step
def set_bias(index: Index, entry: int, bias: float) -> None:
    block, lane = divmod(index.lane_of[entry], LANES)
    index.blocks[block, 0, lane] = bias


@step
def block_distances(blocks: Singles, block: int, query: Singles) -> Any:
    """Bias plus squared distance from `query`, for the sixteen lanes of a block."""
    width = len(query)
    start = block * (1 + width) * LANES
    even, odd = load(blocks, start), splat(0)  # two sums, so that one need not wait for the other
    for pair in range(width >> 1):
        axis = 2 * pair
        even = add_squared_gap(even, load(blocks, start + (1 + axis) * LANES), splat(query[axis]))
        odd = add_squared_gap(odd, load(blocks, start + (2 + axis) * LANES), splat(query[axis + 1]))
    if width & 1:
        even = add_squared_gap(even, load(blocks, start + width * LANES), splat(query[width - 1]))
    return add(even, odd)


@step
def nearest_group(index: Index, query: Singles, to_pivots: Singles) -> int:
    """The nearest pivot that has the query within its horizon. Leaves each one's distance in `to_pivots`."""
    for block in range(len(index.pivots)):
        store(to_pivots, block * LANES, block_distances(index.pivots, block, query))
    return nearest_in_sight(index, to_pivots)


@step
def nearest_in_sight(index: Index, to_pivots: Singles) -> int:
    """Strike the groups whose horizon a query is past, and give the nearest of the rest."""
    best = NOTHING
    for block in range(len(index.pivots)):
        distances = within_limits(load(to_pivots, block * LANES), load(index.horizon, block * LANES))
        store(to_pivots, block * LANES, distances)
        best = min(best, least_key(distances) << 32 | block)
    return _lane(best)


@step
def next_group(index: Index, to_pivots: Singles, squared_limit: float) -> int:
    """The nearest group that may hold an entry within the limit, by the triangle inequality, or -1.

    The caller strikes the groups that it has searched, by making their distances infinite.
    """
    best, reach, width = NOTHING, splat(-math.sqrt(squared_limit)), index.pivots.shape[1]
    for block in range(len(index.pivots)):
        bias, extent = load(index.pivots, block * width * LANES), load(index.extent, block * LANES)
        furthest = multiply(add_squared_gap(bias, extent, reach), splat(_SLACK))
        best = min(best, least_key(within_limits(load(to_pivots, block * LANES), furthest)) << 32 | block)
    return _lane(best) if best < NOTHING else -1


@step
def search_group(index: Index, group: int, query: Singles, best: int) -> int:
    """The better of `best` and the group's nearest entry. A find is a key in the high half, a block below."""
    block = index.head[group]
    while block >= 0:
        best = min(best, least_key(block_distances(index.blocks, block, query)) << 32 | block)
        block = index.next_block[block]
    return best


@step
def _pivot_bias(index: Index, group: int) -> float:
    return index.pivots[group >> 4, 0, group & LANES - 1]  # type: ignore[no-any-return]


@step
def found_entry(index: Index, find: int) -> int:
    return int(index.entry_at[_lane(find)])


@step
def found_distance(find: int) -> float:
    """Bias plus squared distance; infinite if nothing was found."""
    return key_value(find >> 32)  # type: ignore[no-any-return]


@step
def _lane(find: int) -> int:
    return (find & 0xFFFFFFFF) * LANES + (find >> 32 & LANES - 1)
