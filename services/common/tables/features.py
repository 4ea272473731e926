"""Which columns to cluster when the user names none."""

import re
from collections.abc import Collection

import numpy as np

from d3cas.arrays import Floats
from d3cas.errors import InputError

from .nested import vector_length
from .numbers import numeric_columns, proven_mark, to_numbers
from .table import Table

_ID_WORDS = {"id", "uid", "key", "idx", "zip", "zipcode", "postcode", "unnamed"}
_ID_NAMES = {"index", "row", "rownum", "no", "nr", "#"}
_LABEL_WORDS = {"label", "class", "cluster", "category"}
_LABEL_NAMES = {"target", "group", "type"}
_TIME_WORDS = {"timestamp", "date", "datetime", "epoch"}
_TIME_NAMES = {"time", "ts", "created", "updated"}
_EARLIEST_EPOCH = 9e8  # 1998: below it, `response_time` is a measurement


def choose_features(table: Table, taken: Collection[int] = ()) -> tuple[list[int], dict[int, str]]:
    """Return the columns to cluster, and the numeric ones that were left out, with why."""
    numeric = numeric_columns(table)
    values = {column: _values(table, column) for column in numeric if column not in taken}
    reasons = {column: _plain_reason(table, column, values[column]) for column in values}
    kept = [column for column in values if not reasons[column]]
    for column in tuple(kept):
        # A guess from the values alone never leaves fewer than two features.
        if len(kept) > 2 and (guess := _guessed_reason(table, column, values)):
            reasons[column] = guess
            kept.remove(column)
    vectors = [at for at, cells in enumerate(table.sample) if at not in taken and vector_length(cells)]
    kept = kept or vectors[:1]
    reasons |= {column: "a vector" for column in vectors if column not in kept}
    if not kept:
        names = ", ".join(table.names)
        raise InputError(
            f"no column holds measurements: name some with --fields, or a text with --text; "
            f"the fields are: {names}"
        )
    return kept, {column: reason for column, reason in reasons.items() if reason}


def measurements(table: Table) -> list[int]:
    """The numeric columns, except the ids, labels and times that their names give away."""
    return [at for at in numeric_columns(table) if not _plain_reason(table, at, _values(table, at))]


def likely_time(table: Table) -> str | None:
    """The first column whose name says that it holds times."""
    is_time = (name for name in table.names if name.lower() in _TIME_NAMES or _words(name) & _TIME_WORDS)
    return next(is_time, None)


def _words(name: str) -> set[str]:
    """`createdAt` and `created_at` have the same words."""
    return set(re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _values(table: Table, column: int) -> Floats:
    cells = table.sample[column]
    values = to_numbers(cells, proven_mark(cells) or "point")
    return values[np.isfinite(values)]


def _plain_reason(table: Table, column: int, values: Floats) -> str | None:
    name = table.names[column].lower()
    words = _words(table.names[column])
    is_whole = bool(np.all(values == np.round(values)))
    if is_whole and (name in _ID_NAMES or words & _ID_WORDS):
        return "an id"
    if is_whole and (name in _LABEL_NAMES or words & _LABEL_WORDS):
        return "a label"
    holds_epochs = bool(words & (_TIME_NAMES | {"at"})) and bool(np.all(values > _EARLIEST_EPOCH))
    if name in _TIME_NAMES or words & _TIME_WORDS or holds_epochs:
        return "a time"
    if name == "score" and table.names[column - 1] == "cluster":
        return "an earlier result"
    return None


def _guessed_reason(table: Table, column: int, values: dict[int, Floats]) -> str | None:
    own, rows = values[column], len(table.sample[column])
    if rows - len(own) > max(rows / 5, 3):
        return "often empty"
    if len(own) >= 10 and np.array_equal(own, round(own[0]) + np.arange(len(own))):
        return "a row number"
    is_last_unnamed = not table.has_header and column == len(table.names) - 1
    if is_last_unnamed and _looks_like_classes(own) and not all(map(_looks_like_classes, values.values())):
        return "a label"
    return None


def _looks_like_classes(values: Floats) -> bool:
    return bool(np.all(values == np.round(values))) and len(np.unique(values)) <= min(100, len(values) / 5)
