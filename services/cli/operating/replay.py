"""A worker and a master in one loop, over a fixed stretch of the input."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from ...common import kafka, wire
from ...common.settings import WorkerSettings
from ...common.topic_reading import partition_of
from ...offline_master import Master
from ...offline_master.clock import PartitionClock
from ...online_worker.intake import Intake
from ...online_worker.pacing import Pacer, batch_size, rare_collections

log = logging.getLogger(__name__)

Span = tuple[float, float]

_PATIENCE_SECONDS = 60
_REMINDER_SECONDS = 10


class Replay:
    def __init__(
        self,
        settings: WorkerSettings,
        consumer: Consumer,
        master: Master,
        progress: Iterable[wire.Progress],
        left_out: Sequence[Span],
    ) -> None:
        self.clock = PartitionClock(progress)
        self.messages_left_out = 0
        self._consumer, self._master, self._left_out = consumer, master, left_out
        self._intake = Intake(settings)
        self._pacer = Pacer(consumer, self._intake)
        self._batch_size = 1

    def run(self, starts: Mapping[wire.Partition, int], ends: Mapping[wire.Partition, int]) -> None:
        """Raises KafkaException."""
        self._intake.reset(list(starts))
        self._consumer.assign([TopicPartition(*partition, offset) for partition, offset in starts.items()])
        heard_at = told_at = time.monotonic()
        with rare_collections():
            while left := self._merge(ends):
                if messages := self._consumer.consume(self._batch_size, kafka.POLL_SECONDS):
                    self._take(messages, ends)
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > _PATIENCE_SECONDS:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
                if time.monotonic() - told_at > _REMINDER_SECONDS:
                    log.info("%d offsets are left to replay", left)
                    told_at = time.monotonic()

    def _take(self, messages: list[Message], ends: Mapping[wire.Partition, int]) -> None:
        wanted, reached = [], {}
        for message in messages:
            partition, offset = partition_of(message), message.offset() or 0
            if (error := message.error()) is not None:
                if error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                reached[partition] = offset
                continue
            reached[partition] = offset + 1
            if offset >= ends[partition]:
                continue
            sent = message.timestamp()[1] / 1000
            if any(since <= sent < until for since, until in self._left_out):
                self.messages_left_out += 1
            else:
                wanted.append(message)
        counts = self._intake.add(wanted) if wanted else {}
        self._pacer.count(counts)
        if sized := [message for message in wanted or messages if message.error() is None]:
            self._batch_size = batch_size(sized, sum(counts.values()) * self._intake.row_width)
        for partition, offset in reached.items():
            self._intake.reach_end(partition, min(offset, ends[partition]))

    def _merge(self, ends: Mapping[wire.Partition, int]) -> int:
        """Hand the master what was taken in. Gives the offsets that are left."""
        master, flush = self._master, self._intake.flush()
        master.merge(flush.bundle, flush.rejected)
        self.clock.slack = master.guide.half_life_or_default
        self.clock.record(flush.progress)
        master.advance(self.clock.tick(ends, None))
        self._intake.follow(directions := master.directions())
        self._pacer.follow(directions)
        return self.clock.lag(ends)
