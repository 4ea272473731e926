"""Why a point is odd: the fields in which it differs most from its settled neighbours."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Points
from ..metrics import METRICS
from ..results import Trait
from ..snapshot import Snapshot

MAX_FIELDS = 5
LEAST_SHARE = 0.25  # of the largest gap


def odd_fields(snapshot: Snapshot, points: Points, names: Sequence[str] | None = None) -> list[list[Trait]]:
    """For each point, the largest gap first. `mean` is its value, and `elsewhere` the usual one nearby."""
    if (baseline := snapshot.baseline) is None:
        return [[] for _ in points]
    metric = METRICS[snapshot.parameters.metric]
    positions = metric.positions(points)
    centres, _ = snapshot.settled_near(snapshot.judge(positions)[2])
    usual = baseline.frame.origin + centres * baseline.frame.scale
    deviations = (baseline.frame.coordinates(positions) - centres) / baseline.usual_distance
    if snapshot.parameters.metric == "geo":  # a place is one thing, so both of its fields are told
        deviations = np.linalg.norm(deviations.astype(np.float64), axis=1, keepdims=True).repeat(2, axis=1)
    if snapshot.parameters.metric == "cosine":  # the usual direction, at the point's own length
        usual = metric.points(usual) * np.linalg.norm(points.astype(np.float64), axis=1, keepdims=True)
    else:
        usual = metric.points(usual)
    return [
        [
            Trait(
                names[axis] if names else str(axis), float(own[axis]), float(there[axis]), float(gaps[axis])
            )
            for axis in np.argsort(-np.abs(gaps), kind="stable")[:MAX_FIELDS]
            if abs(gaps[axis]) > LEAST_SHARE * np.abs(gaps).max()
        ]
        for own, there, gaps in zip(points, usual, deviations, strict=True)
    ]
