"""The start of a flood. Each of its records may look ordinary, above all if it has been here before."""

import numpy as np

from ..arrays import Floats, Ints
from ..snapshot import Snapshot

LEAST_RECORDS, LEAST_SHARE = 50, 0.1  # of a batch
SURGE = 20.0  # times what a micro-cluster usually gets
_LEAST_AT_A_PLACE = 3
_MISSED = 5.0  # records that were due and did not come, after which a place counts as deserted


def flood_start(snapshot: Snapshot, nearest: Ints, times: Floats) -> int | None:
    """The first record of a flood in a batch, given each record's nearest micro-cluster."""
    if len(nearest) < LEAST_RECORDS:
        return None
    rows = snapshot.micro_clusters
    newest = float(rows.last_seen.max())
    lifetime = np.minimum(newest - rows.first_seen, snapshot.parameters.half_life or np.inf)
    rate = rows.weight / np.maximum(lifetime, 1e-3)
    # By time as well as by share, since a partition may hold few places, and a request many minutes.
    by_time = rate * max(float(times.max()) - min(newest, float(times.min())), 0.0)
    expected = np.maximum(by_time, len(nearest) * rows.weight / rows.weight.sum())
    silence = newest - rows.last_seen
    expected[(silence * rate > _MISSED) & (silence > _least_silence(snapshot, newest))] = 0
    counts = np.bincount(nearest, minlength=len(rows))
    counts[(counts < _LEAST_AT_A_PLACE) | (counts < SURGE * expected)] = 0
    if counts.sum() < max(LEAST_RECORDS, LEAST_SHARE * len(nearest)):
        return None
    return int(np.argmax(nearest == counts.argmax()))


def _least_silence(snapshot: Snapshot, newest: float) -> float:
    """A place that is quiet for less than this is only between batches, or in a partition that lags."""
    age = newest - float(snapshot.micro_clusters.first_seen.min())
    return min(age, snapshot.parameters.half_life or age) / 8
