"""The column that holds a table's texts."""

from dataclasses import replace

import pyarrow.compute as pc

from d3cas.errors import InputError

from .numbers import numeric_columns
from .prose import TEXT_NAMES
from .table import Table, fold

_CLEAR_LEAD = 2  # times as many letters as any other column


def choose_text(table: Table) -> int:
    """The column with far more letters than any other, or else the wordiest with a name such as `body`."""
    if len(table.names) == 1:
        return 0
    others = {*numeric_columns(table), *table.json_columns}
    letters = {
        at: pc.sum(pc.count_substring_regex(cells[:1000].unique(), r"\pL")).as_py() or 0
        for at, cells in enumerate(table.sample)
        if at not in others
    }
    ranked = sorted(filter(letters.get, letters), key=lambda at: -letters[at])
    named = [at for at, name in enumerate(table.names) if fold(name) == "text"]
    if len(named) == 1:
        return named[0]
    close = [at for at in ranked if _CLEAR_LEAD * letters[at] > letters[ranked[0]]]
    if len(close) == 1:
        return close[0]
    if known := [at for at in close if fold(table.names[at]) in TEXT_NAMES]:
        return known[0]
    fields = ", ".join(table.names)[:2000]
    raise InputError(f"name the field that holds the texts with --text; the fields are: {fields}")


def as_text(table: Table, column: int) -> Table:
    """The same table, in which this column is text whatever it looks like."""
    return replace(
        table,
        categories=table.categories | {column},
        true_numbers=table.true_numbers - {column},
        json_columns=table.json_columns - {column},
    )
