"""What the client returns."""

from dataclasses import dataclass

import msgspec

from d3cas.arrays import Floats, Ints
from d3cas.results import Burst, Chosen, Event, Noise

from ..common.replies import ListedCluster


class Span(msgspec.Struct, frozen=True, rename={"start": "from", "end": "to"}):
    start: float
    end: float


@dataclass(frozen=True)
class Clusters:
    """One snapshot. `as_of` is the stream's time, in epoch seconds. `span` is what a window really covers.

    Of all groups together, it has no `parameters`.
    """

    version: int
    as_of: float | None
    points_seen: int
    clusters: list[ListedCluster]
    noise: Noise
    parameters: Chosen | None
    notes: list[str]
    span: Span | None = None


@dataclass(frozen=True)
class Group:
    """One value of --group-by. `points_waiting` of its `points_seen` are not in its snapshot yet."""

    group: str
    points_seen: int
    points_waiting: int
    version: int
    as_of: float | None
    clusters: int
    weight: float
    half_life: float | None


@dataclass(frozen=True)
class HistoryPoint:
    time: float
    version: int
    weight: float
    center: list[float]


@dataclass(frozen=True)
class History:
    """One cluster over time, oldest first, and the events that involve it."""

    id: int
    points: list[HistoryPoint]
    lineage: list[Event]


@dataclass(frozen=True)
class Weight:
    """One cluster's weight at one time. Noise is cluster -1."""

    time: float
    version: int
    cluster: int
    name: str | None
    weight: float


@dataclass(frozen=True)
class ListedBurst(Burst):
    """A burst as far as it is known. It has either a `key` or a `cluster`."""

    cluster: int | None = None
    group: str | None = None


@dataclass(frozen=True)
class Count:
    """The count of the bucket that starts at `time`."""

    time: float
    count: float


@dataclass(frozen=True)
class Forecast:
    """The last counts and the next ones, oldest first. `bucket` is in seconds."""

    bucket: float
    recent: list[Count]
    forecast: list[Count]


@dataclass(frozen=True)
class Reason:
    """Why the row at `index` of the input was rejected."""

    index: int
    reason: str


@dataclass(frozen=True)
class Receipt:
    """Over Kafka every stored row is `accepted`: the workers judge them later."""

    accepted: int
    rejected: int
    reasons: list[Reason]


@dataclass(frozen=True)
class Prediction:
    """A label, a score and a percentile for each row. Noise has -1; a row that was not used, -1 and NaN."""

    labels: Ints
    scores: Floats
    percentiles: Floats
    version: int
    rejected: int
    reasons: list[Reason]
