"""Rows of text to points and times."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.typing as npt

from d3cas.arrays import Floats
from d3cas.checks import row_faults

from .features import numeric_columns
from .numbers import borrow_mark, proven_mark, to_numbers
from .table import Cells, DecimalMark, Rows, Spelling, Table
from .time_column import TimeColumn


@dataclass(frozen=True)
class Points:
    """A batch of rows with their values. The arrays cover every row, usable or not."""

    rows: Rows
    start: int  # how many rows of the file came before
    values: Floats
    times: Floats | None
    faults: dict[int, str]

    @cached_property
    def usable(self) -> npt.NDArray[np.bool_]:
        usable = np.ones(len(self.rows), dtype=np.bool_)
        usable[list(self.faults)] = False
        return usable


class PointReader:
    """Reads some columns of a table as points, afresh at each iteration."""

    def __init__(
        self, table: Table, features: list[int], time: int | None, metric: str, spelling: Spelling
    ) -> None:
        self.table, self.features, self.time = table, features, time
        self._metric, self._decimal = metric, spelling.decimal
        self._marks = [self.decimal_mark(column) for column in features]
        self._times = None if time is None else TimeColumn(table, time, spelling)

    def __iter__(self) -> Iterator[Points]:
        start = 0
        for rows in self.table.read():
            yield self._points(rows, start)
            start += len(rows)

    def decimal_mark(self, column: int) -> DecimalMark:
        cells = self.table.sample[column]
        own = self._decimal or proven_mark(cells)
        return own or borrow_mark(self.table.names[column], cells, self._marks_of_table)

    @cached_property
    def _marks_of_table(self) -> set[DecimalMark]:
        marks = (proven_mark(self.table.sample[column]) for column in numeric_columns(self.table))
        return {mark for mark in marks if mark}

    def _points(self, rows: Rows, start: int) -> Points:
        values = np.empty((len(rows), len(self.features)))
        faults: dict[int, str] = {}
        for feature, (column, mark) in enumerate(zip(self.features, self._marks, strict=True)):
            values[:, feature] = numbers = to_numbers(rows.columns[column], mark)
            _blame(faults, self.table.names[column], rows.columns[column], numbers, "a number")
        times = None
        if self._times and self.time is not None:
            times = self._times.read(rows.columns[self.time])
            _blame(faults, self.table.names[self.time], rows.columns[self.time], times, "a time")
        of_points = row_faults(values, self._metric) if self.features else {}
        return Points(rows, start, values, times, of_points | faults | rows.faults)


def _blame(faults: dict[int, str], name: str, cells: Cells, values: Floats, expected: str) -> None:
    """Give a reason to each row that has no value here, and no reason yet."""
    rows = [row for row in np.flatnonzero(~np.isfinite(values)).tolist() if row not in faults]
    for row, cell in zip(rows, cells.take(rows).to_pylist() if rows else (), strict=True):
        faults[row] = f"{name} is not {expected}: {cell[:40]!r}" if cell.strip() else f"{name} is empty"
