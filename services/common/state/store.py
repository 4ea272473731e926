"""Where the master keeps its results: named parts, which a commit changes together or not at all.

The stream has the parts `status`, `groups`, `events` and `ledger`, and the inbox's bundles. Each group has
the parts in `GROUP_PARTS`, and its segments.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TypeVar

from d3cas.errors import D3CASError
from d3cas.results import Event
from d3cas.snapshot import Snapshot

from ..groups import UNGROUPED
from ..wire import decode
from .catalogue import Brief
from .entry import Entry
from .members import Members
from .status import Status

GROUP_PARTS = ("state", "snapshot", "brief", "events", "members", "catalogue", "rates", "shelf")
SEGMENT = "segment:"

Changes = dict[str, bytes | None]  # by key; None deletes
T = TypeVar("T")


class StoreUnavailableError(D3CASError):
    """The store cannot be reached or written now; the same call may work later."""


class LeaseLostError(D3CASError):
    """Another master may have written since: what this one holds in memory must be dropped."""


def key_of(part: str, group: str) -> str:
    return part if group == UNGROUPED else f"{part}@{group}"


def part_and_group(key: str) -> tuple[str, str]:
    part, _, group = key.partition("@")
    return part, group


class Readable(ABC):
    name = "the store"  # for errors

    @abstractmethod
    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        """These parts as one commit left them; None for one that is not there."""

    def read(self, key: str) -> bytes | None:
        return self.read_many([key])[0]

    def fetch(self, keys: Sequence[str]) -> "Parts":
        """These parts of one commit, to be decoded."""
        return Parts(dict(zip(keys, self.read_many(keys), strict=True)), self.name)

    def of(self, group: str) -> "Readable":
        """One group's parts, under their plain names."""
        return self if group == UNGROUPED else _OfGroup(self, group)

    def decode(self, key: str, kind: type[T]) -> T | None:
        data = self.read(key)
        return None if data is None else decode(data, kind, f"the {key} in {self.name}")

    def status(self) -> Status:
        return self.decode("status", Status) or Status()

    def groups(self) -> list[Entry]:
        return self.decode("groups", list[Entry]) or []

    def events(self) -> list[Event]:
        """The newest events, oldest first: of all groups, or of the one that this is."""
        return self.decode("events", list[Event]) or []

    def snapshot(self) -> Snapshot | None:
        return self.decode("snapshot", Snapshot)

    def brief(self) -> Brief | None:
        return self.decode("brief", Brief)

    def members(self) -> Members | None:
        return self.decode("members", Members)

    def segment_names(self) -> list[str]:
        return self.decode("shelf", list[str]) or []

    def read_segments(self, names: Sequence[str]) -> list[bytes | None]:
        return self.read_many([SEGMENT + name for name in names])


class _OfGroup(Readable):
    def __init__(self, store: Readable, group: str) -> None:
        self._store, self._group, self.name = store, group, f"{store.name}, for the group {group!r}"

    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return self._store.read_many([key_of(key, self._group) for key in keys])


class Parts(Readable):
    """Parts held in memory. Any others are those of `beneath`."""

    def __init__(self, held: Mapping[str, bytes | None], name: str, beneath: Readable | None = None) -> None:
        self.held, self.name, self._beneath = dict(held), name, beneath

    def read_many(self, keys: Sequence[str]) -> list[bytes | None]:
        if self._beneath is None or not (others := [key for key in keys if key not in self.held]):
            return [self.held.get(key) for key in keys]
        found = dict(zip(others, self._beneath.read_many(others), strict=True))
        return [found[key] if key in found else self.held[key] for key in keys]


class Store(Readable):
    """One writer, which holds the lease, and any number of readers. Calls may raise StoreUnavailableError."""

    @abstractmethod
    def acquire(self) -> bool:
        """Become the writer, unless another is."""

    @abstractmethod
    def release(self) -> None:
        """Stop being the writer."""

    @abstractmethod
    def has_writer(self) -> bool:
        """Whether a master is alive. An idle one writes nothing, so its status alone cannot tell."""

    @abstractmethod
    def read_all(self) -> dict[str, bytes]:
        """Every part of one commit."""

    @abstractmethod
    def write(self, changes: Mapping[str, bytes | None]) -> None:
        """Make these changes in one step. Raises LeaseLostError unless this is the writer."""


def erasure_of(group: str, store: Readable) -> Changes:
    parts = [*GROUP_PARTS, *(SEGMENT + name for name in store.of(group).segment_names())]
    return {key_of(part, group): None for part in parts}
