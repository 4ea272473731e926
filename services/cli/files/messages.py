"""Rows to JSON messages, oldest first."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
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
from ...common.tables.table import Cells
from .json_text import JsonValues, enclose, objects, strings
from .report import Faults
from .settings import ProduceSettings

# Columns: row, the index in the file; json, the message; key, its id or null; and time, if a field holds it.
Messages: TypeAlias = pa.RecordBatch


class MessageMaker:
    """Makes an object of each row's cells, or an array of its features if only `dimensions` is set."""

    def __init__(self, reader: PointReader, settings: ProduceSettings) -> None:
        self._reader = reader
        self._as_arrays = bool(settings.dimensions and not settings.features)
        if self._as_arrays and (settings.weight or settings.group_by):
            flag = "--weight" if settings.weight else "--group-by"
            raise InputError(f"an array of numbers has no place for {flag}: name the features with --fields")
        self._values = JsonValues(reader)
        # A field is sent under the name that the user gave, which is the one that the services look for.
        self._keys = dict(enumerate(reader.table.names))
        self._text = reader.table.find(settings.text) if settings.text else None
        self._id = reader.table.find(settings.id) if settings.id else None
        named = [
            *settings.carried,
            *filter(None, [settings.weight, settings.text, settings.group_by]),
            *(one.field for one in settings.where or ()),
        ]
        self._keys.update({reader.table.find(name): name for name in named})
        self._keys.update(zip(reader.features, settings.features or (), strict=False))
        if reader.time is not None and settings.time:
            self._keys[reader.time] = settings.time

    def messages(self, batches: Iterable[Points], faults: Faults) -> Iterator[Messages]:
        """The usable rows in the file's order; the others are noted in `faults`."""
        for points in batches:
            if self._text is not None:
                points = self._with_empty_texts_marked(points, self._text)
            faults.add(points.faults_in_table)
            columns = {"row": points.indices, "json": self._json(points)}
            columns["key"] = self._key(points)
            if points.times is not None:
                columns["time"] = points.times
            yield pa.record_batch(columns).filter(points.usable)

    def _with_empty_texts_marked(self, points: Points, column: int) -> Points:
        empty = pc.indices_nonzero(pc.equal(points.rows.columns[column], "")).to_pylist()
        return replace(points, faults=dict.fromkeys(empty, f"{self._keys[column]} is empty") | points.faults)

    def _key(self, points: Points) -> pa.StringArray:
        """An array of numbers has no other place for its id. An object needs none, and spreads evenly."""
        if self._id is None or not self._as_arrays:
            return pa.nulls(len(points.rows), pa.string())
        cells = points.rows.columns[self._id]
        if self._id in self._reader.table.json_columns:
            cells = pa.array([_unquoted(cell) for cell in cells.to_pylist()], pa.string())
        return pc.if_else(pc.equal(cells, ""), None, cells)

    def _json(self, points: Points) -> Cells:
        reader = self._reader
        numbers = iter([pa.array(values).cast(pa.string()) for values in points.values.T])
        if self._as_arrays:
            times = [] if points.times is None else [pa.array(points.times).cast(pa.string())]
            return enclose("[", [*numbers, *times], "]")
        known = {
            at: enclose("[", islice(numbers, reader.vectors[at]), "]")
            if at in reader.vectors
            else next(numbers)
            for at in reader.features
        }
        if reader.time is not None:
            known[reader.time] = pa.array(points.times).cast(pa.string())
        if reader.group is not None and points.groups is not None:  # as text, so that 1.10 is not 1.1
            known[reader.group] = strings(pa.array(np.where(points.usable, points.groups, ""), pa.string()))
        cells = points.rows.columns
        return objects(
            (key, known[at] if at in known else self._values.of(at, cells[at]))
            for at, key in self._keys.items()
        )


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


def _unquoted(value: str) -> str:
    return msgspec.json.decode(value, type=str) if value.startswith('"') else value
