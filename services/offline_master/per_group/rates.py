"""The counts of each cluster and key in each bucket of the data's time, and their bursts."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec
import numpy as np

from d3cas.bursts.watch import Watch
from d3cas.counts.clusters import ClusterWatch
from d3cas.counts.keys import KeyWatch
from d3cas.counts.rows import Rows
from d3cas.counts.series import Series, worth_stepping
from d3cas.counts.tally import MAX_BUCKETS, KeyCounts, Tally
from d3cas.fading import FORGOTTEN_AFTER
from d3cas.results import Burst, Event
from d3cas.snapshot import Snapshot
from d3cas.summary import Summary

from ...common.settings import EngineSettings
from ...common.state.rates import Watched

log = logging.getLogger(__name__)

ONLY_COUNTS = "Nothing is clustered: --count-by was given with no features. See /v1/bursts."
GRACE = 1 / 12  # of a bucket, that it stays open for records which are a little out of order
_HELD_VALUES = 4_000_000
_LEAST_BURST = 8.0  # a bucket with less in all can start none
_STRAYED = 0.05  # of the weight
_NEVER = -(2**62)  # before any bucket


class Marks(msgspec.Struct):
    """The last bucket of which each is true."""

    closed: int = _NEVER
    labelled: int = _NEVER  # some of its rows have been counted for their clusters
    blind: int = _NEVER  # its rows could not be labelled
    fresh: int = _NEVER  # the snapshot is new enough to label its rows
    gaps: set[int] = set()  # all those ahead of which rows were dropped uncounted


class RatesState(msgspec.Struct, frozen=True):
    keys: KeyWatch
    clusters: ClusterWatch
    key_counts: KeyCounts
    cluster_counts: KeyCounts
    held: list[Rows] = []
    marks: Marks = msgspec.field(default_factory=Marks)
    late: float = 0.0


class Rates:
    """It is saved with the model and its bookmarks, so each record counts once."""

    def __init__(self, settings: EngineSettings, state: RatesState | None) -> None:
        self._seconds = seconds = settings.bucket
        self._key_tally, self._cluster_tally = Tally(settings.count_by or "", seconds), Tally("", seconds)
        if state and not suits(state.key_counts, settings):
            log.warning("--count-by or --bucket has changed, so the counts start again")
            state = None
        if state is None:
            keys, clusters = (Series(seconds, Watch(seconds)) for _ in range(2))
            blank = self._cluster_tally.table()
            state = RatesState(KeyWatch(keys), ClusterWatch(clusters), blank, blank)
        self._keys, self._clusters, self._marks = state.keys, state.clusters, state.marks
        self._held, self._held_values = list(state.held), sum(rows.values for rows in state.held)
        self._late = state.late
        self._key_tally.merge(state.key_counts)
        self._cluster_tally.merge(state.cluster_counts)
        self.changed = False  # whether `watched` has, since this was last cleared

    def state(self) -> RatesState:
        tables = self._key_tally.table(), self._cluster_tally.table()
        return RatesState(self._keys, self._clusters, *tables, self._held, self._marks, self._late)

    def watched(self) -> Watched:
        return Watched(self._keys.series, self._clusters.series, self._late)

    @property
    def due_at(self) -> float:
        """When the next bucket closes, if anything waits for that."""
        is_bursting = any(one.series.watch.bursting.any() for one in (self._keys, self._clusters))
        if not (is_bursting or self._held or self._key_tally.rows or self._cluster_tally.rows):
            return math.inf
        return (self._marks.closed + 2 + GRACE) * self._seconds

    def add_keys(self, table: KeyCounts) -> None:
        if (late := table.buckets <= self._marks.closed).any():
            self._count_late(float(table.counts[late].sum()))
            table = table[np.flatnonzero(~late)]
        self._key_tally.merge(table)

    def add_summary(self, summary: Summary, snapshot: Snapshot) -> None:
        """Rows ahead of the snapshot wait for a newer one, which knows where their clusters have moved."""
        rows = Rows.of(summary, self._seconds)
        if not self._key_tally.field:  # or the same records would count twice
            self._count_late(float(rows.weights[rows.buckets <= self._marks.closed].sum()))
        self._label(rows, snapshot)
        if self._held_values > _HELD_VALUES:
            self._drop_furthest()

    def advance(self, snapshot: Snapshot, events: Iterable[Event], now: float) -> list[Event]:
        """Close the buckets that the clock has passed. `snapshot` must hold all that was merged by `now`."""
        if now == -math.inf:
            return []
        marks, bucket = self._marks, math.floor(now / self._seconds)
        since = bucket
        if snapshot.topics and self._held:  # topics do not move, so they hold for a backlog's first rows too
            since = min(bucket, *(int(rows.buckets.min()) - 1 for rows in self._held))
        self._clusters.follow(snapshot, events, since, max(marks.labelled, marks.blind))
        marks.fresh = bucket + 1
        if self._held:
            rows = self._take_held()
            self._doubt_the_old(rows, snapshot, now)
            self._label(rows, snapshot)
        if (last := math.floor(now / self._seconds - GRACE) - 1) <= marks.closed:
            return []
        marks.closed = last
        alerts = [_alert(burst, []) for burst in self._close_keys()]
        alerts += [_alert(replace(one, key=None), [int(one.key or 0)]) for one in self._close_clusters()]
        for series in (self._keys.series, self._clusters.series):
            if series.watch.bursting.any():  # so that a burst ends in silence too
                series.reach(last + 1)
                self.changed = True
        return sorted(alerts, key=lambda alert: alert.time)

    def _drop_furthest(self) -> None:
        """Only the buckets that lose rows become a gap, since their times may be far wrong."""
        rows, marks = self._take_held(), self._marks
        is_dropped = rows.buckets >= np.median(rows.buckets)
        gaps = {bucket for bucket in marks.gaps if bucket > marks.closed}.union(
            rows.buckets[is_dropped].tolist()
        )
        marks.gaps = set(sorted(gaps)[:MAX_BUCKETS])
        log.warning("too many rows are ahead of the clock: the furthest are left out of the clusters' counts")
        if len(kept := np.flatnonzero(~is_dropped)):
            self._held = [rows[kept]]
            self._held_values = self._held[0].values

    def _doubt_the_old(self, rows: Rows, snapshot: Snapshot, now: float) -> None:
        """The snapshot cannot label rows that it has forgotten, if many lie where it has no cluster."""
        if (half_life := snapshot.parameters.half_life) is None:
            return
        forgotten = math.floor((now - FORGOTTEN_AFTER * half_life) / self._seconds) - 1
        old = rows[np.flatnonzero(rows.buckets < forgotten)]
        if len(old) and old.noise_share(snapshot) > snapshot.noise.share + _STRAYED:
            self._marks.blind = max(self._marks.blind, forgotten)

    def _close_keys(self) -> Iterator[Burst]:
        for bucket in self._due(self._key_tally):
            yield from self._keys.close(bucket, *self._key_tally.take(bucket))

    def _close_clusters(self) -> Iterator[Burst]:
        for bucket in self._due(self._cluster_tally):
            counts, _ = self._cluster_tally.take(bucket)
            if bucket > self._marks.blind and bucket not in self._marks.gaps:
                yield from self._clusters.close(bucket, counts)

    def _due(self, tally: Tally) -> list[int]:
        """The closed buckets to step through. Years of a sparse stream must not cost a step a record."""
        closed = [bucket for bucket in tally.buckets if bucket <= self._marks.closed]
        due = [closed[at] for at in worth_stepping(np.array(list(map(tally.total, closed))), _LEAST_BURST)]
        for bucket in set(closed).difference(due):
            tally.take(bucket)
        self.changed |= bool(due)
        return due

    def _label(self, rows: Rows, snapshot: Snapshot) -> None:
        marks = self._marks
        wanted, ahead = rows.buckets > max(marks.closed, marks.blind), rows.buckets > marks.fresh
        if len(ready := np.flatnonzero(wanted & ~ahead)):
            self._cluster_tally.merge(counts := rows[ready].counted(snapshot, self._seconds))
            marks.labelled = max(marks.labelled, int(counts.buckets.max()))
        if len(waiting := np.flatnonzero(wanted & ahead)):
            self._held.append(rows[waiting])
            self._held_values += self._held[-1].values

    def _take_held(self) -> Rows:
        rows, self._held, self._held_values = Rows.join(self._held), [], 0
        return rows

    def _count_late(self, weight: float) -> None:
        self._late += weight
        self.changed |= weight > 0


def suits(table: KeyCounts, settings: EngineSettings) -> bool:
    return (table.field, table.seconds) == (settings.count_by or "", settings.bucket)


def _alert(burst: Burst, ids: list[int]) -> Event:
    return Event(0, 0, "burst", ids, burst.start, burst.size, burst=burst)
