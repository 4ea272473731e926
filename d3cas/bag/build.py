"""Building an index: pivots by halving and a step or two of k-means, then each entry under its nearest."""

import math

import numpy as np

from ..arrays import Floats, Ints, Singles, aligned_zeros
from ..compiled import kernel, step
from .index import Index, insert, move, nearest_group, set_bias
from .lanes import LANES

_SPARSE = 16.0  # an entry whose spacing is this many times the dense quarter's gets pivots of its own kind
_STRAY_BIAS = 1e37
_STEPS = 2
# In many dimensions all pivots of a cluster are about as near, and the nearest would end up with every entry.
_WORTH_MOVING = 0.85


def build_index(
    coordinates: Singles,
    bias: Singles,
    spacing: Floats | None = None,
    horizon: float = math.inf,
    capacity: int = 0,
) -> Index:
    """Index the entries, with room for `capacity` in all.

    `spacing` says roughly how far each entry is from its neighbours, squared, and its horizon is `horizon`
    times that. It keeps noise and clusters in separate groups, whose bounds then rule out far more.
    """
    count, width = coordinates.shape
    capacity = max(capacity, count)
    pivot_blocks = max(1, round(1.1 * math.sqrt(count) / LANES))
    groups = pivot_blocks * LANES
    blocks = aligned_zeros((pivot_blocks + groups + capacity // LANES + 1, 1 + width, LANES))
    sparse_above = math.inf
    if spacing is None:
        spacing, horizon = np.zeros(count), math.inf
    elif count >= 4 * groups:
        sparse_above = _SPARSE * float(np.partition(spacing, count // 4)[count // 4])
    index = _empty_index(blocks[:pivot_blocks], blocks[pivot_blocks:], capacity)
    _fill(index, coordinates, bias, spacing, sparse_above, horizon)
    return index


def _empty_index(pivots: Singles, blocks: Singles, capacity: int) -> Index:
    groups = len(pivots) * LANES
    return Index(
        pivots=pivots,
        blocks=blocks,
        entry_at=np.zeros(len(blocks) * LANES, np.int64),
        lane_of=np.zeros(capacity, np.int64),
        group_of=np.zeros(capacity, np.int64),
        next_block=np.zeros(len(blocks), np.int64),
        head=np.zeros(groups, np.int64),
        size=np.zeros(groups, np.int64),
        extent=np.zeros(groups, np.float32),
        horizon=np.zeros(groups, np.float32),
        blocks_used=np.zeros(1, np.int64),
    )


@kernel
def _fill(
    index: Index, coordinates: Singles, bias: Singles, spacing: Floats, sparse_above: float, horizon: float
) -> None:
    count, strays = len(coordinates), len(index.head) - 1
    pivot_bias = np.empty(strays + 1, np.float32)
    for group in range(strays + 1):
        index.head[group], index.horizon[group], pivot_bias[group] = -1, np.inf, np.inf
    entries, dense = _dense_first(spacing, sparse_above)
    split = strays if dense == count else min(max(1, strays * dense // count), strays - 1)
    _place_pivots(index, coordinates, bias, entries[:dense], np.int64(0), split, pivot_bias)  # type: ignore[arg-type]
    if dense < count:
        _place_pivots(index, coordinates, bias, entries[dense:], split, strays, pivot_bias)
    pivot_bias[strays], index.extent[strays] = _STRAY_BIAS, np.inf
    for group in range(strays + 1):
        index.pivots[group // LANES, 0, group % LANES] = pivot_bias[group]
        index.horizon[group] = 0 if group < strays else np.inf
    for lane in range(len(index.entry_at)):
        index.blocks[lane // LANES, 0, lane % LANES] = np.inf
    for entry in range(count):
        insert(index, entry, index.group_of[entry])
        move(index, entry, coordinates[entry], horizon * spacing[entry] if horizon < math.inf else math.inf)
        set_bias(index, entry, bias[entry])


@kernel
def _dense_first(spacing: Floats, sparse_above: float) -> tuple[Ints, int]:
    """The entries, and how many are dense. Too few sparse ones to fill a block count as dense."""
    entries, dense = np.arange(len(spacing)), 0
    for value in spacing:
        dense += value <= sparse_above
    if len(spacing) - dense < LANES:
        return entries, len(spacing)
    front, back = 0, dense
    for entry in range(len(spacing)):
        if spacing[entry] <= sparse_above:
            entries[front], front = entry, front + 1
        else:
            entries[back], back = entry, back + 1
    return entries, dense


@kernel
def _place_pivots(
    index: Index,
    coordinates: Singles,
    bias: Singles,
    entries: Ints,
    first: int,
    last: int,
    pivot_bias: Singles,
) -> None:
    """Share `entries` among groups `first` to `last` - 1, and put their variances in `pivot_bias`."""
    to_pivots = np.empty(len(index.head), np.float32)
    for group in range(len(index.head)):
        index.pivots[group // LANES, 0, group % LANES] = np.inf
    _halve_repeatedly(coordinates, entries, first, last, index.group_of)
    for _ in range(_STEPS):
        sums, sizes = np.zeros((last, coordinates.shape[1])), np.zeros(last)
        for entry in entries:
            sizes[index.group_of[entry]] += 1
            for axis in range(coordinates.shape[1]):
                sums[index.group_of[entry], axis] += coordinates[entry, axis]
        squares = np.zeros(last)
        for entry in entries:
            group, square = index.group_of[entry], np.float64(bias[entry])
            for axis in range(coordinates.shape[1]):
                square += (coordinates[entry, axis] - sums[group, axis] / sizes[group]) ** 2
            squares[group] += square
        for group in range(first, last):
            pivot_bias[group] = squares[group] / sizes[group] if sizes[group] else np.inf
            index.pivots[group // LANES, 0, group % LANES] = pivot_bias[group]
            for axis in range(coordinates.shape[1]):
                index.pivots[group // LANES, 1 + axis, group % LANES] = sums[group, axis] / max(
                    sizes[group], 1
                )
        for entry in entries:
            group = nearest_group(index, coordinates[entry], to_pivots)
            if to_pivots[group] + bias[entry] < _WORTH_MOVING * (
                to_pivots[index.group_of[entry]] + bias[entry]
            ):
                index.group_of[entry] = group


@kernel
def _halve_repeatedly(coordinates: Singles, entries: Ints, first: int, last: int, group_of: Ints) -> None:
    """Cut the largest group across the line between two far members, until there are enough groups.

    Seeds for k-means would do in few dimensions, but in many, one of them takes a whole cluster.
    """
    order, along = entries.copy(), np.empty(len(entries))
    starts, sizes = np.zeros(last - first, np.int64), np.zeros(last - first, np.int64)
    sizes[0] = len(order)
    for new in range(1, min(last - first, len(order))):
        old = np.argmax(sizes)
        start, end = starts[old], starts[old] + sizes[old]
        near, far, longest, total = order[start], order[start], 0.0, 0.0
        for quarter in range(1, 5):
            other = order[start + (sizes[old] - 1) * quarter // 4]
            if _along(coordinates, near, other, other) > longest:
                far, longest = other, _along(coordinates, near, other, other)
        for place in range(start, end):
            along[place] = _along(coordinates, near, far, order[place]) if longest else place
            total += along[place]
        middle = start
        for place in range(start, end):
            if along[place] < total / sizes[old]:
                order[place], order[middle] = order[middle], order[place]
                middle += 1
        sizes[old], starts[new], sizes[new] = middle - start, middle, end - middle
    for group in range(last - first):
        for place in range(starts[group], starts[group] + sizes[group]):
            group_of[order[place]] = first + group


@step
def _along(coordinates: Singles, start: int, end: int, entry: int) -> float:
    """How far an entry lies along the line from one entry to another, times the line's length."""
    total = np.float32(0)
    for axis in range(coordinates.shape[1]):
        base = coordinates[start, axis]
        total += (coordinates[end, axis] - base) * (coordinates[entry, axis] - base)
    return np.float64(total)
