"""What the master sends to Kafka: snapshots and events for users, directions and regions for workers."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec

from d3cas.packing import pack
from d3cas.snapshot import Snapshot

from ..common import kafka, wire
from ..common.settings import KafkaSettings, Topic
from .transactions import Outlet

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
    return wire.pieces_of(pack(replace(snapshot, clusters=[], events=[])), snapshot.version, max_bytes)


class Outgoing(NamedTuple):
    topic: str
    key: str
    value: bytes


class Publisher:
    """Gathers the messages of the next transaction."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._directions = b""
        self._regions_version, self._regions_due = 0, 0.0
        self.waiting: list[Outgoing] = []

    def add_snapshot(self, snapshot: Snapshot) -> None:
        for event in snapshot.events:
            self._add("events", msgspec.json.encode(event))
        for message in snapshot_messages(snapshot):
            self._add("clusters", message)

    def add_regions(self, snapshot: Snapshot) -> None:
        """Offer it every round: it is sent once, and a large one less often than it changes."""
        if snapshot.version == self._regions_version or time.monotonic() < self._regions_due:
            return
        messages = region_messages(snapshot)
        for number, message in enumerate(messages):
            self._add("regions", message, key=str(number))
        self._regions_version = snapshot.version
        self._regions_due = time.monotonic() + sum(map(len, messages)) / _REGION_BYTES_A_SECOND

    def add_directions(self, directions: wire.Directions) -> None:
        message = wire.encode(directions)
        if message != self._directions:
            self._add("guide", message)
            self._directions = message

    def send(self, outlet: Outlet) -> None:
        for message in self.waiting:
            outlet.send(*message)
        self.waiting = []

    def _add(self, kind: Topic, message: bytes, key: str | None = None) -> None:
        self.waiting.append(Outgoing(self._settings.topic(kind), key or self._settings.name, message))
