"""KDD Cup 99 in its original order, beside each peer's best setting of several."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from river import cluster
from sklearn.cluster import Birch
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import minmax_scale

from d3cas import D3CAS
from d3cas.arrays import Floats, Ints

from .datasets import kdd_cup
from .peers import River, hdbscan

WINDOW = 1_000
HALF_LIFE = 1_000  # rows
LEAST_MINORITY = 0.05  # a window is scored if this share of it is outside its largest class
WARM_UP = 3  # windows
Labeller = Callable[[int, Floats], Ints]


def run(data: Path) -> list[dict[str, Any]]:
    """d3cas gets the raw columns; the peers get them scaled to 0-1 by their range over the whole stream."""
    points, truth = kdd_cup(data)
    score, windows = windowed(_timed(D3CAS(half_life=HALF_LIFE)), points, truth, every=True)
    rows = [
        {"clusterer": "d3cas", "best setting": f"half_life {HALF_LIFE}", "windows": windows, "ARI": score}
    ]
    scaled, best = minmax_scale(points), {}
    for name, setting, labeller in _peers():
        best[name] = max(best.get(name, (-1, "")), (windowed(labeller, scaled, truth)[0], setting))
    return rows + [
        {"clusterer": name, "best setting": setting, "windows": windows, "ARI": score}
        for name, (score, setting) in best.items()
    ]


def windowed(labeller: Labeller, points: Floats, truth: Ints, every: bool = False) -> tuple[float, int]:
    """Learn each window, then label it. Unless `every`, skip those that are far from a scored one."""
    starts = range(0, len(points), WINDOW)
    mixed = [
        np.bincount(truth[start : start + WINDOW]).max()
        <= (1 - LEAST_MINORITY) * len(truth[start : start + WINDOW])
        for start in starts
    ]
    scores = []
    for number, start in enumerate(starts):
        if every or any(mixed[number : number + 1 + WARM_UP]):
            labels = labeller(start, points[start : start + WINDOW])
            if mixed[number]:
                scores.append(adjusted_rand_score(truth[start : start + WINDOW], labels))
    return float(np.mean(scores)), len(scores)


def _timed(model: D3CAS) -> Labeller:
    return lambda start, batch: model.partial_fit(batch, start + np.arange(len(batch))).predict(batch)


def _peers() -> Iterator[tuple[str, str, Labeller]]:
    def streaming(model: Any) -> Labeller:
        return lambda _, batch: model.partial_fit(batch).predict(batch)

    for radius in (1.0, 1.5, 2.0, 2.5):
        yield (
            "DenStream",
            f"epsilon {radius / 2}",
            streaming(River(cluster.DenStream(0.1, epsilon=radius / 2))),
        )
        dbstream = cluster.DBSTREAM(radius, fading_factor=1 / HALF_LIFE, cleanup_interval=100)
        yield "DBSTREAM", f"threshold {radius}", streaming(River(dbstream))
        yield "Birch", f"threshold {radius / 2}", streaming(Birch(threshold=radius / 2, n_clusters=None))
        fixed = D3CAS(eps=radius / 2, min_weight=10, half_life=HALF_LIFE)
        yield "d3cas, tuned like the peers", f"eps {radius / 2}", _timed(fixed)
    for count in (2, 4):
        yield (
            "CluStream",
            f"k {count}",
            streaming(River(cluster.CluStream(count, 15, time_gap=250, seed=0, mu=0.2, sigma=0.1))),
        )
    for size in (50, 100, 200):
        yield (
            "HDBSCAN on each window",
            f"min_cluster_size {size}",
            lambda _, batch, size=size: hdbscan(batch, min_cluster_size=size),
        )
