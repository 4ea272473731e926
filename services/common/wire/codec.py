"""The bytes of every message and saved part: MessagePack, behind a format's number and a checksum."""

import zlib
from typing import TypeVar

from d3cas.errors import StateError
from d3cas.packing import pack, unpack

FORMAT = 1

T = TypeVar("T")


class NewerFormatError(StateError):
    """The data is sound, but a later d3cas wrote it."""


def encode(message: object) -> bytes:
    """A message or a saved state, behind its format's number and a checksum."""
    body = pack(message)
    return b"d3c" + bytes([FORMAT]) + _checksum(body) + body


def decode(data: bytes | None, kind: type[T], what: str = "the data") -> T:
    if not data or len(data) < 4 or not data.startswith(b"d3c"):
        raise StateError(f"{what} is damaged, or was not written by d3cas")
    if data[3] > FORMAT:
        raise NewerFormatError(f"{what} is in format {data[3]} and this d3cas reads {FORMAT}: upgrade it")
    body = memoryview(data)[8:]
    if data[3] != FORMAT or data[4:8] != _checksum(body):
        raise StateError(f"{what} is damaged: its checksum does not match")
    try:
        return unpack(body, kind)
    except StateError as error:
        raise StateError(f"{what} is damaged: {error}") from error


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(4, "big")
