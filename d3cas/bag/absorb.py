"""The hot loop: each row joins its nearest micro-cluster, or starts one."""

import math

import numpy as np

from ..arrays import Ints, Singles
from ..compiled import hot_kernel, kernel, step
from .frame import FAR, locate
from .grid import Grid, close_tally, open_tally, remember
from .index import NOTHING, PROBES, Index, found_distance, found_entry, insert, next_group, search_group
from .quads import QUAD, Routes, route, search_group_for_four
from .rows import Rows, add_row, is_copy
from .slots import Rules, Slots, open_slot, place_slot, variance_of


@kernel
def absorb_searched(
    slots: Slots, index: Index, grid: Grid, count: int, rules: Rules, rows: Rows, todo: Ints
) -> tuple[int, Ints]:
    """Absorb the rows in `todo`. Returns the number of micro-clusters, and the rows that found no room.

    Rows are first routed to a group and then taken group by group, which keeps each group in the cache.
    """
    queries, left = np.empty((len(todo), len(slots.origin)), np.float32), np.empty(len(todo), np.int64)
    _locate_all(slots, rows, todo, queries)
    routes, finds = route(index, queries), np.empty(QUAD, np.int64)
    count, waiting = _settle(slots, index, grid, count, rules, rows, todo, queries, routes, finds, left)
    return count, left[:waiting]


@hot_kernel
def _locate_all(slots: Slots, rows: Rows, todo: Ints, queries: Singles) -> None:
    for place in range(len(todo)):
        locate(rows.mean[todo[place]], slots.origin, slots.inverse_scale, queries[place])


@hot_kernel
def _settle(
    slots: Slots,
    index: Index,
    grid: Grid,
    count: int,
    rules: Rules,
    rows: Rows,
    todo: Ints,
    queries: Singles,
    routes: Routes,
    finds: Ints,
    left: Ints,
) -> tuple[int, int]:
    waiting = 0
    for four in range(len(routes.quads)):
        quad, group, count_then = routes.quads[four], routes.groups[four], count
        for member in range(QUAD):
            finds[member] = NOTHING
        if count < rules.stop_count:
            search_group_for_four(index, group, queries, quad, finds, math.inf)
        for member in range(QUAD):
            place = quad[member]
            if member and place == quad[member - 1]:
                break
            row, find = todo[place], finds[member]
            if count >= rules.stop_count:  # leave the rest until there is room, so that all are treated alike
                left[waiting], waiting = row, waiting + 1
                continue
            if count > count_then:  # an earlier one of the four has started a micro-cluster
                find = search_group(index, group, queries[place], NOTHING)
            slot, distance = _taker(
                slots, index, rows, row, queries[place], routes.to_pivots[place], group, find
            )
            if slot < 0:
                slot, count = count, count + 1
                insert(index, slot, group)
                open_slot(slots, slot, distance)
            _take(slots, index, grid, rules, rows, row, slot)
    return count, waiting


@step
def _take(slots: Slots, index: Index, grid: Grid, rules: Rules, rows: Rows, row: int, slot: int) -> None:
    if len(grid.table):
        close_tally(slots, grid, slot)
    weight = add_row(slots.rows, slot, rows, row)
    if weight >= slots.moves_at[slot] or (weight >= rules.full_weight and slots.accepts[slot] > 0):
        place_slot(slots, index, rules, slot)
    if len(grid.table):
        open_tally(slots, grid, rules, slot)
        remember(slots, grid, rows.mean[row], slot)


@step
def _taker(
    slots: Slots,
    index: Index,
    rows: Rows,
    row: int,
    query: Singles,
    to_pivots: Singles,
    group: int,
    find: int,
) -> tuple[int, float]:
    """The slot that takes a row, or -1, and the distance to the nearest. `find` is the best in `group`."""
    spread = variance_of(slots, rows, row) if len(rows.scatter) else 0.0
    for probe in range(1 + PROBES):
        slot, distance = found_entry(index, find), found_distance(find) + spread
        if distance < slots.accepts[slot] or (distance == 0 and is_copy(slots.rows, slot, rows, row)):
            return slot, distance
        to_pivots[group] = math.inf
        group = next_group(index, to_pivots, found_distance(find))
        if group < 0 or probe == PROBES:
            break
        find = search_group(index, group, query, find)
    return -1, min(distance, FAR * FAR)
