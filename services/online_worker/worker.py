"""The worker's loop: consume, summarise, and commit each flush with its offsets."""

import logging
import threading
import time
from contextlib import ExitStack, closing, suppress
from itertools import filterfalse

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from d3cas.errors import D3CASError

from ..common import kafka, wire
from ..common.input_ends import InputEnds
from ..common.lifecycle import wait_for
from ..common.monitor import Monitor
from ..common.settings import WorkerSettings
from ..common.topic_reading import HangWatch, partition_of
from .directions import DirectionsReader
from .intake import Intake
from .metrics import Metrics
from .offsets import Offsets
from .outputs import Outputs
from .pacing import Pacer, batch_size, consume, rare_collections
from .recall import Recall
from .regions import RegionsReader
from .start import set_start
from .transactions import Transactions

log = logging.getLogger(__name__)

_GROUP_CONFIG = {
    # Eager rebalancing: a worker owns no state, so giving up every partition costs one flush.
    "partition.assignment.strategy": "roundrobin",
    "session.timeout.ms": 6000,  # the least that a broker allows by default
    "heartbeat.interval.ms": 1000,
    "topic.metadata.refresh.interval.ms": 10_000,  # a new partition holds the clock until it is read
    "enable.partition.eof": True,
    "auto.offset.reset": "error",  # any other choice passes over dropped offsets in silence
}


class Worker:
    def __init__(self, settings: WorkerSettings, monitor: Monitor, stop: threading.Event) -> None:
        self._settings, self._monitor, self._stop = settings, monitor, stop
        self._flush_seconds = settings.interval / 2  # so a point shows within two intervals
        self._metrics = Metrics(monitor.registry)
        self._intake = Intake(settings)
        self._transactions = Transactions(settings, monitor, stop)
        self._directions = DirectionsReader(settings, wire.Meaning.of(settings))
        self._consumer = kafka.make_consumer(settings, settings.worker_group, _GROUP_CONFIG)
        self._regions = RegionsReader(settings) if settings.assignments or settings.alert_rate else None
        self._outputs = Outputs(settings, needs_regions=self._regions is not None)
        self._bounds = InputEnds(settings)
        self._offsets = Offsets([])
        self._pacer = Pacer(self._consumer, self._intake)
        self._hangs = HangWatch(self._consumer)
        self._batch_size = 1
        self._recall = Recall(settings)
        self._topics: list[str] = []
        self._held: list[Message] = []  # consumed, but waiting for their schemas
        self._missing: str | None = None

    def serve(self) -> None:
        """Work until told to stop."""
        with closing(self._consumer), closing(self._directions), rare_collections(), ExitStack() as stack:
            stack.callback(self._recall.close)
            if self._regions:
                stack.callback(self._regions.close)
            try:
                if wait_for(self._monitor.watching(self._prepare), self._stop) and self._transactions.open():
                    self._work()
                    self._flush()
            finally:
                self._own([])  # after an error, closing must not commit a batch that is half taken in

    def _prepare(self) -> str | None:
        missing = self._directions.catch_up() or (self._regions.find_start() if self._regions else None)
        self._follow_directions()
        return missing or set_start(self._settings, self._consumer, self._recall)

    def _work(self) -> None:
        flushed = time.monotonic()
        while not self._stop.is_set():
            self._monitor.beat(ready=self._offsets.placed and not self._missing)
            self._subscribe()
            self._follow_master()
            left = flushed + self._flush_seconds - time.monotonic()
            self._consume(left if 0 < left < kafka.POLL_SECONDS else kafka.POLL_SECONDS)
            if self._intake.full or self._is_due(time.monotonic() - flushed):
                flushed = time.monotonic()
                if not self._flush():
                    self._rewind()
                self._hangs.look({} if self._held else self._intake.ends)
            self._metrics.paused.set(len(self._pacer.paused))

    def _is_due(self, seconds: float) -> bool:
        """Each flush has a cost, so in a backlog they are a whole interval apart."""
        if seconds < self._flush_seconds:
            return False
        return seconds >= self._settings.interval or not self._pacer.is_behind()

    @property
    def _waiting(self) -> bool:
        """Whether assignments wait for the first snapshot."""
        return self._settings.assignments and self._intake.assigner.snapshot_of is None

    def _subscribe(self) -> None:
        """By name: Kafka's own patterns could not leave our topics out, nor agree with the master's."""
        with suppress(KafkaException):
            if (topics := self._bounds.topics()) != self._topics:
                self._consumer.subscribe(
                    topics, on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
                )
                self._topics = topics

    def _follow_directions(self) -> None:
        if (directions := self._directions.poll()) is not None:
            self._intake.follow(directions)
            self._pacer.follow(directions)
            self._flush_seconds = max(self._settings.interval / 2, directions.flush_seconds)
            self._recall.directions = directions

    def _follow_master(self) -> None:
        self._follow_directions()
        if self._regions:
            self._regions.poll()
            self._intake.snapshot_of = self._regions.snapshots.of
            if self._waiting and self._regions.is_ready:  # go back for the records that have waited
                self._flush()
                self._rewind()
                self._intake.assigner.snapshot_of = self._regions.snapshots.of

    def _consume(self, timeout: float) -> None:
        if not (offsets := self._offsets).placed:
            self._place()
        messages = consume(self._consumer, self._batch_size, timeout)
        messages, self._held = self._held + messages if self._held else messages, []
        if events := list(filter(Message.error, messages)):
            messages = list(filterfalse(Message.error, messages))
        # After a rebalance the batch may hold messages from both sides of it, and nothing tells them apart.
        if messages and offsets is self._offsets and offsets.placed:
            if self._lacks_schemas(messages):
                self._held = messages + events  # the end of a partition must not pass its messages
                return
            old, new = self._offsets.sort(messages)
            points = self._intake.assign(old) if old else 0
            counts = self._intake.add(new) if new else {}
            self._pacer.count(counts)
            self._batch_size = batch_size(messages, (points + sum(counts.values())) * self._intake.row_width)
        for event in events:
            self._handle(event, stale=offsets is not self._offsets or not offsets.placed)

    def _lacks_schemas(self, messages: list[Message]) -> bool:
        """Pause while they do. Polling goes on, so the worker stays in its group."""
        if missing := self._intake.reader.missing(messages):
            self._pacer.hold()
            if missing != self._missing:
                log.warning("waiting for %s", missing)
        elif self._missing:
            self._pacer.release()
            log.info("the schemas have come: reading on")
        self._missing = missing
        return missing is not None

    def _place(self) -> None:
        for partition, dropped in self._offsets.place(self._consumer, self._bounds, self._recall).items():
            log.error("Kafka dropped %d offsets of %s [%d] before they were read", len(dropped), *partition)
            self._intake.skip(partition, dropped)

    def _handle(self, event: Message, *, stale: bool) -> None:
        error = event.error()
        assert error is not None
        if stale and error.code() in (KafkaError._PARTITION_EOF, *kafka.OUT_OF_RANGE):
            return
        if error.code() == KafkaError._PARTITION_EOF:
            self._intake.reach_end(partition_of(event), event.offset() or 0)
        elif error.code() in kafka.OUT_OF_RANGE:
            self._flush()
            self._rewind()
        elif error.fatal():
            raise D3CASError(f"Kafka at {self._settings.kafka} has shut this worker out: {error.str()}")
        elif error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            log.warning("waiting for the topic %s, which does not exist", event.topic())
        else:
            log.warning("reading %s: %s", event.topic() or "Kafka", error.str())

    def _flush(self) -> bool:
        flush = self._intake.flush()
        offsets = self._offsets.flush(flush.progress, waiting=self._waiting)
        if not offsets:
            return True
        messages = self._outputs.of(flush, self._offsets.identified(flush.progress))
        if not self._transactions.commit(messages, offsets, self._consumer.consumer_group_metadata()):
            self._metrics.aborts.inc()
            return False
        self._metrics.accepted.inc(flush.bundle.accepted)
        self._metrics.rejected.inc(flush.rejected)
        self._metrics.skipped.inc(flush.skipped)
        self._metrics.passed_over.inc(flush.passed_over)
        return True

    def _rewind(self) -> None:
        """Read again from the committed offsets: an abort does not move the consumer."""
        self._own(list(self._intake.cursors))

    def _own(self, partitions: list[wire.Partition]) -> None:
        self._pacer.resume_all()
        self._recall.close()
        self._held, self._missing = [], None
        self._intake.reset(partitions)
        self._offsets = Offsets(partitions)
        self._metrics.owned.set(len(partitions))

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.assign([])  # until `_place`: each partition without an offset would raise a late error
        log.info("reading %d partitions of %s", len(partitions), ", ".join(self._topics))
        self._own([wire.Partition(partition.topic, partition.partition) for partition in partitions])

    def _revoked(self, *_: object) -> None:
        self._flush()  # if this fails, the next owner reads the same points again
        self._own([])

    def _lost(self, *_: object) -> None:
        log.warning("the group gave this worker's partitions away: dropping what it had not committed")
        self._own([])
