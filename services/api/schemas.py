"""The answers of the HTTP API. The engine's dataclasses stand in them as they are."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from d3cas.results import Campaign, Chosen, Event, Noise

from ..common.replies import ListedCluster, Reason


class Versioned(BaseModel):
    version: int = Field(description="The snapshot's version; 0 before any data.")
    as_of: float | None = Field(description="The stream's time at the snapshot, in epoch seconds.")


class Clusters(Versioned):
    points_seen: int = Field(description="The exact, unfaded count of the points behind this snapshot.")
    clusters: list[ListedCluster] = Field(description="Heaviest first.")
    noise: Noise
    parameters: Chosen | None = Field(description="Null for all groups together: each has its own.")
    notes: list[str]


class Span(BaseModel):
    start: float = Field(alias="from")
    end: float = Field(alias="to")


class QueriedClusters(Clusters):
    span: Span | None = Field(None, description="Only with window, from or to: the times really covered.")


class Naming(BaseModel):
    id: int
    name: str | None
    served: bool = Field(description="Whether the snapshot has it yet. Either way it is stored.")


class Place(BaseModel):
    """A micro-cluster of noise."""

    center: list[float]
    weight: float
    radius: float
    last_seen: float


@dataclass(frozen=True)
class NoisePlaces(Noise):
    """The noise, and the heaviest places where it lies, heaviest first."""

    places: list[Place]


class Duplicates(Versioned):
    campaigns: list[Campaign] = Field(description="The largest live sets of near copies, largest first.")


class Events(BaseModel):
    events: list[Event] = Field(description="Oldest first.")


class Member(BaseModel):
    id: Any = Field(description="The value of the --id field, else the Kafka key, else null.")
    time: float
    score: float = Field(description="Higher is more typical.")
    point: list[float] | None = Field(description="Null above 256 dimensions, and for a text.")
    text: str | None = Field(description="Its first 500 characters, in a text stream.")
    fields: dict[str, Any] = Field(description="Those named in --keep that the record has.")


class ClusterMembers(BaseModel):
    cluster: int
    version: int
    recent: list[Member] = Field(description="Up to 50 sampled records, newest first.")
    typical: list[Member] = Field(description="Up to 50 sampled records, highest score first.")


class MicroCluster(BaseModel, extra="allow"):
    """One flat row. Its centre follows as a `center_FIELD` key for each feature."""

    cluster: int = Field(description="The id of its cluster, or -1 for noise.")
    weight: float
    radius: float
    first_seen: float
    last_seen: float


class Prediction(BaseModel):
    labels: list[int | None] = Field(description="Each point's cluster id: -1 is noise, null is rejected.")
    scores: list[float | None] = Field(description="Lower is more anomalous; null is rejected.")
    percentiles: list[float | None] = Field(
        description="The percentage of recent records that were less odd."
    )
    version: int = Field(description="Of the snapshot; with several groups, the newest of theirs.")
    rejected: int = Field(description="How many points could not be used.")
    reasons: list[Reason] = Field(description="Why, for the first 100 of them.")


class Status(Versioned):
    """With ?group=, the version, the time and the counts of points and clusters are that group's.

    The rejected points are always those of the whole stream.
    """

    group: str | None = Field(description="The one that was asked for.")
    groups: int = Field(description="How many there are; 0 without --group-by.")
    points_seen: int = Field(description="The points accepted and committed, ever.")
    points_waiting: int = Field(description="Those of them that wait for their group's next snapshot.")
    points_rejected: int
    clusters: int
    micro_clusters: int
    lag: int = Field(description="Input offsets that have not reached the model.")
    age: float | None = Field(description="Seconds since the last commit; it grows on a quiet stream too.")
    stale: bool = Field(description="Whether no master is known to be keeping the snapshot up to date.")
    skipped_offsets: int = Field(description="Input offsets that Kafka dropped before they were read.")
    skipped_summaries: int = Field(description="Offsets of the workers' summaries that were lost unread.")
    recovery: str | None = Field(description="The last rebuild, restore, import or reset, and what it lost.")
    waiting_for: list[str] = Field(description="What the API cannot reach.")


class Probe(BaseModel):
    status: str = "ok"


class Problem(BaseModel):
    detail: str
