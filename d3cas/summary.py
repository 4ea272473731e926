"""What passes between a summariser and the model: summaries one way, a guide the other."""

import math
from dataclasses import dataclass

from .arrays import Floats
from .fading import DEFAULT_HALF_LIFE
from .micro_clusters import MicroClusters
from .text.documents import Documents

SPANS_PER_HALF_LIFE = 16  # fading a row by its middle time is then off by 2% at most


@dataclass(frozen=True)
class Summary:
    """Unfaded micro-clusters that stand for `points` points. Each row covers one short span of time."""

    points: int
    micro_clusters: MicroClusters
    evicted: MicroClusters  # what a full bag dropped, pooled into a row for each span; it counts as noise
    documents: Documents | None = None  # a text stream has these and no rows
    sample: Floats | None = None  # a few of the points' positions, for percentiles


@dataclass(frozen=True)
class Guide:
    """What the model has learnt that summarisers should follow. Without a scale they find their own."""

    half_life: float | None
    scale: list[float] | None = None
    budget: int | None = None  # of a group that shares micro-clusters with others: more rows would be merged

    @property
    def span(self) -> float:
        """Seconds of event time that are short beside the half-life."""
        return math.inf if self.half_life is None else self.half_life / SPANS_PER_HALF_LIFE

    @property
    def half_life_or_default(self) -> float:
        return self.half_life or DEFAULT_HALF_LIFE
