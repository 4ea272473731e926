"""The bag as kernels see it, and the rules for what each micro-cluster accepts."""

import math
from typing import NamedTuple

from ..arrays import Floats, Singles
from ..compiled import hot_kernel, step
from .frame import locate, scaled_variance
from .index import Index, move, set_bias
from .rows import Rows

FULL_BIAS = 2.0  # a full micro-cluster counts its variance this many times, so that rows prefer its peers
MOVE_AFTER = 1.5  # growth in weight after which a micro-cluster's place in the index is renewed
HORIZON = 4.0  # times its reach: a micro-cluster is not even asked about rows from further away


class Slots(NamedTuple):
    """The bag's arrays, with a value for each slot. Lengths are squared, in the index's coordinates."""

    rows: Rows
    reach: Floats  # the distance that its neighbourhood allows
    variance: Floats  # as when it was last placed
    accepts: Floats  # the distance within which it takes rows now; 0 when full
    moves_at: Floats  # the weight at which it is placed again
    origin: Floats
    inverse_scale: Floats
    scratch: Singles


class Rules(NamedTuple):
    squared_radius: float  # no micro-cluster takes a row from further than this
    full_weight: float  # a micro-cluster this heavy takes only copies of its own point
    local: bool  # whether each also keeps to its own reach
    stop_count: int  # the most micro-clusters that there may be


@hot_kernel
def apply_rules(slots: Slots, index: Index, count: int, rules: Rules) -> None:
    for slot in range(count):
        _apply(slots, index, rules, slot)


@step
def open_slot(slots: Slots, slot: int, reach: float) -> None:
    slots.rows.weight[slot], slots.moves_at[slot], slots.reach[slot] = 0, 0, reach


@hot_kernel
def place_slot(slots: Slots, index: Index, rules: Rules, slot: int) -> None:
    """Bring a micro-cluster's entry in the index up to date."""
    slots.variance[slot] = variance_of(slots, slots.rows, slot)
    slots.moves_at[slot] = MOVE_AFTER * slots.rows.weight[slot]
    locate(slots.rows.mean[slot], slots.origin, slots.inverse_scale, slots.scratch)
    horizon = HORIZON * (slots.reach[slot] + 2 * slots.variance[slot]) if rules.local else math.inf
    move(index, slot, slots.scratch, horizon)
    _apply(slots, index, rules, slot)


@step
def _apply(slots: Slots, index: Index, rules: Rules, slot: int) -> None:
    variance = slots.variance[slot]
    if slots.rows.weight[slot] >= rules.full_weight:
        set_bias(index, slot, FULL_BIAS * variance)
        slots.accepts[slot] = 0
    else:
        set_bias(index, slot, variance)
        slots.accepts[slot] = min(
            rules.squared_radius, slots.reach[slot] + 2 * variance if rules.local else math.inf
        )


@step
def variance_of(slots: Slots, rows: Rows, row: int) -> float:
    return scaled_variance(rows.scatter[row], rows.weight[row], slots.inverse_scale)
