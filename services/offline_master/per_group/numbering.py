"""Versions, ids and event numbers, which all groups draw from one supply so that none comes twice."""

from dataclasses import dataclass
from typing import Self

from d3cas.snapshot import Snapshot

from ...common.state.status import Status


@dataclass
class Numbering:
    version: int  # the last
    next_id: int
    next_event: int

    @classmethod
    def after(cls, published: Status) -> Self:
        return cls(published.version, published.next_id, published.next_event)

    def ahead_of(self, snapshot: Snapshot) -> Snapshot:
        """The same clusters, with the counters from which their successor must go on."""
        self.move_past(snapshot)
        return snapshot.relabelled(**vars(self))

    def move_past(self, snapshot: Snapshot) -> None:
        self.version = max(self.version, snapshot.version)
        self.next_id = max(self.next_id, snapshot.next_id)
        self.next_event = max(self.next_event, snapshot.next_event)
