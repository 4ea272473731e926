"""Rows to JSON messages, oldest first."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import duckdb
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from d3cas.errors import InputError

from ...common.tables import PointReader, Points
from ...common.tables.database import connect, literal
from ...common.tables.features import numeric_columns
from ...common.tables.numbers import plain_numbers
from ...common.tables.table import Cells
from .report import Faults
from .settings import ProduceSettings

# Columns: row, the index in the file; json, the message; key, its id or null; and time, if a field holds it.
Messages: TypeAlias = pa.RecordBatch

_JSON_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$"
_CODE = r"^(0[0-9]+|\+[0-9]{7,})$"  # a postcode or a telephone number, whose first character matters


class MessageMaker:
    """Makes an object of each row's cells, or an array of its features if only `dimensions` is set."""

    def __init__(self, reader: PointReader, settings: ProduceSettings) -> None:
        self._reader = reader
        self._as_arrays = bool(settings.dimensions and not settings.features)
        self._marks = {column: reader.decimal_mark(column) for column in numeric_columns(reader.table)}
        # A field is sent under the name that the user gave, which is the one that the services look for.
        self._keys = dict(enumerate(reader.table.names))
        self._id = reader.table.find(settings.id) if settings.id else None
        self._keys.update({reader.table.find(name): name for name in settings.carried})
        self._keys.update(zip(reader.features, settings.features or (), strict=False))
        if reader.time is not None and settings.time:
            self._keys[reader.time] = settings.time

    def messages(self, faults: Faults) -> Iterator[Messages]:
        """The usable rows in the file's order; the others are noted in `faults`."""
        for points in self._reader:
            faults.add(points.faults, points.start)
            columns = {"row": points.start + np.arange(len(points.rows)), "json": self._json(points)}
            columns["key"] = self._key(points)
            if points.times is not None:
                columns["time"] = points.times
            yield pa.record_batch(columns).filter(points.usable)

    def _key(self, points: Points) -> pa.StringArray:
        """An array of numbers has no other place for its id. An object needs none, and spreads evenly."""
        if self._id is None or not self._as_arrays:
            return pa.nulls(len(points.rows), pa.string())
        cells = points.rows.columns[self._id]
        if self._id in self._reader.table.json_columns:
            cells = pa.array([_unquoted(cell) for cell in cells.to_pylist()], pa.string())
        return pc.if_else(pc.equal(cells, ""), None, cells)

    def _json(self, points: Points) -> Cells:
        values = dict(zip(self._reader.features, points.values.T, strict=True))
        if self._reader.time is not None and points.times is not None:
            values[self._reader.time] = points.times
        known = {column: pa.array(numbers).cast(pa.string()) for column, numbers in values.items()}
        if self._as_arrays:
            return _enclose("[", known.values(), "]")
        members = []
        for column, key in self._keys.items():
            value = known[column] if column in known else self._value(column, points.rows.columns[column])
            members.append(pc.binary_join_element_wise(_string(key), value, ":"))
        return _enclose("{", members, "}")

    def _value(self, column: int, cells: Cells) -> Cells:
        value = cells if column in self._reader.table.json_columns else _strings(cells)
        if column in self._marks:
            value = pc.coalesce(_numbers(plain_numbers(cells, self._marks[column])), value)
        return pc.if_else(pc.equal(cells, ""), "null", value)


def oldest_first(batches: Iterable[Messages]) -> Iterator[Messages]:
    """Sort by time, on disk if need be. Rows with the same time keep their order."""
    try:
        with TemporaryDirectory(prefix="d3cas-") as scratch, connect(Path(scratch)) as database:
            database.execute(f"ATTACH {literal(f'{scratch}/messages')} AS disk")
            database.execute(
                'CREATE TABLE disk.messages ("row" BIGINT, json VARCHAR, key VARCHAR, time DOUBLE)'
            )
            for batch in batches:
                database.from_arrow(batch).insert_into("disk.messages")
            yield from database.sql('FROM disk.messages ORDER BY time, "row"').to_arrow_reader(10_000)
    except (duckdb.Error, OSError) as error:
        raise InputError(f"cannot sort the rows by time: {str(error).splitlines()[0]}") from None


def _numbers(plain: pa.StringArray) -> pa.StringArray:
    """Keep a number's own digits where JSON allows them: a long id would not survive a float."""
    plain = pc.if_else(pc.match_substring_regex(plain, _CODE), None, plain)
    respelt = plain.cast(pa.float64()).cast(pa.string())
    numbers = pc.if_else(pc.match_substring_regex(plain, _JSON_NUMBER), plain, respelt)
    return pc.if_else(pc.ends_with(respelt, "inf"), None, numbers)


def _strings(cells: Cells) -> Cells:
    if pc.match_substring_regex(cells, r'["\\\x00-\x1f]').true_count:
        return pa.array(map(_string, cells.to_pylist()), pa.string())
    return pc.binary_join_element_wise('"', cells, '"', "")


def _string(text: str) -> str:
    return msgspec.json.encode(text).decode()


def _unquoted(value: str) -> str:
    return msgspec.json.decode(value, type=str) if value.startswith('"') else value


def _enclose(opening: str, parts: Iterable[Cells], closing: str) -> Cells:
    return pc.binary_join_element_wise(opening, pc.binary_join_element_wise(*parts, ","), closing, "")
