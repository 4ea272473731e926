"""JSON and JSON Lines: a row for each record, and a column for every key that any of them has."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest
from typing import Any

import pyarrow.compute as pc

from d3cas.errors import InputError

from .database import Source, literal
from .table import Rows, Table, column_name, numbered

_MOST_KEYS = 10_000
_NUMBERS = {"DOUBLE", "BIGINT", "UBIGINT", "HUGEINT"}
_TEXT = "VARCHAR"


def read_json(source: Source, top: list[str]) -> Table:
    """`top` holds the first lines that are not blank."""
    if len(top) > 1 and (_is_record(top[0]) or (top[0][0] != "[" and all(map(_is_record, top[1:])))):
        return _read_lines(source)
    if top[0].startswith("["):
        _check_closed(source)
        return _table(source, _values(source, "array"))
    try:
        with source.open() as text:
            document = json.load(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # indented objects one after another, as jq prints them
            return _table(source, _values(source, "unstructured"))
        raise InputError(f"the file is not valid JSON: {error}") from None
    copy = Source(source.scratch / "records", False, source.scratch)
    with copy.path.open("w", encoding="utf-8") as lines:
        lines.writelines(json.dumps(record) + "\n" for record in _records(document) or [document])
    return _table(copy, _values(copy, "newline_delimited"))


def _check_closed(source: Source) -> None:
    """DuckDB takes a list that is cut off after a comma for a whole one."""
    with source.path.open("rb") as file:
        file.seek(max(0, source.path.stat().st_size - 1000))
        if file.read().rstrip().endswith(b","):
            raise InputError("cannot read the file: its JSON list is cut off")


def _is_record(line: str) -> bool:
    try:
        return isinstance(json.loads(line), dict | list)
    except ValueError:
        return False


def _records(document: dict[str, Any]) -> list[Any]:
    """The rows in an object: its longest list of records, or else its columns side by side."""
    if document.get("type") == "FeatureCollection":
        return [_from_feature(feature) for feature in document.get("features") or ()]
    members = list(document.values())
    lists = [one for one in members if isinstance(one, list) and one and isinstance(one[0], dict | list)]
    if lists:
        rows, names = max(lists, key=len), document.get("columns")
        is_split = isinstance(names, list) and all(isinstance(row, list) for row in rows)
        return [dict(zip(map(str, names or ()), row, strict=False)) for row in rows] if is_split else rows
    if all(isinstance(one, list) for one in members):
        return [dict(zip(document, row, strict=True)) for row in zip_longest(*members)]
    objects = [one for one in members if isinstance(one, dict) and one]
    if objects and len(objects) == len(members) and all(map(str.isdecimal, objects[0])):  # as pandas writes
        return [{name: column.get(row) for name, column in document.items()} for row in objects[0]]
    return max(map(_records, objects), key=len, default=[])


def _from_feature(feature: Any) -> Any:
    match feature:
        case {"geometry": {"type": "Point", "coordinates": [lon, lat, *_]}, "properties": dict() | None}:
            return (feature["properties"] or {}) | {"lat": lat, "lon": lon}
        case {"properties": properties}:
            return properties or {}
    return None


def _values(source: Source, layout: str) -> str:
    return f"read_json_objects({source.arguments}, format = '{layout}')"


def _read_lines(source: Source) -> Table:
    def places() -> Iterator[str]:
        with source.open(errors="replace") as text:  # a line that is not UTF-8 is just a broken one
            yield from (f"line {number}" for number, line in enumerate(text, 1) if line.strip())

    # A broken line is NULL.
    values = _values(source, "newline_delimited").removesuffix(")") + ", ignore_errors = true)"
    return _table(source, values, places)


def _table(source: Source, values: str, places: Callable[[], Iterator[str]] | None = None) -> Table:
    kinds, rows = _survey(source, values, "OBJECT")
    if not (has_keys := bool(kinds)):
        kinds, rows = _survey(source, values, "ARRAY")
    if not kinds:
        raise InputError("the JSON holds no records: give an object or a list of numbers for each point")
    columns = list(enumerate(kinds.values()))
    return Table(
        list(kinds) if has_keys else [column_name(at) for at, _ in columns],
        partial(_rows, source, values, list(kinds), "{" if has_keys else "["),
        has_header=has_keys,
        json_columns=frozenset(at for at, kind in columns if not kind & {_TEXT, *_NUMBERS}),
        true_numbers=frozenset(at for at, kind in columns if kind & _NUMBERS),
        places=places or partial(numbered, "record"),
        is_typed=True,
        expected_rows=rows,
    )


def _survey(source: Source, values: str, shape: str) -> tuple[dict[str, set[str]], int]:
    """Every key in order of appearance with the types of its values, and the number of records."""
    keys: dict[str, set[str]] = {}
    rows = 0
    outline = "json_structure(json)::VARCHAR" if shape == "OBJECT" else "json_array_length(json)"
    for batch in source.query(f"SELECT {outline} FROM {values} WHERE json_type(json) = '{shape}'", width=10):
        rows += len(batch)
        for one in batch.column(0).unique().to_pylist():
            kinds = json.loads(one) if shape == "OBJECT" else dict.fromkeys(range(one), "DOUBLE")
            for key, kind in kinds.items():
                keys.setdefault(str(key), set()).add(kind if isinstance(kind, str) else "nested")
        if len(keys) > _MOST_KEYS:
            raise InputError(f"the records have more than {_MOST_KEYS:,} different fields")
    return keys, rows


def _rows(source: Source, values: str, keys: list[str], opening: str) -> Iterator[Rows]:
    paths = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
    cells = ", ".join(f"coalesce(cells[{column + 1}], '')" for column in range(len(keys)))
    sql = f"""
        SELECT {cells}, is_broken FROM (
            SELECT json_extract_string(json, [{paths}]) AS cells,
                json IS NULL OR NOT starts_with(json, '{opening}') AS is_broken
            FROM {values})
    """
    reason = f"it is not a JSON {'object' if opening == '{' else 'list'}"
    for batch in source.query(sql, max(len(keys), source.line_length // 16)):
        broken = pc.indices_nonzero(batch.column(len(keys))).to_pylist()
        yield Rows(batch.columns[:-1], dict.fromkeys(broken, reason))
