"""CSV that is already in memory, such as an HTTP body. It is read like a file, but never touches a disk."""

import csv
import io
from collections.abc import Sequence
from itertools import islice, zip_longest
from typing import TextIO

import pyarrow as pa

from d3cas.errors import InputError

from .delimited import UNCLOSED_QUOTE, is_filled, split_records
from .table import Rows, Table


def table_of_records(records: Sequence[list[str]], names: list[str], has_header: bool) -> Table:
    """Pads a short record, and marks a long one as broken."""
    width = len(names)
    long = (row for row, record in enumerate(records) if len(record) > width and is_filled(record[width:]))
    faults = dict.fromkeys(long, f"it has more than {width} cells")
    cells = islice(zip_longest(names, *records, fillvalue=""), width)
    rows = Rows([pa.array(column[1:], pa.string()) for column in cells], faults)
    return Table(names, lambda: iter([rows]), has_header=has_header)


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
