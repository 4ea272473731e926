"""What lies inside a cell of JSON: a field at a dotted path, or a vector."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from statistics import mode
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from d3cas.arrays import Floats
from d3cas.errors import InputError

from .table import Cells, Rows, Table, fold

_CELLS_SEEN = 200
_DEEPEST = 8
_decode_vector = msgspec.json.Decoder(list[float], strict=False).decode

Path = tuple[int, tuple[str, ...]]  # a column, and the keys that lead into its cells


def with_paths(table: Table, names: Iterable[str]) -> Table:
    """Add a column for each of these names that is a path into a column, such as position.lat."""
    own = set(map(fold, table.names))
    paths = {name: path for name in names if fold(name) not in own and (path := _path(table, name))}
    if not paths:
        return table

    def read() -> Iterator[Rows]:
        for rows in table.read():
            values = {at: list(map(_parse, rows.columns[at].to_pylist())) for at, _ in paths.values()}
            inner = [[_text(_at(one, keys)) for one in values[at]] for at, keys in paths.values()]
            yield replace(rows, columns=rows.columns + [pa.array(cells, pa.string()) for cells in inner])

    numbers = {
        len(table.names) + added
        for added, (at, keys) in enumerate(paths.values())
        if any(isinstance(_at(one, keys), float) for one in _first_values(table.sample[at]))
    }
    return replace(
        table,
        names=table.names + list(paths),
        read=read,
        added=len(paths),
        true_numbers=table.true_numbers | numbers,
    )


def inner_names(table: Table) -> list[str]:
    """The paths that the first rows show."""
    names = (
        name
        for column, cells in zip(table.names, table.sample, strict=True)
        for value in _first_values(cells, "{")
        for name in _leaves(column, value, _DEEPEST)
    )
    return [name for name in dict.fromkeys(names) if name not in table.names]


def vector_length(cells: Cells) -> int | None:
    """How many numbers the cells usually list, if they are lists of numbers."""
    lists = cells.filter(pc.starts_with(cells, "["))
    if not len(lists) or 2 * len(lists) <= pc.not_equal(cells, "").true_count:
        return None
    return mode([len(one) for one in map(_vector, lists[:_CELLS_SEEN].to_pylist()) if one] or [0]) or None


def to_vectors(cells: Cells, length: int) -> Floats:
    """A row for each cell, NaN where it is no list of that many numbers."""
    values = np.full((len(cells), length), np.nan)
    for row, vector in enumerate(map(_vector, cells.to_pylist())):
        if len(vector) == length:
            values[row] = vector
    return values


def _vector(cell: str) -> list[float]:
    try:
        return _decode_vector(cell)
    except msgspec.DecodeError:
        return []


def _path(table: Table, name: str) -> Path | None:
    for column, own in enumerate(table.names):
        if name[len(own) : len(own) + 1] == "." and fold(name[: len(own)]) == fold(own):
            keys = tuple(name[len(own) + 1 :].split("."))
            cells = table.sample[column]
            if any(_at(one, keys) is not None for one in _first_values(cells, count=len(cells))):
                return column, keys
            if inner := ", ".join(one for one in inner_names(table) if one.startswith(f"{own}.")):
                raise InputError(f"there is no field {name!r}; {own} has: {inner[:2000]}")
    return None


def _first_values(cells: Cells, opening: str = "[{", count: int = _CELLS_SEEN) -> Iterator[Any]:
    nested = cells.filter(pc.is_in(pc.utf8_slice_codeunits(cells, 0, 1), pa.array(list(opening))))
    return map(_parse, nested[:count].to_pylist())


def _leaves(name: str, value: Any, depth: int) -> Iterator[str]:
    if not isinstance(value, dict) or not depth:
        yield name
        return
    for key, inner in value.items():
        yield from _leaves(f"{name}.{key}", inner, depth - 1)


def _parse(cell: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    return None


def _at(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        elif not isinstance(value, dict):
            return None
        elif key in value:
            value = value[key]
        else:
            value = next((inner for own, inner in value.items() if fold(own) == fold(key)), None)
    return value


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)
