"""Where a worker starts to read, and the offsets that a flush commits.

The master needs summaries to make its first snapshot, and assignments need that snapshot. Until it comes, a
worker commits summaries but leaves each offset where it was, noting in its metadata how far they reach.
The records wait in Kafka, and whichever worker reads them again only assigns them.
"""

import logging
from collections.abc import Iterable

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition
from msgspec.structs import replace

from ..common import kafka
from ..common.input_ends import InputEnds
from ..common.topic_reading import partition_of
from ..common.wire import Partition, Progress
from .recall import Recall

log = logging.getLogger(__name__)

_NOTE = "summarised to "


class Offsets:
    """For one spell of owning these partitions, which starts at their committed offsets."""

    def __init__(self, partitions: list[Partition]) -> None:
        self.placed = not partitions
        self._partitions, self._missing = partitions, ""
        self._topic_ids: dict[str, str] = {}
        self._start: dict[Partition, int] = {}
        self._summarised: dict[Partition, int] = {}  # while that lies ahead of the reading
        self._read_again: dict[Partition, TopicPartition] = {}

    def place(self, consumer: Consumer, bounds: InputEnds, recall: Recall) -> dict[Partition, range]:
        """Try to move the consumer to the start. No message may be used until it is `placed`.

        Gives the offsets that Kafka has dropped before they were summarised.
        """
        try:
            asked = [TopicPartition(*partition) for partition in self._partitions]
            committed = kafka.checked(consumer.committed(asked, kafka.REQUEST_SECONDS))
        except KafkaException as failure:
            return self._wait_for(f"the committed offsets ({failure.args[0].str()})")
        if (held := bounds.held(self._partitions)) is None:
            return self._wait_for("the offsets of its partitions")
        if (ids := bounds.ids({partition.topic for partition in self._partitions})) is None:
            return self._wait_for("the ids of its topics")
        self._topic_ids = ids
        entries = {Partition(entry.topic, entry.partition): entry for entry in committed}
        if unknown := [key for key, entry in entries.items() if entry.offset < 0 and held[key].stop]:
            if (recalled := recall.progress()) is None:
                return self._wait_for("the summaries that tell how far its partitions were read")
            for partition in recalled.keys() & unknown:
                # Deleting a topic deletes its offsets too, and then its successor is read from the start.
                if recalled[partition].topic_id in ("", ids[partition.topic]):
                    log.warning(
                        "the group has no offset for %s [%d]: going on from its summaries", *partition
                    )
                    entries[partition] = TopicPartition(*partition, recalled[partition].offset)
        dropped = {}
        for partition, entry in entries.items():
            if gap := self._find_start(partition, entry, held[partition]):
                dropped[partition] = gap
        consumer.assign([TopicPartition(*partition, start) for partition, start in self._start.items()])
        self.placed = True
        return dropped

    def _wait_for(self, what: str) -> dict[Partition, range]:
        if what != self._missing:
            log.warning("waiting for %s", what)
        self._missing = what
        return {}

    def _find_start(self, partition: Partition, committed: TopicPartition, held: range) -> range | None:
        self._start[partition] = held.start
        if committed.offset < 0:
            return None
        note = committed.metadata or ""
        summarised = int(note.removeprefix(_NOTE)) if note.startswith(_NOTE) else committed.offset
        if summarised > held.stop:
            log.error("%s [%d] was made anew or cut short: reading it from its start", *partition)
            return None
        if committed.offset < min(summarised, held.start):
            log.error("Kafka dropped records of %s [%d] that were counted but not assigned", *partition)
        self._start[partition] = max(committed.offset, held.start)
        if summarised > self._start[partition]:
            self._summarised[partition] = summarised
        return range(summarised, held.start)

    def identified(self, progress: Iterable[Progress]) -> tuple[Progress, ...]:
        return tuple(replace(entry, topic_id=self._topic_ids[entry.partition.topic]) for entry in progress)

    def sort(self, messages: list[Message]) -> tuple[list[Message], list[Message]]:
        """Those that are already summarised, and the new ones."""
        if not self._summarised:
            return [], messages
        old, new = [], []
        for message in messages:
            partition = partition_of(message)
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
