"""What the master tells of the stream as a whole."""

import msgspec

from ..wire import Meaning


class Skipped(msgspec.Struct, frozen=True):
    """The offsets that Kafka dropped before they were read."""

    offsets: int = 0  # of the input
    summaries: int = 0  # of the micro-clusters topic, damaged ones too


class Status(msgspec.Struct, frozen=True):
    """The master's account of its last commit. It is not rewritten while nothing changes."""

    version: int = 0  # of the newest snapshot. Versions, ids and events are each numbered across all groups.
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
    max_groups: int = 1

    def precedes(self, other: "Status") -> bool:
        return self.serial < other.serial and (self.committed_at or 0) <= (other.committed_at or 0)
