"""The records that the API replies with and the client reads, where they are not the library's own."""

from dataclasses import dataclass

from d3cas.results import Cluster, Event


@dataclass(frozen=True)
class ListedCluster(Cluster):
    __doc__ = f"{Cluster.__doc__}\n    `group` is null unless the stream is grouped."

    group: str | None = None


@dataclass(frozen=True)
class Hit:
    """A document's number in order of arrival, score from 0 to 1, start, and topic now or -1."""

    number: int
    id: str | int | float | None
    time: float
    score: float
    text: str
    topic: int


@dataclass(frozen=True)
class Group:
    """One value of --group-by.

    `points_seen` is exact, as of the last commit, and `points_waiting` of those are not in its snapshot yet.
    `weight` is faded, and is that of its clusters and its noise.
    """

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
    """One cluster over time, and the kept events that involve it. Both are oldest first.

    The points lie further apart the older they are.
    """

    id: int
    points: list[HistoryPoint]
    lineage: list[Event]


@dataclass(frozen=True)
class Weight:
    """One cluster's weight at one time, under the last name that it had. Noise is cluster -1."""

    time: float
    version: int
    cluster: int
    name: str | None
    weight: float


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
    """Why the point at `index` of the input, counting from 0, was rejected."""

    index: int
    reason: str


@dataclass(frozen=True)
class Receipt:
    """`accepted` points are now stored durably. `reasons` covers the first 100 of a request's `rejected`."""

    accepted: int
    rejected: int
    reasons: list[Reason]
