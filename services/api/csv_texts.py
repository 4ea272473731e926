"""A CSV body of texts as a batch. Its rows are read as the JSON objects that they stand for."""

import csv
from dataclasses import replace

import msgspec

from d3cas.errors import InputError

from ..common.decoding import Batch, Decoder, Rejection
from ..common.tables import Table
from ..common.tables.group_column import trimmed
from ..common.tables.in_memory import records_of_text
from ..common.tables.table import fold
from .csv_bodies import check_size
from .limits import MAX_COLUMNS, MAX_ROWS, MAX_VALUES


def read_csv_texts(body: bytes, decoder: Decoder, field: str) -> Batch:
    """The header is required: prose gives no other sign of where its columns are, nor of its separator."""
    separator = max(",\t;|", key=lambda one: body.lstrip().partition(b"\n")[0].count(one.encode()))
    check_size(body.count(separator.encode()), MAX_VALUES, "values")
    try:
        header, *rows = records_of_text(body, separator, 0, MAX_ROWS + 2) or [[]]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"the body is not JSON, JSON Lines or CSV in UTF-8: {error}") from None
    check_size(len(rows), MAX_ROWS, "texts")
    check_size(len(header), MAX_COLUMNS, "columns")
    columns = _columns(header, decoder, field)
    records = [{name: row[at] for name, at in columns.items() if at < len(row)} for row in rows]
    if (group := decoder.layout.group_by) and group in columns:
        records = [one | {group: trimmed(one.get(group, ""))} for one in records]
    reason = (
        f"the row has more cells than the header's {len(header)}: put a text with {separator!r} in quotes"
    )
    long = {index for index, row in enumerate(rows) if any(row[len(header) :])}
    batch = decoder.decode_json(
        [b"null" if at in long else msgspec.json.encode(one) for at, one in enumerate(records)]
    )
    return replace(
        batch, rejected=[Rejection(one.index, reason) if one.index in long else one for one in batch.rejected]
    )


def _columns(header: list[str], decoder: Decoder, field: str) -> dict[str, int]:
    layout, table, known = decoder.layout, Table(header, lambda: iter([])), set(map(fold, header))
    if fold(field) not in known:
        raise InputError(f"the body is not JSON, JSON Lines, or CSV with a header that names {field!r}")
    needed = [field, *layout.selecting, *filter(None, [layout.timed_by])]
    needed += layout.grouping if layout.needs_group else ()
    given = (name for name in (*layout.carried, *layout.grouping) if fold(name) in known)
    return {name: table.find(name) for name in (*needed, *given)}
