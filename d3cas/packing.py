"""Dataclasses that hold NumPy arrays, to MessagePack and back. Unlike pickle, reading runs no code."""

from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np

from .arrays import Ints
from .errors import StateError

Packed = TypeVar("Packed")


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_pack_array)


def unpack(data: bytes | memoryview, kind: type[Packed]) -> Packed:
    try:
        return msgspec.msgpack.decode(data, type=kind, dec_hook=_unpack_array)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise StateError(f"not a readable {kind.__name__}: {error}") from error


def runs_within(sizes: Ints, max_bytes: int) -> list[Ints]:
    """Consecutive rows whose sizes, with some room for packing, add up to no more than `max_bytes`."""
    if not len(sizes):
        return []
    part = np.cumsum(sizes) // max(1, max_bytes - int(sizes.max()) - 512)
    edges = [0, *(np.flatnonzero(np.diff(part)) + 1).tolist(), len(sizes)]
    return [np.arange(start, end) for start, end in pairwise(edges)]


def _pack_array(value: np.ndarray | np.generic) -> object:
    if isinstance(value, np.generic):
        return value.item()
    stored, name = _little_endian(value.dtype)
    return name, value.shape, np.ascontiguousarray(value, stored).data


@cache
def _little_endian(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], str]:
    stored = dtype.newbyteorder("<")
    return stored, stored.str


@cache
def _stored_type(annotation: Any) -> tuple[np.dtype[Any], str]:
    return _little_endian(np.dtype(get_args(get_args(annotation)[-1])[0]))


def _unpack_array(annotation: Any, value: Any) -> np.ndarray:
    stored, shape, data = value
    expected, name = _stored_type(annotation)
    if stored != name:
        raise ValueError(f"expected an array of {name}, got {stored!r}")
    array = np.frombuffer(data, dtype=expected).reshape(shape).copy()
    if expected.kind == "f" and np.count_nonzero(np.isnan(array)):
        raise ValueError("an array holds NaN")
    return array
