"""Avro records as JSON."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

import fastavro
import msgspec

from .client import Schema

_encode = msgspec.json.Encoder(enc_hook=str).encode


def avro_reader(schema: Schema) -> Callable[[bytes], bytes]:
    named: dict[str, Any] = {}
    for text in schema.imports.values():
        fastavro.parse_schema(json.loads(text), named)
    parsed = fastavro.parse_schema(json.loads(schema.text), named)
    if not (isinstance(parsed, dict) and parsed["type"] == "record"):  # only a record keeps what it imports
        field = {"name": "value", "type": json.loads(schema.text)}
        wrapper = json.dumps({"type": "record", "name": "d3cas_wrapper", "fields": [field]})
        read_wrapped = avro_reader(schema._replace(text=wrapper))
        return lambda value: read_wrapped(value)[len(b'{"value":') : -1]

    def read(value: bytes) -> bytes:
        source = BytesIO(value)
        record = fastavro.schemaless_reader(source, parsed)
        if source.tell() < len(value):
            raise ValueError("it goes on after its record ends")
        return _encode(record)

    return read
