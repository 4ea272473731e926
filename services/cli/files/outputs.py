"""The labelled rows as CSV, JSON Lines, GeoJSON or Parquet."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from d3cas.arrays import Floats, Ints

from ...common.tables import PointReader, Points
from ...common.tables.numbers import count_kinds, to_numbers
from ...common.tables.table import bytes_of
from .csv_output import csv_lines
from .json_text import JsonValues, enclose, objects
from .report import say

_ADDED_TYPES = {"cluster": pa.int64(), "score": pa.float32(), "campaign": pa.int64()}


@dataclass(frozen=True)
class Labelled:
    points: Points
    results: list[pa.Array]  # null where the row could not be used

    @classmethod
    def of_usable(cls, points: Points, labels: Ints, scores: Floats | None = None) -> "Labelled":
        """From the results of the usable rows."""
        results: list[np.ndarray] = [labels.astype(np.int64, copy=False)]
        if scores is not None:
            results.append(np.maximum(scores, np.finfo(np.float32).min).astype(np.float32))
        if not points.faults:
            return cls(points, list(map(pa.array, results)))
        places = pa.array(np.cumsum(points.usable) - 1, mask=~points.usable)
        return cls(points, [pa.array(values).take(places) for values in results])

    def added(self, missing: str) -> list[pa.StringArray]:
        return [values.cast(pa.string()).fill_null(missing) for values in self.results]


class Output:
    """Made before the clustering starts, so that a doubt about a column stops the command early."""

    def __init__(
        self, reader: PointReader, path: Path | None, added: tuple[str, ...] = ("cluster", "score")
    ) -> None:
        self._reader, self._width = reader, len(reader.table.own_names)
        self._added, suffix = added, path.suffix.lower() if path else ".csv"
        self._names = _output_names(reader.table.own_names, added, unique=suffix != ".csv")
        if suffix != ".csv":
            self._values = JsonValues(reader)
        writers = {".csv": self._csv, ".geojson": self._geojson, ".parquet": self._parquet}
        self.write: Callable[[Iterable[Labelled], BinaryIO], None] = writers.get(suffix, self._json_lines)

    def _csv(self, batches: Iterable[Labelled], file: BinaryIO) -> None:
        file.write(csv_lines([pa.array([name]) for name in self._names]))
        features = {column for column in self._reader.features if column < self._width}
        for batch in batches:
            numeric = {*range(self._width, len(self._names)), *(() if batch.points.faults else features)}
            file.write(csv_lines(batch.points.rows.columns[: self._width] + batch.added(""), numeric))

    def _objects(self, batch: Labelled) -> pa.StringArray:
        cells = batch.points.rows.columns[: self._width]
        values = [self._values.of(column, own) for column, own in enumerate(cells)]
        return objects(zip(self._names, values + batch.added("null"), strict=True))

    def _json_lines(self, batches: Iterable[Labelled], file: BinaryIO) -> None:
        for batch in batches:
            file.write(bytes_of(enclose("", [self._objects(batch)], "\n")))

    def _geojson(self, batches: Iterable[Labelled], file: BinaryIO) -> None:
        file.write(b'{"type":"FeatureCollection","features":[')
        for number, batch in enumerate(batches):
            lat, lon = batch.points.values.T
            place = (np.where(lon > 180, lon - 360, lon), lat)
            texts = (pa.array(degrees, mask=~batch.points.usable).cast(pa.string()) for degrees in place)
            geometry = enclose('"geometry":{"type":"Point","coordinates":[', texts, "]}")
            parts = [
                geometry.fill_null('"geometry":null'),
                enclose('"properties":', [self._objects(batch)], ""),
            ]
            features = bytes_of(enclose(',\n{"type":"Feature",', parts, "}"))
            file.write(features if number else features[1:])
        file.write(b"\n]}\n")

    def _parquet(self, batches: Iterable[Labelled], file: BinaryIO) -> None:
        from pyarrow.parquet import ParquetWriter

        first = next(self._reader.table.read()).typed
        types = self._types_of_text() if first is None else first.schema.types
        schema = pa.schema(zip(self._names, [*types, *map(_ADDED_TYPES.get, self._added)], strict=True))
        with ParquetWriter(file, schema, compression="zstd") as writer:
            for batch in batches:
                rows = batch.points.rows
                converted = (self._typed(at, rows.columns[at], kind) for at, kind in enumerate(types))
                columns = converted if rows.typed is None else rows.typed.columns
                writer.write_batch(pa.record_batch([*columns, *batch.results], schema=schema))

    def _types_of_text(self) -> list[pa.DataType]:
        """Numbers only where the whole column allows it, so that no text is lost; features always."""
        features = set(self._reader.features) - set(self._reader.vectors)
        types = dict.fromkeys(set(self._values.marks) - features, pa.int64())
        for rows in self._reader.table.read() if types else ():
            for column, kind in list(types.items()):
                numbers = self._values.numbers(column, rows.columns[column])
                too_long = pc.match_substring_regex(numbers, r"^-?[0-9]{19,}$").true_count
                if too_long or numbers.null_count > count_kinds(rows.columns[column])[1]:
                    del types[column]
                elif kind == pa.int64() and pc.match_substring_regex(numbers, "[.eE]").true_count:
                    types[column] = pa.float64()
        return [pa.float64() if at in features else types.get(at, pa.string()) for at in range(self._width)]

    def _typed(self, column: int, cells: pa.StringArray, kind: pa.DataType) -> pa.Array:
        if kind == pa.string():
            return pc.if_else(pc.equal(cells, ""), None, cells)
        if kind == pa.int64():
            return self._values.numbers(column, cells).cast(kind)
        numbers = to_numbers(cells, self._reader.marks.of(column))
        return pa.array(numbers, mask=np.isnan(numbers))


def _output_names(names: list[str], added: tuple[str, ...], unique: bool) -> list[str]:
    renamed: list[str] = []
    taken, seen = {*names, *added}, set(added)
    for name in names:
        new = name
        if name in (seen if unique else added):
            while new in taken:
                new = f"input_{new}"
            say(f"The file's own {name} column is written as {new}.")
        renamed.append(new)
        taken.add(new)
        seen.add(new)
    return [*renamed, *added]
