"""Counts of any number of keys in bounded memory: a frequent-items sketch for each bucket of time."""

import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress, pairwise
from typing import Any, Self

import numpy as np
from datasketches import frequent_items_error_type, frequent_strings_sketch
from numpy.typing import NDArray

from ..arrays import Floats, Ints

SKETCH_BITS = 15  # a bucket keeps up to 24,576 keys
MAX_ROWS, MAX_BUCKETS = 1_000_000, 100_000  # that may wait for the clock
_UNIT = 1024  # a sketch counts in whole numbers, and a weight may be a fraction
_LARGEST = 2.0**40  # of one addition, so that sums stay within 64 bits
_LAST_BUCKET = 2.0**52


def buckets_of(times: Floats, seconds: float) -> Ints:
    """Buckets are numbered from the epoch."""
    return np.clip(np.floor(times / seconds), -_LAST_BUCKET, _LAST_BUCKET).astype(np.int64)


@dataclass(frozen=True, eq=False)
class KeyCounts:
    """Sketches as a table, which unlike their own bytes can be cut to fit any message.

    Each count is a lower bound. The row with the empty key, if its bucket has one, holds the most that any
    key there may have had beyond its count. Both add up when tables are merged.
    """

    field: str
    seconds: float  # of a bucket
    buckets: Ints
    keys: list[str]
    counts: Floats

    def __post_init__(self) -> None:
        if not self.buckets.shape == self.counts.shape == (len(self.keys),) or (self.counts < 0).any():
            raise ValueError("the counts are negative, or differ in shape from their keys")

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Ints) -> Self:
        keys = [self.keys[row] for row in rows.tolist()]
        return type(self)(self.field, self.seconds, self.buckets[rows], keys, self.counts[rows])

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        """Tables of one field, end to end."""
        keys = list(chain.from_iterable(table.keys for table in tables))
        buckets, counts = map(
            np.concatenate, zip(*((one.buckets, one.counts) for one in tables), strict=True)
        )
        return cls(tables[0].field, tables[0].seconds, buckets, keys, counts)

    @property
    def sizes(self) -> Ints:
        """The bytes that each row packs into."""
        return 20 + np.fromiter(map(len, map(str.encode, self.keys)), np.int64, len(self))


class Tally:
    """The open buckets of one field. A worker drains it at each flush, and the master as its clock moves."""

    def __init__(self, field: str, seconds: float) -> None:
        self.field, self.seconds = field, seconds
        self._sketches: dict[int, Any] = {}
        weakref.finalize(self, self._sketches.clear)  # the library reports those alive at exit as leaks
        self._errors: Counter[int] = Counter()  # that came with merged tables, in units
        self.rows = 0

    @property
    def buckets(self) -> list[int]:
        return sorted(self._sketches)

    def total(self, bucket: int) -> float:
        return float(self._sketches[bucket].total_weight / _UNIT)

    def add(self, keys: NDArray[np.object_], times: Floats, weights: Floats | None = None) -> None:
        """Count records. Those whose key is None are left out."""
        buckets = buckets_of(times, self.seconds)
        for bucket, rows in _by_bucket(buckets):
            own: list[Any] = keys[rows].tolist()
            if weights is None:
                units = {key: count * _UNIT for key, count in Counter(own).items()}
            else:
                units = dict.fromkeys(own, 0)
                for key, weight in zip(own, _in_units(weights[rows]), strict=True):
                    units[key] += weight
            units.pop(None, None)
            self._update(bucket, list(units), list(units.values()))

    def merge(self, table: KeyCounts) -> None:
        if not len(table):
            return
        keys = np.fromiter(table.keys, object, len(table))
        for bucket, rows in _by_bucket(table.buckets):
            own = keys[rows].tolist()
            units = _in_units(table.counts[rows])
            named = (keys[rows] != "").tolist()
            kept = list(compress(units, named))
            self._errors[bucket] += sum(units) - sum(kept)
            self._update(bucket, list(compress(own, named)), kept)
        if self.rows > MAX_ROWS or len(self._sketches) > MAX_BUCKETS:
            self._thin()

    def take(self, bucket: int) -> tuple[dict[str, float], float]:
        """Close a bucket. Gives its counts, and the most by which any of them, or a missing one, is short."""
        counts, error = self._read(bucket)
        self._sketches.pop(bucket, None)
        self._errors.pop(bucket, None)
        self.rows -= len(counts)
        return counts, error

    def table(self) -> KeyCounts:
        keys: list[str] = []
        counts: list[float] = []
        sizes = []
        for bucket in (buckets := self.buckets):
            own, error = self._read(bucket)
            keys += ["", *own]
            counts += [error, *own.values()]
            sizes.append(1 + len(own))
        numbers = np.array(buckets, np.int64).repeat(sizes)
        return KeyCounts(self.field, self.seconds, numbers, keys, np.array(counts, np.float64))

    def flush(self) -> KeyCounts:
        table = self.table()
        self._sketches.clear()
        self._errors, self.rows = Counter(), 0
        return table

    def _update(self, bucket: int, keys: list[str], units: list[int]) -> None:
        if (sketch := self._sketches.get(bucket)) is None:
            sketch = self._sketches[bucket] = frequent_strings_sketch(SKETCH_BITS)
        before = sketch.num_active_items
        any(map(sketch.update, keys, units))  # no Python runs for a key
        self.rows += sketch.num_active_items - before

    def _read(self, bucket: int) -> tuple[dict[str, float], float]:
        if (sketch := self._sketches.get(bucket)) is None:
            return {}, 0.0
        items = sketch.get_frequent_items(frequent_items_error_type.NO_FALSE_NEGATIVES, 0)
        error = sketch.get_upper_bound("") + self._errors[bucket]
        return {key: least / _UNIT for key, _, least, _ in items}, error / _UNIT

    def _thin(self) -> None:
        """Bound the memory while the clock is stuck: the furthest buckets go, and then the rarest keys."""
        for bucket in self.buckets[MAX_BUCKETS * 3 // 4 :]:
            self.take(bucket)
        if self.rows > MAX_ROWS:
            least = float(np.median((counts := self.table().counts)[counts > 0]))
            for bucket in self.buckets:
                own, error = self.take(bucket)
                kept = {key: round(count * _UNIT) for key, count in own.items() if count > least}
                self._update(bucket, list(kept), list(kept.values()))
                self._errors[bucket] = round((error + least) * _UNIT)


def _in_units(weights: Floats) -> list[int]:
    return list(np.rint(np.minimum(weights, _LARGEST) * _UNIT).astype(np.int64).tolist())


def _by_bucket(buckets: Ints) -> list[tuple[int, Ints]]:
    order = np.argsort(buckets, kind="stable")
    distinct, starts = np.unique(buckets[order], return_index=True)
    edges = pairwise([*starts.tolist(), len(order)])
    return [(bucket, order[start:end]) for bucket, (start, end) in zip(distinct.tolist(), edges, strict=True)]
