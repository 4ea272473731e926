"""A cluster as the API gives it, and as the client reads it."""

from dataclasses import dataclass

from d3cas.results import Cluster


@dataclass(frozen=True)
class ListedCluster(Cluster):
    __doc__ = f"{Cluster.__doc__}\n    `group` is null unless the stream is grouped."

    group: str | None = None
