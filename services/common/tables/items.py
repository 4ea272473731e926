"""A folder, an mbox or an archive as a table: a row for each mail or file."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from d3cas.errors import InputError

from .mailboxes import read_items
from .table import Rows, Table

_SCHEMA = pa.schema((name, pa.string()) for name in ("source", "first_line", "text", "fault"))
_ITEMS_A_BATCH = 200
_LONGEST_FIRST_LINE = 200


def read_collection(path: Path, name: str, scratch: Path, encoding: str | None) -> Table:
    """Mail is slow to parse and a table is read several times, so the texts are kept in `scratch`."""
    store, count, items = str(scratch / "texts"), 0, read_items(path, encoding, name)
    with pa.ipc.new_stream(store, _SCHEMA) as writer:
        while batch := list(islice(items, _ITEMS_A_BATCH)):
            rows = [(one.name, _first_line(one.text), one.text, one.fault) for one in batch]
            writer.write_batch(pa.record_batch(list(map(list, zip(*rows, strict=True))), schema=_SCHEMA))
            count += len(batch)
    if not count:
        raise InputError(f"{name} holds no mail and no file of text")

    def read() -> Iterator[Rows]:
        with pa.OSFile(store) as file:
            for stored in pa.ipc.open_stream(file):
                *columns, faults = stored.columns
                yield Rows(columns, {row: why for row, why in enumerate(faults.to_pylist()) if why})

    return Table(
        _SCHEMA.names[:-1],
        read,
        is_typed=True,
        notes=[f"Each mail or file is one text, and there are {count:,}."],
        added=1,  # the whole text is read, but not printed
        places=lambda: (source for rows in read() for source in rows.columns[0].to_pylist()),
        expected_rows=count,
    )


def _first_line(text: str) -> str:
    return text[:_LONGEST_FIRST_LINE].partition("\n")[0]
