"""The records of the assignments topic."""

import msgspec
import numpy as np
from confluent_kafka import Message

from d3cas.snapshot import Snapshot

from ..common.decoding import Batch
from ..common.decoding.named import MAX_VALUE_BYTES, as_json
from ..common.summarising import assign

_FULL_BYTES = 8_000_000  # a flush is due early, so that its transaction ends well within its timeout


class Assignment(msgspec.Struct, gc=False):
    id: msgspec.Raw
    key: msgspec.Raw
    cluster: int
    score: float
    percentile: float
    version: int
    topic: str | None
    partition: int | None
    offset: int | None
    row: int


class Assigner:
    """Labels records by `snapshot`, once it has one, and holds them for the next flush."""

    def __init__(self, id_field: str | None) -> None:
        self.snapshot: Snapshot | None = None
        self._id_field = id_field
        self._held: list[tuple[bytes | None, bytes]] = []
        self._bytes = 0

    @property
    def full(self) -> bool:
        return self._bytes > _FULL_BYTES

    def add(self, messages: list[Message], batch: Batch) -> None:
        if (snapshot := self.snapshot) is None:
            return
        rows = np.arange(len(batch.points))
        ids = [one.get(self._id_field) for one in batch.named(rows)] if self._id_field else [None] * len(rows)
        labels, scores = assign(snapshot, batch)
        columns = (batch.source, batch.places(rows), labels, scores, snapshot.percentiles(scores))
        for id_, index, row, cluster, score, rank in zip(
            ids, *(one.tolist() for one in columns), strict=True
        ):
            message = messages[index]
            key, place = message.key(), (message.topic(), message.partition(), message.offset())
            text = as_json(key)
            value = msgspec.json.encode(
                Assignment(id_ or text, text, cluster, score, rank, snapshot.version, *place, row)
            )
            # A key may fill a whole message, and one that Kafka refuses would fail every flush.
            self._held.append((key and key[:MAX_VALUE_BYTES], value))
            self._bytes += len(value)

    def flush(self) -> list[tuple[bytes | None, bytes]]:
        """Keys and values."""
        held, self._held, self._bytes = self._held, [], 0
        return held
