"""Where the input topics end."""

import logging
import time
from collections.abc import Iterable

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

from . import kafka, wire
from .settings import KafkaSettings

log = logging.getLogger(__name__)

_MATCH_SECONDS = 5  # listing every topic is costly on a large cluster


class InputEnds:
    """Asks Kafka where the committed data of each input partition ends."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._matched: list[str] = []
        self._match_due = 0.0
        self._admin = kafka.make_admin(settings)

    def topics(self) -> list[str]:
        """The named input topics, and those that match the pattern. Raises KafkaException."""
        if self._settings.topic_pattern and time.monotonic() >= self._match_due:
            existing = self._admin.list_topics(timeout=kafka.REQUEST_SECONDS).topics
            self._matched = sorted(filter(self._settings.matches, existing))
            self._match_due = time.monotonic() + _MATCH_SECONDS
        return list(dict.fromkeys([*self._settings.input_topics, *self._matched]))

    def fetch(self) -> dict[wire.Partition, int] | None:
        """None if Kafka did not answer for every partition."""
        try:
            partitions = [partition for name in self.topics() for partition in self._of(name)]
            return self._ask(partitions, kafka.LATEST, IsolationLevel.READ_COMMITTED) if partitions else None
        except KafkaException as error:
            log.debug("no end offsets: %s", error)
            return None

    def held(self, partitions: list[wire.Partition]) -> dict[wire.Partition, range] | None:
        """The offsets that Kafka still holds, committed or not. None if it did not answer."""
        try:
            for name in {partition.topic for partition in partitions}:
                self._of(name)  # or the client asks under a past leader's epoch, and is refused each time
            starts, ends = (
                self._ask(partitions, edge, IsolationLevel.READ_UNCOMMITTED)
                for edge in (kafka.EARLIEST, kafka.LATEST)
            )
        except KafkaException as error:
            log.debug("no offsets: %s", error)
            return None
        return {partition: range(starts[partition], ends[partition]) for partition in partitions}

    def ids(self, topics: Iterable[str]) -> dict[str, str] | None:
        """Kafka's id for each topic. None if it did not answer."""
        try:
            asked = TopicCollection(list(topics))
            answers = self._admin.describe_topics(asked, request_timeout=kafka.REQUEST_SECONDS)
            return {name: str(answer.result().topic_id) for name, answer in answers.items()}
        except KafkaException as error:
            log.debug("no topic ids: %s", error)
            return None

    def _ask(
        self, partitions: Iterable[wire.Partition], edge: OffsetSpec, isolation: IsolationLevel
    ) -> dict[wire.Partition, int]:
        request = {TopicPartition(*partition): edge for partition in partitions}
        self._admin.poll(0)  # hands over its log lines
        answers = self._admin.list_offsets(
            request, isolation_level=isolation, request_timeout=kafka.REQUEST_SECONDS
        )
        return {wire.Partition(key.topic, key.partition): end.result().offset for key, end in answers.items()}

    def _of(self, name: str) -> list[wire.Partition]:
        self._admin.poll(0)
        topic = self._admin.list_topics(name, timeout=kafka.REQUEST_SECONDS).topics[name]
        if topic.error is not None and topic.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(topic.error)
        return [wire.Partition(name, number) for number in topic.partitions]
