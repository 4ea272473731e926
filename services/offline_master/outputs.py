"""What the master sends to Kafka: snapshots and events for users, directions and regions for workers."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import msgspec
from confluent_kafka import KafkaError, Message

from d3cas.packing import pack
from d3cas.results import Event
from d3cas.snapshot import Snapshot

from ..common import kafka, wire
from ..common.settings import KafkaSettings

log = logging.getLogger(__name__)

_REGION_BYTES_A_SECOND = 4_000_000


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


def region_messages(snapshot: Snapshot, max_bytes: int = kafka.MAX_MESSAGE_BYTES) -> list[bytes]:
    """What a worker needs to assign records, in pieces."""
    data, size = pack(replace(snapshot, clusters=[], events=[])), max_bytes - 100
    starts = range(0, len(data), size)
    return [
        wire.encode(wire.Piece(snapshot.version, number, len(starts), data[start : start + size]))
        for number, start in enumerate(starts)
    ]


class Publisher:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._producer = kafka.make_producer(settings, {"message.timeout.ms": 0})  # retry until Kafka is back
        self._directions = b""
        self._refused: list[Event] = []
        self._regions_version, self._regions_due = 0, 0.0

    def send_snapshot(self, snapshot: Snapshot) -> None:
        self._send_events(snapshot.events)
        for message in snapshot_messages(snapshot):
            self._send(self._settings.topic("clusters"), message)

    def send_regions(self, snapshot: Snapshot) -> None:
        """Offer it every round: it is sent once, and a large one less often than it changes."""
        if snapshot.version == self._regions_version or time.monotonic() < self._regions_due:
            return
        messages = region_messages(snapshot)
        for number, message in enumerate(messages):
            self._send(self._settings.topic("regions"), message, key=str(number))
        self._regions_version = snapshot.version
        self._regions_due = time.monotonic() + sum(map(len, messages)) / _REGION_BYTES_A_SECOND

    def send_directions(self, directions: wire.Directions) -> None:
        message = wire.encode(directions)
        if message != self._directions:
            self._send(self._settings.topic("guide"), message)
            self._directions = message

    def undelivered(self) -> str | None:
        """Wait a moment for what was sent; says what is missing if some has not arrived."""
        if self._producer.flush(kafka.REQUEST_SECONDS):
            return f"Kafka at {self._settings.kafka}"
        if not self._refused:
            return None
        # The next snapshot makes up for a refused one, but nothing would for an event.
        refused, self._refused = self._refused, []
        kafka.ensure_topics(self._settings, "events")
        self._send_events(refused)
        return f"the topic {self._settings.topic('events')}, which refused an event"

    def close(self) -> None:
        self.undelivered()
        self._producer.purge()

    def _send_events(self, events: list[Event]) -> None:
        for event in events:
            message, on_delivery = msgspec.json.encode(event), partial(self._note_refusal, event)
            self._send(self._settings.topic("events"), message, on_delivery=on_delivery)

    def _note_refusal(self, event: Event, error: KafkaError | None, message: Message) -> None:
        _log_refusal(error, message)
        if error is not None:
            self._refused.append(event)

    def _send(self, topic: str, message: bytes, **options: object) -> None:
        usual = {
            "partition": kafka.ORDERED_PARTITION,
            "key": self._settings.name,
            "on_delivery": _log_refusal,
        }
        kafka.send(self._producer, topic, message, **usual | options)


def _log_refusal(error: KafkaError | None, message: Message) -> None:
    if error is not None:
        log.error("Kafka refused a message for %s: %s", message.topic(), error.str())
