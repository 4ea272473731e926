"""Columns of cells to columns of JSON text."""

from collections.abc import Iterable

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from ...common.tables import PointReader
from ...common.tables.numbers import numeric_columns, plain_numbers
from ...common.tables.table import Cells

_JSON_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$"
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?$"  # JSON as it stands, and too short to overflow
_CODE = r"^(0[0-9]+|\+[0-9]{7,})$"  # a postcode or a telephone number, whose first character matters


class JsonValues:
    """Spells a table's cells as JSON: numbers as numbers, and empty cells as null."""

    def __init__(self, reader: PointReader) -> None:
        table = reader.table
        numeric = table.true_numbers if table.is_typed else numeric_columns(table)
        self.marks = {column: reader.marks.of(column) for column in numeric}
        self._json_columns = table.json_columns

    def of(self, column: int, cells: Cells) -> Cells:
        if (
            self.marks.get(column) == "point"
            and not pc.match_substring_regex(cells, _PLAIN_NUMBER).false_count
        ):
            return cells
        value = cells if column in self._json_columns else strings(cells)
        if column in self.marks:
            value = pc.coalesce(self.numbers(column, cells), value)
        return pc.if_else(pc.equal(cells, ""), "null", value)

    def numbers(self, column: int, cells: Cells) -> pa.StringArray:
        """Null where a cell is no number. It keeps its digits, as a long id would not survive a float."""
        plain = plain_numbers(cells, self.marks[column])
        plain = pc.if_else(pc.match_substring_regex(plain, _CODE), None, plain)
        respelt = plain.cast(pa.float64()).cast(pa.string())
        numbers = pc.if_else(pc.match_substring_regex(plain, _JSON_NUMBER), plain, respelt)
        return pc.if_else(pc.ends_with(respelt, "inf"), None, numbers)


def objects(members: Iterable[tuple[str, Cells]]) -> Cells:
    pairs = (pc.binary_join_element_wise(_string(key), value, ":") for key, value in members)
    return enclose("{", pairs, "}")


def enclose(opening: str, parts: Iterable[Cells], closing: str) -> Cells:
    return pc.binary_join_element_wise(opening, pc.binary_join_element_wise(*parts, ","), closing, "")


def strings(cells: Cells) -> Cells:
    if pc.match_substring_regex(cells, r'["\\\x00-\x1f]').true_count:
        return pa.array(map(_string, cells.to_pylist()), pa.string())
    return pc.binary_join_element_wise('"', cells, '"', "")


def _string(text: str) -> str:
    return msgspec.json.encode(text).decode()
