"""Clusters and noise, described in the user's units."""

import numpy as np

from .arrays import Ints
from .micro_clusters import MicroClusters
from .snapshot import Cluster, Noise


def describe_clusters(rows: MicroClusters, labels: Ints) -> list[Cluster]:
    """Heaviest first."""
    ids, group, sizes = np.unique(labels[labels >= 0], return_inverse=True, return_counts=True)
    whole = rows[labels >= 0].pooled(group)
    center, radius = whole.center, whole.radius
    return [
        Cluster(
            id=int(ids[row]),
            weight=float(whole.weight[row]),
            center=center[row].tolist(),
            radius=float(radius[row]),
            micro_clusters=int(sizes[row]),
            first_seen=float(whole.first_seen[row]),
            last_seen=float(whole.last_seen[row]),
        )
        for row in np.argsort(-whole.weight, kind="stable")
    ]


def describe_noise(rows: MicroClusters, labels: Ints, evicted: float) -> Noise:
    weight = float(rows.weight[labels < 0].sum()) + evicted
    return Noise(
        weight=weight,
        share=weight / (float(rows.weight.sum()) + evicted) if weight else 0.0,
        micro_clusters=int((labels < 0).sum()),
        evicted_weight=evicted,
    )
