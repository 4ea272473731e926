"""Columns of text to CSV. The libraries' writers quote every text cell or none; this quotes only at need."""

import pyarrow as pa
import pyarrow.compute as pc

from ...common.tables.table import Cells

# What a spreadsheet would run: =1+1 or +cmd|..., but not -5 or @name.
_FORMULA = r"^(\s*(?:=|[-+@](?s:.*)[(|!]))"


def csv_lines(columns: list[Cells]) -> bytes:
    *others, last = map(_escaped, columns)
    lines = pc.binary_join_element_wise(*others, pc.binary_join_element_wise(last, "\n", ""), ",")
    whole = pa.ListArray.from_arrays([0, len(lines)], lines)
    return bytes(pc.binary_join(whole, "")[0].as_buffer())


def _escaped(cells: Cells) -> Cells:
    text = bytes(cells.buffers()[2] or b"")  # one look at the bytes spares most columns both searches
    if any(character in text for character in b"=(|!"):
        cells = pc.replace_substring_regex(cells, _FORMULA, r"'\1")
    if any(character in text for character in b',"\r\n'):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
        cells = pc.if_else(pc.match_substring_regex(cells, '[,"\r\n]'), quoted, cells)
    return cells
