"""What a number cell means: 1234.5, 1,234.5, 1.234,5 and 1 234,5 are the same."""

import re
import unicodedata
from contextlib import suppress
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from d3cas.arrays import Floats
from d3cas.errors import InputError

from .table import Cells, DecimalMark, Table, bytes_of

_MISSING = ["", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_MINUS_SIGN = "\N{MINUS SIGN}"
_LEDGER_NEGATIVE = r"^\(([0-9][0-9.,]*)\)$|^([0-9][0-9.,]*)-$"  # (1.5) and 1.5-
_POINT_GROUPS = r"^\s*[1-9][0-9]{0,2}(\.[0-9]{3})+\s*$"


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands} '][0-9]{{3}})+)"
    return rf"^[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


_PATTERNS = {mark: _pattern(*characters) for mark, characters in _MARKS.items()}
_ANY_NUMBER = "|".join(_PATTERNS.values())


def kind_of(cell: str) -> Literal["number", "missing", "text"]:
    text = unicodedata.normalize("NFKC", cell).strip().replace(_MINUS_SIGN, "-")
    if text.lower() in _MISSING:
        return "missing"
    return "number" if re.match(f"{_ANY_NUMBER}|{_LEDGER_NEGATIVE}", text) else "text"


def count_kinds(cells: Cells) -> tuple[int, int]:
    """How many cells are numbers, and how many are missing."""
    tidy = _tidy(cells)
    numbers = pc.match_substring_regex(tidy, _ANY_NUMBER).true_count
    return numbers, 0 if numbers == len(cells) else pc.is_in(
        pc.utf8_lower(tidy), pa.array(_MISSING)
    ).true_count


def proven_mark(cells: Cells) -> DecimalMark | None:
    """The decimal mark that most cells prove: 1,5 and 1.234,5 need a comma, but 1,234 could be either."""
    tidy = _tidy(cells)
    point, comma = (pc.match_substring_regex(tidy, pattern).true_count for pattern in _PATTERNS.values())
    return None if point == comma else "point" if point > comma else "comma"


def numeric_columns(table: Table) -> list[int]:
    """The columns in which most of the cells that are filled hold numbers."""
    counts = enumerate(map(count_kinds, table.sample))
    rows = len(table.sample[0])
    numeric = [at for at, (numbers, missing) in counts if numbers and 2 * numbers >= rows - missing]
    return [column for column in numeric if column not in table.categories]


class AmbiguousCommaError(InputError):
    def __init__(self, cell: str, name: str) -> None:
        self.doubt = f"cannot tell whether the comma in {cell!r}, in {name}, marks decimals or thousands"
        super().__init__(f"{self.doubt}: give --decimal comma or --decimal point")


class DecimalMarks:
    """The decimal mark of each column: the one that it proves, or else the one that the others prove."""

    def __init__(self, table: Table, told: DecimalMark | None) -> None:
        self._table, self._told = table, told
        self._known: dict[int, DecimalMark] = dict.fromkeys(table.true_numbers, "point")

    def of(self, column: int) -> DecimalMark:
        if column not in self._known:
            self._known[column] = self._told or self._find(column)
        return self._known[column]

    def of_counts(self, column: int, cells: Cells) -> DecimalMark:
        """Counts are mostly whole, so among these cells 1.523 may well be a thousand and more."""
        mark = self.of(column)
        if mark == "point" and not self._told and column not in self._table.true_numbers:
            dotted = cells.filter(pc.match_substring(cells, "."))
            if len(dotted) and not pc.match_substring_regex(dotted, _POINT_GROUPS).false_count:
                cell, name = dotted[0].as_py(), self._table.names[column]
                raise InputError(
                    f"cannot tell whether the point in {cell!r}, in {name}, "
                    "marks decimals or thousands: give --decimal point or --decimal comma"
                )
        return mark

    def _find(self, column: int) -> DecimalMark:
        cells = self._table.sample[column]
        if not self._has_commas:
            with suppress(pa.ArrowInvalid):  # the usual case, settled quickly
                cells.cast(pa.float64())
                return "point"
        if own := proven_mark(cells):
            return own
        if len(self._of_table) == 1:
            return next(iter(self._of_table))
        doubtful = cells.filter(pc.match_substring_regex(cells, r"^\s*[+-]?[0-9]+,[0-9]+\s*$"))
        if len(doubtful):
            raise AmbiguousCommaError(doubtful[0].as_py(), self._table.names[column])
        return "point"

    @cached_property
    def _has_commas(self) -> bool:
        return any(b"," in bytes(bytes_of(cells)) for cells in self._table.sample)

    @cached_property
    def _of_table(self) -> set[DecimalMark]:
        marks = (proven_mark(self._spelt(column)) for column in numeric_columns(self._table))
        return {mark for mark in marks if mark}

    def _spelt(self, column: int) -> Cells:
        """A true number proves nothing about how the file's text is spelt."""
        cells = self._table.sample[column]
        return cells.filter(pc.match_substring(cells, ",")) if column in self._table.true_numbers else cells


def to_numbers(cells: Cells, mark: DecimalMark) -> Floats:
    """The cells' values, NaN where a cell is no number."""
    if mark == "point":
        with suppress(pa.ArrowInvalid):  # nearly every batch is plain, and needs nothing more
            return np.asarray(cells.cast(pa.float64()))
    return np.asarray(plain_numbers(cells, mark).cast(pa.float64()).fill_null(np.nan))


def plain_numbers(cells: Cells, mark: DecimalMark) -> pa.StringArray:
    """The cells spelt with a decimal point and no grouping, null where a cell is no number."""
    decimal, thousands = _MARKS[mark]
    tidy = _tidy(cells)
    numbers = pc.if_else(pc.match_substring_regex(tidy, _PATTERNS[mark]), tidy, None)
    for grouping in (thousands, " ", "'"):
        numbers = pc.replace_substring(numbers, grouping, "")
    return pc.replace_substring(numbers, decimal, ".")


def _tidy(cells: Cells) -> Cells:
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), _MINUS_SIGN, "-")
    cells = pc.ascii_trim_whitespace(cells)
    if pc.ends_with(cells, ")").true_count or pc.ends_with(cells, "-").true_count:
        cells = pc.replace_substring_regex(cells, _LEDGER_NEGATIVE, r"-\1\2")
    return cells
