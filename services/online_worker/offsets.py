"""The offsets that a flush commits.

The master needs summaries to make its first snapshot, and assignments need that snapshot. Until it comes, a
worker commits summaries but leaves each offset where it was, noting in its metadata how far they reach.
The records wait in Kafka, and whichever worker reads them again only assigns them.
"""

import logging
from collections.abc import Iterable

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from ..common import kafka
from ..common.wire import Partition, Progress

log = logging.getLogger(__name__)

_NOTE = "summarised to "


class Offsets:
    """For one spell of owning these partitions, which starts at their committed offsets."""

    def __init__(self, consumer: Consumer, partitions: list[Partition]) -> None:
        self._consumer, self._unknown = consumer, partitions
        self._start: dict[Partition, int] = {}
        self._summarised: dict[Partition, int] = {}  # while that lies ahead of the reading
        self._read_again: dict[Partition, TopicPartition] = {}

    def load(self) -> bool:
        """Ask Kafka for the notes, once. No message may be used until this has succeeded."""
        if not self._unknown:
            return True
        try:
            asked = [TopicPartition(*partition) for partition in self._unknown]
            committed = self._consumer.committed(asked, kafka.REQUEST_SECONDS)
        except KafkaException as failure:
            log.warning("waiting for the committed offsets (%s)", failure.args[0].str())
            return False
        if any(entry.error for entry in committed):
            return False
        for entry in committed:
            partition, note = Partition(entry.topic, entry.partition), entry.metadata or ""
            self._start[partition] = max(entry.offset, 0)
            if note.startswith(_NOTE):
                self._summarised[partition] = int(note.removeprefix(_NOTE))
        self._unknown = []
        return True

    def sort(self, messages: list[Message]) -> tuple[list[Message], list[Message]]:
        """Those that are already summarised, and the new ones."""
        if not self._summarised:
            return [], messages
        old, new = [], []
        for message in messages:
            partition = Partition(message.topic() or "", message.partition() or 0)
            offset, summarised = message.offset() or 0, self._summarised.get(partition, 0)
            if offset < summarised:
                old.append(message)
                self._read_again[partition] = _noted(partition, offset + 1, summarised)
            else:
                new.append(message)
        return old, new

    def flush(self, progress: Iterable[Progress], *, waiting: bool) -> list[TopicPartition]:
        offsets = {} if waiting else self._read_again
        self._read_again = {}
        for entry in progress:
            self._summarised.pop(entry.partition, None)
            offset = self._start[entry.partition] if waiting else entry.offset
            offsets[entry.partition] = _noted(entry.partition, offset, entry.offset)
        return list(offsets.values())


def _noted(partition: Partition, offset: int, summarised: int) -> TopicPartition:
    if offset < summarised:
        return TopicPartition(*partition, offset, f"{_NOTE}{summarised}")
    return TopicPartition(*partition, offset)
