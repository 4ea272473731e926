"""How fast `partial_fit` summarises, beside river's DenStream and DBSTREAM and MOA's ClusTree."""

import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from river.cluster import DBSTREAM, DenStream
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from d3cas import D3CAS
from d3cas.arrays import Floats, Ints
from scripts.local_stack import install

from .generated import blobs
from .ingest import BUDGET, REPEATS, best_rate
from .peers import River

# Dimensions, and the points of the stream; then how many of its first river and MOA read, being far slower.
STREAMS = [
    (2, 3_000_000, 40_000, 200_000),
    (16, 1_000_000, 20_000, 100_000),
    (128, 300_000, 8_000, 30_000),
    (384, 150_000, 4_000, 15_000),
]
CLUSTERS, TUNED_ON, SCORED = 20, 2_000, 10_000
WIDTHS = (1.1, 1.25, 1.5, 2.0, 2.5)  # of river's micro-clusters, as multiples of a blob's
RIVER_TARGET, MOA_TARGET = 50, 5
MOA = Path(__file__).with_name("moa")

Score = Callable[[Any], float]


class Timed(NamedTuple):
    setting: str
    rate: float
    micro_clusters: int
    ari: float


def run(seed: int = 1) -> list[dict[str, Any]]:
    with threadpool_limits(1):
        return [row for stream in STREAMS for row in compare(seed, *stream)]


def compare(seed: int, dimensions: int, count: int, for_river: int, for_moa: int) -> Iterator[dict[str, Any]]:
    points, truth = blobs(np.random.default_rng(seed), count + SCORED, dimensions, CLUSTERS)
    score = partial(ari, points[count:], truth[count:])
    model, rate = best_rate(partial(D3CAS, max_micro_clusters=BUDGET), points[:count])
    our_ari = score(model)
    for name, target, peer in (
        ("DenStream", RIVER_TARGET, time_river(denstream, points[:for_river], score)),
        ("DBSTREAM", RIVER_TARGET, time_river(dbstream, points[:for_river], score)),
        ("ClusTree", MOA_TARGET, time_clustree(points[:for_moa], score)),
    ):
        yield {
            "dimensions": dimensions,
            "peer": name,
            "d3cas points/s": int(round(rate, -3)),
            "peer points/s": int(round(peer.rate, -1)),
            "ratio": rate / peer.rate,
            "target": target,
            "d3cas ARI": our_ari,
            "peer ARI": peer.ari,
            "peer's setting": peer.setting,
            "peer's micro-clusters": peer.micro_clusters,
        }


def ari(points: Floats, truth: Ints, model: Any) -> float:
    return float(adjusted_rand_score(truth, model.predict(points)))


class RiverOnDicts(River):
    """Takes points that are dicts already, so that making them is not timed."""

    def __init__(self, model: Any, setting: str, stores: Callable[[], list[dict[int, Any]]]) -> None:
        super().__init__(model)
        self.setting, self._stores = setting, stores

    def partial_fit(self, points: Any) -> Self:
        for point in points:
            self.model.learn_one(point)
        return self

    @property
    def held(self) -> int:
        return sum(map(len, self._stores()))


def denstream(dimensions: int, width: float) -> RiverOnDicts:
    """Its radius is the root mean square distance from the centre."""
    epsilon = width * dimensions**0.5
    model = DenStream(decaying_factor=0.01, beta=0.5, mu=3, epsilon=epsilon, n_samples_init=100)
    return RiverOnDicts(
        model, f"epsilon {epsilon:.1f}", lambda: [model.p_micro_clusters, model.o_micro_clusters]
    )


def dbstream(dimensions: int, width: float) -> RiverOnDicts:
    """Its centres start as points, so its radius is measured between two points."""
    threshold = width * (2 * dimensions) ** 0.5
    model = DBSTREAM(threshold, fading_factor=1e-4, cleanup_interval=1_000, intersection_factor=0.1)
    return RiverOnDicts(model, f"threshold {threshold:.1f}", lambda: [model.micro_clusters])


def time_river(make: Callable[[int, float], RiverOnDicts], points: Floats, score: Score) -> Timed:
    """River has no budget. It gets the radius that scores best; among equals, the fewest micro-clusters."""
    dicts: Any = [dict(enumerate(point)) for point in points.tolist()]

    def merit(width: float) -> tuple[float, int]:
        trial = make(points.shape[1], width).partial_fit(dicts[:TUNED_ON])
        return round(score(trial), 2), -trial.held

    model, rate = best_rate(partial(make, points.shape[1], max(WIDTHS, key=merit)), dicts)
    return Timed(model.setting, rate, model.held, score(model))


def time_clustree(points: Floats, score: Score) -> Timed:
    """ClusTree only summarises, so k-means, told the number of clusters, groups its leaves."""
    java = Path(install.require("javac")).with_name("java")
    jars = install.maven_jars("moa", MOA / "pom.xml") / "*"
    with tempfile.NamedTemporaryFile() as file:
        points.astype("<f8").tofile(file.name)
        driver = [MOA / "TimeClusTree.java", file.name, *map(str, (points.shape[1], BUDGET, REPEATS))]
        tree = json.loads(install.run(java, "-XX:+UseSerialGC", "-Xms1g", "-cp", jars, *driver))
    groups = KMeans(CLUSTERS, n_init=10, random_state=0).fit(tree["centres"], sample_weight=tree["weights"])
    return Timed(f"height {tree['height']}", tree["rate"], len(tree["centres"]), score(groups))
