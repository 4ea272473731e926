"""The records of a text stream: JSON objects, JSON strings and Arrow columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from d3cas.arrays import Floats
from d3cas.errors import InputError
from d3cas.text.tokens import MAX_CHARACTERS

from ..layout import Layout
from .batch import Batch, Objects, objects
from .columns import UNNAMED_ROW, column
from .named import as_document_id
from .objects import ObjectReader, kind_of
from .paths import MISSING, find_all
from .selection import Faults


class TextReader(ObjectReader):
    def __init__(self, layout: Layout, field: str) -> None:
        super().__init__(layout)
        self._field, self._parse_json, self._parse = field, self._parse, self._record

    def _record(self, data: Any) -> Any:
        """A bare string stands for an object with no other field."""
        if not isinstance(record := self._parse_json(data), str):
            return record
        if self._layout.needs_names:
            raise InputError(self._layout.no_names)
        return {self._field: record}

    @staticmethod
    def _shape(wanted: Any) -> Any:
        return wanted | str

    def _content(self, records: Sequence[Any], faults: Faults) -> tuple[Floats, Objects]:
        return np.empty((len(records), 0)), _texts(find_all(records, self._field), self._field, faults)


def read_texts(table: pa.Table, field: str) -> Objects:
    """A null stays None, to be rejected alone."""
    cells = column(table, UNNAMED_ROW if table.column_names == [UNNAMED_ROW] else field)
    # A dictionary or a view could repeat one long text a million times in a small message.
    if cells.type not in (pa.string(), pa.large_string(), pa.null()):
        raise InputError(f"`{field}` needs an Arrow column of string or large_string, not {cells.type}")
    return objects([text and text[:MAX_CHARACTERS] for text in cells.to_pylist()])


def null_faults(texts: Objects, field: str) -> Faults:
    return {row: _why_no_text(None, field) for row, text in enumerate(texts) if text is None}


def with_ids(batch: Batch, field: str) -> Batch:
    """Every document is kept, not a sample, so every id is needed."""
    named = batch.named(np.arange(len(batch.source)))
    return replace(batch, ids=objects([as_document_id(one.get(field)) for one in named]))


def _texts(values: list[Any], field: str, faults: Faults) -> Objects:
    for row, value in enumerate(values):
        if isinstance(value, str):
            values[row] = value[:MAX_CHARACTERS]
        else:
            faults[row] = _why_no_text(value, field)
    return objects(values)


def _why_no_text(value: object, field: str) -> str:
    if value is MISSING:
        return f"missing required field `{field}`"
    return f"`{field}` needs a text, got `{kind_of(value)}`"
