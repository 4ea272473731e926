"""How fast `partial_fit` summarises, beside betula-cluster at the same budget."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from betula_cluster import Betula
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from d3cas import D3CAS
from d3cas.arrays import Floats

from .generated import blobs

BUDGET, BATCH, CLUSTERS, REPEATS = 2_000, 10_000, 20, 3
STREAMS = [(2, 3_000_000)]  # dimensions, points


def run(seed: int = 0) -> list[dict[str, Any]]:
    rows = []
    for dimensions, count in STREAMS:
        points, truth = blobs(np.random.default_rng(seed), count, dimensions, CLUSTERS)
        with threadpool_limits(1):
            ours, our_rate = best_rate(lambda: D3CAS(max_micro_clusters=BUDGET), points)
            peer, peer_rate = best_rate(lambda: Betula(CLUSTERS, max_leaves=BUDGET), points)
        peer.partial_fit()  # clusters its leaves
        rows.append(
            {
                "dimensions": dimensions,
                "points": count,
                "d3cas points/s": round(our_rate),
                "betula points/s": round(peer_rate),
                "ratio": our_rate / peer_rate,
                "d3cas ARI": adjusted_rand_score(truth[:20_000], ours.predict(points[:20_000])),
                "betula ARI (given k)": adjusted_rand_score(truth[:20_000], peer.predict(points[:20_000])),
            }
        )
    return rows


def best_rate(make: Callable[[], Any], points: Floats) -> tuple[Any, float]:
    """A model fed in batches from a cold start, and its best points per CPU-second of a few runs."""
    rates = []
    for _ in range(REPEATS):
        model, start = make(), time.process_time()
        for first in range(0, len(points), BATCH):
            model.partial_fit(points[first : first + BATCH])
        getattr(model, "micro_clusters_", None)  # so that nothing is left in a buffer
        rates.append(len(points) / (time.process_time() - start))
    return model, max(rates)
