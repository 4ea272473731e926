"""What the master tells of each group, and what it notes for itself."""

import math

import msgspec

from d3cas.snapshot import Snapshot

from .catalogue import Brief


class Entry(msgspec.Struct, array_like=True, gc=False):
    """One group's line in the list of all."""

    name: str
    points_seen: int = 0  # exact, as of the last commit
    # What readers were last shown, from `version` to `rates`. Version 0 stands for no snapshot.
    version: int = 0
    points_shown: int = 0
    clusters: int = 0
    micro_clusters: int = 0
    weight: float = 0.0
    noise: float = 0.0
    as_of: float | None = None
    half_life: float | None = None
    rates: int = 0  # the checksum of that part, so that readers know when to fetch it
    # The master's own notes.
    budget: int = 0  # of micro-clusters
    size: int = 0  # of its saved state, in bytes; 0 if there is none
    changed: int = 0  # the serial of the last commit that had anything of it
    taken: int = 0  # the number of the last bundle in the inbox from which it has its rows
    wake_at: float = -math.inf  # the stream's time at which it needs a turn even in silence

    def show_as(self, other: "Entry") -> None:
        """Take what readers were shown from another entry of the same group."""
        facts = self.__struct_fields__
        for fact in facts[facts.index("version") : facts.index("rates") + 1]:
            setattr(self, fact, getattr(other, fact))

    def show(self, snapshot: Snapshot | Brief) -> None:
        self.version, self.points_shown, self.as_of = snapshot.version, snapshot.points_seen, snapshot.as_of
        self.clusters, self.half_life = len(snapshot.clusters), snapshot.parameters.half_life
        self.noise = snapshot.noise.weight
        self.weight = self.noise + sum(cluster.weight for cluster in snapshot.clusters)
        self.micro_clusters = snapshot.noise.micro_clusters + sum(c.micro_clusters for c in snapshot.clusters)
