"""The columns of an Arrow message, as numbers and times."""

from collections.abc import Collection
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from d3cas.arrays import Floats
from d3cas.errors import InputError

from ..conditions import NUMBER
from ..layout import Layout
from ..times import DateOrder, epoch_seconds
from .paths import splits
from .stamps import read_times

POINT = "d3cas:point"  # whole points, whichever fields they came from
UNNAMED_ROW = "d3cas:row"  # as a table's only column: what a JSON array would hold

_LISTS = (pa.FixedSizeListType, pa.ListType, pa.LargeListType)
_TEXTS = (pa.string(), pa.large_string(), pa.string_view())


def find_column(table: pa.Table, name: str) -> Any:
    """By its name, or by a path through structs. None if there is none."""
    if name in table.column_names:
        return table.column(table.column_names.index(name))
    for key, below in splits(name):
        if key in table.column_names and pa.types.is_struct((outer := find_column(table, key)).type):
            inner = pa.table(outer.flatten(), names=[field.name for field in outer.type])
            if (found := find_column(inner, below)) is not None:
                return found
    return None


def column(table: pa.Table, name: str) -> pa.ChunkedArray:
    if (found := find_column(table, name)) is None or table.column_names.count(name) > 1:
        near = [one for one in table.column_names if one != name and one.lower() == name.lower()]
        others = f"{near[0]!r}: letter case matters" if near else ", ".join(table.column_names)[:200]
        raise InputError(f"expected one Arrow column named {name!r}; found {others}")
    return found


def read_points(table: pa.Table, layout: Layout, others: Collection[str | None]) -> Floats:
    """Without --fields, the features are all the columns but `others`."""
    if layout.has_vector and POINT in table.column_names:
        columns = [column(table, POINT)]
    elif layout.fields:
        columns = [column(table, name) for name in layout.fields]
    else:
        columns = [table.column(at) for at, name in enumerate(table.column_names) if name not in others]
    lists = [one for one in columns if isinstance(one.type, _LISTS)]
    length = layout.dimensions - len(columns) + 1
    if len(lists) == 1 and length > 0:
        blocks = [
            _vectors(one.combine_chunks(), length) if one is lists[0] else to_floats(one) for one in columns
        ]
        return blocks[0] if len(blocks) == 1 else np.column_stack(blocks)
    if len(columns) != layout.dimensions:
        raise InputError(f"found {len(columns)} Arrow columns; expected {layout.describe()}")
    return np.column_stack([to_floats(one) for one in columns])


def read_unnamed(rows: pa.ChunkedArray, layout: Layout) -> tuple[Floats, Floats | None]:
    """The points and the times. In a prediction, the rows may leave the time out."""
    if layout.needs_names:
        raise InputError(layout.no_names)
    widths = (layout.width,) if layout.needs_time else (layout.width, layout.dimensions)
    if (width := getattr(rows.type, "list_size", None)) not in widths:
        raise InputError(
            f"the rows hold {width or 'no fixed count of'} numbers; expected {layout.describe()}"
        )
    values = _vectors(rows.combine_chunks(), rows.type.list_size)
    if not layout.needs_time or layout.time_column is None:
        return values[:, : layout.dimensions], None
    if values.dtype == np.float32:
        raise InputError("float32 is too coarse for a time: send float64")
    return values[:, : layout.dimensions], epoch_seconds(values[:, layout.time_column])


def _vectors(lists: pa.Array, dimensions: int) -> Floats:
    """A list of another length, or a null, becomes a row of NaN, to be rejected alone."""
    all_fit = getattr(lists.type, "list_size", None) == dimensions and not lists.null_count
    if all_fit or (fits := to_floats(lists.value_lengths()) == dimensions).all():
        return to_floats(lists.flatten()).reshape(-1, dimensions)
    if 2 * fits.sum() < len(lists):  # also keeps empty lists from costing a row of memory each
        raise InputError(f"most of the Arrow lists do not hold {dimensions} numbers")
    points = np.full((len(lists), dimensions), np.nan)
    points[fits] = to_floats(lists.filter(fits).flatten()).reshape(-1, dimensions)
    return points


def to_floats(values: pa.Array | pa.ChunkedArray) -> Floats:
    kind = values.type
    if kind in _TEXTS[:2]:
        values = pc.utf8_trim_whitespace(values)
        values = pc.if_else(pc.match_substring_regex(values, f"^{NUMBER}$"), values, None)
    elif not (pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)):
        raise InputError(f"an Arrow column of {kind} does not hold numbers")
    if kind != pa.float32():
        values = values.cast(pa.float64(), safe=False)
    if values.null_count or not len(values):
        return np.asarray(values.to_numpy(zero_copy_only=False))
    # `to_numpy` imports pandas wherever that is installed, which costs a service 60 MB.
    whole = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return cast(Floats, np.from_dlpack(whole))


def to_values(values: pa.ChunkedArray) -> list[Any]:
    """For a condition to judge."""
    if pa.types.is_nested(values.type):
        raise InputError(f"--where cannot judge an Arrow column of {values.type}")
    if pa.types.is_dictionary(values.type):  # a long text may stand for every row: share it
        chunks = [(to_values(chunk.dictionary), chunk.indices.to_pylist()) for chunk in values.chunks]
        return [None if at is None else known[at] for known, indices in chunks for at in indices]
    if pa.types.is_timestamp(values.type):
        values = pc.replace_substring(values.cast(pa.string()), " ", "T")
    elif pa.types.is_temporal(values.type) or values.type == pa.float32():
        values = values.cast(pa.string())
    return list(values.to_pylist())


def to_times(values: pa.ChunkedArray, order: DateOrder | None) -> Floats:
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(values.type):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[values.type.unit]
        return to_floats(values.cast(pa.int64())) / per_second
    if values.type in _TEXTS:
        return read_times([text or "" for text in values.to_pylist()], order)[0]
    return epoch_seconds(to_floats(values).astype(np.float64))
