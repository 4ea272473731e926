"""Many points a message, as bare little-endian floats of the width that the layout states."""

import re

import numpy as np

from d3cas.errors import InputError

from ..layout import Layout
from ..times import epoch_seconds
from .batch import Batch

_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_LINE_OF_NUMBERS = re.compile(rb'[-+\d.eE,;"\s:TZ/]+')
_JSON_RECORD = re.compile(rb'\s*(\{\s*".*\}|\[[-+\d.eE,"\s:TZ/]+\])\s*', re.DOTALL)
_NEVER_TEXT_BY_CHANCE = 32  # bytes


def raw_row_size(layout: Layout) -> int:
    """The bytes of one row; 0 if the layout has no bare floats."""
    return np.dtype(layout.raw).itemsize * layout.width if layout.raw else 0


def check_raw(value: bytes, layout: Layout, row_size: int) -> bytes:
    """Return the message if it can be read as floats."""
    if layout.needs_names:
        raise InputError(layout.no_names)
    if _LINE_OF_NUMBERS.fullmatch(value):
        raise InputError(f"the message could be a CSV line or --raw {layout.raw}: send it as JSON")
    if layout.time is not None and layout.raw == "float32":
        raise InputError("float32 is too coarse for a time: send float64 or Arrow")
    if len(value) % row_size:
        raise InputError(f"{len(value)} bytes are not whole {layout.raw} rows of {layout.describe()}")
    return value


def read_raw(messages: dict[int, bytes], layout: Layout) -> Batch:
    """Read checked messages, keyed by their index."""
    dtype = "<f4" if layout.raw == "float32" else "<f8"
    rows = np.frombuffer(bytearray().join(messages.values()), dtype).reshape(-1, layout.width)
    counts = np.fromiter(map(len, messages.values()), np.int64) // raw_row_size(layout)
    times = None if layout.time_column is None else epoch_seconds(rows[:, layout.time_column])
    return Batch(
        np.ascontiguousarray(rows[:, : layout.dimensions]), times, np.repeat(list(messages), counts), []
    )


def is_text(value: bytes) -> bool:
    if _CONTROL.search(value):
        return False
    try:
        value.decode()
    except UnicodeDecodeError:
        return False
    return True


def is_surely_text(value: bytes, row_size: int) -> bool:
    """A few floats can be printable by chance, but not many, and they do not spell JSON."""
    return is_text(value) and bool(
        len(value) % row_size or len(value) >= _NEVER_TEXT_BY_CHANCE or _JSON_RECORD.fullmatch(value)
    )
