"""Writing what packed.py reads: rows as Arrow IPC streams that each fit in a message."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from d3cas.arrays import Floats, Points

from ..layout import Layout
from .batch import Objects
from .columns import POINT
from .named import CARRIER, Named
from .packed import met_mark


def encode_packed(
    points: Points,
    times: Floats | None,
    layout: Layout,
    max_bytes: int,
    named: Sequence[Named] = (),
    weights: Floats | None = None,
    texts: Objects | None = None,
    groups: Objects | None = None,
) -> Iterator[bytes]:
    """Yield the points or texts as Arrow IPC streams of at most `max_bytes` each (but at least one row).

    The points must meet the layout's conditions: a worker does not test those again.
    """
    if not len(points):
        return
    rows = _record_batch(points, times, weights, texts, layout)
    row_bytes = points.itemsize * points.shape[1] + 8 * (times is not None) + 8 * (weights is not None)
    if groups is not None:
        rows = rows.append_column(layout.group_by, pa.array(groups, pa.string()))
    if any(named):
        rows = rows.append_column(CARRIER, pa.array(list(map(msgspec.json.encode, named)), pa.string()))
    lengths = (4 + pc.binary_length(one).to_numpy() for one in rows.columns if one.type == pa.string())
    ends = np.cumsum(sum(lengths, np.full(len(points), row_bytes)))
    # Each column's data is padded to a multiple of eight bytes.
    room = max_bytes - (len(_stream(rows.slice(0, 1))) - ends[0]) - 16 * rows.num_columns
    start = 0
    while start < len(points):
        end = max(start + 1, int(np.searchsorted(ends, room + (ends[start - 1] if start else 0), "right")))
        yield _stream(rows.slice(start, end - start))
        start = end


def _record_batch(
    points: Points, times: Floats | None, weights: Floats | None, texts: Objects | None, layout: Layout
) -> pa.RecordBatch:
    if layout.text:
        columns = {layout.text: pa.array(texts, pa.string())}
    elif layout.only_counts:  # the keys follow, among the named fields
        columns = {POINT: pa.nulls(len(points))}
    elif layout.fields and not layout.has_vector:
        columns = dict(zip(layout.fields, map(_wrapped, points.T), strict=True))
    else:
        taken = (layout.time, *layout.carried, *layout.selecting, *layout.grouping)
        name = POINT if layout.fields or "point" in taken else "point"
        columns = {name: pa.FixedSizeListArray.from_arrays(_wrapped(points.ravel()), layout.dimensions)}
    if layout.time is not None and times is not None:
        columns.setdefault(layout.time, _wrapped(times))
    if layout.weight is not None and weights is not None:
        columns.setdefault(layout.weight, _wrapped(weights))
    marks = dict.fromkeys(map(met_mark, layout.where), b"") or None
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns), metadata=marks)


def _wrapped(values: Points) -> pa.Array:
    """As `pa.array`, which would import pandas."""
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, data])


def _stream(rows: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_batch(rows)
    return bytes(sink.getvalue())
