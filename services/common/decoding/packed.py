"""Reading many points a message, as Arrow IPC."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter

import numpy as np
import pyarrow as pa

from d3cas.errors import InputError

from ..conditions import Condition
from ..layout import Layout
from .arrow_size import check_size
from .batch import Batch
from .columns import UNNAMED_ROW, column, read_points, read_unnamed, to_floats, to_times, to_values
from .groups import default_group, groups_of_table
from .keys import keys_of_table
from .named import CARRIER
from .selection import select
from .texts import read_texts

_STREAM_START = b"\xff\xff\xff\xff"
_STREAM_END = b"\xff\xff\xff\xff\0\0\0\0"
_FILE_MARK = b"ARROW1"
_PORTION_BYTES = 8 << 20


def is_arrow(value: bytes, layout: Layout) -> bool:
    if not value.startswith((_STREAM_START, _FILE_MARK)):
        return False
    # A float64 such as 0.9999999999999999 begins as a stream does, so among those the end must fit too.
    return layout.raw != "float64" or value.endswith((_STREAM_END, _FILE_MARK))


def portions(values: Sequence[bytes | None]) -> Iterator[slice]:
    """Runs of messages to decode together: many small compressed ones could open to any size."""
    start = size = 0
    starts = (_STREAM_START, _FILE_MARK)
    if not {mark[0] for mark in starts}.isdisjoint(map(itemgetter(0), filter(None, values))):
        for index, value in enumerate(values):
            if size > _PORTION_BYTES:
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


def checked_arrow(value: bytes) -> pa.Table:
    """For a message that is not yet known to be sound, or within the limits."""
    check_size(value, is_file=value.startswith(_FILE_MARK))
    table = open_arrow(value)
    table.validate(full=True)
    return table


def read_arrow(value: bytes, layout: Layout, index: int) -> Batch:
    """The rows of an Arrow IPC stream or file. A null becomes NaN."""
    try:
        table = checked_arrow(value)
        if group := default_group(table, layout):
            layout = replace(layout, needs_group=False)
        return _read_table(table, layout, index).in_group(group)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"unreadable Arrow message: {str(error)[:200]}") from None


def _read_table(table: pa.Table, layout: Layout, index: int) -> Batch:
    texts = read_texts(table, layout.text) if layout.text else None
    if layout.has_points and table.column_names == [UNNAMED_ROW]:
        points, times = read_unnamed(table.column(0), layout)
        return Batch(np.ascontiguousarray(points), times, np.full(len(points), index), [])
    others = {layout.time, CARRIER, *layout.carried, *layout.selecting, *layout.grouping}
    points = read_points(table, layout, others) if layout.has_points else np.empty((len(table), 0))
    times = to_times(column(table, layout.timed_by), layout.date_order) if layout.timed_by else None
    weights = None if layout.weight is None else to_floats(column(table, layout.weight)).astype(float)
    keys = keys_of_table(table, layout.count_by) if layout.count_by else None
    batch = Batch(points, times, np.full(len(points), index), [], weights=weights, texts=texts, keys=keys)
    batch = replace(batch, groups=groups_of_table(table, layout))
    met = table.schema.metadata or {}
    unmet = [condition for condition in layout.where if met_mark(condition) not in met]
    if not unmet:
        return batch
    wanted, faults = select(
        unmet, lambda name: to_values(column(table, name)), len(points), layout.date_order
    )
    if faults:
        raise InputError(f"--where cannot judge the Arrow column {next(iter(faults.values()))}")
    return batch.only(wanted)


def met_mark(condition: Condition) -> bytes:
    """In a schema's metadata, it says that all the rows meet this condition."""
    return f"d3cas:where {condition}".encode()
