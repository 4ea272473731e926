"""Where the master keeps its results: a few named parts that change together or not at all."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeVar, get_args

import msgspec

from d3cas.errors import D3CASError, StateError
from d3cas.results import Event
from d3cas.snapshot import Snapshot

from .records import Members
from .wire import Meaning, decode

Part = Literal["state", "snapshot", "events", "members", "catalogue", "rates", "status", "version"]
PARTS: tuple[Part, ...] = get_args(Part)

T = TypeVar("T")


class StoreUnavailableError(D3CASError):
    """The store cannot be reached or written now; the same call may work later."""


class LeaseLostError(D3CASError):
    """Another master may have written since: what this one holds in memory must be dropped."""


class Segments(NamedTuple):
    """What a commit does to the segments."""

    added: Mapping[str, bytes] = {}
    dropped: frozenset[str] = frozenset()


class Skipped(msgspec.Struct, frozen=True):
    """The offsets that Kafka dropped before they were read."""

    offsets: int = 0  # of the input
    summaries: int = 0  # of the micro-clusters topic, damaged ones too


class Status(msgspec.Struct, frozen=True):
    """The master's account of its last commit. It is not rewritten while nothing changes."""

    version: int = 0
    points_seen: int = 0
    points_rejected: int = 0
    clock: float | None = None  # the stream's time, in epoch seconds
    committed_at: float | None = None  # the wall clock
    lag: int = 0  # input offsets that have not reached the model
    meaning: Meaning | None = None  # of the model; None before the first commit
    serial: int = 0  # counts the commits
    next_id: int = 0
    next_event: int = 0
    skipped: Skipped = Skipped()
    recovery: str | None = None  # the last rebuild, restore, import or reset, and what it lost
    rates: int = 0  # the checksum of that part, so that readers know when to fetch it

    def precedes(self, other: "Status") -> bool:
        return self.serial < other.serial and (self.committed_at or 0) <= (other.committed_at or 0)


class Readable(ABC):
    name = "the store"  # for errors

    @abstractmethod
    def read(self, part: Part) -> bytes | None:
        """A part as it was last written, if it ever was."""

    def segment_names(self) -> list[str]:
        return []

    def read_segments(self, names: Sequence[str]) -> list[bytes | None]:
        return [None] * len(names)

    def read_all(self) -> dict[Part, bytes]:
        """Every part of one commit."""
        while True:
            status = self.read("status")
            parts = {part: data for part in PARTS if (data := self.read(part)) is not None}
            if self.read("status") == status:
                return parts

    def decode(self, part: Part, kind: type[T]) -> T | None:
        data = self.read(part)
        return None if data is None else decode(data, kind, f"the {part} in {self.name}")

    def version(self) -> int | None:
        """The version of the current snapshot: cheap enough to poll."""
        data = self.read("version")
        try:
            return None if data is None else int(data)
        except ValueError:
            raise StateError(f"the version in {self.name} is damaged") from None

    def snapshot(self) -> Snapshot | None:
        return self.decode("snapshot", Snapshot)

    def events(self) -> list[Event]:
        """The newest events, oldest first."""
        return self.decode("events", list[Event]) or []

    def members(self) -> Members | None:
        return self.decode("members", Members)

    def status(self) -> Status:
        return self.decode("status", Status) or Status()


class Parts(Readable):
    """A store's parts, held in memory."""

    def __init__(self, parts: Mapping[Part, bytes], name: str) -> None:
        self._parts, self.name = parts, name

    def read(self, part: Part) -> bytes | None:
        return self._parts.get(part)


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
    def write(self, parts: Mapping[Part, bytes], segments: Segments | None = None) -> None:
        """Replace these parts in one step. Raises LeaseLostError unless this is the writer."""
