"""The hot loop: each row joins its nearest micro-cluster, or starts one."""

from typing import NamedTuple

from ..arrays import Floats, Singles
from ..compiled import hot_kernel, step
from .index import (
    FAR,
    NO_KEY,
    Index,
    found_distance,
    found_entry,
    insert,
    move,
    nearest_group,
    search_group,
    search_other_groups,
)
from .shortcuts import Shortcuts, cell_of, recall, remember

FULL_BIAS = 2.0  # a full micro-cluster counts its variance this many times, so that rows prefer its peers
NEWBORN_REACH = 1.0  # times the squared distance to its nearest neighbour
MOVE_AFTER = 1.5  # growth in weight after which a micro-cluster's place in the index is renewed


class Rows(NamedTuple):
    """The columns of `MicroClusters`. In input, a column of length 1 is shared and scatter may be empty."""

    weight: Floats
    mean: Floats
    scatter: Floats
    first_seen: Floats
    last_seen: Floats


class Slots(NamedTuple):
    """The bag's arrays. Squared distances are in the index's coordinates."""

    rows: Rows
    reach: Floats  # for each slot, the squared distance that its neighbourhood allows
    accepts: Floats  # for each slot, the squared distance within which it takes rows now
    moves_at: Floats  # for each slot, the weight at which it is placed again
    origin: Floats
    inverse_scale: Floats
    query: Singles  # scratch
    to_pivots: Singles  # scratch


class Rules(NamedTuple):
    squared_radius: float  # no micro-cluster takes a row from further than this
    full_weight: float  # a micro-cluster this heavy takes only copies of its own point
    local: bool  # whether each also keeps to its own reach
    stop_count: int  # return before making more micro-clusters than this
    stop_weight: float  # return after absorbing this much weight


@hot_kernel
def absorb(
    slots: Slots, index: Index, shortcuts: Shortcuts, count: int, rules: Rules, rows: Rows, start: int
) -> tuple[int, int, float]:
    """Absorb rows from `start` until they end or a rule says stop. Mutates its first three arguments.

    Returns the next row, the number of micro-clusters, and the weight absorbed.
    """
    absorbed, on_grid = 0.0, len(shortcuts.table) > 0 and len(rows.scatter) == 0
    for row in range(start, len(rows.mean)):
        _locate(slots, rows.mean, row)
        cell = cell_of(shortcuts, slots.query) if on_grid else 0
        slot = recall(shortcuts, cell) if on_grid else -1
        if slot < 0 or slots.accepts[slot] == 0:
            slot = _find_slot(slots, index, count, rules, rows, row)
            if slot < 0:
                return row, count, absorbed
            if slot == count:
                count += 1
            elif on_grid and _variance(slots, slots.rows, slot) > shortcuts.least_variance:
                remember(shortcuts, cell, slot)
        weight = rows.weight[min(row, len(rows.weight) - 1)]
        _add(slots.rows, slot, rows, row, weight)
        if slots.rows.weight[slot] >= slots.moves_at[slot]:
            _place(slots, index, rules, slot)
        absorbed += weight
        if absorbed >= rules.stop_weight:
            return row + 1, count, absorbed
    return len(rows.mean), count, absorbed


@step
def _find_slot(slots: Slots, index: Index, count: int, rules: Rules, rows: Rows, row: int) -> int:
    """The slot that takes a located row. That is `count` if one had to be opened, and -1 if none may be."""
    query, to_pivots = slots.query, slots.to_pivots
    spread = _variance(slots, rows, row) if len(rows.scatter) else 0.0
    group = nearest_group(index, query, to_pivots)
    find = search_group(index, group, query, NO_KEY << 32)
    slot = found_entry(index, find)
    if found_distance(find) + spread < slots.accepts[slot]:
        return slot
    # Only now pay for an exact search: most rows are content with their nearest group.
    find = search_other_groups(index, group, query, to_pivots, find)
    slot, distance = found_entry(index, find), found_distance(find) + spread
    if distance < slots.accepts[slot] or (distance == 0 and _is_copy(slots, slot, rows, row)):
        return slot
    if count >= rules.stop_count:
        return -1
    insert(index, count, group)
    _open(slots, count, rows, row, NEWBORN_REACH * distance)
    return count


@hot_kernel
def place_all(slots: Slots, index: Index, count: int, rules: Rules) -> None:
    for slot in range(count):
        _place(slots, index, rules, slot)


@hot_kernel
def _place(slots: Slots, index: Index, rules: Rules, slot: int) -> None:
    """Bring a micro-cluster's entry in the index, and what it accepts, up to date."""
    weight, variance = slots.rows.weight[slot], _variance(slots, slots.rows, slot)
    _locate(slots, slots.rows.mean, slot)
    if weight >= rules.full_weight:
        move(index, slot, slots.query, FULL_BIAS * variance)
        slots.accepts[slot] = 0
        slots.moves_at[slot] = MOVE_AFTER * weight
    else:
        move(index, slot, slots.query, variance)
        reach = slots.reach[slot] + 2 * variance if rules.local else rules.squared_radius
        slots.accepts[slot] = min(rules.squared_radius, reach)
        slots.moves_at[slot] = min(MOVE_AFTER * weight, rules.full_weight)


@step
def _locate(slots: Slots, positions: Floats, row: int) -> None:
    for axis in range(len(slots.query)):
        coordinate = (positions[row, axis] - slots.origin[axis]) * slots.inverse_scale[axis]
        slots.query[axis] = min(max(coordinate, -FAR), FAR)


@step
def _variance(slots: Slots, rows: Rows, row: int) -> float:
    total = 0.0
    for axis in range(len(slots.query)):
        total += rows.scatter[row, axis] * slots.inverse_scale[axis] ** 2
    return float(min(total / rows.weight[row], FAR * FAR))


@step
def _is_copy(slots: Slots, slot: int, rows: Rows, row: int) -> bool:
    """Float32 can make distinct points look alike; only true copies are always welcome."""
    for axis in range(len(slots.query)):  # noqa: SIM110 (Numba has no generators here)
        if slots.rows.mean[slot, axis] != rows.mean[row, axis]:
            return False
    return True


@step
def _open(slots: Slots, slot: int, rows: Rows, row: int, reach: float) -> None:
    bag = slots.rows
    for axis in range(len(slots.query)):
        bag.mean[slot, axis] = rows.mean[row, axis]
        bag.scatter[slot, axis] = 0
    bag.weight[slot] = slots.moves_at[slot] = 0
    bag.first_seen[slot], bag.last_seen[slot] = float("inf"), -float("inf")
    slots.reach[slot] = reach


@step
def _add(bag: Rows, slot: int, rows: Rows, row: int, weight: float) -> None:
    """The pairwise update of Chan, Golub and LeVeque, which loses no precision far from zero."""
    before = bag.weight[slot]
    bag.weight[slot] = before + weight
    share = weight / (before + weight)
    for axis in range(bag.mean.shape[1]):
        gap = rows.mean[row, axis] - bag.mean[slot, axis]
        bag.mean[slot, axis] += share * gap
        bag.scatter[slot, axis] += before * share * gap * gap
    if len(rows.scatter):
        for axis in range(bag.mean.shape[1]):
            bag.scatter[slot, axis] += rows.scatter[row, axis]
    stamp = min(row, len(rows.first_seen) - 1)
    bag.first_seen[slot] = min(bag.first_seen[slot], rows.first_seen[stamp])
    bag.last_seen[slot] = max(bag.last_seen[slot], rows.last_seen[stamp])
