"""How the past is kept: a catalogue of segments, which are frames, buckets and runs of documents."""

from typing import Any, NamedTuple, Self

import msgspec

from d3cas.arrays import Floats, Ints, Singles
from d3cas.parameters import Parameters
from d3cas.results import Chosen, Cluster, Noise
from d3cas.snapshot import Snapshot
from d3cas.text.archive import Contents


class Brief(msgspec.Struct, frozen=True):
    """A snapshot's clusters without its bag: all that /v1/clusters shows."""

    version: int
    as_of: float | None
    points_seen: int
    clusters: list[Cluster]
    noise: Noise
    parameters: Chosen
    notes: list[str]

    @classmethod
    def of(cls, snapshot: Snapshot, **others: Any) -> Self:
        return cls(**{name: getattr(snapshot, name) for name in Brief.__struct_fields__} | others)


class Frame(Brief, frozen=True):
    """What was served at one time, and a sample of the bag for plots, in the user's units."""

    as_of: float
    centers: Singles
    weights: Floats
    labels: Ints


class FrameEntry(NamedTuple):
    version: int
    as_of: float
    segment: str


class Bucket(NamedTuple):
    """The unfaded micro-clusters of one cell of time, and the times of its first and last points."""

    start: float
    width: float
    first: float
    last: float
    segment: str | None  # None if it was lost


class Catalogue(msgspec.Struct, frozen=True):
    parameters: Parameters = msgspec.field(default_factory=Parameters)
    retention: float = 0.0
    frames: tuple[FrameEntry, ...] = ()  # oldest first
    buckets: tuple[Bucket, ...] = ()
    documents: Contents = msgspec.field(default_factory=Contents)
