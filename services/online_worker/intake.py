"""The hot path: Kafka messages in, and all that the next flush will publish."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from confluent_kafka import Message

from d3cas.arrays import Floats, Ints
from d3cas.clock import StreamClock
from d3cas.fading import starting_half_life
from d3cas.results import Event
from d3cas.summary import Guide

from ..common import wire
from ..common.decoding import Batch
from ..common.decoding.messages import MessageReader
from ..common.judging.anomalies import Lookout, thin_anomalies
from ..common.judging.snapshots import SnapshotOf, no_snapshot
from ..common.settings import WorkerSettings
from ..common.summarising.bundler import Bundler
from ..common.summarising.group_limit import ClosedGroups, GroupLimit
from ..common.topic_reading import partition_of
from ..common.wire.bundle import Bundle
from .assigner import Assigner
from .rejections import rejection_record

_FULL_NUMBERS = 2_000_000  # a flush is due early once its rows hold about this many
_FULL_REJECTIONS = 5000


@dataclass
class Cursor:
    """Where this worker stands in one partition."""

    clock: StreamClock = field(default_factory=StreamClock)
    offset: int = -1  # the next to read; unknown until a message or the partition's end shows it
    flushed: int = -1
    points: int = 0  # since the last flush
    at_end: bool = False

    def progress(self, partition: wire.Partition) -> wire.Progress:
        stamps = tuple(self.clock.recent[-self.points :].tolist()) if self.points else ()
        return wire.Progress(
            partition, self.offset, float(self.clock.time), self.at_end and not self.points, stamps
        )


@dataclass(frozen=True)
class Flush:
    bundle: Bundle
    anomalies: tuple[Event, ...]
    assignments: list[tuple[bytes | None, bytes]]
    rejected: int
    rejections: list[bytes]
    skipped: int
    progress: tuple[wire.Progress, ...]
    passed_over: int


class _Run(NamedTuple):
    last: Message
    rows: slice


class Intake:
    def __init__(self, settings: WorkerSettings) -> None:
        layout = settings.layout()
        self._bundler, self._guide = Bundler(settings), Guide(starting_half_life(settings.parameters()))
        self._closed: GroupLimit | None = None
        self.snapshot_of: SnapshotOf = no_snapshot  # that anomalies are judged by
        self.admit: Callable[[Batch], Batch] = self._admit_known
        self.cursors: dict[wire.Partition, Cursor] = {}
        self.row_width = self._bundler.row_width
        self.assigner = Assigner(layout.id)
        self.reader = MessageReader(layout, settings)
        self._lookout, self._anomalies = Lookout(settings), list[Event]()
        self._rejections: list[bytes] = []
        self._rejected = self._skipped = self._passed_over = 0

    @property
    def full(self) -> bool:
        return (
            self._bundler.numbers > _FULL_NUMBERS
            or len(self._rejections) > _FULL_REJECTIONS
            or self.assigner.full
        )

    @property
    def ends(self) -> dict[wire.Partition, int]:
        """The offsets in those partitions that have been read to their end."""
        return {partition: cursor.offset for partition, cursor in self.cursors.items() if cursor.at_end}

    def follow(self, directions: wire.Directions) -> None:
        self._guide, members = directions.guide, directions.closed_to_all_but
        self._bundler.follow(directions.guides)
        self._closed = None if members is None else ClosedGroups(members)

    def reset(self, partitions: list[wire.Partition]) -> None:
        """Drop what has not been flushed, and expect these partitions."""
        self.flush()
        self.cursors = {partition: Cursor() for partition in partitions}

    def add(self, messages: list[Message]) -> dict[wire.Partition, int]:
        """Take in messages, none of them an error. Gives the number of points from each partition."""
        counts: Counter[wire.Partition] = Counter()
        for portion, batch in self.reader.read(messages):
            counts.update(self._add(portion, self.admit(batch)))
        return counts

    def _admit_known(self, batch: Batch) -> Batch:
        return self._closed.admit(batch) if self._closed else batch

    def _add(self, messages: list[Message], batch: Batch) -> dict[wire.Partition, int]:
        for rejection in batch.rejected:
            self._rejections.append(rejection_record(messages[rejection.index], rejection))
            self._rejected += rejection.points
        self._passed_over += batch.passed_over
        times = _kafka_times(messages)[batch.source] if batch.times is None else batch.times
        if len(times):

            def key_of(index: int) -> bytes | None:
                return messages[index].key()

            self._bundler.add(batch, times, key_of)
            self.assigner.add(messages, batch)
            if found := self._lookout.find_in_groups(self.snapshot_of, batch, times, key_of):
                self._anomalies = thin_anomalies(self._anomalies + found)
        counts = {}
        for partition, runs in self._runs(messages, batch.source).items():
            cursor, own_times = self.cursors[partition], np.concatenate([times[run.rows] for run in runs])
            cursor.offset = (runs[-1].last.offset() or 0) + 1
            cursor.at_end = False
            cursor.points += len(own_times)
            counts[partition] = len(own_times)
            if len(own_times):
                cursor.clock.observe(own_times, self._guide.half_life_or_default)
        return counts

    def assign(self, messages: list[Message]) -> int:
        """Take in messages that an earlier flush has summarised. Gives the number of their points."""
        points = 0
        for portion, batch in self.reader.read(messages):
            self.assigner.add(portion, self.admit(batch))
            points += len(batch.points)
        return points

    def skip(self, partition: wire.Partition, dropped: range) -> None:
        """The count goes out with the offset that passes the gap, so it too is told exactly once."""
        self._skipped += len(dropped)
        self.cursors[partition].offset = dropped.stop

    def reach_end(self, partition: wire.Partition, offset: int) -> None:
        """The end can lie past the last message: transaction markers and aborted records use up offsets."""
        cursor = self.cursors[partition]
        cursor.at_end = offset >= cursor.offset
        cursor.offset = max(cursor.offset, offset)

    def flush(self) -> Flush:
        """All that was taken in since the last flush; its progress is empty if that is nothing."""
        progress = []
        for partition, cursor in self.cursors.items():
            if cursor.offset != cursor.flushed:
                progress.append(cursor.progress(partition))
                cursor.flushed, cursor.points = cursor.offset, 0
        flush = Flush(
            self._bundler.flush(),
            tuple(self._anomalies),
            self.assigner.flush(),
            self._rejected,
            self._rejections,
            self._skipped,
            tuple(progress),
            self._passed_over,
        )
        self._rejections, self._rejected, self._skipped, self._passed_over = [], 0, 0, 0
        self._anomalies = []
        return flush

    def _runs(self, messages: list[Message], source: Ints) -> dict[wire.Partition, list[_Run]]:
        """Kafka hands over each partition's messages in runs, so their rows are slices of the batch."""
        numbers = np.fromiter(map(Message.partition, messages), np.int64, len(messages))
        changes = numbers[1:] != numbers[:-1]
        if len({partition.topic for partition in self.cursors}) > 1:
            topics = np.array(list(map(Message.topic, messages)), object)
            changes |= topics[1:] != topics[:-1]
        ends = [*(np.flatnonzero(changes) + 1).tolist(), len(messages)]
        runs = defaultdict(list)
        for end, rows in zip(ends, pairwise([0, *np.searchsorted(source, ends).tolist()]), strict=True):
            last = messages[end - 1]
            runs[partition_of(last)].append(_Run(last, slice(*rows)))
        return runs


def _kafka_times(messages: list[Message]) -> Floats:
    """Each message's timestamp, or the present for one that has none."""
    stamps = np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64, len(messages))
    return np.where(stamps < 0, time.time(), stamps / 1000)
