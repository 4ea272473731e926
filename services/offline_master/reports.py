"""Reading the workers' reports."""

import logging
from collections.abc import Mapping
from typing import Self

import msgspec
from confluent_kafka import KafkaError, TopicCollection, TopicPartition

from d3cas.errors import StateError

from ..common import kafka, wire
from ..common.input_ends import InputEnds
from ..common.settings import ConsumerSettings
from ..common.topic_reading import HangWatch, watermarks
from .transactions import KafkaUnavailableError, reaching

log = logging.getLogger(__name__)

_START_OVER = (
    "Kafka has lost data, or is another cluster. "
    "To go on with the model, run `d3cas export` and then `d3cas import`"
)


class Bookmark(msgspec.Struct, frozen=True):
    """Where the model stands in Kafka."""

    offset: int = 0  # the next report to read
    progress: tuple[wire.Progress, ...] = ()
    assigning: bool = False
    open_flushes: frozenset[int] = frozenset()  # those whose last report is yet to come
    topic: str = ""  # Kafka's id for the topic, which tells it from another of the same name

    @classmethod
    def among(cls, bookmarks: Mapping[str, bytes]) -> Self:
        return wire.decode(bookmarks["kafka"], cls) if "kafka" in bookmarks else cls()

    def saved(self) -> dict[str, bytes]:
        return {"kafka": wire.encode(self)}


def summaries_id(settings: ConsumerSettings) -> str:
    admin, name = kafka.make_admin(settings), settings.topic("micro-clusters")
    with reaching(settings):
        answers = admin.describe_topics(TopicCollection([name]), request_timeout=2 * kafka.REQUEST_SECONDS)
        return str(answers[name].result().topic_id)


class ReportReader:
    """The committed reports, in order. Its offset is kept with the model, never in a group."""

    def __init__(self, settings: ConsumerSettings, bookmark: Bookmark) -> None:
        self.offset = bookmark.offset
        self.open_flushes = set(bookmark.open_flushes)
        self.reached_end = False  # ever
        self.at_end = False
        self.size = 0  # bytes read, for the caller to take
        self.skipped = 0  # offsets that were dropped or damaged, for the caller to take
        self.passed: dict[wire.Partition, int] = {}  # after a loss: input offsets that no report may tell of
        self._committed: dict[wire.Partition, int] = {}
        self._settings, self._topic = settings, settings.topic("micro-clusters")
        self.topic_id = summaries_id(settings)
        if bookmark.topic not in ("", self.topic_id):
            raise StateError(f"{self._topic} is not the topic that the model has read: {_START_OVER}")
        config = {
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            "max.partition.fetch.bytes": 8_000_000,  # by default, a round trip for each wide message
            "queued.max.messages.kbytes": 16_000,
        }
        self._consumer = kafka.make_consumer(settings, settings.worker_group, config)
        self._hangs = HangWatch(self._consumer)
        self._seek()

    def read(self, timeout: float) -> list[wire.Report]:
        reports = []
        for message in self._consumer.consume(8, timeout):
            if (error := message.error()) is None:
                self.at_end = False
                reports += self._decode(message.value(), message.offset() or 0)
            elif error.code() == KafkaError._PARTITION_EOF:
                # Past the transaction markers, so that dropping those is not taken for a loss.
                self.offset = max(self.offset, message.offset() or 0)
                self.reached_end = self.at_end = True
                self.passed, self._committed = self.passed | self._committed, {}
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                self._skip_dropped()
            else:
                log.warning("reading %s: %s", self._topic, error.str())
        if self.at_end:
            self._hangs.look({wire.Partition(self._topic, kafka.ORDERED_PARTITION): self.offset})
        return reports

    def close(self) -> None:
        self._consumer.close()

    def _decode(self, data: bytes | None, offset: int) -> list[wire.Report]:
        self.offset = offset + 1
        self.size += len(data or b"")
        try:
            report = wire.decode(data, wire.Report, f"offset {offset} of {self._topic}")
        except wire.NewerFormatError:
            raise
        except StateError as damage:
            log.error("skipped a summary: %s", damage)
            self._lose(1)
            return []
        (self.open_flushes.add if report.more else self.open_flushes.discard)(report.flush)
        return [report]

    def _skip_dropped(self) -> None:
        with reaching(self._settings):
            low, high = watermarks(self._consumer, self._topic)
        if self.offset > high:
            raise StateError(
                f"the model has read {self._topic} to offset {self.offset}, but it ends at {high}: "
                f"{_START_OVER}"
            )
        if low > self.offset:
            log.error("Kafka dropped %d offsets of %s before they were read", low - self.offset, self._topic)
            self._lose(low - self.offset)
            self.offset = low
        self._seek()

    def _lose(self, offsets: int) -> None:
        self.skipped += offsets
        self.open_flushes.clear()  # their last reports may be among the lost
        # So may a partition's last progress. The group knows it, and it holds once we have read to the end.
        if (ends := InputEnds(self._settings).fetch()) is None:
            raise KafkaUnavailableError(f"Kafka at {self._settings.kafka} does not tell where the input ends")
        with reaching(self._settings):
            asked = [TopicPartition(*partition) for partition in ends]
            committed = kafka.checked(self._consumer.committed(asked, 5 * kafka.REQUEST_SECONDS))
        self._committed = {wire.Partition(one.topic, one.partition): one.offset for one in committed}

    def _seek(self) -> None:
        self._consumer.assign([TopicPartition(self._topic, kafka.ORDERED_PARTITION, self.offset)])
