"""Where the input topics end."""

import logging

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from . import kafka, wire
from .settings import KafkaSettings

log = logging.getLogger(__name__)

_LATEST = OffsetSpec.latest()  # type: ignore[no-untyped-call]


class InputEnds:
    """Asks Kafka where the committed data of each input partition ends."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._topics = settings.input_topics
        self._admin = AdminClient(kafka.client_config(settings))

    def fetch(self) -> dict[wire.Partition, int] | None:
        """None if Kafka did not answer for every partition."""
        self._admin.poll(0)  # hands over its log lines
        try:
            request = {partition: _LATEST for name in self._topics for partition in self._of(name)}
            if not request:
                return None
            answers = self._admin.list_offsets(
                request, isolation_level=IsolationLevel.READ_COMMITTED, request_timeout=kafka.REQUEST_SECONDS
            )
            return {
                wire.Partition(key.topic, key.partition): end.result().offset for key, end in answers.items()
            }
        except KafkaException as error:
            log.debug("no end offsets: %s", error)
            return None

    def _of(self, name: str) -> list[TopicPartition]:
        topic = self._admin.list_topics(name, timeout=kafka.REQUEST_SECONDS).topics[name]
        if topic.error is not None and topic.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(topic.error)
        return [TopicPartition(name, number) for number in topic.partitions]
