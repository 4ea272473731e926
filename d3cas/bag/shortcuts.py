"""In few dimensions, a grid remembers which micro-cluster took the last point of each of its cells.

Cells are a fraction of a micro-cluster wide, so the remembered one is nearest or nearly so, and most points
need no search at all.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import step
from ..micro_clusters import MicroClusters
from .frame import Frame

MAX_WIDTH = 3
_WORTHWHILE = 16  # mean weight of a micro-cluster; with less, few cells are visited twice
_CELLS_A_SLOT = 48
_PITCH = 0.9  # times the typical micro-cluster's radius
_SLOT_BITS = 20
_SLOT_MASK = (1 << _SLOT_BITS) - 1
_MIXER = 0x2545F4914F6CDD1D  # any large odd number with well-mixed bits


class Shortcuts(NamedTuple):
    table: Ints  # a hash table: a cell's hash in the high bits, its slot in the low ones; empty if unused
    origin: Floats
    inverse_pitch: Floats
    least_variance: float  # a micro-cluster tighter than this is too small for the grid


def fresh_shortcuts(rows: MicroClusters, frame: Frame) -> Shortcuts:
    """An empty grid that suits these micro-clusters, or none."""
    unused = Shortcuts(np.zeros(0, np.int64), frame.origin, frame.scale, math.inf)
    if rows.width > MAX_WIDTH or rows.weight.sum() <= _WORTHWHILE * len(rows):
        return unused
    typical = float(np.median(frame.variance(rows.sample(128))))
    if typical < 1e-20:
        return unused
    table = np.zeros(1 << (_CELLS_A_SLOT * len(rows)).bit_length() - 1, np.int64)
    return Shortcuts(table, frame.origin, 1 / (_PITCH * math.sqrt(typical) * frame.scale), typical / 4)


@step
def cell_of(shortcuts: Shortcuts, positions: Floats, row: int, width: int) -> int:
    cell = 1
    for axis in range(width):
        # The offset makes truncation round down; a wild point is clamped into a cell at the edge.
        place = (positions[row, axis] - shortcuts.origin[axis]) * shortcuts.inverse_pitch[axis]
        cell = (cell + int(min(max(place, -1e12), 1e12) + 1e12)) * _MIXER
    return cell & ~_SLOT_MASK


@step
def recall(shortcuts: Shortcuts, cell: int) -> int:
    """The remembered slot, or -1. A cell has two places in the table."""
    place = cell >> 40 & len(shortcuts.table) - 1
    entry = min(np.uint64(shortcuts.table[place] ^ cell), np.uint64(shortcuts.table[place ^ 1] ^ cell))
    return np.int64(entry) if entry <= np.uint64(_SLOT_MASK) else -1  # type: ignore[return-value]


@step
def remember(shortcuts: Shortcuts, cell: int, slot: int) -> None:
    place = cell >> 40 & len(shortcuts.table) - 1
    if shortcuts.table[place] & ~_SLOT_MASK != cell:
        shortcuts.table[place ^ 1] = shortcuts.table[place]
    shortcuts.table[place] = cell | slot
