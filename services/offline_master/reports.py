"""Reading the workers' reports."""

import logging

from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from d3cas.errors import StateError

from ..common import kafka, wire
from ..common.settings import GroupSettings

log = logging.getLogger(__name__)


class ReportReader:
    """The committed reports, in order. Its offset is kept with the model, never in Kafka."""

    def __init__(self, settings: GroupSettings, offset: int | None) -> None:
        self.offset = offset  # the next to read; None before the first
        self.reached_end = False
        self._consumer = kafka.make_consumer(settings, settings.worker_group, {"enable.partition.eof": True})
        start = OFFSET_BEGINNING if offset is None else offset
        self._consumer.assign(
            [TopicPartition(settings.topic("micro-clusters"), kafka.ORDERED_PARTITION, start)]
        )

    def read(self, timeout: float) -> list[wire.Report]:
        reports = []
        for message in self._consumer.consume(32, timeout):
            if (error := message.error()) is not None:
                if error.code() == KafkaError._PARTITION_EOF:
                    self.reached_end = True
                else:
                    log.warning("reading %s: %s", message.topic(), error.str())
                continue
            try:
                reports.append(wire.decode(message.value(), wire.Report))
            except wire.NewerFormatError:
                raise
            except StateError as damage:
                log.error("skipped offset %s of %s: %s", message.offset(), message.topic(), damage)
            self.offset = (message.offset() or 0) + 1
        return reports

    def close(self) -> None:
        self._consumer.close()
