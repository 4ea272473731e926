"""One point a record: a flat JSON object, a JSON array of numbers, or the cells of a CSV line."""

import csv
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec.structs import astuple

from d3cas.arrays import Floats, Ints
from d3cas.errors import InputError

from ..layout import Layout
from .batch import Batch, Objects, Rejection, objects
from .groups import MAX_GROUP, as_groups
from .stamps import read_times

Value = TypeVar("Value")
Read = TypeVar("Read")
Row = msgspec.Struct

_GROUP = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_GROUP)] | int | float | bool | None
_UNREADABLE = (ValueError, TypeError, RecursionError, msgspec.MsgspecError, csv.Error)


class RecordReader:
    """Reads records into rows of `layout.width` values, and lists of rows into arrays."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._timed = layout.timed_by is not None
        self._widths = {layout.width} if layout.needs_time else {layout.width, layout.dimensions}
        columns: list[Any] = [(f"v{column}", float) for column in range(layout.dimensions)]
        if layout.width > layout.dimensions:
            columns.append(("time", float | str) if layout.needs_time else ("time", Any, None))
        self._row = msgspec.defstruct("Row", columns, gc=False, array_like=True, forbid_unknown_fields=True)
        self.json_array: Callable[[bytes], Row] = msgspec.json.Decoder(self._row, strict=False).decode
        if layout.is_flat:
            self._flat_object = _flat_object_reader(columns, layout)

    def read_objects(self, values: Sequence[bytes], indices: Ints) -> Batch:
        """The quick way, for a flat layout; objects.py reads the rest."""
        rows, source, rejected = read_all(self._flat_object, values, indices, self._layout)
        return self._to_batch(rows, source, rejected, _take_groups(rows) if self._layout.group_by else None)

    def plain_csv_line(self, line: bytes) -> Row:
        """The quick way: most lines of numbers are the inside of a JSON array. `csv_line` reads the rest."""
        if len(bytes.splitlines(line)) != 1:
            raise InputError("a CSV message must be one line")
        return self.json_array(b"[%b]" % line)

    def csv_line(self, line: bytes) -> Row:
        text = line.decode().removeprefix("\ufeff").strip()
        if "\n" in text or "\r" in text:
            raise InputError("a CSV message must be one line")
        return self.cells(next(csv.reader([text], strict=True, skipinitialspace=True)))

    def cells(self, cells: Sequence[str]) -> Row:
        if len(cells) not in self._widths:
            raise InputError(f"found {len(cells)} value{'' if len(cells) == 1 else 's'}")
        dimensions = self._layout.dimensions
        return self._row(*map(to_number, cells[:dimensions]), *cells[dimensions:])

    def read(self, read_one: Callable[[Value], Row], values: Sequence[Value], indices: Ints) -> Batch:
        """Read values of one format, rejecting those that `read_one` cannot read."""
        return self._to_batch(*read_all(read_one, values, indices, self._layout))

    def _to_batch(
        self, rows: list[Row], source: Ints, rejected: list[Rejection], groups: Objects | None = None
    ) -> Batch:
        dimensions, width = self._layout.dimensions, self._layout.width
        if self._layout.time_column is None:
            return Batch(_to_array(rows, width), None, source, rejected, groups=groups)
        flat = list(chain.from_iterable(map(astuple, rows)))
        if groups is not None:
            del flat[width :: width + 1]
        stamps = flat[self._layout.time_column :: width]
        if width > dimensions:
            del flat[dimensions::width]
        times, faults = read_times(stamps, self._layout.date_order) if self._timed else (None, {})
        points = np.fromiter(flat, np.float64, len(flat))
        return Batch(points.reshape(-1, dimensions), times, source, rejected, groups=groups).without(faults)


def read_all(
    read_one: Callable[[Value], Read], values: Sequence[Value], indices: Ints, layout: Layout
) -> tuple[list[Read], Ints, list[Rejection]]:
    """What could be read, the indices of its messages, and the rejections of the others."""
    rows: list[Read] = []
    failures: dict[int, str] = {}
    remaining = iter(values)
    while len(rows) + len(failures) < len(values):
        try:
            # No Python runs for a good value. On a bad one, the rows before it stay in the list
            # and the iterator stands just past it.
            rows.extend(map(read_one, remaining))
        except _UNREADABLE as error:
            cause = "nested too deeply" if isinstance(error, RecursionError) else str(error)[:200]
            reason = f"{cause}; expected {layout.describe()}"
            failures[len(rows) + len(failures)] = sys.intern(reason)  # reasons repeat
    rejected = [Rejection(int(indices[at]), reason) for at, reason in failures.items()]
    return rows, np.delete(indices, list(failures)) if failures else indices, rejected


def _to_array(rows: list[Row], width: int) -> Floats:
    """Rows of floats all pack to one size in MessagePack, which is far quicker than visiting each value."""
    if not rows:
        return np.empty((0, width))
    size, places = _packing(type(rows[0]), width)
    packed = np.frombuffer(msgspec.msgpack.encode(rows), np.uint8)[-size * len(rows) :]
    at_each_byte = np.ndarray((len(rows), size - 7), ">f8", packed, strides=(size, 1))
    return at_each_byte[:, places].astype(np.float64, order="C")


def _take_groups(rows: list[Any]) -> Objects:
    """Takes them out of the rows, which then pack to one size."""
    names = [row.group for row in rows]
    for row in rows:
        row.group = None
    try:
        "".join(names)  # the quickest proof that all are texts, whose lengths the decoder has checked
    except TypeError:
        return as_groups(names)
    return objects(names)


@lru_cache
def _packing(kind: type[Row], width: int) -> tuple[int, Ints]:
    """A packed row's size, and where each of its floats begins."""
    zeros, twos = (msgspec.msgpack.encode(kind(*[value] * width)) for value in (0.0, 2.0))
    # The two differ in a float's first byte alone.
    return len(zeros), np.flatnonzero(np.frombuffer(zeros, np.uint8) != np.frombuffer(twos, np.uint8))


def _flat_object_reader(columns: list[Any], layout: Layout) -> Callable[[bytes], Row]:
    keys = {column[0]: name for column, name in zip(columns, layout.names or (), strict=True)}
    if layout.group_by:
        columns, keys = [*columns, ("group", _GROUP, None)], keys | {"group": layout.group_by}
    record = msgspec.defstruct("Record", columns, gc=False, rename=keys)
    return msgspec.json.Decoder(record, strict=False).decode


def to_number(cell: str) -> float:
    try:
        if "_" not in cell:  # Python alone reads 1_0 as ten
            return float(cell)
    except ValueError:
        pass
    raise InputError(f"{cell[:40]!r} is not a number")
