"""Reading a stretch of one of our ordered topics, whose writers use transactions."""

import time
from collections.abc import Callable, Iterator

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from . import kafka

_SILENT_SECONDS = 10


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
