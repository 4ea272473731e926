"""Parquet, Arrow and NumPy: files that know the type of each column."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from tokenize import TokenError

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from d3cas.errors import InputError

from .table import Cells, Rows, Table, batch_rows, column_name

_encode = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode
_ROWS_OF_LISTS = 1000  # a schema does not say how long its lists are


def read_parquet(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    def batches(size: int) -> Iterator[pa.RecordBatch]:
        with ParquetFile(
            path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
        ) as file:
            yield from file.iter_batches(size, use_threads=False)

    with ParquetFile(path) as file:
        return _table(file.schema_arrow, batches, file.metadata.num_rows)


def read_arrow_file(path: Path) -> Table:
    def batches(_: int) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(path)) as source, pa.ipc.open_file(source) as file:
            yield from map(file.get_batch, range(file.num_record_batches))

    with pa.OSFile(str(path)) as source:
        return _table(pa.ipc.open_file(source).schema, batches)


def read_arrow_stream(path: Path) -> Table:
    def batches(_: int) -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(path)) as source:
            yield from pa.ipc.open_stream(source)

    with pa.OSFile(str(path)) as source:
        return _table(pa.ipc.open_stream(source).schema, batches)


def read_numpy(path: Path) -> Table:
    load = partial(np.load, path, mmap_mode="r", allow_pickle=False)
    try:
        array = load()
    except (ValueError, TokenError) as error:
        raise InputError(f"cannot read the NumPy array: {error}") from None
    if array.ndim not in ((1,) if array.dtype.names else (1, 2)) or not array.size:
        raise InputError(f"the NumPy array has the shape {array.shape}: give it a row for each point")

    def batches(size: int) -> Iterator[pa.RecordBatch]:
        for start in range(0, len(array), size):
            yield _from_numpy(load()[start : start + size])  # mapped afresh, so that read pages are let go

    return _table(_from_numpy(array[:1]).schema, batches, len(array), has_header=bool(array.dtype.names))


def _from_numpy(rows: np.ndarray) -> pa.RecordBatch:
    rows = np.array(rows, dtype=rows.dtype.newbyteorder("="))
    if rows.dtype.names:
        columns = {name: rows[name] for name in rows.dtype.names}
        return pa.record_batch({name: list(one) if one.ndim > 1 else one for name, one in columns.items()})
    return pa.record_batch({column_name(at): one for at, one in enumerate(rows.reshape(len(rows), -1).T)})


def _table(
    schema: pa.Schema,
    batches: Callable[[int], Iterable[pa.RecordBatch]],
    rows: int | None = None,
    has_header: bool = True,
) -> Table:
    if not schema.names:
        raise InputError("the file has no columns")

    def where(*tests: Callable[[pa.DataType], bool]) -> frozenset[int]:
        return frozenset(at for at, kind in enumerate(schema.types) if any(test(kind) for test in tests))

    size = min(batch_rows(len(schema)), _ROWS_OF_LISTS if where(_is_list) else 1 << 30)

    def read() -> Iterator[Rows]:
        try:
            for batch in batches(size):
                for start in range(0, len(batch), size):
                    part = batch.slice(start, size)
                    part.validate(full=True)
                    yield Rows([_text(column) for column in part.columns], {}, part)
        except (pa.ArrowException, OSError, OverflowError, ValueError) as error:  # the last two: `to_pylist`
            raise InputError(f"cannot read the file: {error}") from None

    return Table(
        schema.names,
        read,
        has_header=has_header,
        categories=where(pa.types.is_dictionary, pa.types.is_duration),
        json_columns=where(pa.types.is_nested, pa.types.is_boolean),
        true_numbers=where(_is_number),
        is_typed=True,
        expected_rows=rows,
    )


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _text(column: pa.Array) -> Cells:
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if pa.types.is_nested(column.type):
        texts = [None if value is None else _encode(value) for value in column.to_pylist()]
        return pa.array(texts, pa.string()).fill_null("")
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    try:
        return column.cast(pa.string()).fill_null("")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # such as the bytes of a geometry
        values = column.to_pylist()
        spelt = [one.hex() if isinstance(one, bytes) else "" if one is None else str(one) for one in values]
        return pa.array(spelt, pa.string())
