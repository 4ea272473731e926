"""How fast `partial_fit` summarises, beside betula-cluster at the same budget."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from betula_cluster import Betula
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from d3cas import D3CAS
from d3cas.arrays import Floats

from .generated import blobs

BUDGET, BATCH, REPEATS = 2_000, 10_000, 3
STREAMS = [  # dimensions, points, clusters, share of noise
    (2, 3_000_000, 20, 0.0),
    (2, 3_000_000, 20, 0.2),
    (16, 1_000_000, 20, 0.0),
    (16, 1_000_000, 20, 0.2),
    (128, 300_000, 20, 0.0),
    (128, 300_000, 20, 0.2),
    (128, 300_000, 1, 0.0),
    (384, 150_000, 20, 0.0),
]
SCORED = 20_000


def run(seed: int = 1) -> list[dict[str, Any]]:
    rows = []
    for dimensions, count, clusters, noise in STREAMS:
        points, truth = blobs(np.random.default_rng(seed), count, dimensions, clusters, noise)
        with threadpool_limits(1):
            ours, our_rate = best_rate(partial(D3CAS, max_micro_clusters=BUDGET), points)
            peer, peer_rate = best_rate(partial(Betula, clusters, max_leaves=BUDGET), points)
        peer.partial_fit()  # clusters its leaves
        scores = [
            adjusted_rand_score(truth[:SCORED], model.predict(points[:SCORED])) for model in (ours, peer)
        ]
        rows.append(
            {
                "dimensions": dimensions,
                "stream": f"{count:,} points, k = {clusters}, {noise:.0%} noise",
                "d3cas points/s": int(round(our_rate, -3)),
                "betula points/s": int(round(peer_rate, -3)),
                "ratio": our_rate / peer_rate,
                "d3cas ARI": scores[0] if clusters > 1 else None,
                "betula ARI, given k": scores[1] if clusters > 1 else None,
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
