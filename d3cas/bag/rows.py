"""Adding rows to micro-clusters, inside kernels."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import kernel, step
from ..micro_clusters import MicroClusters


class Rows(NamedTuple):
    """The columns of `MicroClusters`. In input, a column of length 1 is shared and scatter may be empty."""

    weight: Floats
    mean: Floats
    scatter: Floats
    first_seen: Floats
    last_seen: Floats


def merged(rows: MicroClusters, home: Ints) -> MicroClusters:
    """Add each row to its home, an earlier row, and close the gaps. Overwrites `rows`."""
    return rows[: _merge(Rows(*rows.columns), home)]


@kernel
def _merge(rows: Rows, home: Ints) -> int:
    slot_of, count = np.empty(len(home), np.int64), 0
    for row in range(len(home)):
        if home[row] != row:
            add_row(rows, slot_of[home[row]], rows, row)
            continue
        if count != row:
            clear(rows, count, rows, row)
            add_row(rows, count, rows, row)
        slot_of[row], count = count, count + 1
    return count


@step
def is_copy(bag: Rows, slot: int, rows: Rows, row: int) -> bool:
    """Float32 can make distinct points look alike; only true copies are always welcome."""
    for axis in range(bag.mean.shape[1]):  # noqa: SIM110 (Numba has no generators here)
        if bag.mean[slot, axis] != rows.mean[row, axis]:
            return False
    return True


@step
def clear(bag: Rows, slot: int, rows: Rows, row: int) -> None:
    """Make a slot empty, at the place of the row that it is about to take."""
    for axis in range(bag.mean.shape[1]):
        bag.mean[slot, axis] = rows.mean[row, axis]
        bag.scatter[slot, axis] = 0
    bag.weight[slot], bag.first_seen[slot], bag.last_seen[slot] = 0, math.inf, -math.inf


@step
def add_row(bag: Rows, slot: int, rows: Rows, row: int) -> float:
    if len(rows.scatter):
        for axis in range(bag.mean.shape[1]):
            bag.scatter[slot, axis] += rows.scatter[row, axis]
    return add_point(bag, slot, rows, row, bag.mean.shape[1])


@step
def add_point(bag: Rows, slot: int, rows: Rows, row: int, width: int) -> float:
    """The update of Chan, Golub and LeVeque, which stays precise far from zero. Returns the new weight."""
    before, weight = bag.weight[slot], rows.weight[min(row, len(rows.weight) - 1)]
    bag.weight[slot] = before + weight
    share = weight / (before + weight)
    for axis in range(width):
        gap = rows.mean[row, axis] - bag.mean[slot, axis]
        bag.mean[slot, axis] += share * gap
        bag.scatter[slot, axis] += before * share * gap * gap
    stamp = min(row, len(rows.first_seen) - 1)
    bag.first_seen[slot] = min(bag.first_seen[slot], rows.first_seen[stamp])
    bag.last_seen[slot] = max(bag.last_seen[slot], rows.last_seen[stamp])
    return float(before + weight)
