"""What an Arrow message would grow to, from its headers alone: PyArrow allocates whatever they claim.

The headers are FlatBuffers tables; the numbers of their fields are those of Arrow's Message.fbs and File.fbs.
"""

import struct
from collections.abc import Iterator

import pyarrow as pa

from d3cas.errors import InputError

MAX_ARROW_BYTES = 32 << 20
MAX_ARROW_VALUES = 8_000_000


def check_size(value: bytes, *, is_file: bool) -> int:
    """About how many bytes its numbers will take. Raises InputError if it is too large, or broken."""
    size = values = 0
    try:
        for message in _file_messages(value) if is_file else pa.ipc.MessageReader.open_stream(value):
            if message.type in ("record batch", "dictionary"):
                more_size, more_values = _measure(message)
                size, values = size + more_size, values + more_values
            if size > MAX_ARROW_BYTES or values > MAX_ARROW_VALUES:
                raise InputError(
                    f"an Arrow message may hold up to {MAX_ARROW_BYTES >> 20} MiB uncompressed, "
                    f"and {MAX_ARROW_VALUES:,} values"
                )
    except (struct.error, EOFError, OverflowError):
        raise InputError("unreadable Arrow message: its headers are broken") from None
    return max(size, 8 * values)


def _measure(message: pa.Message) -> tuple[int, int]:
    head, body = message.metadata.to_pybytes(), message.body or b""
    if b"ARROW:experimental_compression" in head:
        raise InputError("the Arrow message is compressed as before Arrow 1.0")
    batch = _child(head, _follow(head, 0), 2)
    if message.type == "dictionary":
        batch = _child(head, batch, 1)
    buffers = _structs(head, _child(head, batch, 2), "<QQ")
    if _child(head, batch, 3):  # compressed: each buffer begins with its full length
        size = sum(max(length, struct.unpack_from("<q", body, at)[0]) for at, length in buffers if length)
    else:
        size = sum(length for _, length in buffers)
    values = sum(length for length, _ in _structs(head, _child(head, batch, 1), "<QQ"))
    return size + len(head), values


def _file_messages(value: bytes) -> Iterator[pa.Message]:
    (length,) = struct.unpack("<I", value[-10:-6])
    footer = value[-10 - length : -10]
    for blocks in (2, 3):  # dictionaries, and record batches
        for at, _, _ in _structs(footer, _child(footer, _follow(footer, 0), blocks), "<QQQ"):
            yield pa.ipc.read_message(pa.py_buffer(memoryview(value)[at:]))


def _follow(data: bytes, at: int) -> int:
    return at + int(struct.unpack_from("<I", data, at)[0])


def _child(data: bytes, table: int, field: int) -> int:
    """Where a table's field points; 0 if it is absent."""
    fields = table - struct.unpack_from("<i", data, table)[0]
    if 4 + 2 * field >= struct.unpack_from("<H", data, fields)[0]:
        return 0
    (offset,) = struct.unpack_from("<H", data, fields + 4 + 2 * field)
    return _follow(data, table + offset) if offset else 0


def _structs(data: bytes, vector: int, form: str) -> Iterator[tuple[int, ...]]:
    count = struct.unpack_from("<I", data, vector)[0] if vector else 0
    return struct.iter_unpack(form, data[vector + 4 : vector + 4 + count * struct.calcsize(form)])
