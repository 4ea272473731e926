"""Where the master keeps its results: a few named parts that change together or not at all."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Literal

import msgspec

from d3cas.errors import D3CASError
from d3cas.packing import unpack
from d3cas.results import Event
from d3cas.snapshot import Snapshot

from .records import Members
from .wire import Meaning

Part = Literal["state", "snapshot", "events", "members", "status", "version"]


class StoreUnavailableError(D3CASError):
    """The store cannot be reached or written now; the same call may work later."""


class LeaseLostError(D3CASError):
    """Another master may have written since: what this one holds in memory must be dropped."""


class Status(msgspec.Struct, frozen=True):
    """The master's account of its last commit. It is not rewritten while nothing changes."""

    version: int = 0
    points_seen: int = 0
    points_rejected: int = 0
    clock: float | None = None  # the stream's time, in epoch seconds
    committed_at: float | None = None  # the wall clock
    lag: int = 0  # input offsets that have not reached the model
    meaning: Meaning | None = None  # of the model; None before the first commit


class Store(ABC):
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
    def write(self, parts: Mapping[Part, bytes]) -> None:
        """Replace these parts in one step. Raises LeaseLostError unless this is the writer."""

    @abstractmethod
    def read(self, part: Part) -> bytes | None:
        """A part as it was last written, if it ever was."""

    def version(self) -> int | None:
        """The version of the current snapshot: cheap enough to poll."""
        data = self.read("version")
        return None if data is None else int(data)

    def snapshot(self) -> Snapshot | None:
        data = self.read("snapshot")
        return None if data is None else unpack(data, Snapshot)

    def events(self) -> list[Event]:
        """The newest events, oldest first."""
        data = self.read("events")
        return [] if data is None else unpack(data, list[Event])

    def members(self) -> Members | None:
        data = self.read("members")
        return None if data is None else unpack(data, Members)

    def status(self) -> Status:
        data = self.read("status")
        return Status() if data is None else unpack(data, Status)
