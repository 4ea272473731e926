"""A two-level spatial index over micro-clusters: a few pivots, each with a chain of blocks of sixteen.

It works in float32, on positions that a `Frame` has centred and scaled. Each entry has a bias that is added
to its squared distance. With a micro-cluster's variance as bias, the sum is the mean squared distance to
its points. Plain distance to the mean would favour wide micro-clusters, overwhelmingly so in many dimensions.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..compiled import kernel, step
from ..micro_clusters import MicroClusters
from .lanes import LANES, add, add_squared_gap, key_value, least_key, load, splat, store

FAR = 1e15  # coordinates are clamped here, so that their squares fit in float32
NO_KEY = 0x7F800000  # the key of infinity


@dataclass(frozen=True, eq=False)
class Frame:
    """Maps positions to the index's coordinates: (position - origin) / scale."""

    origin: Floats
    scale: Floats

    def coordinates(self, positions: Floats) -> Singles:
        return np.clip((positions - self.origin) / self.scale, -FAR, FAR).astype(np.float32)

    def variances(self, rows: MicroClusters) -> Singles:
        """For each row and axis."""
        return np.minimum(rows.scatter / rows.weight[:, None] / self.scale**2, FAR**2).astype(np.float32)

    def variance(self, rows: MicroClusters) -> Singles:
        total = np.einsum("ij,j->i", rows.scatter, self.scale**-2.0) / rows.weight
        return np.asarray(np.minimum(total, FAR**2), dtype=np.float32)


class Index(NamedTuple):
    """Blocks are (1 + width, 16): a row of biases, infinite in empty lanes, then one for each axis."""

    pivots: Singles  # blocks of pivots; a pivot's number is its group's
    blocks: Singles  # blocks of entries
    entry_at: Ints  # for each lane of `blocks`, the entry there
    lane_of: Ints  # for each entry, its lane
    group_of: Ints  # for each entry, its group
    next_block: Ints  # for each block, the next of its group, or -1
    head: Ints  # for each group, its newest block, or -1
    size: Ints  # for each group, how many entries it has
    extent: Singles  # for each group, how far from the pivot its entries lie
    blocks_used: Ints  # one counter


def build_index(coordinates: Singles, bias: Singles, capacity: int = 0) -> Index:
    """Index the entries, with room for `capacity` in all."""
    count, width = coordinates.shape
    capacity = max(capacity, count)
    pivot_blocks = max(1, round(math.sqrt(count) / LANES))
    groups = pivot_blocks * LANES
    blocks = groups + capacity // LANES + 1
    index = Index(
        pivots=np.zeros((pivot_blocks, 1 + width, LANES), np.float32),
        blocks=np.zeros((blocks, 1 + width, LANES), np.float32),
        entry_at=np.zeros(blocks * LANES, np.int64),
        lane_of=np.zeros(capacity, np.int64),
        group_of=np.zeros(capacity, np.int64),
        next_block=np.zeros(blocks, np.int64),
        head=np.full(groups, -1, np.int64),
        size=np.zeros(groups, np.int64),
        extent=np.zeros(groups, np.float32),
        blocks_used=np.zeros(1, np.int64),
    )
    index.blocks[:, 0] = np.inf
    if count:
        _fill(index, coordinates, bias)
    return index


@kernel
def _fill(index: Index, coordinates: Singles, bias: Singles) -> None:
    """Place the pivots by a few steps of k-means, then file each entry under its nearest."""
    count, width = coordinates.shape
    groups = len(index.head)
    sums, members = np.zeros((groups, width)), np.zeros(groups)
    for group in range(min(groups, count)):
        members[group] = 1
        for axis in range(width):
            sums[group, axis] = coordinates[group * count // min(groups, count), axis]
    to_pivots = np.empty(groups, np.float32)
    for _ in range(3):
        for group in range(groups):
            block, lane = divmod(group, LANES)
            index.pivots[block, 0, lane] = 0 if members[group] else np.inf
            for axis in range(width):
                index.pivots[block, 1 + axis, lane] = sums[group, axis] / max(members[group], 1)
                sums[group, axis] = 0
            members[group] = 0
        for entry in range(count):
            group = index.group_of[entry] = nearest_group(index, coordinates[entry], to_pivots)
            members[group] += 1
            for axis in range(width):
                sums[group, axis] += coordinates[entry, axis]
    for entry in range(count):
        insert(index, entry, index.group_of[entry])
        move(index, entry, coordinates[entry], bias[entry])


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
def move(index: Index, entry: int, coordinates: Singles, bias: float) -> None:
    block, lane = divmod(index.lane_of[entry], LANES)
    group = index.group_of[entry]
    index.blocks[block, 0, lane] = bias
    squared = 0.0
    for axis in range(len(coordinates)):
        index.blocks[block, 1 + axis, lane] = coordinates[axis]
        squared += (coordinates[axis] - index.pivots[group // LANES, 1 + axis, group % LANES]) ** 2
    index.extent[group] = max(index.extent[group], math.sqrt(squared))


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
    """The nearest pivot. Leaves the squared distance to each in `to_pivots`."""
    best = NO_KEY << 32
    for block in range(len(index.pivots)):
        distances = block_distances(index.pivots, block, query)
        store(to_pivots, block * LANES, distances)
        best = min(best, least_key(distances) << 32 | block)
    return _lane(best)


@step
def search_group(index: Index, group: int, query: Singles, best: int) -> int:
    """The better of `best` and the group's nearest entry. A find is a key in the high half, a block below."""
    block = index.head[group]
    while block >= 0:
        best = min(best, least_key(block_distances(index.blocks, block, query)) << 32 | block)
        block = index.next_block[block]
    return best


@step
def search_other_groups(index: Index, searched: int, query: Singles, to_pivots: Singles, best: int) -> int:
    """Make a find exact."""
    limit = math.sqrt(found_distance(best))
    for group in range(len(index.head)):
        if group != searched and may_hold(index, group, to_pivots, limit):
            best = search_group(index, group, query, best)
            limit = math.sqrt(found_distance(best))
    return best


@step
def may_hold(index: Index, group: int, to_pivots: Singles, limit: float) -> bool:
    """Whether the group can have an entry within `limit`, by the triangle inequality."""
    return bool(to_pivots[group] <= 1.0001 * (limit + index.extent[group]) ** 2)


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
