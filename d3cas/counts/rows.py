"""A summary's rows or documents, on their way to being counted for their clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Ints
from ..snapshot import Snapshot
from ..summary import Summary
from ..text.vectors import Vectors
from ..text.weighting import weighted
from .tally import KeyCounts, buckets_of


@dataclass(frozen=True, eq=False)
class Rows:
    """Only what it takes to label and count them."""

    buckets: Ints
    weights: Floats  # unfaded
    positions: Floats
    terms: Vectors | None = None  # of documents, whose positions have no columns

    def __post_init__(self) -> None:
        sizes = {self.buckets.size, self.weights.size, len(self.positions), len(self.terms or self.buckets)}
        if len(sizes) > 1 or self.positions.ndim != 2:
            raise ValueError("the columns of the rows differ in shape")

    @classmethod
    def of(cls, summary: Summary, seconds: float) -> Self:
        rows, documents = summary.micro_clusters, summary.documents
        if not documents:
            return cls(buckets_of(rows.time, seconds), rows.weight, rows.mean)
        count = len(documents)
        return cls(
            buckets_of(documents.times, seconds), np.ones(count), np.empty((count, 0)), documents.counts
        )

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        terms = [table.terms for table in tables if table.terms is not None]
        columns = zip(*((table.buckets, table.weights, table.positions) for table in tables), strict=True)
        buckets, weights, positions = map(np.concatenate, columns)
        return cls(buckets, weights, positions, Vectors.join(terms) if terms else None)

    def __len__(self) -> int:
        return len(self.buckets)

    def __getitem__(self, rows: Ints) -> Self:
        if len(rows) == len(self):
            return self
        terms = None if self.terms is None else self.terms[rows]
        return type(self)(self.buckets[rows], self.weights[rows], self.positions[rows], terms)

    @property
    def values(self) -> int:
        """About how many numbers they hold."""
        return 2 * len(self) + self.positions.size + (int(self.terms.sizes.sum()) if self.terms else 0)

    def counted(self, snapshot: Snapshot, seconds: float) -> KeyCounts:
        """The weight of each cluster in each bucket, with its id for a key."""
        buckets, bucket_of = _numbered(self.buckets)
        ids = snapshot.next_id + 1
        pairs, pair_of = _numbered(bucket_of * ids + self._labels(snapshot) + 1)
        names = list(map(str, (pairs % ids - 1).tolist()))
        weights = np.bincount(pair_of, self.weights).astype(np.float64)
        return KeyCounts("", seconds, buckets[pairs // ids], names, weights)

    def noise_share(self, snapshot: Snapshot) -> float:
        return float(self.weights[self._labels(snapshot) < 0].sum() / self.weights.sum())

    def _labels(self, snapshot: Snapshot) -> Ints:
        if not snapshot.clusters:
            return np.full(len(self), -1)
        if self.terms is None or snapshot.topics is None:
            return snapshot.label(self.positions)
        return snapshot.topics.assign_vectors(weighted(self.terms, snapshot.topics.weights))[0]


def _numbered(values: Ints) -> tuple[Ints, Ints]:
    """The distinct values, and each value's place among them. Those in a narrow range need no sorting."""
    offsets = values - (least := values.min())
    if offsets.max() > 4 * len(values):
        return np.unique(values, return_inverse=True)
    present = np.bincount(offsets) > 0
    return least + np.flatnonzero(present), (np.cumsum(present) - 1)[offsets]
