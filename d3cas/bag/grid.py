"""In few dimensions, a grid remembers which micro-cluster took the last point of each of its cells.

Cells are a fraction of a micro-cluster wide, so the remembered one is nearest or nearly so, and most points
need no search at all. It must still accept the point, so cells may share a place in the table.

Such points go to the micro-cluster's tally, which needs no division and lies in one place in memory. Its sums
are of offsets from the micro-cluster's own mean, so they stay precise.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import hot_kernel, step
from ..micro_clusters import MicroClusters
from .frame import Frame
from .index import Index
from .rows import Rows, add_row
from .slots import Rules, Slots, place_slot

MAX_WIDTH = 3
_WORTHWHILE = 6  # mean weight of a micro-cluster; with less, few cells are visited twice
_CELLS_A_SLOT, _MOST_CELLS = 600, 1 << 20  # cells that share a place keep pushing each other out
_PITCH = 0.9  # times the typical micro-cluster's radius
_KEPT_WITHIN = 1.4  # a grid serves until its pitch is off by this factor
_KEPT_UNTIL = 6.0  # or until the weight has grown by this one
_STRIDE = 0x9E3779B1  # between rows of cells in the table; cells of one row stay side by side

# A tally's columns. Then come three for each axis: the mean when it was opened, and the two sums.
_ROOM, _ACCEPTS, _WEIGHT, _FIRST, _LAST, _AXES = range(6)


class Grid(NamedTuple):
    table: np.ndarray  # each cell's slot; empty if the grid is not in use
    tallies: Floats  # a row for each slot
    spare: Rows  # one row, through which a tally joins its micro-cluster
    origin: Floats
    inverse_pitch: Floats
    variance: float  # a typical micro-cluster's
    weight: float  # the bag's, when the grid was made


@lru_cache(maxsize=16)
def no_grid(width: int) -> Grid:
    """Kernels write nothing to it, so all bags share one."""
    nothing = np.zeros(width)
    return Grid(np.zeros(0, np.uint32), np.zeros((0, 0)), _spare_row(width), nothing, nothing, 0.0, 0.0)


def _spare_row(width: int) -> Rows:
    return Rows(*MicroClusters.zeros("euclidean", width, 1).columns)


def fitting_grid(grid: Grid, rows: MicroClusters, frame: Frame, slots: int) -> Grid:
    """`grid`, if it still suits these micro-clusters; else an empty one that does, or none."""
    weight = float(rows.weight.sum())
    if weight <= _WORTHWHILE * len(rows):
        return grid
    variance = float(np.sort(frame.variance(rows.sample(65)))[32])
    if variance < 1e-20:
        return no_grid(rows.width)
    inverse_pitch = 1 / (_PITCH * math.sqrt(variance) * frame.scale)
    change = grid.inverse_pitch / inverse_pitch
    if 1 / _KEPT_WITHIN < change.min() <= change.max() < _KEPT_WITHIN and weight < _KEPT_UNTIL * grid.weight:
        return grid._replace(variance=variance)
    table = np.zeros(1 << min(_CELLS_A_SLOT * slots, _MOST_CELLS).bit_length() - 1, np.uint32)
    tallies = np.zeros((slots, _AXES + 3 * rows.width))
    return Grid(table, tallies, _spare_row(rows.width), frame.origin, inverse_pitch, variance, weight)


@hot_kernel
def absorb_remembered(
    slots: Slots, index: Index, grid: Grid, rules: Rules, rows: Rows, start: int, todo: Ints
) -> int:
    """Tally the points from `start` on that the grid knows. Lists the others in `todo`; returns how many."""
    # With a constant width, the compiler unrolls every inner loop.
    if rows.mean.shape[1] == 2:
        return _absorb_remembered(slots, index, grid, rules, rows, start, todo, 2)
    if rows.mean.shape[1] == 3:
        return _absorb_remembered(slots, index, grid, rules, rows, start, todo, 3)
    return _absorb_remembered(slots, index, grid, rules, rows, start, todo, 1)


@step
def _absorb_remembered(
    slots: Slots, index: Index, grid: Grid, rules: Rules, rows: Rows, start: int, todo: Ints, width: int
) -> int:
    points, left = rows.mean[start:], 0
    for place in range(len(todo)):
        todo[place] = grid.table[_cell(grid, points[place], width)]
    for place in range(len(todo)):
        slot, row = np.uint64(todo[place]), start + place
        tally, point, squared = grid.tallies[slot], points[place], 0.0
        for axis in range(width):
            squared += ((point[axis] - tally[_AXES + axis]) * slots.inverse_scale[axis]) ** 2
        if not squared < tally[_ACCEPTS]:
            todo[left], left = row, left + 1
            continue
        weight = rows.weight[np.uint64(min(row, len(rows.weight) - 1))]
        time = rows.first_seen[np.uint64(min(row, len(rows.first_seen) - 1))]
        for axis in range(width):
            offset = point[axis] - tally[_AXES + axis]
            tally[_AXES + width + axis] += weight * offset
            tally[_AXES + 2 * width + axis] += weight * offset * offset
        tally[_FIRST] = time if time < tally[_FIRST] else tally[_FIRST]
        tally[_LAST] = time if time > tally[_LAST] else tally[_LAST]
        tally[_WEIGHT] += weight
        if tally[_WEIGHT] >= tally[_ROOM]:
            _renew(slots, index, grid, rules, todo[place])
    return left


@hot_kernel
def _renew(slots: Slots, index: Index, grid: Grid, rules: Rules, slot: int) -> None:
    close_tally(slots, grid, slot)
    place_slot(slots, index, rules, slot)
    open_tally(slots, grid, rules, slot)


@step
def _cell(grid: Grid, point: Floats, width: int) -> np.uint64:
    cell = 0
    for axis in range(width):
        # The offset makes truncation round down; a wild point is clamped into a cell at the edge.
        place = (point[axis] - grid.origin[axis]) * grid.inverse_pitch[axis] + 1e9
        place = place if place > 0 else 0.0
        cell = cell * _STRIDE + np.int32(place if place < 2e9 else 2e9)  # type: ignore[assignment]
    return np.uint64(cell & len(grid.table) - 1)


@step
def remember(slots: Slots, grid: Grid, point: Floats, slot: int) -> None:
    """Note who took a point, unless it is too tight for the cells, or so wide that none is seen twice."""
    if grid.variance / 4 < slots.variance[slot] < 400 * grid.variance:
        grid.table[_cell(grid, point, len(point))] = slot


@step
def open_tally(slots: Slots, grid: Grid, rules: Rules, slot: int) -> None:
    tally = grid.tallies[slot]
    tally[_ROOM] = min(slots.moves_at[slot], rules.full_weight) - slots.rows.weight[slot]
    tally[_ACCEPTS] = slots.accepts[slot] - slots.variance[slot]
    tally[_FIRST], tally[_LAST] = math.inf, -math.inf
    for axis in range(len(slots.origin)):
        tally[_AXES + axis] = slots.rows.mean[slot, axis]


@step
def close_tally(slots: Slots, grid: Grid, slot: int) -> None:
    """Add the tally to its micro-cluster. It takes no more points until it is opened again."""
    tally, spare, width = grid.tallies[slot], grid.spare, len(slots.origin)
    weight, tally[_WEIGHT], tally[_ACCEPTS] = tally[_WEIGHT], 0, 0
    if weight == 0:
        return
    spare.weight[0], spare.first_seen[0], spare.last_seen[0] = weight, tally[_FIRST], tally[_LAST]
    for axis in range(width):
        sums, squares = _AXES + width + axis, _AXES + 2 * width + axis
        spare.mean[0, axis] = tally[_AXES + axis] + tally[sums] / weight
        spare.scatter[0, axis] = max(tally[squares] - tally[sums] * (tally[sums] / weight), 0.0)
        tally[sums] = tally[squares] = 0
    add_row(slots.rows, slot, spare, 0)


@hot_kernel
def open_tallies(slots: Slots, grid: Grid, rules: Rules, count: int) -> None:
    for slot in range(count):
        open_tally(slots, grid, rules, slot)


@hot_kernel
def close_tallies(slots: Slots, grid: Grid, count: int) -> None:
    for slot in range(count):
        close_tally(slots, grid, slot)


@hot_kernel
def renumber(grid: Grid, now_in: Ints) -> None:
    """Follow the micro-clusters to their new slots."""
    for cell in range(len(grid.table)):
        grid.table[cell] = now_in[np.uint64(min(grid.table[cell], len(now_in) - 1))]
