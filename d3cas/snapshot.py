"""The result of one clustering pass. It never changes, so any number of readers can share it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Floats, Ints, Points
from .bag.build import build_index
from .bag.frame import Frame
from .bag.index import Index
from .bag.queries import nearest
from .density.regions import Regions
from .metrics import METRICS
from .micro_clusters import MicroClusters
from .results import Chosen, Cluster, Event, Noise
from .text.topic_index import TopicIndex

_CHUNK_VALUES = 1 << 18


@dataclass(frozen=True, eq=False)
class Snapshot:
    version: int
    as_of: float | None
    points_seen: int
    clusters: list[Cluster]
    noise: Noise
    parameters: Chosen
    notes: list[str]
    events: list[Event]
    micro_clusters: MicroClusters
    frame: Frame
    regions: Regions
    next_id: int
    next_event: int
    topics: TopicIndex | None = None  # of a text stream, whose micro-clusters are the leaves of its tree

    def __post_init__(self) -> None:
        rows, frame = self.micro_clusters, self.frame
        if len(self.labels) != len(rows) or not frame.origin.shape == frame.scale.shape == (rows.width,):
            raise ValueError("the parts of the snapshot differ in shape")

    @property
    def labels(self) -> Ints:
        """The cluster id of each micro-cluster, or -1."""
        return self.regions.labels

    def assign(self, points: Points) -> tuple[Ints, Floats]:
        """Each point's cluster id, or -1, and its score, which is lower the more anomalous it is."""
        metric = METRICS[self.parameters.metric]
        size = max(1, _CHUNK_VALUES // self.micro_clusters.width)
        if len(points) <= size:
            return self.assign_positions(metric.positions(points))
        labels, scores = np.full(len(points), -1), np.zeros(len(points))
        for start in range(0, len(points), size):
            part = slice(start, start + size)
            labels[part], scores[part] = self.assign_positions(metric.positions(points[part]))
        return labels, scores

    def assign_texts(self, texts: Sequence[str]) -> tuple[Ints, Floats]:
        """The same for a text stream."""
        if self.topics is None:
            return np.full(len(texts), -1), np.zeros(len(texts))
        return self.topics.assign(texts)

    def assign_positions(self, positions: Floats) -> tuple[Ints, Floats]:
        if len(self.micro_clusters) == 0:
            return np.full(len(positions), -1), np.zeros(len(positions))
        index, rows = self._index
        entries, squared = nearest(index, self.frame.coordinates(positions))
        regions, rows = self.regions, rows[entries]
        labels = np.where(squared <= regions.reach[rows], regions.labels[rows], -1)
        # Subtracted from zero, since negating would give -0.
        return labels, 0 - np.sqrt((regions.base[rows] + squared) / regions.unit[rows])

    @cached_property
    def _index(self) -> tuple[Index, Ints]:
        rows = np.flatnonzero(np.isfinite(self.regions.bias))
        coordinates = self.frame.coordinates(self.micro_clusters.mean[rows])
        return build_index(coordinates, self.regions.bias[rows], self.regions.base[rows]), rows
