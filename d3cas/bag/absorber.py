"""What the kernels need to add rows to a bag's table: its index, its slots and its grid."""

import numpy as np

from ..arrays import Floats, Ints
from ..micro_clusters import MicroClusters
from .absorb import absorb_searched
from .build import build_index
from .frame import Frame
from .grid import MAX_WIDTH, absorb_remembered, close_tallies, fitting_grid, no_grid, open_tallies, renumber
from .index import Index
from .rows import Rows
from .slots import MOVE_AFTER, Rules, Slots, apply_rules

_GRID_AGEING = 0.8  # so that a grid is made anew after some drains


class Absorber:
    """Builds the index only when a row needs it, since a bag may be refitted many times before one comes.

    `table` and `reach` are the bag's own, and `count` is always how many of their rows are in use.
    """

    _frame: Frame
    _rules: Rules

    def __init__(self, table: MicroClusters, reach: Floats, horizon: float) -> None:
        self._table, self._reach, self._horizon = table, reach, horizon
        self._search: tuple[Slots, Index] | None = None
        self._rules_applied = False
        self._grid = self._no_grid = no_grid(table.width)
        self._tallying = (
            False  # whether the grid's tallies are open, and may hold points that the table lacks
        )

    def reindex(self, frame: Frame) -> None:
        """The tallies must be closed, here and for `follow`."""
        self._frame, self._search = frame, None

    def follow(self, rules: Rules) -> None:
        self._rules, self._rules_applied = rules, False

    def renumber(self, now_in: Ints) -> None:
        renumber(self._grid, now_in)

    def fade(self, factor: float) -> None:
        """The table's weights have been multiplied by `factor`."""
        self._rules = self._rules._replace(full_weight=self._rules.full_weight * factor)
        if self._search:
            self._search[0].moves_at[:] *= factor

    def keep_places(self, count: int) -> None:
        """The table's rows are about to be emptied, and their places are to stay."""
        self._ready(count)
        self._grid = self._grid._replace(weight=_GRID_AGEING * self._grid.weight)

    def close_tallies(self, count: int) -> None:
        """Bring the table up to date."""
        if self._tallying:
            close_tallies(self._ready(count)[0], self._grid, min(count, len(self._grid.tallies)))
            self._tallying = False

    def take_remembered(self, count: int, points: Rows, start: int, todo: Ints) -> Ints:
        """Absorb the points that the grid knows, and give the others."""
        self._open_tallies(count)
        if not len(self._grid.table):
            return todo
        return todo[: absorb_remembered(*self._ready(count), self._grid, self._rules, points, start, todo)]

    def take_searched(self, count: int, rows: Rows, todo: Ints) -> tuple[int, Ints]:
        """Gives the new count, and the rows that found no room."""
        if len(rows.scatter) == 0:
            self._open_tallies(count)
        grid = self._grid if self._tallying else self._no_grid
        return absorb_searched(*self._ready(count), grid, count, self._rules, rows, todo)

    def _open_tallies(self, count: int) -> None:
        if not self._tallying and self._table.width <= MAX_WIDTH:
            self._grid = fitting_grid(self._grid, self._table[:count], self._frame, len(self._table))
            open_tallies(self._ready(count)[0], self._grid, self._rules, min(count, len(self._grid.tallies)))
            self._tallying = True

    def _ready(self, count: int) -> tuple[Slots, Index]:
        if self._search is None:
            self._search, self._rules_applied = self._indexed(self._table[:count]), False
        if not self._rules_applied:
            apply_rules(*self._search, count, self._rules)
            self._rules_applied = True
        return self._search

    def _indexed(self, rows: MicroClusters) -> tuple[Slots, Index]:
        frame, size = self._frame, len(self._table)
        slots = Slots(
            rows=Rows(*self._table.columns),
            reach=self._reach,
            variance=np.zeros(size),
            accepts=np.zeros(size),
            moves_at=MOVE_AFTER * self._table.weight,
            origin=frame.origin,
            inverse_scale=1 / frame.scale,
            scratch=np.zeros(rows.width, np.float32),
        )
        slots.variance[: len(rows)] = variance = frame.variance(rows)
        spacing = self._reach[: len(rows)] + 2 * variance
        return slots, build_index(frame.coordinates(rows.mean), variance, spacing, self._horizon, size)
