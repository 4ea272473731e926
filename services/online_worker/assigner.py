"""The records of the assignments topic."""

import msgspec
import numpy as np
from confluent_kafka import Message

from d3cas.arrays import Floats, Ints

from ..common.decoding import Batch
from ..common.decoding.named import MAX_VALUE_BYTES, as_json
from ..common.judging.labels import assign
from ..common.judging.snapshots import SnapshotOf
from ..common.summarising.grouping import each_group

_FULL_BYTES = 8_000_000  # a flush is due early, so that its transaction ends well within its timeout


class Assignment(msgspec.Struct, gc=False):
    id: msgspec.Raw
    key: msgspec.Raw
    group: str | None
    cluster: int
    score: float
    percentile: float
    version: int
    topic: str | None
    partition: int | None
    offset: int | None
    row: int


class Assigner:
    """Labels records by their groups' snapshots, once it has `snapshot_of`, and holds them for a flush."""

    def __init__(self, id_field: str | None) -> None:
        self.snapshot_of: SnapshotOf | None = None
        self._id_field = id_field
        self._held: list[tuple[bytes | None, bytes]] = []
        self._bytes = 0

    @property
    def full(self) -> bool:
        return self._bytes > _FULL_BYTES

    def add(self, messages: list[Message], batch: Batch) -> None:
        if self.snapshot_of is None:
            return
        rows = np.arange(len(batch.points))
        ids = [one.get(self._id_field) for one in batch.named(rows)] if self._id_field else [None] * len(rows)
        groups = np.full(len(rows), None) if batch.groups is None else batch.groups
        columns = (batch.source, batch.places(rows), groups, *_verdicts(self.snapshot_of, batch))
        for id_, index, row, group, cluster, score, rank, version in zip(
            ids, *(one.tolist() for one in columns), strict=True
        ):
            message = messages[index]
            key, place = message.key(), (message.topic(), message.partition(), message.offset())
            text = as_json(key)
            value = msgspec.json.encode(
                Assignment(id_ or text, text, group, cluster, score, rank, version, *place, row)
            )
            # A key may fill a whole message, and one that Kafka refuses would fail every flush.
            self._held.append((key and key[:MAX_VALUE_BYTES], value))
            self._bytes += len(value)

    def flush(self) -> list[tuple[bytes | None, bytes]]:
        """Keys and values."""
        held, self._held, self._bytes = self._held, [], 0
        return held


def _verdicts(snapshot_of: SnapshotOf, batch: Batch) -> tuple[Ints, Floats, Floats, Ints]:
    """Clusters, scores, percentiles and versions. In a group with no snapshot they are -1, 0, 0 and 0."""
    count = len(batch.source)
    labels, scores, ranks, versions = np.full(count, -1), np.zeros(count), np.zeros(count), np.full(count, 0)
    for group, rows in each_group(batch):
        if (snapshot := snapshot_of(group)) is not None:
            labels[rows], scores[rows] = assign(snapshot, batch, rows)
            ranks[rows], versions[rows] = snapshot.percentiles(scores[rows]), snapshot.version
    return labels, scores, ranks, versions
