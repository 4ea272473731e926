"""What the master sends to Kafka: snapshots for users, and directions for workers."""

import logging
from collections.abc import Iterator

import msgspec
from confluent_kafka import KafkaError, Message

from d3cas.snapshot import Snapshot

from ..common import kafka, wire
from ..common.settings import KafkaSettings

log = logging.getLogger(__name__)


def snapshot_messages(snapshot: Snapshot, max_bytes: int = kafka.MAX_MESSAGE_BYTES) -> Iterator[bytes]:
    """A snapshot as JSON. One too large for a message has its clusters dealt over numbered parts."""
    names = ("version", "as_of", "points_seen", "noise", "parameters", "notes")
    head = {name: getattr(snapshot, name) for name in names}
    room = max_bytes - len(msgspec.json.encode(head)) - 100  # the rest of the keys
    parts: list[list[msgspec.Raw]] = [[]]
    used = 0
    for cluster in map(msgspec.json.encode, snapshot.clusters):
        if parts[-1] and used + len(cluster) > room:
            parts.append([])
            used = 0
        parts[-1].append(msgspec.Raw(cluster))
        used += len(cluster) + 1
    for number, clusters in enumerate(parts, start=1):
        yield msgspec.json.encode(head | {"part": number, "parts": len(parts), "clusters": clusters})


class Publisher:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._producer = kafka.make_producer(settings, {"message.timeout.ms": 0})  # retry until Kafka is back
        self._directions = b""

    def send_snapshot(self, snapshot: Snapshot) -> None:
        for message in snapshot_messages(snapshot):
            self._send(self._settings.topic("clusters"), message)

    def send_directions(self, directions: wire.Directions) -> None:
        message = wire.encode(directions)
        if message != self._directions:
            self._send(self._settings.topic("guide"), message)
            self._directions = message

    def undelivered(self) -> str | None:
        """Wait a moment for what was sent; says what is missing if some has not arrived."""
        return f"Kafka at {self._settings.kafka}" if self._producer.flush(kafka.REQUEST_SECONDS) else None

    def close(self) -> None:
        self.undelivered()
        self._producer.purge()

    def _send(self, topic: str, message: bytes) -> None:
        kafka.send(
            self._producer,
            topic,
            message,
            partition=kafka.ORDERED_PARTITION,
            key=self._settings.name,
            on_delivery=_log_refusal,
        )


def _log_refusal(error: KafkaError | None, message: Message) -> None:
    if error is not None:
        log.error("Kafka refused a message for %s: %s", message.topic(), error.str())
