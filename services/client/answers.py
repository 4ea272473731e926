"""What the client returns."""

from dataclasses import dataclass

import msgspec

from d3cas.arrays import Floats, Ints
from d3cas.results import Burst, Chosen, Noise

from ..common.replies import ListedCluster, Reason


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
class ListedBurst(Burst):
    """A burst as far as it is known. It has either a `key` or a `cluster`."""

    cluster: int | None = None
    group: str | None = None


@dataclass(frozen=True)
class Prediction:
    """A label, a score and a percentile for each row. Noise has -1; a row that was not used, -1 and NaN."""

    labels: Ints
    scores: Floats
    percentiles: Floats
    version: int
    rejected: int
    reasons: list[Reason]
