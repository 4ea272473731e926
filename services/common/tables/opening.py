"""From a path or standard input to a table."""

import csv
import gzip
import re
import shutil
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from d3cas.errors import InputError

from .arff import read_arff
from .columnar import read_arrow_file, read_arrow_stream, read_numpy, read_parquet
from .database import NOT_TEXT, Source
from .delimited import read_delimited
from .items import read_collection
from .json_rows import read_json
from .mailboxes import is_collection
from .prose import read_prose
from .table import Spelling, Table
from .workbook import read_workbook

_GZIP_MAGIC = b"\x1f\x8b"
_JSON_LIST = re.compile(r"""\[\s*($|[\[{\]]|-?[0-9.]+\s*,|"[^"]*"\s*,)""")
# DuckDB may split a path at a backslash, and neither it nor Arrow takes a name that is not UTF-8.
_AWKWARD = re.compile(r"[\\\udc80-\udcff]")
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_COLUMNAR = {
    b"PAR1\x15": read_parquet,
    b"ARROW1\0\0": read_arrow_file,
    b"\xff\xff\xff\xff": read_arrow_stream,
    b"\x93NUMPY": read_numpy,
}


@contextmanager
def open_table(
    path: Path, spelling: Spelling, wanted: Collection[str] = (), *, texts: bool = False
) -> Iterator[Table]:
    """Open a file, or standard input for `-`. Its content gives its format, so its name does not matter.

    `wanted` are names that its header is expected to have. `texts` may also be lines, files or mails.
    """
    with TemporaryDirectory(prefix="d3cas-") as scratch:
        try:
            source = None if texts and path.is_dir() else _source(path, Path(scratch))
            local = source.path if source else path
            if source is None or (texts and is_collection(local)):
                table = read_collection(local, path.name or str(path), Path(scratch), spelling.encoding)
            else:
                table = _read(source, spelling, wanted, texts)
        except UnicodeError:
            wrong_encoding = f"the file is not {spelling.encoding} text" if spelling.encoding else NOT_TEXT
            raise InputError(wrong_encoding) from None
        except (
            OSError,
            EOFError,
            zlib.error,
            csv.Error,
            BadZipFile,
            pa.ArrowException,
            RecursionError,
        ) as error:
            raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
        yield table


def _read(source: Source, spelling: Spelling, wanted: Collection[str], texts: bool) -> Table:
    with gzip.open(source.path) if source.gzipped else source.path.open("rb") as file:
        start = file.read(8)
        if not start.startswith((_ZIP, _OLD_EXCEL, *_COLUMNAR)):
            return _read_text(_in_utf8(source, spelling.encoding), spelling, wanted, texts)
        if source.gzipped:  # these formats are read out of order
            source = Source(source.scratch / "unpacked", False, source.scratch)
            with source.path.open("wb") as copy:
                copy.write(start)
                shutil.copyfileobj(file, copy)
    if start.startswith(_ZIP) and (array := _array_in_zip(source)):
        return read_numpy(array)
    read = next((read for magic, read in _COLUMNAR.items() if start.startswith(magic)), None)
    return read(source.path) if read else read_workbook(source, spelling, wanted, texts)


def _array_in_zip(source: Source) -> Path | None:
    with ZipFile(source.path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        if len(names) > 1:
            raise InputError(f"the file holds several arrays ({', '.join(names)}): save the points alone")
        return Path(archive.extract(names[0], source.scratch / "arrays")) if names else None


def _read_text(source: Source, spelling: Spelling, wanted: Collection[str], texts: bool) -> Table:
    top = list(islice(filter(None, map(str.strip, source.lines(1000))), 3))
    if not top:
        raise InputError("the file has no rows")
    if texts and spelling.separator:
        return read_prose(source, spelling, wanted)
    first = top[0]
    if _JSON_LIST.match(first) or first.startswith("{") or any(line.startswith('{"') for line in top):
        with source.path.open("rb") as file:
            start = file.read(1 << 16)
        # DuckDB's JSON reader takes no byte-order mark, and no line that ends in CR alone.
        needs_copy = source.gzipped or start.startswith(BOM_UTF8) or (b"\r" in start and b"\n" not in start)
        return read_json(_in_utf8(source, "utf-8-sig") if needs_copy else source, top)
    if len(top) > 1 and top[1] in ("[", "{"):
        raise InputError(f"the file is not valid JSON: take out the line above it, {first[:40]!r}")
    if first.lower().startswith("@relation") or (first.startswith("%") and _declares_relation(source)):
        return read_arff(source)
    return (read_prose if texts else read_delimited)(source, spelling, wanted)


def _declares_relation(source: Source) -> bool:
    return any(line.lstrip().lower().startswith("@relation") for line in source.lines(10_000))


def _source(path: Path, scratch: Path) -> Source:
    if str(path) == "-" or not path.is_file():  # a pipe can be read only once
        path = _copy_of_pipe(path, scratch / "input")
    elif _AWKWARD.search(target := str(path.absolute())):
        path = scratch / f"input{_AWKWARD.sub('_', path.suffix)}"
        path.symlink_to(target)
    with path.open("rb") as file:
        return Source(path, file.read(2) == _GZIP_MAGIC, scratch)


def _in_utf8(source: Source, encoding: str | None) -> Source:
    if encoding is None:
        return source
    target = source.scratch / f"{source.path.name[:40]}.utf-8"
    with source.open(encoding) as text, target.open("w", encoding="utf-8") as copy:
        shutil.copyfileobj(text, copy)
    return Source(target, False, source.scratch)


def _copy_of_pipe(path: Path, target: Path) -> Path:
    with target.open("wb") as copy:
        if str(path) == "-":
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with path.open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
    return target
