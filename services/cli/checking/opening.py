"""Messages as plain records, before any field has been named."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
import pyarrow as pa
from confluent_kafka import Message

from d3cas.errors import InputError

from ...common.decoding import Decoder, Layout
from ...common.decoding.columns import POINT, UNNAMED_ROW
from ...common.decoding.packed import checked_arrow, is_arrow
from ...common.decoding.registry import SchemaReader
from .settings import CheckSettings

_NO_FIELDS = Layout(None, 1)


def schema_reader(settings: CheckSettings) -> SchemaReader | None:
    """One that gives every field."""
    return SchemaReader(settings, Decoder(_NO_FIELDS)) if settings.schema_registry else None


def open_records(settings: CheckSettings, messages: list[Message]) -> list[Any]:
    """Dicts and lists; what is neither is left out. Raises RegistryUnavailableError."""
    return list(islice(_records(messages, schema_reader(settings), settings.sample), settings.sample))


def _records(messages: list[Message], schemas: SchemaReader | None, limit: int) -> Iterator[Any]:
    for message in messages:
        with suppress(InputError, ValueError, RecursionError, OverflowError, OSError, pa.ArrowException):
            value = schemas.plain(message) if schemas else message.value()
            if value and is_arrow(value, _NO_FIELDS):
                rows = checked_arrow(value).slice(0, limit).to_pylist()
                yield from (row.get(UNNAMED_ROW) or row.get(POINT) or row for row in rows)
            elif value:
                yield _from_text(value.decode("utf-8-sig").strip())


def _from_text(text: str) -> Any:
    """A CSV line of numbers is a JSON array without its brackets."""
    return msgspec.json.decode(text if text.startswith(("{", "[")) else f"[{text}]")
