"""What a number cell means: 1234.5, 1,234.5, 1.234,5 and 1 234,5 are the same."""

import re
import unicodedata
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from d3cas.arrays import Floats
from d3cas.errors import InputError

from .table import Cells, DecimalMark

_MISSING = ["", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_MINUS_SIGN = "\N{MINUS SIGN}"
_LEDGER_NEGATIVE = r"^\(([0-9][0-9.,]*)\)$|^([0-9][0-9.,]*)-$"  # (1.5) and 1.5-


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
    missing = pc.is_in(pc.utf8_lower(tidy), pa.array(_MISSING))
    return pc.match_substring_regex(tidy, _ANY_NUMBER).true_count, missing.true_count


def proven_mark(cells: Cells) -> DecimalMark | None:
    """The decimal mark that most cells prove: 1,5 and 1.234,5 need a comma, but 1,234 could be either."""
    tidy = _tidy(cells)
    point, comma = (pc.match_substring_regex(tidy, pattern).true_count for pattern in _PATTERNS.values())
    return None if point == comma else "point" if point > comma else "comma"


def borrow_mark(name: str, cells: Cells, elsewhere: set[DecimalMark]) -> DecimalMark:
    """The decimal mark of a column that proves none, given those that the other columns prove."""
    if len(elsewhere) == 1:
        return next(iter(elsewhere))
    doubtful = cells.filter(pc.match_substring_regex(cells, r"^\s*[+-]?[0-9]+,[0-9]+\s*$"))
    if len(doubtful):
        raise InputError(
            f"cannot tell whether the comma in {doubtful[0].as_py()!r}, in {name}, marks decimals or "
            "thousands: give --decimal comma or --decimal point"
        )
    return "point"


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
