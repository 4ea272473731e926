"""Many points a message, as Arrow IPC."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import repeat

import msgspec
import numpy as np
import pyarrow as pa

from d3cas.arrays import Floats, Points
from d3cas.errors import InputError

from ..times import DateOrder, epoch_seconds
from .arrow_size import MAX_ARROW_BYTES, check_size
from .layout import Layout
from .named import CARRIER, Named
from .stamps import read_times

_STREAM_START = b"\xff\xff\xff\xff"
_STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"
_FILE_MARK = b"ARROW1"
_LISTS = (pa.FixedSizeListType, pa.ListType, pa.LargeListType)


def is_arrow(value: bytes, layout: Layout) -> bool:
    if not value.startswith((_STREAM_START, _FILE_MARK)):
        return False
    # A float64 such as 0.9999999999999999 begins as a stream does, so among those the end must fit too.
    return layout.raw != "float64" or value.endswith((_STREAM_END, _FILE_MARK))


def portions(values: Sequence[bytes | None]) -> Iterator[slice]:
    """Runs of messages to decode together: many small compressed ones could open to any size."""
    start = size = 0
    starts = (_STREAM_START, _FILE_MARK)
    if any(map(bytes.startswith, filter(None, values), repeat(starts))):
        for index, value in enumerate(values):
            if size > MAX_ARROW_BYTES:
                yield slice(start, index)
                start, size = index, 0
            if value and value.startswith(starts):
                with suppress(InputError, pa.ArrowException, OSError, UnicodeError):  # it will be rejected
                    size += check_size(value, is_file=value.startswith(_FILE_MARK))
    yield slice(start, len(values))


def open_arrow(value: bytes) -> pa.Table:
    source = pa.BufferReader(value)
    opened = pa.ipc.open_file(source) if value.startswith(_FILE_MARK) else pa.ipc.open_stream(source)
    table = opened.read_all()
    if not value.startswith(_FILE_MARK) and source.tell() < len(value):
        raise InputError("the message goes on after its Arrow stream ends")
    return table


def read_arrow(value: bytes, layout: Layout) -> tuple[Points, Floats | None]:
    """Return the points and times of an Arrow IPC stream or file. A null becomes NaN."""
    try:
        check_size(value, is_file=value.startswith(_FILE_MARK))
        table = open_arrow(value)
        table.validate(full=True)
        points = _points(table, layout)
        return points, None if layout.time is None else _times(_column(table, layout.time), layout.date_order)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"unreadable Arrow message: {str(error)[:200]}") from None


def encode_packed(
    points: Points, times: Floats | None, layout: Layout, max_bytes: int, named: Sequence[Named] = ()
) -> Iterator[bytes]:
    """Yield the points as Arrow IPC streams of at most `max_bytes` each (but at least one point)."""
    if not len(points):
        return
    rows = _record_batch(points, times, layout)
    row_bytes = points.itemsize * layout.dimensions + 8 * (times is not None)
    if any(named):
        texts = list(map(msgspec.json.encode, named))
        rows = rows.append_column(CARRIER, pa.array(texts, pa.string()))
        row_bytes += 4 + max(map(len, texts))
    # Each column's data is padded to a multiple of eight bytes.
    overhead = len(_stream(rows.slice(0, 1))) + 8 * rows.num_columns
    step = max(1, (max_bytes - overhead) // row_bytes)
    for start in range(0, len(points), step):
        yield _stream(rows.slice(start, step))


def _record_batch(points: Points, times: Floats | None, layout: Layout) -> pa.RecordBatch:
    if layout.fields:
        columns = dict(zip(layout.fields, np.ascontiguousarray(points.T), strict=True))
    else:
        name = "d3cas:point" if "point" in (layout.time, *layout.carried) else "point"
        columns = {name: pa.FixedSizeListArray.from_arrays(points.ravel(), layout.dimensions)}
    if layout.time is not None and times is not None:
        columns.setdefault(layout.time, times)
    return pa.record_batch(columns)


def _stream(rows: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_batch(rows)
    return bytes(sink.getvalue())


def _column(table: pa.Table, name: str) -> pa.ChunkedArray:
    if len(table.schema.get_all_field_indices(name)) != 1:
        found = ", ".join(table.column_names)[:200]
        raise InputError(f"expected one Arrow column named {name!r}; found {found}")
    return table.column(name)


def _points(table: pa.Table, layout: Layout) -> Floats:
    others = {layout.time, CARRIER, *layout.carried}
    if layout.fields:
        columns = [_column(table, name) for name in layout.fields]
    else:
        columns = [table.column(at) for at, name in enumerate(table.column_names) if name not in others]
    if not layout.fields and len(columns) == 1 and isinstance(columns[0].type, _LISTS):
        return _vectors(columns[0].combine_chunks(), layout.dimensions)
    if len(columns) != layout.dimensions:
        raise InputError(f"found {len(columns)} Arrow columns; expected {layout.describe()}")
    return np.column_stack([_floats(column) for column in columns])


def _vectors(lists: pa.Array, dimensions: int) -> Floats:
    """A list of another length, or a null, becomes a row of NaN, to be rejected alone."""
    fits = _floats(lists.value_lengths()) == dimensions
    if fits.all():
        return _floats(lists.flatten()).reshape(-1, dimensions)
    if 2 * fits.sum() < len(lists):  # also keeps empty lists from costing a row of memory each
        raise InputError(f"most of the Arrow lists do not hold {dimensions} numbers")
    points = np.full((len(lists), dimensions), np.nan)
    points[fits] = _floats(lists.filter(fits).flatten()).reshape(-1, dimensions)
    return points


def _floats(column: pa.Array | pa.ChunkedArray) -> Floats:
    kind = column.type
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)):
        raise InputError(f"an Arrow column of {kind} does not hold numbers")
    if kind != pa.float32():
        column = column.cast(pa.float64(), safe=False)
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _times(column: pa.ChunkedArray, order: DateOrder | None) -> Floats:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[column.type.unit]
        return _floats(column.cast(pa.int64())) / per_second
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return read_times([text or "" for text in column.to_pylist()], order)[0]
    return epoch_seconds(_floats(column).astype(np.float64))
