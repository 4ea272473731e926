"""A text file that holds texts: a table, or one text a line.

Sentences are full of commas and quotes, and no row of numbers shows where the header ends, so the rules for
points do not serve.
"""

import csv
import re
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from statistics import mode

import pyarrow as pa

from d3cas.errors import InputError

from .database import LONGEST_LINE, NOT_TEXT, Source
from .delimited import SAMPLE_LINES, delimited_table, is_filled, split_records
from .header import Header, find_header
from .numbers import kind_of
from .table import NO_SEPARATOR, Rows, Spelling, Table, fold

TEXT_NAMES = ("text", "body", "message", "content", "description", "comment", "review", "title", "subject")
_SEPARATORS = "\t,;|"
_POSITION = re.compile(r"(?:column)?([0-9]{1,9})")
_NAME = re.compile(r"[^\s.!?]\S{0,39}( \S{1,20}){0,3}(?<![!?])|")
_MOST_TITLES = 10
_BATCH_CHARACTERS = 1 << 20


def read_prose(
    source: Source, spelling: Spelling, wanted: Collection[str], counts_lines: bool = True
) -> Table:
    csv.field_size_limit(LONGEST_LINE)
    lines = list(source.lines(SAMPLE_LINES))
    if 10 * sum(line.count("\0") for line in lines) > sum(map(len, lines)):  # as in UTF-16
        raise InputError(NOT_TEXT)
    for separator in () if spelling.separator == NO_SEPARATOR else spelling.separator or _SEPARATORS:
        quoted = separator != "\t" or _quotes_pair_up(source)
        records = list(split_records(lines, separator, quoted))
        header = _header(records, spelling, wanted)
        if spelling.separator or _is_table(source, separator, records, header, wanted):
            return delimited_table(source, separator, header, counts_lines, quoted)
    first = next(filter(str.strip, lines)).strip()
    is_named = fold(first.strip('"')) in {*TEXT_NAMES, *map(fold, wanted)} and kind_of(first) == "text"
    has_header = spelling.header == "yes" if spelling.header else is_named
    records = list(split_records(lines, ","))
    is_csv = (has_header or ".csv" in source.path.suffixes) and max(map(len, records)) == 1
    if is_csv and not spelling.separator and _quotes_pair_up(source, ","):  # a table of one column
        header = find_header(records, "yes" if has_header else "no", ())
        return delimited_table(source, ",", header if has_header else replace(header, names=["text"]))
    return _lines(source, first if has_header else None)


def _header(records: list[list[str]], spelling: Spelling, wanted: Collection[str]) -> Header:
    """The table starts at the first row that is over half full. That is a header if it reads like one."""
    rows = {at: record for at, record in enumerate(records) if is_filled(record)} or {0: [""]}
    names = {fold(name) for name in wanted if not _POSITION.fullmatch(name)}
    top = list(rows)[:_MOST_TITLES]
    naming = next((at for at in top if names and names <= set(map(fold, rows[at]))), None)
    filled = mode(sum(map(bool, record)) for record in rows.values())
    start = next((at for at in top if 2 * sum(map(bool, rows[at])) > filled), top[0])
    if naming is not None and spelling.header != "no":
        start, is_written = naming, True
    elif spelling.header:
        start, is_written = top[0], spelling.header == "yes"
    elif not (is_written := _reads_like_names(rows[start], [rows[at] for at in rows if at > start])):
        start = top[0]  # with no header below them, short rows are no titles
    header = find_header(records[start:], "yes" if is_written else "no", ())
    return replace(header, rows_to_skip=start + header.rows_to_skip, title_rows=top.index(start))


def _reads_like_names(first: list[str], below: list[list[str]]) -> bool:
    """Short words that do not recur below, and that are known as names or stand above other matter."""
    if any(kind_of(cell) == "number" or not _NAME.fullmatch(cell.strip()) for cell in first):
        return False
    if any(fold(cell) in TEXT_NAMES for cell in first):
        return True
    columns = [[record[at] for record in below if at < len(record)] for at in range(len(first))]
    if any(cell and cell in column for cell, column in zip(first, columns, strict=True)):
        return False
    return any(_is_unlike_names(name, column) for name, column in zip(first, columns, strict=True) if name)


def _is_unlike_names(name: str, column: list[str]) -> bool:
    others = sum(kind_of(cell) == "number" or len(cell) > 2 * len(name) for cell in column)
    return 2 * others > len(column)


def _is_table(
    source: Source, separator: str, records: list[list[str]], header: Header, wanted: Collection[str]
) -> bool:
    """Log lines may each hold one comma too, so equal rows need some other sign."""
    if len(header.names) < 2:
        return False
    if header.is_written and {*TEXT_NAMES, *map(fold, wanted)} & set(map(fold, header.names)):
        return True
    rows = list(filter(is_filled, records[header.rows_to_skip :]))
    width = mode(map(len, rows or [[]]))
    regular = [record for record in rows if len(record) == width]
    if width < 2 or len(regular) < 0.8 * len(rows):
        return False
    if any(all(kind_of(cell) == "number" for cell in column) for column in zip(*regular, strict=True)):
        return True
    asks_for_a_later_one = any((found := _POSITION.fullmatch(name)) and int(found[1]) > 1 for name in wanted)
    return separator == "\t" or header.is_written or asks_for_a_later_one or ".csv" in source.path.suffixes


def _quotes_pair_up(source: Source, separator: str = "\t") -> bool:
    """Most TSV is written with no quoting, and a title that starts with a quote must not swallow others."""
    with source.open() as text:
        if not any('"' in block for block in iter(partial(text.read, _BATCH_CHARACTERS), "")):
            return False
    with source.open() as text:
        try:
            for _ in csv.reader(text, delimiter=separator, strict=True):
                pass
        except csv.Error:
            return False
    return True


def _lines(source: Source, name: str | None) -> Table:
    def numbered_lines() -> Iterator[tuple[int, str]]:
        try:
            with source.open() as text:
                lines = enumerate(iter(partial(text.readline, LONGEST_LINE + 1), ""), 1)
                filled = ((number, line.removesuffix("\n")) for number, line in lines if not line.isspace())
                yield from islice(filled, name is not None, None)
        except UnicodeError:
            raise InputError(NOT_TEXT) from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"cannot read the file: {error}") from None

    def read() -> Iterator[Rows]:
        batch, characters = [], 0
        for number, line in numbered_lines():
            if len(line) > LONGEST_LINE:
                raise InputError(f"line {number} is longer than {LONGEST_LINE:,} characters")
            batch.append(line)
            if (characters := characters + len(line) + 1) >= _BATCH_CHARACTERS:
                yield Rows([pa.array(batch, pa.string())], {})
                batch, characters = [], 0
        if batch:
            yield Rows([pa.array(batch, pa.string())], {})

    return Table(
        [name or "text"],
        read,
        has_header=name is not None,
        notes=["Read as one text a line. If it is a table, give --separator."],
        places=lambda: (f"line {number}" for number, _ in numbered_lines()),
        expected_rows=None if source.gzipped else source.path.stat().st_size // source.line_length,
    )
