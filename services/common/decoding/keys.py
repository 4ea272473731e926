"""The values of the `--count-by` field, as texts. None stands for a record that has no key."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from d3cas.errors import InputError

from .batch import Objects, objects
from .columns import find_column, to_values
from .named import CARRIER, Named, from_arrow

MAX_KEY = 200  # characters; longer keys that begin alike count as one
_cut = itemgetter(slice(MAX_KEY))


def as_keys(values: Sequence[Any]) -> Objects:
    all_texts = set(map(type, values)) == {str} and all(values)
    return np.fromiter(map(_cut if all_texts else _as_key, values), object, len(values))


def keys_of_named(rows: Sequence[Named], field: str) -> Objects:
    return as_keys([parsed(row.get(field)) for row in rows])


def keys_of_table(table: pa.Table, field: str) -> Objects:
    if CARRIER in table.column_names:
        return keys_of_named(from_arrow(table, list(range(len(table))), [field]), field)
    cells = find_column(table, field)
    if cells is None or pa.types.is_nested(cells.type):
        return objects([None] * len(table))
    if cells.type in (pa.string_view(), pa.binary_view()):  # could repeat one long text a million times
        raise InputError(f"`{field}` needs an Arrow column of string or large_string, not {cells.type}")
    return as_keys(to_values(cells))


def _as_key(value: object) -> str | None:
    return (spelt(value) or "")[:MAX_KEY] or None


def spelt(value: object) -> str | None:
    """So 7, 7.0 and "7" are one key or group, as are true and "true". None if the value is no scalar."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):  # enough to show that it is too long
        return value[: 4 * MAX_KEY + 4].decode(errors="backslashreplace")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value) if isinstance(value, int | float | Decimal) else None


def parsed(value: msgspec.Raw | str | None) -> object:
    with suppress(msgspec.DecodeError, RecursionError):
        return value and msgspec.json.decode(value)
    return None
