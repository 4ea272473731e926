"""JSON Lines: an object a line, and a column for every key that any of them has."""

import json
from collections.abc import Iterator
from functools import partial

import pyarrow.compute as pc

from d3cas.errors import InputError

from .database import Source, literal
from .table import Rows, Table

_MOST_KEYS = 10_000


def read_json_lines(source: Source) -> Table:
    objects = f"read_ndjson_objects({source.arguments}, ignore_errors = true)"  # a broken line is NULL
    has_plain_values = _survey(source, objects)
    if not has_plain_values:
        raise InputError("the file starts like JSON, but has no whole object on a line, as JSON Lines does")
    names = list(has_plain_values)
    json_columns = frozenset(at for at, name in enumerate(names) if not has_plain_values[name])
    return Table(names, partial(_rows, source, objects, names), json_columns=json_columns)


def _survey(source: Source, objects: str) -> dict[str, bool]:
    """Every key in order of appearance, and whether it ever holds text or a number."""
    keys: dict[str, bool] = {}
    sql = f"SELECT json_structure(json)::VARCHAR FROM {objects} WHERE json_type(json) = 'OBJECT'"
    for batch in source.query(sql, width=10):
        for structure in batch.column(0).unique().to_pylist():
            for key, kind in json.loads(structure).items():
                is_plain = isinstance(kind, str) and kind not in ("BOOLEAN", "NULL", "JSON")
                keys[key] = keys.get(key, False) or is_plain
        if len(keys) > _MOST_KEYS:
            raise InputError(f"the objects have more than {_MOST_KEYS:,} different keys")
    return keys


def _rows(source: Source, objects: str, names: list[str]) -> Iterator[Rows]:
    paths = ", ".join(literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names)
    cells = ", ".join(f"coalesce(cells[{column + 1}], '')" for column in range(len(names)))
    sql = f"""
        SELECT {cells}, is_broken FROM (
            SELECT json_extract_string(json, [{paths}]) AS cells,
                json IS NULL OR NOT starts_with(json, '{{') AS is_broken
            FROM {objects})
    """
    for batch in source.query(sql, len(names)):
        broken = pc.indices_nonzero(batch.column(len(names))).to_pylist()
        yield Rows(batch.columns[:-1], dict.fromkeys(broken, "it is not a JSON object"))
