"""The records that the API replies with and the client reads, where they are not the library's own."""

from dataclasses import dataclass

from d3cas.results import Cluster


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
