"""Adding rows to micro-clusters, inside kernels."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import hot_kernel, kernel, step

_MOST_SCATTER, _MOST_TIME = 1e280, 1e100


class Rows(NamedTuple):
    """The columns of `MicroClusters`. In input, a column of length 1 is shared and scatter may be empty."""

    weight: Floats
    mean: Floats
    scatter: Floats
    first_seen: Floats
    last_seen: Floats


@kernel
def pool(rows: Rows, group: Ints, pools: Rows) -> None:
    """Add each row to its group's row of `pools`, which start with no weight."""
    for row in range(len(group)):
        add_row(pools, group[row], rows, row)


@kernel
def merge_in_place(rows: Rows, home: Ints) -> int:
    """Add each row to its home, an earlier row, and close the gaps. Returns how many are left."""
    slot_of, count = np.empty(len(home), np.int64), 0
    for row in range(len(home)):
        if home[row] != row:
            add_row(rows, slot_of[home[row]], rows, row)
            continue
        if count != row:
            rows.weight[count] = 0
            add_row(rows, count, rows, row)
        slot_of[row], count = count, count + 1
    return count


@hot_kernel
def are_possible(rows: Rows, most_weight: float, most_mean: float) -> bool:
    """False for NaN as well."""
    possible = True
    for row in range(len(rows.weight)):
        possible &= 0 < rows.weight[row] <= most_weight
        possible &= abs(rows.first_seen[row]) <= _MOST_TIME and abs(rows.last_seen[row]) <= _MOST_TIME
        for axis in range(rows.mean.shape[1]):
            possible &= (
                abs(rows.mean[row, axis]) <= most_mean and 0 <= rows.scatter[row, axis] <= _MOST_SCATTER
            )
    return possible


@step
def is_copy(bag: Rows, slot: int, rows: Rows, row: int) -> bool:
    """Float32 can make distinct points look alike; only true copies are always welcome."""
    for axis in range(bag.mean.shape[1]):  # noqa: SIM110 (Numba has no generators here)
        if bag.mean[slot, axis] != rows.mean[row, axis]:
            return False
    return True


@step
def add_row(bag: Rows, slot: int, rows: Rows, row: int) -> float:
    """The update of Chan, Golub and LeVeque, which stays precise far from zero. Returns the new weight."""
    mean, scatter, other = bag.mean[slot], bag.scatter[slot], rows.mean[row]
    if bag.weight[slot] == 0:  # an empty slot's other columns mean nothing
        for axis in range(len(mean)):
            mean[axis], scatter[axis] = other[axis], 0
        bag.first_seen[slot], bag.last_seen[slot] = math.inf, -math.inf
    if len(rows.scatter):
        for axis in range(len(mean)):
            scatter[axis] += rows.scatter[row, axis]
    before, weight = bag.weight[slot], rows.weight[min(row, len(rows.weight) - 1)]
    bag.weight[slot] = before + weight
    share = weight / (before + weight)
    for axis in range(len(mean)):
        gap = other[axis] - mean[axis]
        mean[axis] += share * gap
        scatter[axis] += before * share * gap * gap
    stamp = min(row, len(rows.first_seen) - 1)
    bag.first_seen[slot] = min(bag.first_seen[slot], rows.first_seen[stamp])
    bag.last_seen[slot] = max(bag.last_seen[slot], rows.last_seen[stamp])
    return float(before + weight)
