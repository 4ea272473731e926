"""How fast a model answers: a clustering pass and `predict`, beside scikit-learn on the same centres."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from d3cas import D3CAS
from d3cas.arrays import Floats, Ints

from .generated import blobs

BAGS = [(2, 20, 0.0), (2, 20, 0.2), (16, 20, 0.0), (128, 20, 0.0), (128, 20, 0.2), (128, 1, 0.0)]
QUERIES = 10_000


def clustering() -> list[dict[str, Any]]:
    rows = []
    for name, fitted, points, truth in _models():
        model, centres = fitted._engine.model(), fitted.micro_clusters_.center
        peer = HDBSCAN(min_cluster_size=len(centres) // 100, min_samples=10, copy=True)
        ours, theirs = _seconds(model.cluster), _seconds(partial(peer.fit, centres))
        brute = _seconds(partial(peer.set_params(algorithm="brute").fit, centres))
        labels = fitted.predict(points), peer.labels_[pairwise_distances_argmin(points, centres)]
        scores = [adjusted_rand_score(truth, each) if truth.max() else None for each in labels]
        rows.append(
            {
                "bag": name,
                "ratio": theirs / ours,
                "target": 5,
                "rows": len(centres),
                "d3cas ms": round(1e3 * ours),
                "HDBSCAN ms": round(1e3 * theirs),
                "HDBSCAN, brute, ms": round(1e3 * brute),
                "d3cas ARI": scores[0],
                "HDBSCAN ARI": scores[1],
            }
        )
    return rows


def predict() -> list[dict[str, Any]]:
    rows = []
    for name, model, points, _ in _models():
        peer = NearestNeighbors(n_neighbors=1).fit(model.micro_clusters_.center)
        ours, theirs = (_seconds(partial(call, points)) for call in (model.predict, peer.kneighbors))
        one, their_one = (
            _seconds(partial(call, points[:1]), 50) for call in (model.predict, peer.kneighbors)
        )
        rows.append(
            {
                "bag": name,
                "d3cas points/s": int(round(QUERIES / ours, -3)),
                "scikit-learn points/s": int(round(QUERIES / theirs, -3)),
                "ratio": theirs / ours,
                "target": 3,
                "one point, µs": round(1e6 * one),
                "one point, scikit-learn, µs": round(1e6 * their_one),
            }
        )
    return rows


def _models() -> Iterator[tuple[str, D3CAS, Floats, Ints]]:
    for dimensions, clusters, noise in BAGS:
        points, truth = blobs(np.random.default_rng(3), 200_000, dimensions, clusters, noise)
        name = f"{dimensions}-D" + (", 20% noise" if noise else ", one Gaussian" if clusters == 1 else "")
        yield name, D3CAS().partial_fit(points[QUERIES:]), points[:QUERIES], truth[:QUERIES]


def _seconds(call: Callable[[], object], repeats: int = 4) -> float:
    """The least CPU time of a few calls, on one thread."""
    times = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            call()
            times.append(time.process_time() - start)
    return min(times)
