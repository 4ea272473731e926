"""How the past is kept: a catalogue of segments, which are frames, buckets and runs of documents."""

from typing import NamedTuple

import msgspec

from d3cas.arrays import Floats, Ints, Singles
from d3cas.parameters import Parameters
from d3cas.results import Chosen, Cluster, Noise
from d3cas.text.archive import Contents


class Frame(msgspec.Struct, frozen=True):
    """What was served at one time, and a sample of the bag for plots, in the user's units."""

    version: int
    as_of: float
    points_seen: int
    clusters: list[Cluster]
    noise: Noise
    parameters: Chosen
    notes: list[str]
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
