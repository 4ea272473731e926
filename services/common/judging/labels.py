"""The cluster and the score of each record under a snapshot, whether it is a point or a text."""

import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.snapshot import Snapshot

from ..decoding import Batch
from ..wire.records import Records


def assign(snapshot: Snapshot, batch: Batch | Records, rows: Ints | None = None) -> tuple[Ints, Floats]:
    """The cluster id, or -1, and the score of each of these rows, which are in order; by default, of all."""
    if rows is not None and len(rows) == len(batch.points):
        rows = None
    if (texts := batch.texts) is not None:
        return snapshot.assign_texts(list(texts) if rows is None else [texts[row] for row in rows.tolist()])
    points = batch.points if rows is None else batch.points[rows]
    return snapshot.assign(points) if points.shape[1] else (np.full(len(points), -1), np.zeros(len(points)))
