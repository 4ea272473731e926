"""Which of a file's first rows names the columns: the one with most words above the first row of numbers."""

from collections.abc import Collection
from dataclasses import dataclass
from statistics import median_high
from typing import Literal

from d3cas.errors import InputError

from .numbers import kind_of
from .table import column_name, fold


@dataclass(frozen=True)
class Header:
    names: list[str]
    is_written: bool
    rows_to_skip: int
    title_rows: int


def find_header(
    records: list[list[str]], told: Literal["yes", "no"] | None, wanted: Collection[str]
) -> Header:
    """`wanted` are the fields that the user named. A row that has them all leaves nothing to guess."""
    rows = {index: record for index, record in enumerate(records) if "".join(record).strip()}
    if not rows:
        raise InputError("the file has no rows")
    width = median_high(map(len, rows.values()))
    if told != "no" and (naming := _row_that_names(rows, wanted)) is not None:
        first, is_written = naming, True
    else:
        first, is_written = (min(rows), told == "yes") if told else _first_row(rows, width)
    names = [name.strip() for name in rows[first]] if is_written else [""] * width
    body = [record for index, record in rows.items() if index >= first]
    while len(names) > 1 and not any("".join(record[len(names) - 1 : len(names)]).strip() for record in body):
        names.pop()  # left by a separator at the end of each line
    names = [name or column_name(column) for column, name in enumerate(names)]
    return Header(names, is_written, first + is_written, sum(index < first for index in rows))


def _row_that_names(rows: dict[int, list[str]], wanted: Collection[str]) -> int | None:
    names = set(map(fold, wanted))
    if not any(kind_of(name) == "text" for name in names):
        return None
    return next((index for index, record in rows.items() if names <= set(map(fold, record))), None)


def _first_row(rows: dict[int, list[str]], width: int) -> tuple[int, bool]:
    """Where the table starts, below any title, and whether that row is a header."""
    start = _first_data_row(rows, width)
    above = [index for index in rows if index < start]
    wordiest = max(above, key=lambda index: _count_words(rows[index]), default=None)
    if wordiest is None:
        return start, False
    filled = median_high(sum(map(bool, record)) for record in rows.values())
    is_title = 2 * sum(map(bool, rows[wordiest])) <= filled and start in rows
    return (start, False) if is_title else (wordiest, True)


def _first_data_row(rows: dict[int, list[str]], width: int) -> int:
    """The first row with numbers, and no words, where the rows below have numbers."""
    kinds = {index: [*map(kind_of, record), *["missing"] * width] for index, record in rows.items()}
    lower_half = list(kinds.values())[len(kinds) // 2 :]
    columns = list(zip(*lower_half, strict=False))[:width]
    numeric = [at for at, column in enumerate(columns) if column.count("number") > column.count("text")]
    for index, row in kinds.items():
        found = {row[column] for column in numeric}
        if "number" in found and "text" not in found:
            return index
    return max(rows) + 1


def _count_words(record: list[str]) -> int:
    return sum(kind_of(cell) == "text" for cell in record)
