"""The wanted fields of Protobuf messages, as JSON."""

import re
from base64 import b64decode
from collections.abc import Callable, Collection
from decimal import Decimal
from functools import lru_cache
from importlib import import_module
from typing import Any

import msgspec
from google.protobuf import json_format, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass

from ..paths import MISSING, find
from .client import Schema

# A registry does not hold the files that every client is expected to have.
_GOOGLE_FILE = re.compile(r"google/(protobuf|type)/\w+\.proto")
_CONFLUENT_FILES = {
    "confluent/meta.proto": "",  # it has only options
    "confluent/type/decimal.proto": """package: "confluent.type" syntax: "proto3"
        message_type { name: "Decimal"
        field { name: "value" number: 1 type: TYPE_BYTES label: LABEL_OPTIONAL }
        field { name: "scale" number: 3 type: TYPE_INT32 label: LABEL_OPTIONAL } }""",
}


def protobuf_reader(schema: Schema, names: Collection[str]) -> Callable[[bytes], bytes]:
    """Without names, it gives every field at the top of a message."""
    pool, own = DescriptorPool(), "d3cas:schema"
    _add(pool, own, schema.imports | {own: schema.text}, set())
    top = FileDescriptorProto.FromString(b64decode(schema.text))

    @lru_cache(256)
    def kind(indexes: tuple[int, ...]) -> Any:
        descriptor = pool.FindFileByName(own).message_types_by_name[top.message_type[indexes[0]].name]
        for index in indexes[1:]:
            descriptor = descriptor.nested_types[index]
        return GetMessageClass(descriptor)

    def read(value: bytes) -> bytes:
        indexes, start = _indexes(value)
        message = kind(indexes).FromString(value[start:])
        found = {name: _find(message, name) for name in names or message.DESCRIPTOR.fields_by_name}
        return msgspec.json.encode({name: one for name, one in found.items() if one is not MISSING})

    return read


def _add(pool: DescriptorPool, name: str, texts: dict[str, str], added: set[str]) -> None:
    if name in added:
        return
    added.add(name)
    if name in texts:
        file = FileDescriptorProto.FromString(b64decode(texts[name]))
    elif _GOOGLE_FILE.fullmatch(name):
        module = import_module(f"{name.removesuffix('.proto').replace('/', '.')}_pb2")
        file = FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    else:
        file = text_format.Parse(_CONFLUENT_FILES[name], FileDescriptorProto())
    file.name = name
    for dependency in file.dependency:
        _add(pool, dependency, texts, added)
    pool.Add(file)


def _indexes(value: bytes) -> tuple[tuple[int, ...], int]:
    """Which of the file's types the message has, and where it starts. They are zigzag varints."""
    count, at = _varint(value, 0)
    indexes = []
    for _ in range(count):
        index, at = _varint(value, at)
        indexes.append(index)
    return tuple(indexes) or (0,), at


def _varint(value: bytes, at: int) -> tuple[int, int]:
    number = 0
    for size, byte in enumerate(value[at : at + 5]):
        number |= (byte & 0x7F) << 7 * size
        if byte < 0x80 and not number & 1:
            return number >> 1, at + size + 1
    raise ValueError("its message indexes are broken")


def _find(message: Any, name: str) -> Any:
    key, _, below = name.partition(".")
    if (field := message.DESCRIPTOR.fields_by_name.get(key)) is None:
        return MISSING
    # A plain number that is zero is not sent at all, yet it is there.
    if field.has_presence and not (message.HasField(key) or field.has_default_value):
        return MISSING
    value, inner = getattr(message, key), field.message_type
    if inner and inner.GetOptions().map_entry:
        plain: Any = {str(at): _plain(inner.fields_by_name["value"], one) for at, one in value.items()}
    elif field.is_repeated:
        plain = [_plain(field, one) for one in value] if inner or field.enum_type else list(value)
    elif inner and below and inner.full_name != "google.protobuf.Struct":
        return _find(value, below)
    else:
        plain = _plain(field, value)
    return find(plain, below) if below else plain


def _plain(field: Any, value: Any) -> Any:
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    if field.message_type is None:
        return value
    if field.message_type.full_name == "confluent.type.Decimal":
        return Decimal(f"{int.from_bytes(value.value, 'big', signed=True)}e{-value.scale}")
    return json_format.MessageToDict(
        value, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
