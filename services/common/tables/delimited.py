"""CSV and its relatives. CleverCSV finds the separator, and DuckDB splits the rows.

DuckDB's own sniffer is not used: it splits `1,5;2,5` at the commas, takes a title for the header, and
makes one column of a file with one ragged row.
"""

import csv
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain, count
from typing import TYPE_CHECKING, Literal

import pyarrow.compute as pc

from d3cas.errors import InputError

from .database import LONGEST_LINE, TOO_LONG, Source, literal
from .header import Header, find_header
from .table import NO_SEPARATOR, Rows, Spelling, Table

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = [",", ";", "\t", "|", " "]
UNCLOSED_QUOTE = "a quote is opened and never closed, which makes the rest of the file one cell"
SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 10_000
_SPARE_COLUMNS = 3  # read past the last column, or a row that is too long would be cut silently


def read_delimited(
    source: Source, spelling: Spelling, wanted: Collection[str], counts_lines: bool = True
) -> Table:
    if spelling.separator == NO_SEPARATOR:
        raise InputError("--separator none reads each line as a text, so it needs --text")
    csv.field_size_limit(LONGEST_LINE)
    separator, header = find_dialect(source.lines(SAMPLE_LINES), spelling, wanted)
    return delimited_table(source, separator, header, counts_lines)


def delimited_table(
    source: Source, separator: str, header: Header, counts_lines: bool = True, quoted: bool = True
) -> Table:
    if quoted and source.tally.quotes % 2 and _ends_within_quotes(source, separator):
        raise InputError(UNCLOSED_QUOTE)  # DuckDB may drop such a row, and with it the rest of the file
    quote = literal('"' if quoted else "")
    options = f"delim = {literal(separator)}, quote = {quote}, escape = {quote}, skip = {header.rows_to_skip}"

    def places() -> Iterator[str]:
        with source.open() as text:
            records, line = split_records(text, separator, quoted), 1
            for row, record in enumerate(records):
                if row >= header.rows_to_skip and is_filled(record):
                    yield f"line {line}" if counts_lines else f"row {row + 1}"
                line = records.line_num + 1

    return Table(
        header.names,
        partial(split_rows, source, len(header.names), options),
        has_header=header.is_written,
        notes=[f"Skipped {header.title_rows} title row(s) above the table."] if header.title_rows else [],
        places=places,
        expected_rows=None if source.gzipped else source.path.stat().st_size // source.line_length,
    )


def split_records(lines: Iterable[str], separator: str, quoted: bool = True) -> "Reader":
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", quoting=quoting)


def is_filled(record: list[str]) -> bool:
    return bool("".join(record).strip(" "))


def find_dialect(
    first_lines: Iterable[str], spelling: Spelling, wanted: Collection[str]
) -> tuple[str, Header]:
    """The separator and the header."""
    lines = [line.replace("\0", "") for line in first_lines]
    separator = spelling.separator or _separator(lines)
    records = list(split_records(lines, separator))
    if separator == " " and any("" in record[:-1] for record in records[len(records) // 2 :]):
        raise InputError("the columns are lined up with runs of spaces: separate them with commas or tabs")
    return separator, find_header(records, spelling.header, wanted)


def split_rows(source: Source, width: int, options: str) -> Iterator[Rows]:
    """Yield every row that is not blank, a short one padded and a long one marked as broken."""
    names = [f"c{column}" for column in range(width + _SPARE_COLUMNS)]
    cells = [f"coalesce({name}, '')" for name in names[:width]]
    sql = f"""
        SELECT {", ".join(cells)}, trim(concat({", ".join(names[width:])})) <> ''
        FROM read_csv({source.arguments}, {options}, auto_detect = false, header = false,
            columns = {dict.fromkeys(names, "VARCHAR")}, null_padding = true, strict_mode = false,
            parallel = false, max_line_size = {LONGEST_LINE}, buffer_size = {_buffer_size(source)})
        WHERE CASE WHEN c0 >= '!' THEN true ELSE trim(concat({", ".join(names)})) <> '' END
    """
    ends_in_many_lines = False
    for batch in source.query(sql, max(width, source.line_length // 16)):
        ends_in_many_lines = any("\n" in cells[-1].as_py() for cells in batch.columns[:width])
        too_long = pc.indices_nonzero(batch.column(width)).to_pylist()
        yield Rows(batch.columns[:width], dict.fromkeys(too_long, f"it has more than {width} cells"))
    if ends_in_many_lines and not _ends_with_closed_quote(source):
        raise InputError(UNCLOSED_QUOTE)


def _buffer_size(source: Source) -> int:
    """One at which the last row lies in one buffer: DuckDB drops it otherwise, if no line break follows."""
    size, last_line, _ = source.tally
    if last_line > LONGEST_LINE:
        raise InputError(f"the last row {TOO_LONG}")
    sizes = count(2 * LONGEST_LINE, 1000)
    return next(one for one in sizes if not last_line or size <= one or size % one > LONGEST_LINE)


def _ends_within_quotes(source: Source, separator: str) -> bool:
    """If it does, a line that is added makes no record of its own."""
    with source.open() as text:
        try:
            return deque(split_records(chain(text, ["end"]), separator), maxlen=1)[0] != ["end"]
        except csv.Error:
            raise InputError(f"a row {TOO_LONG}") from None


def _ends_with_closed_quote(source: Source) -> bool:
    with source.open() as text:
        return '"' in deque(filter(str.strip, text), maxlen=1)[0]


def _separator(lines: list[str]) -> str:
    # Wide rows make the search slow, and a few of them are enough.
    enough = max(3, _SAMPLE_CHARACTERS * len(lines) // (sum(map(len, lines)) + 1))
    sample = "".join(line for line in lines[:enough] if line.strip())[: 2 * _SAMPLE_CHARACTERS]
    if not any(separator in sample for separator in _SEPARATORS[1:]):
        return ","
    import clevercsv  # slow to load

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=_SEPARATORS)
    return dialect.delimiter if dialect and dialect.delimiter else ","
