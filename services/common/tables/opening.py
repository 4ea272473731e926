"""From a path or standard input to a table."""

import csv
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from d3cas.errors import InputError

from .arff import read_arff
from .database import NOT_TEXT, Source
from .delimited import read_delimited
from .json_lines import read_json_lines
from .table import Spelling, Table

_GZIP_MAGIC = b"\x1f\x8b"
_JSON_LIST = re.compile(r"\[\s*($|[\[{\]]|-?[0-9.]+\s*,)")


@contextmanager
def open_table(path: Path, spelling: Spelling) -> Iterator[Table]:
    """Open a file, or standard input for `-`. Its content gives its format, so its name does not matter."""
    with TemporaryDirectory(prefix="d3cas-") as scratch:
        try:
            table = _read(_source(path, Path(scratch), spelling.encoding), spelling)
        except UnicodeError:
            wrong_encoding = f"the file is not {spelling.encoding} text" if spelling.encoding else NOT_TEXT
            raise InputError(wrong_encoding) from None
        except (OSError, EOFError, zlib.error, csv.Error) as error:
            raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
        yield table


def _read(source: Source, spelling: Spelling) -> Table:
    top = list(islice(filter(None, map(str.strip, source.lines(1000))), 3))
    if not top:
        raise InputError("the file has no rows")
    first = top[0]
    if _JSON_LIST.match(first):
        raise InputError("the file holds a JSON list: write an object a line instead, as `jq -c '.[]'` does")
    if first.startswith("{") or any(line.startswith('{"') for line in top):
        return read_json_lines(source)
    if first.lower().startswith("@relation") or (first.startswith("%") and _declares_relation(source)):
        return read_arff(source)
    return read_delimited(source, spelling)


def _declares_relation(source: Source) -> bool:
    return any(line.lstrip().lower().startswith("@relation") for line in source.lines(10_000))


def _source(path: Path, scratch: Path, encoding: str | None) -> Source:
    if str(path) == "-" or not path.is_file():  # a pipe can be read only once
        path = _copy_of_pipe(path, scratch / "input")
    with path.open("rb") as file:
        source = Source(path, file.read(2) == _GZIP_MAGIC, scratch)
    if encoding is None:
        return source
    with source.open(encoding) as text, (scratch / "utf-8").open("w", encoding="utf-8") as copy:
        shutil.copyfileobj(text, copy)
    return Source(scratch / "utf-8", False, scratch)


def _copy_of_pipe(path: Path, target: Path) -> Path:
    with target.open("wb") as copy:
        if str(path) == "-":
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
    return target
