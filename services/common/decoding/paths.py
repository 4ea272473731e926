"""Finding a field in a record: by its name as it is, and then as a dotted path."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from operator import contains, itemgetter
from typing import Any

MISSING: Any = type("Missing", (), {})()


def splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a key and a path below it, longest key first."""
    return ((name[:at], name[at + 1 :]) for at in reversed(range(len(name))) if name[at] == ".")


def find(record: object, name: str, default: Any = MISSING) -> Any:
    """A number in a path is a place in a list, from 0, as in `geometry.coordinates.1`."""
    if isinstance(record, list):
        place, _, below = name.partition(".")
        if not (place.isdecimal() and int(place) < len(record)):
            return default
        return find(record[int(place)], below, default) if below else record[int(place)]
    if not isinstance(record, dict):
        return default
    if name in record:
        return record[name]
    for key, below in splits(name):
        if key in record and (value := find(record[key], below)) is not MISSING:
            return value
    return default


def find_all(records: Sequence[Any], name: str, default: Any = MISSING) -> list[Any]:
    """`find` for each record, with no Python for a record while they all have one shape."""
    with suppress(KeyError, TypeError):
        return _find_alike(records, name)
    return [find(record, name, default) for record in records]


def _find_alike(records: Sequence[Any], name: str) -> list[Any]:
    *longer, (key, below) = [(name, ""), *splits(name)]
    if any(any(map(contains, records, repeat(other))) for other, _ in longer):
        key, below = name, ""
    values = list(map(itemgetter(key), records))
    return _find_alike(values, below) if below else values


def in_any_case(record: object, name: str) -> str | None:
    """How the record spells this name, if it has it in any letter case."""
    if isinstance(record, list):
        record = {str(place): value for place, value in enumerate(record)}
    if not isinstance(record, dict):
        return None
    spellings = {key.lower(): key for key in record}
    for head, below in [(name, ""), *splits(name)]:
        if (key := spellings.get(head.lower())) is not None:
            if not below:
                return str(key)
            if rest := in_any_case(record[key], below):
                return f"{key}.{rest}"
    return None
