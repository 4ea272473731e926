"""Rows of text to points, times and weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from d3cas.arrays import Floats, Ints, Mask
from d3cas.checks import MAX_DIMENSIONS, MAX_WEIGHT, row_faults
from d3cas.errors import InputError

from ..conditions import Condition
from ..decoding.batch import Objects
from ..decoding.groups import group_faults
from .filtering import asks_for_numbers, meets, meets_in_time
from .group_column import read_groups
from .nested import to_vectors, vector_length
from .numbers import DecimalMarks, to_numbers
from .table import Cells, Rows, Spelling, Table
from .time_column import TimeColumn

Item = TypeVar("Item", bound=np.generic)


@dataclass(frozen=True)
class Points:
    """A batch of the rows that pass the filter. The arrays cover each of them, usable or not."""

    rows: Rows
    indices: Ints  # of each row in the table
    end: int  # how many rows of the table have been read
    values: Floats
    times: Floats | None
    weights: Floats | None
    faults: dict[int, str]
    groups: Objects | None = None

    @cached_property
    def usable(self) -> Mask:
        usable = np.ones(len(self.rows), dtype=np.bool_)
        usable[list(self.faults)] = False
        return usable

    def of_usable(self, array: NDArray[Item]) -> NDArray[Item]:
        return array[self.usable] if self.faults else array

    @property
    def faults_in_table(self) -> dict[int, str]:
        return dict(zip(self.indices[list(self.faults)].tolist(), self.faults.values(), strict=True))


class PointReader:
    """Reads some columns of a table as points, afresh at each iteration."""

    def __init__(
        self,
        table: Table,
        features: list[int],
        time: int | None,
        metric: str,
        spelling: Spelling,
        weight: int | None = None,
        where: Sequence[Condition] = (),
        group: int | None = None,
        needs_group: bool = True,
    ) -> None:
        self.table, self.features, self.time, self.weight = table, features, time, weight
        self.group, self._needs_group = group, needs_group
        self.marks = DecimalMarks(table, spelling.decimal)
        lengths = {column: vector_length(table.sample[column]) for column in features}
        self.vectors = {column: length for column, length in lengths.items() if length}
        self.dimensions = sum(length or 1 for length in lengths.values())
        if len(lengths) < len(features):
            raise InputError("a feature is named twice")
        if self.dimensions > MAX_DIMENSIONS:
            raise InputError(f"points may have up to {MAX_DIMENSIONS} dimensions, not {self.dimensions}")
        self._metric = metric
        self._times = None if time is None else TimeColumn(table, time, spelling)
        self._where = [(condition, table.find(condition.field)) for condition in where]
        self._where_times = {
            column: TimeColumn(table, column, spelling)
            for condition, column in self._where
            if condition.moment is not None
        }

    @property
    def feature_names(self) -> list[str]:
        """A name for each dimension."""
        names = []
        for column in self.features:
            name, length = self.table.names[column], self.vectors.get(column)
            names += [f"{name}[{at}]" for at in range(length)] if length else [name]
        return names

    def __iter__(self) -> Iterator[Points]:
        end = 0
        for rows in self.table.read():
            indices = np.arange(end, end := end + len(rows))
            if self._where:
                kept = self._kept(rows)
                rows, indices = rows.take(kept), indices[kept]
            yield self._points(rows, indices, end)

    def _kept(self, rows: Rows) -> Ints:
        passes = np.ones(len(rows), np.bool_)
        for condition, column in self._where:
            cells = rows.columns[column]
            if condition.moment is None:
                mark = self.marks.of(column) if asks_for_numbers(condition) else None
                passes &= meets(condition, cells, mark)
            elif len(rows):
                passes &= meets_in_time(condition, cells, self._where_times[column].read(cells))
        passes[list(rows.faults)] = True  # the cells of a broken row prove nothing, so it is reported
        return np.flatnonzero(passes)

    def _points(self, rows: Rows, indices: Ints, end: int) -> Points:
        faults: dict[int, str] = {}
        parts = [self._numbers(rows, column, faults) for column in self.features]
        values = np.column_stack(parts) if parts else np.empty((len(rows), 0))
        times = weights = groups = None
        if self._times and self.time is not None:
            times = self._times.read(rows.columns[self.time]) if len(rows) else np.empty(0)
            self._blame(faults, rows, self.time, np.isfinite(times), "a time")
        for column, judged in self._where_times.items() if len(rows) else ():
            self._blame(faults, rows, column, np.isfinite(judged.read(rows.columns[column])), "a time")
        if self.weight is not None:
            weights = to_numbers(rows.columns[self.weight], self.marks.of(self.weight))
            self._blame(faults, rows, self.weight, (weights >= 0) & (weights <= MAX_WEIGHT), "a weight")
        if self.group is not None:
            groups = read_groups(self.table, self.group, rows.columns[self.group])
            faults = group_faults(groups, self.table.names[self.group], needed=self._needs_group) | faults
        faults = row_faults(values, self._metric) | faults | rows.faults
        return Points(rows, indices, end, values, times, weights, faults, groups)

    def _numbers(self, rows: Rows, column: int, faults: dict[int, str]) -> Floats:
        if length := self.vectors.get(column):
            values = to_vectors(rows.columns[column], length)
            self._blame(faults, rows, column, np.isfinite(values.sum(axis=1)), f"a list of {length} numbers")
        else:
            values = to_numbers(rows.columns[column], self.marks.of(column))
            self._blame(faults, rows, column, np.isfinite(values), "a number")
        return values

    def _blame(self, faults: dict[int, str], rows: Rows, column: int, sound: Mask, expected: str) -> None:
        """Give a reason to each row that is not sound here, and has no reason yet."""
        name = self.table.names[column]
        cells: Cells = rows.columns[column]
        bad = [row for row in np.flatnonzero(~sound).tolist() if row not in faults]
        for row, cell in zip(bad, cells.take(bad).to_pylist() if bad else (), strict=True):
            faults[row] = f"{name} is not {expected}: {cell[:40]!r}" if cell.strip() else f"{name} is empty"
