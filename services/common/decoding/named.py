"""The values of a record's `--id` and `--keep` fields, read only for the records that need them."""

from codecs import BOM_UTF8
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import pyarrow as pa
from msgspec import Raw

from d3cas.text.documents import DocumentId

from .columns import find_column
from .paths import splits

MAX_VALUE_BYTES = 1024
CARRIER = "d3cas:named"  # the Arrow column in which the API forwards them, as JSON objects

Named = dict[str, Raw]  # JSON as it was written, so that a long number keeps its digits
ReadNamed = Callable[[int, list[int]], list[Named]]  # for a message, and places in it

_split_object = msgspec.json.Decoder(Named).decode
_split_list = msgspec.json.Decoder(list[Raw]).decode
_decode_id: Callable[[Raw], DocumentId] = msgspec.json.Decoder(
    str | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] | None
).decode
_encode = msgspec.json.Encoder(enc_hook=str).encode


def from_json(record: Any, names: Sequence[str]) -> Named:
    """Nothing, unless the record is a JSON object."""
    values = members(bytes(record).removeprefix(BOM_UTF8))
    found = {name: _find(values, name) for name in names}
    return {name: _bounded(bytes(value)) for name, value in found.items() if value is not None}


def members(text: bytes) -> Named:
    with suppress(ValueError, TypeError, RecursionError, msgspec.MsgspecError):
        return _split_object(text)
    return {}


def _find(values: Named, name: str) -> Raw | None:
    """As `paths.find`, but it leaves the value as it was written."""
    if name in values:
        return values[name]
    for key, below in splits(name):
        if key in values:
            text = bytes(values[key])
            inner = {str(at): one for at, one in enumerate(_split_list(text))} if text[:1] == b"[" else None
            if (value := _find(inner or members(text), below)) is not None:
                return value
    return None


def from_values(values: Mapping[str, object], names: Sequence[str]) -> Named:
    return {name: as_json(values[name]) for name in names if name in values}


def from_arrow(table: pa.Table, places: list[int], names: Sequence[str]) -> list[Named]:
    if CARRIER in table.column_names:
        texts = _cells(find_column(table, CARRIER), places)
        return [from_json(str(text or "").encode(), names) for text in texts]
    found = {name: find_column(table, name) for name in names}
    columns = {name: _cells(column, places) for name, column in found.items() if column is not None}
    return [{name: as_json(cells[row]) for name, cells in columns.items()} for row in range(len(places))]


def as_json(value: object) -> Raw:
    """Bytes, such as a Kafka key, become text."""
    return _bounded(_encode(value.decode(errors="backslashreplace") if isinstance(value, bytes) else value))


def as_document_id(value: Raw | None) -> DocumentId:
    """A string or a 64-bit integer as it is, and any other value as its JSON, which loses no digit."""
    if value is None:
        return None
    with suppress(msgspec.DecodeError):
        return _decode_id(value)
    return bytes(value).decode()


def _cells(column: pa.ChunkedArray, places: list[int]) -> list[object]:
    with suppress(pa.ArrowException, ValueError, OverflowError):
        if pa.types.is_temporal(column.type):  # Python's own times hold no nanoseconds
            return list(column.take(places).cast(pa.string()).to_pylist())
        return [column[place].as_py() for place in places]
    return [None] * len(places)


def _bounded(value: bytes) -> Raw:
    """A value that is too long becomes the start of its text."""
    value = value.decode(errors="replace").encode()
    if len(value) <= MAX_VALUE_BYTES:
        return Raw(value)
    text = value.decode()
    if text.startswith('"'):
        with suppress(msgspec.DecodeError):
            text = msgspec.json.decode(value)
    text = text[:MAX_VALUE_BYTES]
    while len(cut := _encode(f"{text}…")) > MAX_VALUE_BYTES:
        text = text[: len(text) * 15 // 16]
    return Raw(cut)
