"""How fast `partial_fit` summarises, beside betula-cluster at the same budget."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from betula_cluster import Betula
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from d3cas import D3CAS
from d3cas.arrays import Floats, Ints

from .datasets import kdd_cup
from .generated import blobs

BUDGET, BATCH, REPEATS = 2_000, 10_000, 3
SIZES = {2: 5_000_000, 16: 1_000_000, 128: 400_000, 384: 150_000}
SCORED = 20_000


class Stream(NamedTuple):
    name: str
    points: Floats
    truth: Ints
    target: float
    metric: str = "euclidean"


def run(data: Path | None = None, seed: int = 1) -> list[dict[str, Any]]:
    return [_compare(stream) for stream in _streams(np.random.default_rng(seed), data)]


def batches() -> list[dict[str, Any]]:
    """The same, for other sizes of batch."""
    rows = []
    for dimensions in (2, 128):
        points, truth = blobs(np.random.default_rng(2), SIZES[dimensions], dimensions, 20)
        for batch, count in ((1, 200_000), (100, 2_000_000), (100_000, None)):
            stream = Stream(f"{dimensions}-D, batches of {batch:,}", points[:count], truth, 0)
            rows.append(_compare(stream, batch) | {"target": None})
    return rows


def _streams(random: np.random.Generator, data: Path | None) -> Iterator[Stream]:
    for dimensions, count in SIZES.items():
        yield Stream(f"{dimensions}-D", *blobs(random, count, dimensions, 20), 8 if dimensions == 2 else 2.5)
        yield Stream(f"{dimensions}-D, 20% noise", *blobs(random, count, dimensions, 20, 0.2), 2)
    for name, noise, target in (("geo", 0.0, 8), ("geo, 20% noise", 0.2, 2)):
        places, truth = blobs(random, SIZES[2], 2, 20, noise)
        yield Stream(name, [40.6, -74.0] + places / 500, truth, target, "geo")
    for dimensions in (2, 128):
        yield Stream(f"{dimensions}-D, one Gaussian", *blobs(random, SIZES[dimensions], dimensions, 1), 2)
    if data:
        points, truth = kdd_cup(data)
        yield Stream("KDD Cup 99", np.ascontiguousarray(points), truth, 2.5)


def _compare(stream: Stream, batch: int = BATCH) -> dict[str, Any]:
    points, classes = stream.points, int(stream.truth.max()) + 1
    makers = (
        partial(D3CAS, metric=stream.metric, max_micro_clusters=BUDGET),
        partial(Betula, classes, max_leaves=BUDGET),
    )
    with threadpool_limits(1):
        # In turns, so that both meet the machine in the same moods.
        turns = [[best_rate(make, points, batch, repeats=1) for make in makers] for _ in range(REPEATS)]
    (ours, our_rate), (peer, peer_rate) = (
        max(runs, key=lambda run: run[1]) for runs in zip(*turns, strict=True)
    )
    peer.partial_fit()  # clusters its leaves
    scored = np.linspace(0, len(points) - 1, SCORED).astype(int)
    our_score, peer_score = (
        adjusted_rand_score(stream.truth[scored], model.predict(points[scored])) if classes > 1 else None
        for model in (ours, peer)
    )
    return {
        "stream": stream.name,
        "d3cas points/s": int(round(our_rate, -3)),
        "betula points/s": int(round(peer_rate, -3)),
        "ratio": our_rate / peer_rate,
        "target": stream.target,
        "d3cas ARI": our_score,
        "betula ARI, given k": peer_score,
    }


def best_rate(
    make: Callable[[], Any], points: Floats, batch: int = BATCH, repeats: int = REPEATS
) -> tuple[Any, float]:
    """A model fed in batches from a cold start, and its best points per CPU-second of a few runs."""
    rates = []
    for _ in range(repeats):
        model, start = make(), time.process_time()
        for first in range(0, len(points), batch):
            model.partial_fit(points[first : first + batch])
        getattr(model, "micro_clusters_", None)  # so that nothing is left in a buffer
        rates.append(len(points) / (time.process_time() - start))
    return model, max(rates)
