"""DuckDB, set up to stay off the network and within a little memory."""

import glob
import gzip
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import duckdb
import pyarrow as pa

from d3cas.errors import InputError

from .table import batch_rows

NOT_TEXT = "the file is not UTF-8 text: if it is text, name its encoding, as in --encoding cp1252 or utf-16"
LONGEST_LINE = 2_000_000
TOO_LONG = f"is longer than {LONGEST_LINE:,} bytes: is a quote opened and never closed?"

_MEMORY_STEPS = (32, 128, 512, 2048)  # megabytes


def connect(scratch: Path, megabytes: int = 256) -> duckdb.DuckDBPyConnection:
    """A private database that spills into `scratch` and never fetches an extension."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "memory_limit": f"{megabytes}MB",
        "threads": 2,
        "temp_directory": str(scratch / "spill"),
    }
    database = duckdb.connect(config=config)
    database.execute("SET enable_progress_bar = false")  # it would print among the rows
    return database


def literal(text: str) -> str:
    """Text as an SQL constant."""
    return "'" + text.replace("'", "''") + "'"


class Tally(NamedTuple):
    size: int  # in bytes, unpacked
    last_line: int  # the bytes after the last line break
    quotes: int


@dataclass(frozen=True)
class Source:
    """A local file of UTF-8 text, perhaps gzipped, and a folder for scratch files."""

    path: Path
    gzipped: bool
    scratch: Path

    @property
    def arguments(self) -> str:
        """The first arguments of DuckDB's readers, which would take a bare path for a pattern."""
        path = literal(glob.escape(str(self.path.absolute())))
        return f"{path}, compression = '{'gzip' if self.gzipped else 'none'}', hive_partitioning = false"

    def open(self, encoding: str = "utf-8-sig", errors: str = "strict") -> TextIO:
        if self.gzipped:
            return gzip.open(self.path, "rt", encoding=encoding, errors=errors)
        return self.path.open(encoding=encoding, errors=errors)

    def lines(self, count: int) -> Iterator[str]:
        """The first lines."""
        with self.open() as text:
            yield from islice(iter(lambda: text.readline(LONGEST_LINE), ""), count)

    @cached_property
    def line_length(self) -> int:
        """The mean of the first lines, or of their starts."""
        with self.open() as text:
            start = text.read(1 << 16)
        return len(start) // (start.count("\n") + 1) + 1

    @cached_property
    def tally(self) -> Tally:
        """It reads the whole file, and so tests a gzip's checksum, which DuckDB does not."""
        size = line_start = quotes = 0
        with gzip.open(self.path) if self.gzipped else self.path.open("rb") as file:
            for block in iter(partial(file.read, 1 << 20), b""):
                if (line_end := max(block.rfind(b"\n"), block.rfind(b"\r"))) >= 0:
                    line_start = size + line_end + 1
                size += len(block)
                quotes += block.count(b'"') if b'"' in block else 0
        return Tally(size, size - line_start, quotes)

    def query(self, sql: str, width: int) -> Iterator[pa.RecordBatch]:
        """Stream the result of a query with `width` columns, in the file's order."""
        # DuckDB keeps what it has read until it reaches its limit, so the limit grows only at need.
        done = 0
        for megabytes in _MEMORY_STEPS:
            try:
                with connect(self.scratch, megabytes + width // 4) as database:
                    rest = database.sql(f"{sql} OFFSET {done}" if done else sql)
                    for batch in rest.to_arrow_reader(batch_rows(width)):
                        done += len(batch)
                        yield batch
                return
            except (duckdb.Error, OSError, pa.ArrowException) as error:
                if "Out of Memory" not in str(error) or megabytes == _MEMORY_STEPS[-1]:
                    raise InputError(_explain(str(error))) from None


def _explain(message: str) -> str:
    if "Invalid unicode" in message:
        return NOT_TEXT
    if "Maximum line size" in message and (line := re.search(r"on Line: (\d+)", message)):
        return f"row {line[1]} {TOO_LONG}"
    if "maximum_object_size" in message:
        return "a JSON record is larger than 16 MiB"
    cause = message.partition("Possible")[0]  # what follows is advice on DuckDB's own options
    return "cannot read the file: " + " ".join(cause.split())[:300]
