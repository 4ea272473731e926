"""The answers of the HTTP API. The engine's dataclasses stand in them as they are."""

from typing import Annotated

from pydantic import BaseModel, Field

from d3cas.results import Chosen, Cluster, Noise


class Versioned(BaseModel):
    version: int = Field(description="The snapshot's version; 0 before any data.")
    as_of: float | None = Field(description="The stream's time at the snapshot, in epoch seconds.")


class Clusters(Versioned):
    points_seen: int = Field(description="The exact, unfaded count of the points behind this snapshot.")
    clusters: list[Cluster]
    noise: Noise
    parameters: Chosen
    notes: list[str]


class MicroCluster(BaseModel, extra="allow"):
    """One flat row. Its centre follows as a `center_FIELD` key for each feature."""

    cluster: int = Field(description="The id of its cluster, or -1 for noise.")
    weight: float
    radius: float
    first_seen: float
    last_seen: float


class Reason(BaseModel):
    index: int = Field(description="The point's place in the body, from 0.")
    reason: str


Rejected = Annotated[int, Field(description="How many points could not be used.")]
Reasons = Annotated[list[Reason], Field(description="Why, for the first 100 of them.")]


class Receipt(BaseModel):
    accepted: int = Field(description="How many points are now stored durably.")
    rejected: Rejected
    reasons: Reasons


class Prediction(BaseModel):
    labels: list[int | None] = Field(description="Each point's cluster id: -1 is noise, null is rejected.")
    scores: list[float | None] = Field(description="Lower is more anomalous; null is rejected.")
    version: int
    rejected: Rejected
    reasons: Reasons


class Status(Versioned):
    points_seen: int = Field(description="The points accepted and committed, ever.")
    points_rejected: int
    clusters: int
    micro_clusters: int
    lag: int = Field(description="Input offsets that have not reached the model.")
    age: float | None = Field(description="Seconds since the last commit; it grows on a quiet stream too.")
    stale: bool = Field(description="Whether no master is known to be keeping the snapshot up to date.")
    waiting_for: list[str] = Field(description="What the API cannot reach.")


class Probe(BaseModel):
    status: str = "ok"


class Problem(BaseModel):
    detail: str
