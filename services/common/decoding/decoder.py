"""Tells the formats apart, and checks the rows that they give."""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from d3cas.arrays import Ints
from d3cas.checks import MAX_WEIGHT, row_faults
from d3cas.errors import InputError

from ..layout import Layout
from .batch import Batch, Rejection
from .groups import group_faults
from .named import Named, ReadNamed, from_arrow, from_json
from .objects import ObjectReader
from .packed import is_arrow, open_arrow, read_arrow
from .raw import check_raw, is_surely_text, is_text, raw_row_size, read_raw
from .records import RecordReader, Row
from .texts import TextReader, null_faults, with_ids

ReadMany = Callable[[Sequence[Any], Ints], Batch]

_NOT_TEXT = (
    "the message is neither text nor Arrow; for Avro or Protobuf, set --schema-registry, "
    "and for bare floats, --raw float32 or float64"
)
_PLAIN_CSV = re.compile(rb"[-+\d.eE, \r\n]+")
_REJECTED_NOTE = re.compile(rb"d3cas rejected (\d{1,7}): (.*)", re.DOTALL)


class Decoder:
    """Turns messages of any mix of formats into one batch. A bad message or row is rejected alone."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        if layout.text:
            self._read_named(TextReader(layout, layout.text).read)
        elif layout.only_counts:
            self._read_named(ObjectReader(layout).read)
        else:
            self._read_points(layout)

    def _read_named(self, read: ReadMany) -> None:
        """One reader takes every message, and rejects what is no JSON object or string."""
        self._arrays = self._lines = self._plain_lines = read
        self._quick = self._json = dict.fromkeys((b"{", b'"'), read)

    def _read_points(self, layout: Layout) -> None:
        self._objects = ObjectReader(layout)
        self._records = records = RecordReader(layout)
        self._arrays, self._lines = self._nameless(records.json_array), self._nameless(records.csv_line)
        self._plain_lines = self._nameless(records.plain_csv_line)
        objects = records.read_objects if layout.is_flat else self._objects.read
        self._quick = {b"{": objects, b"[": self._arrays}
        self._json = {b"{": self._objects.read, b"[": self._arrays}

    def decode(self, values: Sequence[bytes | None]) -> Batch:
        """Decode the values of Kafka messages. None, a tombstone, is passed over."""

        def read_named(index: int, places: list[int]) -> list[Named]:
            if is_arrow(value := values[index] or b"", self.layout):
                return from_arrow(open_arrow(value), places, self.layout.carried)
            return [from_json(value, self.layout.carried)] * len(places)

        first = b"" if self.layout.raw else next(filter(None, values), b"")
        read = self._quick.get(first[:1]) or (self._plain_lines if _PLAIN_CSV.fullmatch(first) else None)
        return self._checked(_bulk_first(read, self._read_each, values), read_named)

    def decode_json(self, records: Sequence[Any]) -> Batch:
        """Decode buffers that each hold one JSON object or array, such as the items of an HTTP body."""
        read = self._quick.get(bytes(records[0])[:1]) if records else None
        return self._checked(
            _bulk_first(read, self._read_each_json, records),
            lambda index, _: [from_json(records[index], self.layout.carried)],
        )

    def decode_arrow(self, body: bytes, admit: Callable[[int], object]) -> Batch:
        """Decode Arrow, with each row as its own source. `admit` may refuse the count of rows, by raising."""
        batch = read_arrow(body, self.layout, 0)
        admit(count := len(batch.source) + batch.passed_over)
        named = cache(lambda: from_arrow(open_arrow(body), list(range(count)), self.layout.carried))
        rows = replace(batch, source=batch.places(np.arange(len(batch.source))), place=None)
        return self._checked([rows], lambda index, _: [named()[index]])

    def _nameless(self, read_one: Callable[[Any], Row]) -> ReadMany:
        if self.layout.needs_names:
            why = self.layout.no_names
            return lambda _, at: Batch.empty(self.layout, [Rejection(one, why) for one in at.tolist()])
        return partial(self._records.read, read_one)

    def _read_each_json(self, records: Sequence[Any], indices: Sequence[int]) -> list[Batch]:
        texts: dict[ReadMany, dict[int, bytes]] = defaultdict(dict)
        for index in indices:
            text = _trimmed(bytes(records[index]))
            texts[self._json.get(text[:1], self._arrays)][index] = text
        return [read(list(own.values()), np.array(list(own))) for read, own in texts.items()]

    def _read_each(self, values: Sequence[bytes | None], indices: Sequence[int]) -> list[Batch]:
        parts, rejected, tombstones = [], [], 0
        raw: dict[int, bytes] = {}
        texts: dict[ReadMany, dict[int, bytes]] = defaultdict(dict)
        raw_row_bytes = raw_row_size(self.layout)
        for index in indices:
            try:
                if (value := values[index]) is None:
                    tombstones += 1
                elif not value:
                    raise InputError("the message is empty")
                elif is_arrow(value, self.layout):
                    parts.append(read_arrow(value, self.layout, index))
                elif note := _REJECTED_NOTE.fullmatch(value):
                    rejected.append(Rejection(index, note[2].decode(errors="replace"), int(note[1])))
                elif raw_row_bytes and not is_surely_text(value, raw_row_bytes):
                    raw[index] = check_raw(value, self.layout, raw_row_bytes)
                elif read := self._json.get((text := _trimmed(value))[:1]):
                    texts[read][index] = text
                elif is_text(value):
                    texts[self._lines][index] = value
                else:
                    raise InputError(_NOT_TEXT)
            except InputError as error:
                rejected.append(Rejection(index, str(error)))
        for read, own in texts.items():
            part = read(list(own.values()), np.array(list(own)))
            parts.append(replace(part, rejected=[]))
            # Floats can begin with a bracket, and a complaint about their JSON would mislead.
            rejected += [
                one if is_text(own[one.index]) else Rejection(one.index, _NOT_TEXT) for one in part.rejected
            ]
        parts.append(replace(Batch.empty(self.layout, rejected), passed_over=tombstones))
        return [*parts, read_raw(raw, self.layout)] if raw else parts

    def _checked(self, parts: list[Batch], read_named: ReadNamed) -> Batch:
        batch = Batch.join(self.layout, parts)
        layout, faults = self.layout, {}
        if batch.weights is not None:
            unweighed = np.flatnonzero(~((batch.weights >= 0) & (batch.weights <= MAX_WEIGHT))).tolist()
            faults = dict.fromkeys(unweighed, f"{layout.weight} is not a weight from 0 to {MAX_WEIGHT:g}")
        if batch.times is not None:
            untimed = np.flatnonzero(~np.isfinite(batch.times)).tolist()
            faults |= dict.fromkeys(untimed, f"{layout.time} is not a time")
        if layout.group_by and batch.groups is not None:
            faults |= group_faults(batch.groups, layout.group_by, needed=layout.needs_group)
        if layout.only_counts:
            keyless = [row for row, key in enumerate(batch.all_keys.tolist()) if key is None]
            faults |= dict.fromkeys(keyless, f"`{layout.count_by}` is missing, empty, or no text or number")
        elif batch.texts is None:
            faults |= row_faults(batch.points, layout.metric)
        else:
            faults |= null_faults(batch.texts, layout.text or "")
        batch = replace(batch.without(faults), read_named=read_named if layout.carried else None)
        return with_ids(batch, layout.id) if layout.text and layout.id and layout.needs_time else batch


def _bulk_first(
    read: ReadMany | None, read_each: Callable[[Any, Sequence[int]], list[Batch]], values: Sequence[Any]
) -> list[Batch]:
    """Most topics hold one format, so try the first message's on all, and sort out only what fails."""
    if read is None:
        return read_each(values, range(len(values)))
    bulk = read(values, np.arange(len(values)))
    if not bulk.rejected:
        return [bulk]
    return [replace(bulk, rejected=[]), *read_each(values, [rejection.index for rejection in bulk.rejected])]


def _trimmed(text: bytes) -> bytes:
    return text.removeprefix(BOM_UTF8).lstrip()


def encode_rejected(rejected: Sequence[Rejection]) -> bytes:
    """A message that stands for points which the API refused, so that they are counted like any others."""
    reasons = "; ".join(f"point {one.index}: {one.reason}" for one in rejected[:10])
    return f"d3cas rejected {len(rejected)}: in POST /v1/points, {reasons}".encode()
