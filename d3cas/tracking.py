"""Ids that follow clusters from one pass to the next, by the weight that they share."""

import numpy as np

from .arrays import Ints
from .micro_clusters import MicroClusters
from .snapshot import Event, Snapshot


def track(previous: Snapshot, rows: MicroClusters, labels: Ints, now: float) -> tuple[Ints, list[Event], int]:
    """The rows' cluster ids, what has changed since `previous`, and the next unused id."""
    before = previous.assign_positions(rows.mean)[0]
    both = (before >= 0) & (labels >= 0)
    pairs, pair_of = np.unique(np.column_stack([before[both], labels[both]]), axis=0, return_inverse=True)
    ids = np.full(labels.max(initial=-1) + 2, -1)  # the last entry serves label -1
    for old, new in pairs[np.argsort(-np.bincount(pair_of, rows.weight[both]))]:
        if ids[new] < 0 and old not in ids:
            ids[new] = old
    events = [Event("death", old.id, now, old.weight) for old in previous.clusters if old.id not in ids]
    next_id = previous.next_id
    for new in np.flatnonzero(ids[:-1] < 0):
        ids[new], next_id = next_id, next_id + 1
        events.append(Event("birth", int(ids[new]), now, float(rows.weight[labels == new].sum())))
    return ids[labels], events, next_id
