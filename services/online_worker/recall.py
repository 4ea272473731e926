"""Where each partition stood, for when Kafka has forgotten the group's offsets."""

import time
from contextlib import suppress

from confluent_kafka import Consumer, KafkaError, TopicPartition

from d3cas.errors import StateError

from ..common import kafka, wire
from ..common.settings import ConsumerSettings


class Recall:
    """The master's last directions tell it up to some report, and the later reports tell the rest."""

    def __init__(self, settings: ConsumerSettings) -> None:
        self.directions: wire.Directions | None = None
        self._settings = settings
        self._consumer: Consumer | None = None
        self._progress: dict[wire.Partition, wire.Progress] = {}

    def progress(self) -> dict[wire.Partition, wire.Progress] | None:
        """The last of each partition that was ever read. None if it needs another call to finish."""
        consumer = self._consumer = self._consumer or self._begin()
        deadline = time.monotonic() + kafka.REQUEST_SECONDS
        while time.monotonic() < deadline:
            if (message := consumer.poll(kafka.POLL_SECONDS)) is None:
                continue
            if (error := message.error()) is None:
                with suppress(StateError):  # the master counts and logs a damaged report
                    progress = wire.decode(message.value(), wire.Report).progress
                    self._progress |= {entry.partition: entry for entry in progress}
            elif error.code() == KafkaError._PARTITION_EOF:
                self.close()
                return self._progress
        return None

    def close(self) -> None:
        if self._consumer:
            self._consumer.close()
        self._consumer = None

    def _begin(self) -> Consumer:
        settings, told = self._settings, self.directions
        self._progress = {entry.partition: entry for entry in told.progress} if told else {}
        consumer = kafka.make_consumer(settings, settings.worker_group, {"enable.partition.eof": True})
        start = told.next_report if told else 0
        consumer.assign([TopicPartition(settings.topic("micro-clusters"), kafka.ORDERED_PARTITION, start)])
        return consumer
