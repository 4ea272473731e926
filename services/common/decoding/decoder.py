"""Tells the formats apart, and checks the rows that they give."""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from d3cas.checks import row_faults
from d3cas.errors import InputError

from .batch import Batch, Rejection
from .layout import Layout
from .named import Named, ReadNamed, from_arrow, from_json, from_values
from .packed import is_arrow, open_arrow, read_arrow
from .raw import check_raw, is_surely_text, is_text, raw_row_size, read_raw
from .records import RecordReader, Row

Cells = Sequence[str]
ReadRecord = Callable[[Any], Row]

_NOT_TEXT = "the message is neither text nor Arrow; for bare floats, set --raw float32 or float64"
_PLAIN_CSV = re.compile(rb"[-+\d.eE, \r\n]+")
_REJECTED_NOTE = re.compile(rb"d3cas rejected (\d{1,7}): (.*)", re.DOTALL)


class Decoder:
    """Turns messages of any mix of formats into one batch. A bad message or row is rejected alone.

    With `ignore_time`, a record may leave its time out, and batches have no times.
    """

    def __init__(self, layout: Layout, *, ignore_time: bool = False) -> None:
        self.layout = layout
        self.ignore_time = ignore_time
        self._records = RecordReader(layout, ignore_time)
        self._json: dict[bytes, ReadRecord] = {
            b"{": self._records.json_object,
            b"[": self._records.json_array,
        }

    def decode(self, values: Sequence[bytes | None]) -> Batch:
        """Decode the values of Kafka messages."""

        def read_named(index: int, places: list[int]) -> list[Named]:
            if is_arrow(value := values[index] or b"", self.layout):
                return from_arrow(open_arrow(value), places, self.layout.carried)
            return [from_json(value, self.layout.carried)] * len(places)

        return self._checked(self._read_messages(values), read_named)

    def decode_json(self, records: Sequence[Any]) -> Batch:
        """Decode buffers that each hold one JSON object or array, such as the items of an HTTP body."""
        return self._checked(
            [self._read_json(records)], lambda index, _: [from_json(records[index], self.layout.carried)]
        )

    def decode_cells(
        self, rows: Sequence[Cells], arrange: Callable[[Cells], Cells] = tuple, header: Cells = ()
    ) -> Batch:
        """Decode rows of text. `arrange` puts one in the layout's order, or raises InputError."""
        records = self._records
        return self._checked(
            [records.read(lambda row: records.cells(arrange(row)), rows, np.arange(len(rows)))],
            lambda index, _: [from_values(dict(zip(header, rows[index], strict=False)), self.layout.carried)],
        )

    def _read_messages(self, values: Sequence[bytes | None]) -> list[Batch]:
        read = self._bulk_format(values[0] or b"") if values and not self.layout.raw else None
        if read is None:
            return self._read_each(values, range(len(values)))
        # Most topics hold one format, so try the first message's on all, and sort out only what fails.
        bulk = self._records.read(read, values, np.arange(len(values)))
        if not bulk.rejected:
            return [bulk]
        others = self._read_each(values, [rejection.index for rejection in bulk.rejected])
        return [Batch(bulk.points, bulk.times, bulk.source, []), *others]

    def _read_json(self, records: Sequence[Any]) -> Batch:
        indices = np.arange(len(records))
        if records and (read := self._json.get(bytes(records[0])[:1])):
            bulk = self._records.read(read, records, indices)
            if not bulk.rejected:
                return bulk
        return self._records.read(self._either_json, records, indices)

    def _bulk_format(self, first: bytes) -> ReadRecord | None:
        if first[:1] in self._json:
            return self._json[first[:1]]
        return self._records.plain_csv_line if _PLAIN_CSV.fullmatch(first) else None

    def _either_json(self, record: Any) -> Row:
        text = bytes(record).removeprefix(BOM_UTF8).lstrip()
        return self._json.get(text[:1], self._records.json_array)(text)

    def _read_each(self, values: Sequence[bytes | None], indices: Sequence[int]) -> list[Batch]:
        parts = []
        raw: dict[int, bytes] = {}
        records: dict[ReadRecord, list[int]] = defaultdict(list)
        raw_row_bytes = raw_row_size(self.layout)
        for index in indices:
            try:
                if not (value := values[index]):
                    raise InputError("the message is empty")
                if is_arrow(value, self.layout):
                    points, times = read_arrow(value, self.layout)
                    parts.append(Batch(points, times, np.full(len(points), index), []))
                elif note := _REJECTED_NOTE.fullmatch(value):
                    rejection = Rejection(index, note[2].decode(errors="replace"), int(note[1]))
                    parts.append(Batch.empty(self.layout, [rejection]))
                elif raw_row_bytes and not is_surely_text(value, raw_row_bytes):
                    raw[index] = check_raw(value, self.layout, raw_row_bytes)
                else:
                    records[self._text_format(value)].append(index)
            except InputError as error:
                parts.append(Batch.empty(self.layout, [Rejection(index, str(error))]))
        for read, chosen in records.items():
            part = self._records.read(read, [values[index] for index in chosen], np.array(chosen))
            # Floats can begin with a bracket, and a complaint about their JSON would mislead.
            rejected = [
                one if is_text(values[one.index] or b"") else Rejection(one.index, _NOT_TEXT)
                for one in part.rejected
            ]
            parts.append(replace(part, rejected=rejected))
        return [*parts, read_raw(raw, self.layout)] if raw else parts

    def _text_format(self, value: bytes) -> ReadRecord:
        if value.removeprefix(BOM_UTF8).lstrip()[:1] in self._json:
            return self._either_json
        if is_text(value):
            return self._records.csv_line
        raise InputError(_NOT_TEXT)

    def _checked(self, parts: list[Batch], read_named: ReadNamed) -> Batch:
        batch = Batch.join(self.layout, parts)
        faults = {}
        if batch.times is not None:
            untimed = np.flatnonzero(~np.isfinite(batch.times)).tolist()
            faults = dict.fromkeys(untimed, f"{self.layout.time} is not a time")
        batch = batch.without(faults | row_faults(batch.points, self.layout.metric))
        return replace(batch, read_named=read_named) if self.layout.carried else batch


def encode_rejected(rejected: Sequence[Rejection]) -> bytes:
    """A message that stands for points which the API refused, so that they are counted like any others."""
    reasons = "; ".join(f"point {one.index}: {one.reason}" for one in rejected[:10])
    return f"d3cas rejected {len(rejected)}: in POST /v1/points, {reasons}".encode()
