"""The hot loops: each row joins its nearest micro-cluster, or starts one."""

import math

import numpy as np

from ..arrays import Ints, Singles
from ..compiled import hot_kernel, kernel, step
from .frame import FAR, locate
from .index import (
    NOTHING,
    PROBES,
    Index,
    found_distance,
    found_entry,
    insert,
    nearest_group,
    next_group,
    search_group,
)
from .rows import Rows, add_point, add_row, is_copy
from .shortcuts import Shortcuts, cell_of, recall, remember
from .slots import Rules, Slots, open_slot, place_slot, variance_of


@hot_kernel
def absorb_remembered(
    slots: Slots, index: Index, shortcuts: Shortcuts, rules: Rules, rows: Rows, todo: Ints
) -> int:
    """Absorb the points in `todo` that the grid knows. Moves the others to its front; returns how many."""
    # With a constant width, the compiler unrolls every inner loop.
    if rows.mean.shape[1] == 2:
        return _absorb_remembered(slots, index, shortcuts, rules, rows, todo, 2)
    if rows.mean.shape[1] == 3:
        return _absorb_remembered(slots, index, shortcuts, rules, rows, todo, 3)
    return _absorb_remembered(slots, index, shortcuts, rules, rows, todo, 1)


@step
def _absorb_remembered(
    slots: Slots, index: Index, shortcuts: Shortcuts, rules: Rules, rows: Rows, todo: Ints, width: int
) -> int:
    left = 0
    for place in range(len(todo)):
        row = todo[place]
        slot = recall(shortcuts, cell_of(shortcuts, rows.mean, row, width))
        if slot < 0 or slots.accepts[slot] == 0:
            todo[left], left = row, left + 1
        elif add_point(slots.rows, slot, rows, row, width) >= min(slots.moves_at[slot], rules.full_weight):
            place_slot(slots, index, rules, slot)
    return left


@kernel
def absorb_searched(
    slots: Slots, index: Index, shortcuts: Shortcuts, count: int, rules: Rules, rows: Rows, todo: Ints
) -> tuple[int, Ints]:
    """Absorb the rows in `todo`. Returns the number of micro-clusters, and the rows that found no room.

    Rows are first routed to a group and then taken group by group, which keeps each group in the cache.
    """
    queries, groups = np.empty((len(todo), len(slots.origin)), np.float32), np.empty(len(todo), np.int64)
    to_pivots, starts = (
        np.empty((len(todo), len(index.head)), np.float32),
        np.zeros(len(index.head) + 1, np.int64),
    )
    order = np.empty(len(todo), np.int64)
    _route(slots, index, rows, todo, queries, to_pivots, groups, starts, order)
    count, left = _settle(
        slots, index, shortcuts, count, rules, rows, todo, queries, to_pivots, groups, order
    )
    return count, order[:left]


@hot_kernel
def _route(
    slots: Slots,
    index: Index,
    rows: Rows,
    todo: Ints,
    queries: Singles,
    to_pivots: Singles,
    groups: Ints,
    starts: Ints,
    order: Ints,
) -> None:
    for place in range(len(todo)):
        locate(rows.mean[todo[place]], slots.origin, slots.inverse_scale, queries[place])
    for place in range(len(todo)):
        groups[place] = nearest_group(index, queries[place], to_pivots[place])
        starts[groups[place] + 1] += 1
    for group in range(1, len(starts)):
        starts[group] += starts[group - 1]
    for place in range(len(todo)):
        order[starts[groups[place]]] = place
        starts[groups[place]] += 1


@hot_kernel
def _settle(
    slots: Slots,
    index: Index,
    shortcuts: Shortcuts,
    count: int,
    rules: Rules,
    rows: Rows,
    todo: Ints,
    queries: Singles,
    to_pivots: Singles,
    groups: Ints,
    order: Ints,
) -> tuple[int, int]:
    left, width = 0, len(slots.origin)
    for turn in range(len(order)):
        place = order[turn]
        row, slot, distance = todo[place], -1, 0.0
        if count < rules.stop_count:  # else leave the rest until there is room, so that all are treated alike
            slot, distance = _taker(slots, index, rows, row, queries[place], to_pivots[place], groups[place])
        if slot < 0 and count >= rules.stop_count:
            order[left], left = row, left + 1
            continue
        if slot < 0:
            slot, count = count, count + 1
            insert(index, slot, groups[place])
            open_slot(slots, slot, rows, row, distance)
        elif len(shortcuts.table) and slots.variance[slot] > shortcuts.least_variance:
            remember(shortcuts, cell_of(shortcuts, rows.mean, row, width), slot)
        weight = add_row(slots.rows, slot, rows, row)
        if weight >= slots.moves_at[slot] or (weight >= rules.full_weight and slots.accepts[slot] > 0):
            place_slot(slots, index, rules, slot)
    return count, left


@step
def _taker(
    slots: Slots, index: Index, rows: Rows, row: int, query: Singles, to_pivots: Singles, group: int
) -> tuple[int, float]:
    """The slot that takes a row, or -1, and the distance to the nearest. Most rows need only one group."""
    spread = variance_of(slots, rows, row) if len(rows.scatter) else 0.0
    find, distance = NOTHING, math.inf
    for _ in range(1 + PROBES):
        find = search_group(index, group, query, find)
        slot, distance = found_entry(index, find), found_distance(find) + spread
        if distance < slots.accepts[slot] or (distance == 0 and is_copy(slots.rows, slot, rows, row)):
            return slot, distance
        group = next_group(index, group, to_pivots, found_distance(find))
        if group < 0:
            break
    return -1, min(distance, FAR * FAR)
