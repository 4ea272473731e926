"""The few records that travel whole: all of a slow stream, and of a fast one some from everywhere."""

from functools import cache

import msgspec
import numpy as np

from d3cas.arrays import Floats, Ints, Points

from ..decoding import Batch, Layout
from ..decoding.message_keys import KeyOf
from ..decoding.named import as_json
from ..wire.bundle import Owned
from ..wire.records import Records
from .grouping import Grouping, fair_share, padded
from .spread import spread_sample

MAX_RECORDS, MAX_RECORDS_OF_ALL = 1000, 8000  # of one group, and of all
MAX_BYTES = 2_000_000
_LEAST_OF_A_BATCH, _TRICKLE_OF_ALL = 32, 256
_SPREAD_GROUPS = 16
_TEXT_CHARACTERS = 2000  # enough to tell a topic by


class Sampler:
    """Holds a bounded sample between flushes. Groups share it equally, and each has at least one record."""

    numbers = 0  # a bounded sample never makes a flush due
    _parts: list[Records]
    _owners: list[Ints]  # of each part's records
    _held: Ints  # how many records each group has

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        fit = MAX_BYTES // (8 * layout.dimensions + 64)
        self._limit, self._total = min(MAX_RECORDS, fit), min(MAX_RECORDS_OF_ALL, fit)
        self._reset()

    def add(self, batch: Batch, times: Floats, grouping: Grouping, key_of: KeyOf) -> None:
        held = padded(self._held, len(grouping.counts))
        share = min(self._limit, fair_share(held + grouping.counts, self._total))
        rows = self._choose(batch.points, grouping, np.maximum(share - held, _trickle(grouping.counts)))
        self._parts.append(self._records(batch, times, rows, key_of))
        self._owners.append(grouping.owners[rows])
        self._held = held + np.bincount(self._owners[-1], minlength=len(held))
        if self._held.max() > 3 * self._limit or self._held.sum() > 3 * self._total + len(held):
            records, owners = self._take()
            self._parts, self._owners = [records], [owners]
            self._held = np.bincount(owners, minlength=len(held))

    def flush(self) -> Owned:
        return {"records": self._take()}

    def _take(self) -> tuple[Records, Ints]:
        """What is held, thinned to the bounds, with the place of each record's group."""
        records, owners, groups = Records.join(self._parts), np.concatenate(self._owners), len(self._held)
        self._reset()
        while True:
            grouping, size = Grouping(owners, groups), int(records.sizes.sum())
            total = min(self._total, len(records) * MAX_BYTES // (size or 1))
            share = min(self._limit, fair_share(grouping.counts, total))
            if grouping.counts.max(initial=0) <= share:
                return records, owners
            rows = self._choose(records.points, grouping, np.full(groups, share))
            records, owners = records[rows], owners[rows]

    def _reset(self) -> None:
        self._parts = [Records.empty(self._layout.dimensions)]
        self._owners = [np.zeros(0, np.int64)]
        self._held = np.zeros(0, np.int64)

    def _choose(self, points: Points, grouping: Grouping, wanted: Ints) -> Ints:
        """The rows, in order. The busiest groups' samples are spread, and the others' are left to chance."""
        counts, metric = grouping.counts, self._layout.metric
        if len(counts) == 1:
            return spread_sample(points, int(wanted[0]), metric)
        over, chosen = np.flatnonzero((counts > wanted) & (wanted >= _LEAST_OF_A_BATCH)), []
        for place in over[np.argsort(-counts[over])[:_SPREAD_GROUPS]].tolist():
            rows = grouping.rows_of(place)
            chosen.append(rows[spread_sample(points.take(rows, axis=0), int(wanted[place]), metric)])
            wanted[place] = 0
        return np.sort(np.concatenate([*chosen, grouping.sample(wanted)]))

    def _records(self, batch: Batch, times: Floats, rows: Ints, key_of: KeyOf) -> Records:
        id_field, keep = self._layout.id, self._layout.keep
        as_id = cache(lambda key: bytes(as_json(key)))  # keys repeat
        ids, fields = list(map(as_id, map(key_of, batch.source[rows].tolist()))), [b"{}"] * len(rows)
        if id_field or keep:
            named = batch.named(rows)
            ids = [bytes(one.get(id_field or "") or key) for one, key in zip(named, ids, strict=True)]
            fields = [msgspec.json.encode({name: one[name] for name in keep if name in one}) for one in named]
        texts = None if batch.texts is None else [text[:_TEXT_CHARACTERS] for text in batch.texts[rows]]
        return Records(batch.points[rows].astype(np.float64), times[rows], ids, fields, texts)


def _trickle(counts: Ints) -> Ints:
    """What each group takes of a batch even when it has its share, so that the newest records are seen."""
    each = _TRICKLE_OF_ALL / max(1, int(np.count_nonzero(counts)))
    if each >= 1:
        return np.full(len(counts), min(int(each), _LEAST_OF_A_BATCH))
    return (np.random.default_rng(counts[:8]).random(len(counts)) < each).astype(np.int64)
