"""The values of the `--group-by` field, as names. A record that names no group has a false value."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, cast
from uuid import UUID

import numpy as np
import pyarrow as pa

from d3cas.arrays import Ints
from d3cas.errors import InputError

from ..layout import Layout
from .arrow_size import MAX_ARROW_BYTES
from .batch import Objects, objects
from .columns import column, find_column, to_values
from .keys import MAX_KEY, spelt
from .selection import Faults

MAX_GROUP = MAX_KEY  # characters. A longer name is not cut, which could mix two groups.
DEFAULT_GROUP = b"d3cas:group"  # in an Arrow schema's metadata: the group of the rows that have none


class Unusable(Enum):
    """Stands where a record has a value that cannot be a name. None stands where it has no value."""

    LONG = f"is longer than {MAX_GROUP} characters"
    KIND = "is no text, boolean or exact number"

    def __bool__(self) -> bool:
        return False


def as_groups(values: Sequence[Any]) -> Objects:
    kinds = set(map(type, values))
    if kinds == {int}:
        values = list(map(repr, values))
    if kinds in ({str}, {int}) and all(values) and max(map(len, values)) <= MAX_GROUP:
        return objects(values)
    return np.fromiter(map(_as_group, values), object, len(values))


def as_coded_groups(values: Sequence[Any], codes: pa.Array) -> Objects:
    return as_groups(values)[cast(Ints, np.from_dlpack(codes))]


def groups_of_table(table: pa.Table, layout: Layout) -> Objects | None:
    """Only distinct values become Python objects."""
    if not layout.group_by:
        return None
    if not len(table) or (not layout.needs_group and find_column(table, layout.group_by) is None):
        return np.full(len(table), None)
    cells = column(table, layout.group_by).combine_chunks()
    if pa.types.is_nested(
        kind := cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    ):
        raise InputError(f"--group-by cannot use `{layout.group_by}`, an Arrow column of {kind}")
    if pa.types.is_dictionary(cells.type):
        used = cells.indices.dictionary_encode("encode")  # the dictionary may be far longer than the message
        known, codes = _unviewed(cells.dictionary, layout.group_by).take(used.dictionary), used.indices
    else:
        encoded = _unviewed(cells, layout.group_by).dictionary_encode("encode")
        known, codes = encoded.dictionary, encoded.indices
    values = to_values(known)
    if kind == pa.uuid():  # spelt as it would be in JSON
        values = [value and str(UUID(bytes=value)) for value in values]
    return as_coded_groups(values, codes)


def default_group(table: pa.Table, layout: Layout) -> str:
    """Empty if the table names none."""
    group: str = (table.schema.metadata or {}).get(DEFAULT_GROUP, b"").decode()
    if group and not layout.group_by:
        raise InputError("the message names a group, but this stream has none: start d3cas with --group-by")
    check_group(group)
    return group


def check_group(name: str) -> None:
    if len(name) > MAX_GROUP:
        raise InputError(f"a group's name may have at most {MAX_GROUP} characters, not {len(name)}")


def group_faults(groups: Objects, field: str, *, needed: bool = True) -> Faults:
    if np.count_nonzero(groups) == len(groups):
        return {}
    reasons = {why: f"the group `{field}` {why.value}" for why in Unusable}
    missing = f"the group `{field}` is missing or empty"
    rows = np.flatnonzero(~groups.astype(bool)).tolist()
    return {row: reasons.get(groups[row], missing) for row in rows if needed or groups[row] is not None}


def _as_group(value: object) -> str | Unusable | None:
    if value is None:
        return None
    # Such a float is a rounded id, and may stand for several.
    if (name := spelt(value)) is None or (isinstance(value, float) and not abs(value) < 2**53):
        return Unusable.KIND
    return Unusable.LONG if len(name) > MAX_GROUP else name or None


def _unviewed(cells: pa.Array, field: str) -> pa.Array:
    """Polars writes views, and those could repeat one long text a million times."""
    if isinstance(cells, pa.ExtensionArray):
        return cells.storage
    if cells.type not in (pa.string_view(), pa.binary_view()):
        return cells
    if np.frombuffer(cells.buffers()[1], np.uint32, 4 * len(cells))[::4].sum() > MAX_ARROW_BYTES:
        raise InputError(f"the texts of `{field}` come to more than {MAX_ARROW_BYTES >> 20} MiB")
    return cells.cast(pa.large_binary())
