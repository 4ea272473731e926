"""A table is named columns of text, read in batches as often as needed. Each format makes one."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

import pyarrow as pa

from d3cas.errors import InputError

from ..times import DateOrder

Cells: TypeAlias = pa.StringArray  # never null: a missing cell is ""
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class Spelling:
    """What the user says about how a file is written. None leaves it to the file."""

    encoding: str | None = None
    separator: str | None = None
    header: Literal["yes", "no"] | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    time_unit: Literal["epoch", "spreadsheet-days"] | None = None


@dataclass(frozen=True)
class Rows:
    columns: list[Cells]
    faults: dict[int, str]  # rows that the format itself shows to be broken, and why

    def __len__(self) -> int:
        return len(self.columns[0])


@dataclass(frozen=True)
class Table:
    names: list[str]
    read: Callable[[], Iterator[Rows]]
    has_header: bool = True
    categories: frozenset[int] = frozenset()  # columns that the file declares to be no numbers
    json_columns: frozenset[int] = frozenset()  # columns whose cells are JSON text
    notes: list[str] = field(default_factory=list)

    @cached_property
    def sample(self) -> list[Cells]:
        """The first batch of each column."""
        first = next(self.read(), None)
        if first is None:
            raise InputError("the file has no rows")
        return first.columns

    def find(self, name: str) -> int:
        """The column with this name, in any letter case, or else at this position, counting from 1."""
        exact = [column for column, own in enumerate(self.names) if own == name]
        found = exact or [column for column, own in enumerate(self.names) if _fold(own) == _fold(name)]
        if len(found) > 1:
            positions = " or ".join(str(column + 1) for column in found)
            raise InputError(f"several fields are named {name!r}: give a position instead, {positions}")
        if found:
            return found[0]
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise InputError(f"there is no field {name!r}; the fields are: {', '.join(self.names)}")


def column_name(column: int) -> str:
    """The name of a column that has none."""
    return f"column{column + 1}"


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()
