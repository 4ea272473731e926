"""The result of one clustering pass. It never changes, so any number of readers can share it."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from .anomalies.baseline import Baseline
from .anomalies.ranks import RecentScores
from .arrays import Floats, Ints, Mask, Points, Singles
from .bag.build import build_index
from .bag.frame import Frame
from .bag.index import Index
from .bag.queries import nearest
from .density.regions import Regions
from .metrics import METRICS
from .micro_clusters import MicroClusters
from .order import distinct
from .results import Chosen, Cluster, Event, Noise
from .text.topic_index import TopicIndex

_CHUNK_VALUES = 1 << 18
_FRINGE, _ISOLATED = 2.0, 5.0  # times as far from its neighbours as is usual there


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
    baseline: Baseline | None = None  # None for texts, and while there are no points
    recent: RecentScores = field(default_factory=RecentScores)

    def __post_init__(self) -> None:
        rows, frame = self.micro_clusters, self.frame
        if len(self.labels) != len(rows) or not frame.origin.shape == frame.scale.shape == (rows.width,):
            raise ValueError("the parts of the snapshot differ in shape")
        if self.baseline and self.baseline.frame.scale.shape != (rows.width,):
            raise ValueError("the baseline is not as wide as the micro-clusters")

    @property
    def labels(self) -> Ints:
        """The cluster id of each micro-cluster, or -1."""
        return self.regions.labels

    @property
    def is_empty(self) -> bool:
        """Whether it has no weight left to fade, held or evicted."""
        return not (len(self.micro_clusters) or self.noise.evicted_weight)

    def relabelled(self, **changes: Any) -> Self:
        """A copy with other counters, events, notes or names. It shares the index, which is slow to build."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def assign(self, points: Points) -> tuple[Ints, Floats]:
        """Each point's cluster id, or -1, and its score, which is lower the more anomalous it is."""
        labels, scores = np.full(len(points), -1), np.zeros(len(points))
        for part, positions in self._in_parts(points):
            labels[part], scores[part], _ = self.judge(positions)
        return labels, scores

    def predict(self, points: Points) -> Ints:
        """The ids alone, which is quicker."""
        labels = np.full(len(points), -1)
        for part, positions in self._in_parts(points):
            labels[part] = self.label(positions)
        return labels

    def assign_texts(self, texts: Sequence[str]) -> tuple[Ints, Floats]:
        """`assign` for a text stream."""
        if self.topics is None:
            return np.full(len(texts), -1), np.zeros(len(texts))
        return self.topics.assign(texts)

    def percentiles(self, scores: Floats) -> Floats:
        """For each score, the percentage of recent records that were less odd when they came."""
        return self.recent.percentiles(scores)

    def label(self, positions: Floats) -> Ints:
        return self._nearest(positions)[0] if len(self.micro_clusters) else np.full(len(positions), -1)

    def judge(self, positions: Floats) -> tuple[Ints, Floats, Ints]:
        """Each position's label, score and nearest micro-cluster."""
        if len(self.micro_clusters) == 0:
            return self.label(positions), np.zeros(len(positions)), np.zeros(len(positions), np.int64)
        labels, squared, rows = self._nearest(positions)
        oddness = np.sqrt((self.regions.base[rows] + squared) / self.regions.unit[rows])
        if self.baseline is not None:
            # Beside a very tight cluster, the smallest step would outrank all that is truly far away.
            if len(far := (oddness > _ISOLATED).nonzero()[0]):
                oddness[far] = _ISOLATED + np.log(oddness[far] / _ISOLATED)
            is_stranger = (labels < 0) | self._young_rows[rows]
            if self.baseline.wild is not None:  # a loose cluster in mixed units can reach almost anywhere
                is_stranger |= oddness > _FRINGE
            if len(strangers := is_stranger.nonzero()[0]):
                from_past = self.baseline.oddness(positions[strangers], *self.settled_near(rows[strangers]))
                oddness[strangers] = np.maximum(oddness[strangers], from_past)
        return labels, 0 - oddness, rows  # subtracted from zero, since negating would give -0

    def settled_near(self, rows: Ints) -> tuple[Singles, Floats]:
        """The baseline's `neighbours` of these micro-clusters."""
        assert self.baseline is not None
        centres, variances = self._neighbours
        if len(unknown := distinct(rows[np.isnan(variances[rows])])):
            # The variances come last, so that another thread never takes a missing centre for known.
            centres[unknown], variances[unknown] = self.baseline.neighbours(self.micro_clusters.mean[unknown])
        return centres[rows], variances[rows]

    def is_young(self, labels: Ints) -> Mask:
        """Which of these are the ids of clusters that have not yet settled."""
        if self.baseline is None:
            return np.zeros(len(labels), dtype=bool)
        settled = self.baseline.settled.ids  # in order
        return np.asarray(
            (labels >= 0) & (settled.searchsorted(labels) == settled.searchsorted(labels, "right"))
        )

    def _in_parts(self, points: Points) -> Iterator[tuple[slice, Floats]]:
        metric, size = METRICS[self.parameters.metric], max(1, _CHUNK_VALUES // self.micro_clusters.width)
        for start in range(0, len(points), size):
            yield (part := slice(start, start + size)), metric.positions(points[part])

    def _nearest(self, positions: Floats) -> tuple[Ints, Singles, Ints]:
        index, rows = self._index
        entries, squared = nearest(index, self.frame.coordinates(positions))
        rows = rows[entries]
        return np.where(squared <= self.regions.reach[rows], self.labels[rows], -1), squared, rows

    @cached_property
    def _young_rows(self) -> Mask:
        return self.is_young(self.labels)

    @cached_property
    def _neighbours(self) -> tuple[Singles, Floats]:
        """For each micro-cluster, filled in when a point first needs it."""
        return np.empty(self.micro_clusters.mean.shape, np.float32), np.full(len(self.labels), np.nan)

    @cached_property
    def _index(self) -> tuple[Index, Ints]:
        rows = np.isfinite(self.regions.bias).nonzero()[0]
        coordinates = self.frame.coordinates(self.micro_clusters.mean[rows])
        return build_index(coordinates, self.regions.bias[rows], self.regions.base[rows]), rows
