"""Following the master, through Kafka alone."""

import logging

from confluent_kafka import KafkaException

from d3cas.errors import StateError

from ..common import kafka, wire
from ..common.settings import ConsumerSettings
from ..common.topic_reading import newest

log = logging.getLogger(__name__)


class DirectionsReader:
    def __init__(self, settings: ConsumerSettings, meaning: wire.Meaning) -> None:
        self._settings, self._meaning = settings, meaning
        self._consumer = kafka.make_consumer(settings, settings.worker_group, {"enable.partition.eof": True})
        self._newest: bytes | None = None

    def catch_up(self) -> str | None:
        """Read up to the master's last word, if it has spoken. Says what is missing, if anything."""
        topic = self._settings.topic("guide")
        try:
            message = newest(self._consumer, topic)
        except KafkaException as failure:
            return f"the topic {topic} ({failure.args[0].str()})"
        self._newest = None if message is None else message.value()
        return None

    def poll(self) -> wire.Directions | None:
        """The newest directions, if there are new ones."""
        values = [message.value() for message in self._consumer.consume(1000, 0) if message.error() is None]
        data, self._newest = values[-1] if values else self._newest, None
        if data is None:
            return None
        try:
            directions = wire.decode(data, wire.Directions)
        except wire.NewerFormatError:
            raise
        except StateError as damage:
            log.error("skipped a message of %s: %s", self._settings.topic("guide"), damage)
            return None
        if differences := directions.meaning.differences(self._meaning):
            raise StateError(f"the master runs with {differences}: give this worker the same settings")
        return directions

    def close(self) -> None:
        self._consumer.close()
