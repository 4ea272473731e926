"""How `d3cas up` follows topics with read rights alone: a worker whose offsets lie in the model's state."""

import json
import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from confluent_kafka import KafkaError, Message, TopicPartition

from d3cas.errors import D3CASError

from ..common import kafka, wire
from ..common.decoding import Batch
from ..common.input_ends import InputEnds
from ..common.judging.snapshots import SnapshotOf
from ..common.topic_reading import HangWatch, partition_of
from ..offline_master import Master
from ..offline_master.backlog import Backlog
from ..offline_master.clock import PartitionClock
from ..online_worker.intake import Intake
from ..online_worker.pacing import Pacer, batch_size
from .onlooker import make_onlooker, read_from, topic_fault, why_unreadable
from .up_settings import FollowSettings

log = logging.getLogger(__name__)

_BOOKMARK = "followed"
_SURVEY_SECONDS = 0.25  # a slower answer is picked up later, so that a dead broker holds nothing up
_REMINDER_SECONDS = 15


class _Survey(NamedTuple):
    asked_at: float
    ends: dict[wire.Partition, int]
    held: dict[wire.Partition, range]


class Follower:
    """Hands the master points together with their offsets, so that any commit holds both or neither."""

    def __init__(self, settings: FollowSettings) -> None:
        self.missing: str | None = f"Kafka at {settings.kafka}"
        self.backlog = Backlog()
        self._settings = settings
        self._intake = Intake(settings)
        self._consumer = make_onlooker(settings)
        self._pacer = Pacer(self._consumer, self._intake)
        self._hangs = HangWatch(self._consumer)
        self._bounds = InputEnds(settings)
        self._surveyor = ThreadPoolExecutor(1)
        self._asking: Future[_Survey | str] | None = None
        self._obstacle: str | None = None  # what stopped the last read
        self._unread: list[Message] = []  # fetched, and waiting for their schemas
        self._said_at: dict[str, float] = {}
        self._batch_size = 1

    def resume(self, master: Master, snapshot_of: SnapshotOf, admit: Callable[[Batch], Batch]) -> None:
        """Drop what was read, and go on from the offsets that this master has saved."""
        self._intake.snapshot_of, self._intake.admit = snapshot_of, admit
        saved = master.ledger.bookmarks.get(_BOOKMARK)
        self._master, self.lag = master, master.status.lag
        self._clock = PartitionClock(wire.decode(saved, tuple[wire.Progress, ...]) if saved else ())
        self._let_go()

    def close(self) -> None:
        self._surveyor.shutdown()
        self._consumer.close()

    def read(self, timeout: float) -> None:
        arrived, self._unread = self._unread or self._consumer.consume(self._batch_size, timeout), []
        errors = list(map(Message.error, arrived))
        messages = [message for message, error in zip(arrived, errors, strict=True) if error is None]
        if messages and (missing := self._intake.reader.missing(messages)):
            self._obstacle, self._unread = missing, arrived
            time.sleep(timeout)
            return
        if messages:
            self._take(messages)
        else:
            self._hangs.look(self._intake.ends)
        for event, error in zip(arrived, errors, strict=True) if any(errors) else ():
            if error is not None:
                self._handle(event, error)
        if self._intake.full or self._pacer.paused:
            self.advance()

    def advance(self) -> bool:
        """Merge what was read and move the clock. Says whether the model has caught up."""
        self._merge()
        if (survey := self._survey()) is None:
            return False
        if not self._intake.cursors:
            self._place(survey)
        elif survey.ends.keys() != self._intake.cursors.keys():
            self._let_go()
        runs_on = not self._settings.time and self._master.ledger.points_seen > 0
        self._master.advance(self._clock.tick(survey.ends, survey.asked_at if runs_on else None))
        self.lag = self._clock.lag(survey.ends)
        self.backlog.note(sum(survey.ends.values()), self.lag)
        self._intake.follow(directions := self._master.directions())
        self._pacer.follow(directions)
        return not self.lag

    def _take(self, messages: list[Message]) -> None:
        counts = self._intake.add(messages)
        self._obstacle = None
        self._pacer.count(counts)
        self._batch_size = batch_size(messages, sum(counts.values()) * self._intake.row_width)

    def _handle(self, event: Message, error: KafkaError) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            if (partition := partition_of(event)) in self._intake.cursors:
                self._intake.reach_end(partition, event.offset() or 0)
                self._obstacle = None
        elif error.code() in kafka.OUT_OF_RANGE:
            self._merge()
            self._let_go()
        elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            self._obstacle = topic_fault(event.topic() or "", error)
            self._say(self._obstacle, f"waiting for {self._obstacle}")
        elif error.fatal():
            raise D3CASError(f"Kafka at {self._settings.kafka} has shut this reader out: {error.str()}")
        elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
            self._say("error", f"reading {event.topic() or 'Kafka'}: {error.str()}")

    def _merge(self) -> None:
        flush, master = self._intake.flush(), self._master
        if not flush.progress:
            return
        master.merge(flush.bundle, flush.rejected, flush.anomalies)
        master.skip(offsets=flush.skipped)
        self._clock.slack = master.guide.half_life_or_default
        self._clock.record(flush.progress)
        master.ledger.bookmarks = {
            **master.ledger.bookmarks,
            _BOOKMARK: wire.encode(tuple(self._clock.progress.values())),
        }
        if flush.rejections:
            words = "rejected offset {offset} of {topic} [{partition}], among others perhaps: {reason!r}"
            self._say("rejection", words.format_map(json.loads(flush.rejections[0])))

    def _let_go(self) -> None:
        """Read nothing until the next `advance` has found the place again."""
        self._pacer.resume_all()
        self._consumer.unassign()
        self._intake.reset([])
        self._unread = []
        self._asking = None  # an answer from before would not show what Kafka has dropped

    def _place(self, survey: _Survey) -> None:
        self._intake.reset(list(survey.ends))
        at_ends = self._settings.start == "latest" and not self._clock.progress
        starts = []
        for partition, held in survey.held.items():
            known = self._clock.progress.get(partition)
            offset = known.offset if known else survey.ends[partition] if at_ends else held.start
            if offset > held.stop:
                log.error("%s [%d] was made anew or cut short: reading it from its start", *partition)
                offset = held.start
            if dropped := range(offset, max(offset, held.start)):
                log.error(
                    "Kafka dropped %d offsets of %s [%d] before they were read", len(dropped), *partition
                )
            self._intake.skip(partition, dropped)
            starts.append(TopicPartition(*partition, dropped.stop))
        read_from(self._consumer, starts)
        self._merge()
        topics = ", ".join(sorted({partition.topic for partition in survey.ends}))
        self._say(topics, f"following {len(starts)} partitions of {topics}", logging.INFO)

    def _survey(self) -> _Survey | None:
        asking = self._asking = self._asking or self._surveyor.submit(self._ask)
        if not wait([asking], _SURVEY_SECONDS).done:
            if self.missing:
                self._say(self.missing, f"waiting for {self.missing}")
            return None
        answer, self._asking = asking.result(), None
        self.missing = answer if isinstance(answer, str) else self._obstacle
        if self.missing:
            self._say(self.missing, f"waiting for {self.missing}")
        return None if isinstance(answer, str) else answer

    def _ask(self) -> _Survey | str:
        """Where the partitions begin and end, or else what is missing."""
        asked_at, ends = time.time(), self._bounds.fetch()
        if ends is None or (held := self._bounds.held(list(ends))) is None:
            return why_unreadable(self._settings)
        for name in set(self._settings.topics or ()) - {partition.topic for partition in ends}:
            self._say(name, f"waiting for the topic {name}, which does not exist")
        return _Survey(asked_at, ends, held)

    def _say(self, kind: str, line: str, level: int = logging.WARNING) -> None:
        if time.monotonic() - self._said_at.get(kind, -math.inf) > _REMINDER_SECONDS:
            self._said_at[kind] = time.monotonic()
            log.log(level, "%s", line)
