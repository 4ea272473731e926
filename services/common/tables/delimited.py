"""CSV and its relatives. CleverCSV finds the separator, and DuckDB splits the rows."""

import csv
from collections import deque
from collections.abc import Iterator
from functools import partial

import clevercsv
import pyarrow.compute as pc

from d3cas.errors import InputError

from .database import Source, literal
from .header import find_header
from .table import Rows, Spelling, Table

_SEPARATORS = [",", ";", "\t", "|", " "]
_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 30_000
_SPARE_COLUMNS = 3  # read past the last column, or a row that is too long would be cut silently


def read_delimited(source: Source, spelling: Spelling) -> Table:
    lines = [line.replace("\0", "") for line in source.lines(_SAMPLE_LINES)]
    separator = spelling.separator or _separator(lines)
    records = list(csv.reader(lines, delimiter=separator, skipinitialspace=separator != " "))
    if separator == " " and any("" in record[:-1] for record in records[len(records) // 2 :]):
        raise InputError("the columns are lined up with runs of spaces: separate them with commas or tabs")
    header = find_header(records, spelling.header)
    options = f"delim = {literal(separator)}, quote = '\"', escape = '\"', skip = {header.rows_to_skip}"
    notes = [f"Skipped {header.title_rows} title row(s) above the table."] if header.title_rows else []
    read = partial(split_rows, source, len(header.names), options)
    return Table(header.names, read, has_header=header.is_written, notes=notes)


def split_rows(source: Source, width: int, options: str) -> Iterator[Rows]:
    """Yield every row that is not blank, a short one padded and a long one marked as broken."""
    names = [f"c{column}" for column in range(width + _SPARE_COLUMNS)]
    cells = [f"coalesce({name}, '')" for name in names[:width]]
    sql = f"""
        SELECT {", ".join(cells)}, trim(concat({", ".join(names[width:])})) <> ''
        FROM read_csv({source.arguments}, {options}, auto_detect = false, header = false,
            columns = {dict.fromkeys(names, "VARCHAR")}, null_padding = true, strict_mode = false,
            parallel = false, buffer_size = 8000000)
        WHERE CASE WHEN c0 >= '!' THEN true ELSE trim(concat({", ".join(names)})) <> '' END
    """
    ends_in_many_lines = False
    for batch in source.query(sql, width):
        ends_in_many_lines = any("\n" in cells[-1].as_py() for cells in batch.columns[:width])
        too_long = pc.indices_nonzero(batch.column(width)).to_pylist()
        yield Rows(batch.columns[:width], dict.fromkeys(too_long, f"it has more than {width} cells"))
    if ends_in_many_lines and not _ends_with_closed_quote(source):
        raise InputError("a quote is opened and never closed, which makes the rest of the file one cell")


def _ends_with_closed_quote(source: Source) -> bool:
    with source.open() as text:
        return '"' in deque(filter(str.strip, text), maxlen=1)[0]


def _separator(lines: list[str]) -> str:
    # Wide rows make the search slow, and a few of them are enough.
    count = max(3, _SAMPLE_CHARACTERS * len(lines) // sum(map(len, lines)))
    sample = "".join(line for line in lines[:count] if line.strip())
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=_SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else ","
