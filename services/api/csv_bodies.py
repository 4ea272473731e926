"""A CSV body as a batch, by the reader of files."""

import csv
import io
from email.message import Message
from itertools import islice
from typing import get_args

import numpy as np
from fastapi import HTTPException

from d3cas.errors import InputError

from ..common.decoding import Batch, Layout, Rejection
from ..common.decoding.keys import as_keys
from ..common.decoding.named import Named, from_values
from ..common.tables import PointReader, Rows, Spelling, Table
from ..common.tables.delimited import SAMPLE_LINES, find_dialect
from ..common.tables.header import Header
from ..common.tables.in_memory import lines_of, records_of_text, regular_rows, rows_of_records
from ..common.tables.nested import with_paths
from ..common.tables.numbers import AmbiguousCommaError, kind_of
from ..common.tables.table import DecimalMark, column_name, fold
from .limits import MAX_COLUMNS, MAX_ROWS, MAX_VALUES

_SAMPLE_CHARACTERS = 1 << 18


def read_csv(body: bytes, content_type: str, layout: Layout) -> Batch:
    spelling = _spelling(content_type, layout)
    try:
        table = _table(body.lstrip(b"\r\n"), spelling, layout)
        batch = _batch(table, spelling, layout)
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"the body is not JSON, JSON Lines or CSV in UTF-8: {error}") from None
    except AmbiguousCommaError as error:
        raise InputError(f"{error.doubt}: send Content-Type: text/csv; decimal=comma, or point") from None
    if batch.rejected and not len(batch.points) and not table.has_header:
        raise InputError(f"the body holds no point as JSON, JSON Lines or CSV: {batch.rejected[0].reason}")
    return batch


def check_size(count: int, limit: int, noun: str) -> None:
    if count > limit:
        raise HTTPException(413, f"a body may have up to {limit:,} {noun}: send it in parts")


def _spelling(content_type: str, layout: Layout) -> Spelling:
    headers = Message()
    headers["content-type"] = content_type
    told = headers.get_param("decimal")
    decimal = next((mark for mark in get_args(DecimalMark) if mark == told), None)
    return Spelling(decimal=decimal, date_order=layout.date_order, time_unit="epoch")


def _table(text: bytes, spelling: Spelling, layout: Layout) -> Table:
    start = io.StringIO(lines_of(text).read(_SAMPLE_CHARACTERS))
    separator, header = find_dialect(islice(start, SAMPLE_LINES), spelling, layout.fields or ())
    check_size(text.count(separator.encode()), MAX_VALUES, "values")
    check_size(len(header.names), MAX_COLUMNS, "columns")
    if not _is_header(header, layout):
        fits = not layout.needs_time and len(header.names) == layout.dimensions
        names = [column_name(at) for at in range(layout.dimensions if fits else layout.width)]
        if not layout.has_vector and layout.names:
            names = list(layout.names[: len(names)])
        header = Header(names, False, header.rows_to_skip - header.is_written, header.title_rows)
    rows = _rows(text, separator, header.rows_to_skip, len(header.names))
    return Table(header.names, lambda: iter([rows]), has_header=header.is_written)


def _rows(text: bytes, separator: str, skip: int, width: int) -> Rows:
    def admit(count: int) -> None:
        check_size(count, MAX_ROWS, "points")
        check_size(count * width, MAX_VALUES, "values")  # short rows are padded

    if rows := regular_rows(text, separator, skip, width):
        admit(len(rows))
        return rows
    records = records_of_text(text, separator, skip, MAX_ROWS + 1)
    admit(len(records))
    return rows_of_records(records, width)


def _is_header(header: Header, layout: Layout) -> bool:
    """A first row with a number in it, and without the features' names, is a point with a bad cell."""
    names_features = bool(layout.fields) and set(map(fold, layout.fields or ())) <= set(
        map(fold, header.names)
    )
    return header.is_written and (names_features or "number" not in map(kind_of, header.names))


def _batch(table: Table, spelling: Spelling, layout: Layout) -> Batch:
    table = with_paths(table, [*(layout.fields or ()), *_other_fields(layout)])
    features, time = _columns(table, layout)
    weight = table.find(layout.weight) if layout.weight else None
    if not len(table.sample[0]):
        return Batch.empty(layout)
    group = _group_column(table, layout)
    reader = PointReader(
        table, features, time, layout.metric, spelling, weight, layout.where, group, layout.needs_group
    )
    if reader.dimensions != layout.dimensions:
        raise InputError(f"the CSV has {reader.dimensions} features; expected {layout.describe()}")
    (points,) = reader
    groups = np.full(len(points.rows), None) if points.groups is None else points.groups
    own = {fold(name): column for column, name in enumerate(table.names)}
    carried = {name: table.sample[own[fold(name)]] for name in layout.carried if fold(name) in own}

    keys = as_keys(carried[layout.count_by].to_pylist()) if layout.count_by in carried else None

    def read_named(row: int, _: list[int]) -> list[Named]:
        return [from_values({name: cells[row].as_py() for name, cells in carried.items()}, layout.carried)]

    return Batch(
        points.of_usable(points.values),
        None if points.times is None else points.of_usable(points.times),
        points.indices[points.usable],
        [Rejection(row, reason) for row, reason in sorted(points.faults_in_table.items())],
        read_named=read_named if layout.carried else None,
        weights=None if points.weights is None else points.of_usable(points.weights),
        passed_over=points.end - len(points.rows),
        keys=None if keys is None else keys[points.indices[points.usable]],
        groups=points.of_usable(groups) if layout.group_by else None,
    )


def _other_fields(layout: Layout) -> list[str]:
    return [*filter(None, [layout.time]), *layout.carried, *layout.selecting, *layout.grouping]


def _group_column(table: Table, layout: Layout) -> int | None:
    if not layout.group_by:
        return None
    if not layout.needs_group and fold(layout.group_by) not in map(fold, table.names):
        return None
    if not table.has_header:
        raise InputError(f"--group-by needs a CSV body with a header that names {layout.group_by!r}")
    return table.find(layout.group_by)


def _columns(table: Table, layout: Layout) -> tuple[list[int], int | None]:
    """The columns of the features and of the time."""
    if not table.has_header:
        return list(range(layout.dimensions)), layout.time_column if layout.needs_time else None
    time = table.find(layout.timed_by) if layout.timed_by else None
    if layout.fields:
        return list(map(table.find, layout.fields)), time
    taken = set(map(fold, _other_fields(layout))) if len(table.own_names) > layout.dimensions else set()
    return [column for column, name in enumerate(table.own_names) if fold(name) not in taken], time
