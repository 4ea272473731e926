"""Each group's newest snapshot, put together from its pieces in Kafka."""

import logging
import time

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from d3cas.errors import StateError
from d3cas.packing import unpack
from d3cas.snapshot import Snapshot

from ..common import kafka, wire
from ..common.judging.snapshots import Snapshots
from ..common.settings import WorkerSettings
from ..common.topic_reading import newest, watermarks

log = logging.getLogger(__name__)

_AT_ONCE = 64  # messages, each under a megabyte
_READ_SECONDS = 1.0


class RegionsReader:
    def __init__(self, settings: WorkerSettings) -> None:
        self.snapshots = Snapshots(self._unpack)
        self._topic, self._is_grouped = settings.topic("regions"), bool(settings.group_by)
        self._consumer = kafka.make_consumer(settings, settings.worker_group, {"enable.partition.eof": True})
        self._assembler = wire.Assembler()
        self._packed: dict[str, bytes] = {}
        self._at_end = False

    @property
    def is_ready(self) -> bool:
        """Whether it has a snapshot, and all the others that had come when it last looked."""
        return self._at_end and bool(self._packed)

    def find_start(self) -> str | None:
        """Go to where the oldest snapshot that may be in use begins. Says what is missing, if anything."""
        try:
            if self._is_grouped:  # a quiet group's may lie anywhere
                self._go_to(watermarks(self._consumer, self._topic)[0])
            elif (last := newest(self._consumer, self._topic)) is not None:
                piece = self._piece(last)
                self._go_to(max(0, (last.offset() or 0) - (piece.number if piece else 0)))
        except KafkaException as failure:
            return f"the topic {self._topic} ({failure.args[0].str()})"
        return None

    def poll(self) -> None:
        deadline = time.monotonic() + _READ_SECONDS
        while time.monotonic() < deadline and (messages := self._consumer.consume(_AT_ONCE, 0)):
            for message in messages:
                self._take(message)

    def close(self) -> None:
        self._consumer.close()

    def _take(self, message: Message) -> None:
        if (error := message.error()) is not None:
            self._at_end |= error.code() == KafkaError._PARTITION_EOF
            return
        self._at_end = False
        if message.value() is None:  # the group has faded away
            group = (message.key() or b"").decode(errors="replace").partition("/")[2]
            self._packed.pop(group, None)
            self.snapshots.forget(group)
        elif (piece := self._piece(message)) and (whole := self._assembler.add(piece)):
            self._packed[piece.name] = whole
            self.snapshots.forget(piece.name)

    def _unpack(self, group: str) -> Snapshot | None:
        return unpack(self._packed[group], Snapshot) if group in self._packed else None

    def _go_to(self, offset: int) -> None:
        self._consumer.assign([TopicPartition(self._topic, kafka.ORDERED_PARTITION, offset)])

    def _piece(self, message: Message) -> wire.Piece | None:
        try:
            return wire.decode(message.value(), wire.Piece)
        except wire.NewerFormatError:
            raise
        except StateError as damage:
            log.error("skipped a message of %s: %s", self._topic, damage)
            return None
