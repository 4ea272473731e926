"""What the master sends to Kafka: snapshots and events for users, directions and regions for workers."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from d3cas.packing import pack
from d3cas.snapshot import Snapshot

from ..common import kafka, wire
from ..common.groups import UNGROUPED
from ..common.settings import KafkaSettings, Topic
from .transactions import Outlet

_REGION_BYTES_A_SECOND = 4_000_000


def snapshot_messages(
    snapshot: Snapshot, max_bytes: int = kafka.MAX_MESSAGE_BYTES, group: str = UNGROUPED
) -> Iterator[bytes]:
    """A snapshot as JSON. One too large for a message has its clusters dealt over numbered parts."""
    names = ("version", "as_of", "points_seen", "noise", "parameters", "notes")
    head = {"group": group or None} | {name: getattr(snapshot, name) for name in names}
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


def region_messages(snapshot: Snapshot, group: str = UNGROUPED) -> list[bytes]:
    """What a worker needs to assign records, in pieces."""
    regions = pack(snapshot.relabelled(clusters=[], events=[]))
    return wire.pieces_of(regions, snapshot.version, kafka.MAX_MESSAGE_BYTES, group)


class Outgoing(NamedTuple):
    topic: str
    key: str
    value: bytes | None


class Publisher:
    """Gathers the messages of the next transaction. Workers may lack the regions of any of `groups`."""

    def __init__(self, settings: KafkaSettings, groups: Iterable[str] = ()) -> None:
        self._settings = settings
        self._directions = b""
        self._stale = dict.fromkeys(groups)  # the longest first
        self._pieces: dict[str, int] = {}  # the most that each group's regions have taken
        self._regions_due = 0.0
        self.waiting: list[Outgoing] = []

    def add_snapshot(self, group: str, snapshot: Snapshot) -> None:
        for event in snapshot.events:
            self._add("events", msgspec.json.encode(event), group)
        for message in snapshot_messages(snapshot, group=group):
            self._add("clusters", message, group)
        self._stale[group] = None

    def add_regions(self, snapshot_of: Callable[[str], Snapshot | None]) -> None:
        """Call it every round: each is sent once, and large ones less often than they change."""
        now = time.monotonic()
        self._regions_due = max(self._regions_due, now - 1)
        while self._stale and self._regions_due <= now:
            del self._stale[group := next(iter(self._stale))]
            if (snapshot := snapshot_of(group)) and snapshot.version:
                messages = region_messages(snapshot, group=group)
                for number, message in enumerate(messages):
                    self._add("regions", message, f"{number}/{group}")
                self._pieces[group] = max(len(messages), self._pieces.get(group, 0))
                self._regions_due += sum(map(len, messages)) / _REGION_BYTES_A_SECOND

    def forget(self, group: str, *, has_regions: bool) -> None:
        self._stale.pop(group, None)
        for number in range(self._pieces.pop(group, has_regions)):
            self._add("regions", None, f"{number}/{group}")

    def add_refusals(self, points: Mapping[str, int], reason: str) -> None:
        """Workers had summarised these records, so only their group and their number can be told."""
        unknown = dict.fromkeys(("topic", "partition", "offset", "key", "value", "size"))
        for group, count in points.items():
            record = {"reason": reason, "group": group, "points": count} | unknown
            self._add("rejected", msgspec.json.encode(record), group)

    def add_directions(self, directions: wire.Directions) -> None:
        message = wire.encode(directions)
        if message != self._directions:
            self._add("guide", message)
            self._directions = message

    def send(self, outlet: Outlet) -> None:
        for message in self.waiting:
            outlet.send(*message)
        self.waiting = []

    def _add(self, kind: Topic, message: bytes | None, key: str | None = None) -> None:
        self.waiting.append(Outgoing(self._settings.topic(kind), key or self._settings.name, message))
