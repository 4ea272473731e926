"""The master's newest snapshot, put together from its parts in Kafka."""

import logging
from contextlib import suppress

from confluent_kafka import KafkaException, Message, TopicPartition

from d3cas.errors import StateError
from d3cas.packing import unpack
from d3cas.snapshot import Snapshot

from ..common import kafka, wire
from ..common.settings import GroupSettings
from ..common.topic_reading import newest

log = logging.getLogger(__name__)


class RegionsReader:
    def __init__(self, settings: GroupSettings) -> None:
        self._topic = settings.topic("regions")
        self._consumer = kafka.make_consumer(settings, settings.worker_group, {"enable.partition.eof": True})
        self._pieces: list[wire.Piece] = []

    def find_newest(self) -> str | None:
        """Go to where the last snapshot begins. Says what is missing, if anything."""
        with suppress(KafkaException):
            if (last := newest(self._consumer, self._topic)) is not None:
                piece = self._piece(last)
                self._go_to(max(0, (last.offset() or 0) - (piece.number if piece else 0)))
            return None
        return f"the topic {self._topic}"

    def poll(self) -> Snapshot | None:
        """The newest whole snapshot, if there is a new one."""
        whole = None
        for piece in filter(None, map(self._piece, self._consumer.consume(64, 0))):
            pieces = self._pieces if piece.number else []
            follows = piece.number == len(pieces) and all(one.version == piece.version for one in pieces[:1])
            self._pieces = [*pieces, piece] if follows else []
            if len(self._pieces) == piece.count:
                whole, self._pieces = self._pieces, []
        return unpack(b"".join(piece.data for piece in whole), Snapshot) if whole else None

    def close(self) -> None:
        self._consumer.close()

    def _go_to(self, offset: int) -> None:
        self._consumer.assign([TopicPartition(self._topic, kafka.ORDERED_PARTITION, offset)])

    def _piece(self, message: Message) -> wire.Piece | None:
        try:
            return None if message.error() else wire.decode(message.value(), wire.Piece)
        except wire.NewerFormatError:
            raise
        except StateError as damage:
            log.error("skipped a message of %s: %s", self._topic, damage)
            return None
