"""Arrays and DataFrames as Arrow messages of a limited size."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pyarrow as pa

from d3cas.errors import InputError

from ..common.decoding.columns import UNNAMED_ROW
from ..common.decoding.groups import DEFAULT_GROUP
from ..common.decoding.keys import spelt


class Part(NamedTuple):
    start: int
    rows: int
    data: bytes


def as_table(points: object) -> pa.Table:
    """Columns keep their names. Rows without names are read in order, like JSON arrays."""
    try:
        names = getattr(points, "columns", ())
        is_pandas = type(points).__module__.startswith("pandas")
        if isinstance(points, dict) or (is_pandas and any(isinstance(name, str) for name in names)):
            return _named(points)
        if isinstance(points, list | tuple) and points and all(isinstance(row, dict) for row in points):
            keys = dict.fromkeys(key for row in points for key in row)
            return _named({key: [row.get(key) for row in points] for key in keys})
        if _holds_texts(points):
            return pa.table(
                {UNNAMED_ROW: pa.array([text if isinstance(text, str) else None for text in points])}
            )
        if hasattr(points, "__arrow_c_stream__") and not is_pandas:
            return pa.table(points)
        return _unnamed(np.asarray(points))
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"points must be a DataFrame, rows of numbers or a list of texts: {error}") from None


def _holds_texts(values: Any) -> TypeGuard[Iterable[object]]:
    """A list or a column of them, some perhaps missing."""
    is_flat = isinstance(values, list | tuple) or len(getattr(values, "shape", ())) == 1
    return is_flat and any(isinstance(value, str) for value in values)


def _named(columns: Any) -> pa.Table:
    """From a dict of columns or a pandas DataFrame."""
    return pa.table([_column(values) for _, values in columns.items()], names=list(map(str, columns)))


def _column(values: Any) -> pa.Array | pa.ChunkedArray:
    """A column that Arrow has no type for, such as one of mixed types, goes as text."""
    if values is None or np.isscalar(values):  # Arrow would take a text for a column of its letters
        raise ValueError("a dict must hold whole columns, so put a single record in a list")
    try:
        return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
    except (pa.ArrowException, OverflowError):
        cells = values.to_numpy(object, na_value=None) if hasattr(values, "iloc") else values
        return pa.array(list(map(_as_text, cells)), pa.string())


def _as_text(cell: object) -> str | None:
    """As the services spell it, so that it names the same group or key as in a column of its own type."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None
    return spelt(cell) if isinstance(cell, bool | float) else str(cell)


def _unnamed(rows: np.ndarray) -> pa.Table:
    if rows.shape[:1] == (0,):
        return pa.table({})
    if rows.ndim != 2 or not rows.shape[1] or rows.dtype.kind in "cmM":
        raise ValueError(f"expected numbers of shape (points, features), not {rows.dtype} of {rows.shape}")
    numbers = rows if rows.dtype == np.float32 else rows.astype(np.float64, copy=False)
    return pa.table({UNNAMED_ROW: pa.FixedSizeListArray.from_arrays(numbers.ravel(), rows.shape[1])})


def parts(table: pa.Table, max_bytes: int, max_rows: int, group: str | None = None) -> Iterator[Part]:
    """Each names `group` as that of its rows that have none."""
    start, metadata = 0, {DEFAULT_GROUP: group} if group else None
    usual = max(1, min(max_rows, int(0.9 * max_bytes * len(table) / max(table.nbytes, 1))))
    while start < len(table):
        rows = min(usual, len(table) - start)
        while len(data := _stream(table.slice(start, rows), metadata)) > max_bytes and rows > 1:
            rows //= 2
        yield Part(start, rows, data)
        start += rows


def _plain(kind: pa.DataType) -> pa.DataType:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.large_string() if kind == pa.string_view() else kind


def _stream(table: pa.Table, metadata: dict[bytes, str] | None) -> bytes:
    # A slice of a categorical column would take all of its categories along, and one of views all its text.
    fields = [one.with_type(_plain(one.type)) for one in table.schema]
    plain = table.cast(pa.schema(fields)).combine_chunks().replace_schema_metadata(metadata)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, plain.schema) as writer:
        writer.write_table(plain)
    return bytes(sink.getvalue())
