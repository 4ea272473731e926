"""CSV that is already in memory, such as an HTTP body. It is read like a file, but never touches a disk."""

import csv
import io
from collections.abc import Sequence
from itertools import islice, zip_longest
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from d3cas.errors import InputError

from .delimited import UNCLOSED_QUOTE, is_filled, split_records
from .table import Rows


def regular_rows(text: bytes, separator: str, skip: int, width: int) -> Rows | None:
    """The quick way, for text with no quotes whose rows all have `width` cells. None for any other."""
    if b'"' in text:
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, skip_rows=skip, column_names=names
            ),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.combine_chunks() for column in table.columns]
    if b" " in text:
        columns = [pc.ascii_ltrim(cells, " ") for cells in columns]
    may_have_blank_rows = not pc.min(pc.binary_length(columns[0])).as_py()
    return None if may_have_blank_rows else Rows(columns, {})


def rows_of_records(records: Sequence[list[str]], width: int) -> Rows:
    """Pads a short record, and marks a long one as broken."""
    long = (row for row, record in enumerate(records) if len(record) > width and is_filled(record[width:]))
    faults = dict.fromkeys(long, f"it has more than {width} cells")
    cells = islice(zip_longest(range(width), *records, fillvalue=""), width)
    return Rows([pa.array(column[1:], pa.string()) for column in cells], faults)


def lines_of(text: bytes, newline: str | None = None) -> TextIO:
    return io.TextIOWrapper(io.BytesIO(text), "utf-8-sig", newline=newline)


def records_of_text(text: bytes, separator: str, skip: int, limit: int) -> list[list[str]]:
    """Up to `limit` records that are not blank."""
    try:
        records = islice(split_records(lines_of(text, newline=""), separator), skip, None)
        filled = list(islice(filter(is_filled, records), limit))
    except csv.Error as error:
        raise InputError(f"cannot read the CSV: {error}") from None
    is_last = 0 < len(filled) < limit
    if is_last and "\n" in filled[-1][-1].strip() and b'"' not in text.rstrip().rpartition(b"\n")[2]:
        raise InputError(UNCLOSED_QUOTE)
    return filled
