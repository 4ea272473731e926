"""What the client returns."""

from dataclasses import dataclass

from d3cas.arrays import Floats, Ints
from d3cas.results import Chosen, Cluster, Noise


@dataclass(frozen=True)
class Clusters:
    """One snapshot. `as_of` is the stream's time, in epoch seconds."""

    version: int
    as_of: float | None
    points_seen: int
    clusters: list[Cluster]
    noise: Noise
    parameters: Chosen
    notes: list[str]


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
    """A label and a score for each row. Noise has -1; a row that was not used has -1 and a NaN score."""

    labels: Ints
    scores: Floats
    version: int
    rejected: int
    reasons: list[Reason]
