"""The groups as one commit left them."""

from collections.abc import Collection, Hashable
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from ..common.groups import UNGROUPED
from ..common.state.entry import Entry
from ..common.state.status import Status


class Totals(NamedTuple):
    """Of one group, or of all."""

    version: int
    as_of: float | None
    points_seen: int
    points_waiting: int
    clusters: int
    micro_clusters: int
    weight: float
    noise: float


class Listing:
    def __init__(self, status: Status, entries: Collection[Entry]) -> None:
        self.status = status
        self.entries = {entry.name: entry for entry in entries}
        self.count = len(self.entries) - (UNGROUPED in self.entries)

    @cached_property
    def busiest(self) -> list[Entry]:
        named = (entry for entry in self.entries.values() if entry.name)
        return sorted(named, key=attrgetter("points_seen"), reverse=True)

    def totals(self, group: str) -> Totals:
        """With no name, of all groups. A group that is not there has zeros."""
        if not group:
            return self._of_all
        entry = self.entries.get(group) or Entry(group)
        return _totals(entry.version, entry.points_seen, [entry])

    @cached_property
    def _of_all(self) -> Totals:
        return _totals(self.status.version, self.status.points_seen, self.entries.values())


def mark_of(entry: Entry) -> Hashable:
    """It changes with the group's snapshot. The version alone could come again after a reset."""
    return entry.version, entry.as_of, entry.points_shown


def points_waiting(entry: Entry) -> int:
    """While a new master replays, its count is behind the snapshot of the last one."""
    return max(0, entry.points_seen - entry.points_shown)


def _totals(version: int, points_seen: int, entries: Collection[Entry]) -> Totals:
    as_of = max((entry.as_of for entry in entries if entry.as_of is not None), default=None)
    summed = (
        sum(map(attrgetter(name), entries)) for name in ("clusters", "micro_clusters", "weight", "noise")
    )
    return Totals(version, as_of, points_seen, sum(map(points_waiting, entries)), *summed)
