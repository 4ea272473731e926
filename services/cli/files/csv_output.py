"""Columns of text to CSV. The libraries' writers quote every text cell or none; this quotes only at need."""

from collections.abc import Collection

import pyarrow.compute as pc

from ...common.tables.table import Cells, bytes_of

_FORMULA = r"^\s*[=+\-@]"  # what a spreadsheet would run
_HARMLESS = r"^\s*(-+|[-+][0-9.,' ]*([eE][-+]?[0-9]+)?%?)\s*$"  # but not -5 or a lone dash


def csv_lines(columns: list[Cells], numeric: Collection[int] = ()) -> memoryview:
    """The cells of the `numeric` columns are known to be numbers, which saves looking for formulas."""
    *others, last = (_escaped(cells, at in numeric) for at, cells in enumerate(columns))
    return bytes_of(pc.binary_join_element_wise(*others, pc.binary_join_element_wise(last, "\n", ""), ","))


def _escaped(cells: Cells, is_numeric: bool) -> Cells:
    text = bytes(bytes_of(cells))  # one look at the bytes spares most columns both searches
    if not is_numeric and any(character in text for character in b"=+-@"):
        suspect = pc.match_substring_regex(cells, _FORMULA)
        if suspect.true_count:
            runs = pc.and_not(suspect, pc.match_substring_regex(cells, _HARMLESS))
            cells = pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)
    # A spreadsheet may split at semicolons or tabs, and what follows one must not become a cell.
    if any(character in text for character in b',;\t"\r\n'):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(pc.match_substring_regex(cells, '[,;\t"\r\n]'), quoted, cells)
    return cells
