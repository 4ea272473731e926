"""A table is named columns of text, read in batches as often as needed. Each format makes one."""

import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from d3cas.arrays import Ints
from d3cas.errors import InputError

from ..times import DateOrder

Cells: TypeAlias = pa.StringArray  # never null: a missing cell is ""
DecimalMark = Literal["point", "comma"]

NO_SEPARATOR = "none"  # each line is one text
_CELLS_PER_BATCH = 250_000


def numbered(noun: str = "row") -> Iterator[str]:
    return (f"{noun} {number}" for number in count(1))


@dataclass(frozen=True)
class Spelling:
    """What the user says about how a file is written. None leaves it to the file."""

    encoding: str | None = None
    separator: str | None = None
    header: Literal["yes", "no"] | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    time_unit: Literal["epoch", "spreadsheet-days"] | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Rows:
    columns: list[Cells]
    faults: dict[int, str]  # rows that the format itself shows to be broken, and why
    typed: pa.RecordBatch | None = None  # the same rows as the file holds them, if it has types

    def __len__(self) -> int:
        return len(self.columns[0])

    def take(self, rows: Ints) -> "Rows":
        """Some of the rows, in order, and every broken one among them."""
        faults = dict(
            zip(np.searchsorted(rows, list(self.faults)).tolist(), self.faults.values(), strict=True)
        )
        typed = None if self.typed is None else self.typed.take(rows)
        return Rows([cells.take(rows) for cells in self.columns], faults, typed)


@dataclass(frozen=True)
class Table:
    names: list[str]
    read: Callable[[], Iterator[Rows]]
    has_header: bool = True
    categories: frozenset[int] = frozenset()  # columns that the file declares to be no numbers
    json_columns: frozenset[int] = frozenset()  # columns whose cells are JSON text
    true_numbers: frozenset[int] = frozenset()  # columns of numbers that no locale has spelt
    is_typed: bool = False  # whether the format tells the number 1 from the text "1"
    added: int = 0  # how many of the last columns are read but not printed, such as paths into the others
    notes: list[str] = field(default_factory=list)
    places: Callable[[], Iterator[str]] = numbered  # where each row stands, such as "line 7"
    expected_rows: int | None = None  # perhaps an estimate

    @property
    def own_names(self) -> list[str]:
        return self.names[: len(self.names) - self.added]

    def locate(self, rows: Collection[int]) -> dict[int, str]:
        """Where these rows stand in the file. It is read again for that, as far as the last of them."""
        places = islice(self.places(), max(rows, default=-1) + 1)
        found = {row: place for row, place in enumerate(places) if row in rows}
        return {row: found.get(row, f"row {row + 1}") for row in rows}

    @cached_property
    def sample(self) -> list[Cells]:
        """The first batch of each column."""
        first = next(self.read(), None)
        if first is None:
            raise InputError("the file has no rows")
        return first.columns

    @cached_property
    def _columns_by_name(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            columns.setdefault(fold(name), []).append(column)
        return columns

    def find(self, name: str) -> int:
        """The column with this name, in any letter case, or else at this position, counting from 1."""
        alike = self._columns_by_name.get(fold(name), [])
        found = [column for column in alike if self.names[column] == name] or alike
        if len(found) > 1:
            positions = " or ".join(str(column + 1) for column in found)
            raise InputError(f"several fields are named {name!r}: give a position instead, {positions}")
        if found:
            return found[0]
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise InputError(f"there is no field {name!r}; the fields are: {', '.join(self.names)[:2000]}")


def bytes_of(cells: Cells) -> memoryview:
    """The text of all the cells, end to end."""
    _, offsets, text = cells.buffers()
    if not len(cells) or text is None:
        return memoryview(b"")
    start, end = np.frombuffer(offsets, np.int32)[[cells.offset, cells.offset + len(cells)]]
    return memoryview(text)[start:end]


def batch_rows(width: int) -> int:
    return max(_CELLS_PER_BATCH // width, 100)


def column_name(column: int) -> str:
    """The name of a column that has none."""
    return f"column{column + 1}"


def fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
