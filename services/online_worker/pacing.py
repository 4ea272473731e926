"""How fast to read: the size of a batch, and which partitions must wait for the others."""

import gc
import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from confluent_kafka import Consumer, Message, TopicPartition

from ..common import wire
from .intake import Intake

_BATCH_MESSAGES = 20_000
_BATCH_BYTES = 4_000_000
_BATCH_NUMBERS = 4_000_000
_GULP_SECONDS = 0.02
_LEAD_HALF_LIVES = 2
_NUMBERS_AHEAD = 500_000  # what one partition may leave waiting in the master's memory


@contextmanager
def rare_collections() -> Iterator[None]:
    """Keep Python's cycle collector from walking every batch of messages, which hold no cycles."""
    usual = gc.get_threshold()
    gc.set_threshold(5 * _BATCH_MESSAGES)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def consume(consumer: Consumer, count: int, timeout: float) -> list[Message]:
    """As the consumer's own, but it also stops at a batch's bytes: large messages may follow small ones."""
    messages: list[Message] = []
    size, deadline = 0, time.monotonic() + timeout
    while True:
        left = max(0, deadline - time.monotonic())
        messages += (gulp := consumer.consume(count - len(messages), min(left, _GULP_SECONDS)))
        if len(messages) >= count or left <= _GULP_SECONDS:
            return messages
        if (size := size + sum(map(len, gulp))) >= _BATCH_BYTES:
            return messages


def batch_size(last: list[Message], numbers: int) -> int:
    """How many messages to take next, judged by the last batch and by how many numbers it gave."""
    by_bytes = _BATCH_BYTES // (len(last[-1].value() or b"") or 1)
    by_numbers = _BATCH_NUMBERS * len(last) // (numbers or 1)
    return max(1, min(_BATCH_MESSAGES, by_bytes, by_numbers))


class Pacer:
    """Pauses a partition that has run far ahead of the master's clock, until the clock draws near.

    The slowest partition sets that clock, so it is never paused. Pausing throws fetched messages away, so a
    partition must be ahead by many points as well as by time.
    """

    def __init__(self, consumer: Consumer, intake: Intake) -> None:
        self.paused: set[wire.Partition] = set()
        self._consumer, self._intake = consumer, intake
        self._held: set[wire.Partition] = set()
        self._horizon = math.inf  # with no master, there is no clock to wait for
        self._points_ahead: Counter[wire.Partition] = Counter()

    def follow(self, directions: wire.Directions) -> None:
        guide = directions.guide
        fades = math.isfinite(guide.span)
        self._horizon = (
            directions.clock + _LEAD_HALF_LIVES * guide.half_life_or_default if fades else math.inf
        )
        self._resume([partition for partition in self._points_ahead if not self._is_ahead(partition)])

    def count(self, points: Mapping[wire.Partition, int]) -> None:
        """Note the points that a batch took from each partition."""
        for partition in filter(self._is_ahead, points.keys() - self.paused):
            self._points_ahead[partition] += points[partition]
            if self._points_ahead[partition] * self._intake.row_width > _NUMBERS_AHEAD:
                self._consumer.pause([TopicPartition(*partition)])
                self.paused.add(partition)

    def is_behind(self) -> bool:
        """Whether more messages wait in Kafka than were read since the last flush."""
        read = unread = 0
        stopped = self.paused | self._held
        for partition, cursor in self._intake.cursors.items():
            if cursor.flushed >= 0 and partition not in stopped:
                _, end = self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)
                read += cursor.offset - cursor.flushed
                unread += max(0, end - cursor.offset)
        return unread > read

    def hold(self) -> None:
        """Pause every partition until `release`."""
        if not self._held:
            self._held = set(self._intake.cursors)
            self._consumer.pause([TopicPartition(*partition) for partition in self._held - self.paused])

    def release(self) -> None:
        if self._held:
            self._consumer.resume([TopicPartition(*partition) for partition in self._held - self.paused])
            self._held = set()

    def resume_all(self) -> None:
        """Call before the assignment changes: a pause would outlive it."""
        self.release()
        self._resume(list(self._points_ahead))

    def _resume(self, partitions: list[wire.Partition]) -> None:
        for partition in partitions:
            del self._points_ahead[partition]
            if partition in self.paused:
                if not self._held:
                    self._consumer.resume([TopicPartition(*partition)])
                self.paused.remove(partition)

    def _is_ahead(self, partition: wire.Partition) -> bool:
        return self._intake.cursors[partition].clock.time > self._horizon
