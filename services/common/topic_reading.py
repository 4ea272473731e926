"""Reading topics whose writers use transactions."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from . import kafka
from .wire import Partition

log = logging.getLogger(__name__)

_SILENT_SECONDS = 10
_HANGING_SECONDS = 30


def partition_of(message: Message) -> Partition:
    return Partition(message.topic() or "", message.partition() or 0)


def watermarks(consumer: Consumer, topic: str, partition: int = kafka.ORDERED_PARTITION) -> tuple[int, int]:
    """The first offset that Kafka still has, and the end. Raises KafkaException."""
    return consumer.get_watermark_offsets(TopicPartition(topic, partition), 2 * kafka.REQUEST_SECONDS)


def read_from(consumer: Consumer, topic: str, offset: int) -> Iterator[Message]:
    """The committed messages up to the end; needs `enable.partition.eof`. Raises KafkaException."""
    consumer.assign([TopicPartition(topic, kafka.ORDERED_PARTITION, offset)])
    heard_at = time.monotonic()
    while time.monotonic() - heard_at < _SILENT_SECONDS:
        if (message := consumer.poll(kafka.POLL_SECONDS)) is None:
            continue
        if (error := message.error()) is None:
            yield message
            heard_at = time.monotonic()
        elif error.code() == KafkaError._PARTITION_EOF:
            return
        else:
            raise KafkaException(error)
    raise KafkaException(KafkaError(KafkaError._TIMED_OUT))


def newest(
    consumer: Consumer, topic: str, wanted: Callable[[Message], bool] = lambda _: True
) -> Message | None:
    """The last committed message that is wanted. It leaves the consumer at the topic's end.

    The last offsets hold transaction markers, and perhaps aborted messages, so it looks ever further back.
    """
    low, high = watermarks(consumer, topic)
    reach = 2
    while True:
        start, found = max(low, high - reach), None
        for message in filter(wanted, read_from(consumer, topic, start)):
            found = message
        if found is not None or start == low:
            return found
        reach *= 8


class HangWatch:
    """Logs a transaction that stays open. To a reader of committed data, it looks like a quiet topic."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer, self._due = consumer, 0.0
        self._blocked: set[tuple[Partition, int]] = set()

    def look(self, ends: Mapping[Partition, int]) -> None:
        """`ends` are the offsets in those partitions that have been read as far as they can be."""
        if time.monotonic() < self._due:
            return
        blocked = {
            (partition, offset)
            for partition, offset in ends.items()
            if self._consumer.get_watermark_offsets(TopicPartition(*partition), cached=True)[1] > offset
        }
        for partition, offset in blocked & self._blocked:
            words = "waiting for a transaction on %s [%d] at offset %d, open for over %d s: see the runbook"
            log.warning(words, *partition, offset, _HANGING_SECONDS)
        self._blocked, self._due = blocked, time.monotonic() + _HANGING_SECONDS
