"""What a stream adds to clustering: many workers, drift, and a run that does not end."""

import gzip
import resource
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

from d3cas import D3CAS, Snapshot
from d3cas.arrays import Floats
from d3cas.model import Model
from d3cas.parameters import Parameters
from d3cas.summariser import Summariser
from d3cas.synthetic import drifting_stream

from .datasets import shape_set
from .generated import resample


def split_among(workers: int, points: Floats, parameters: Parameters) -> Snapshot:
    """Deal the points among summarisers, and cluster their summaries in one model."""
    model = Model(parameters, points.shape[1])
    for worker in range(workers):
        summariser = Summariser(parameters, points.shape[1])
        summariser.add(points[worker::workers], 0.0)
        model.merge(summariser.flush())
    return model.cluster()


def workers(data: Path) -> list[dict[str, Any]]:
    """cluto-t7-10k as it is, and resampled, among 1, 2, 8 and 32 summarisers."""
    original, truth = shape_set(data / "shapes" / "cluto-t7-10k.arff")
    rows = []
    for count in (10_000, 100_000, 1_000_000):
        points = (
            original
            if count == len(original)
            else resample(np.random.default_rng(0), original, count, 0.5)[0]
        )
        for name, parameters in (("defaults", Parameters()), ("eps 10", Parameters(10, 12 * count / 10_000))):
            snapshots = [split_among(number, points, parameters) for number in (1, 2, 8, 32)]
            labels = [snapshot.assign(original)[0] for snapshot in snapshots]
            rows.append(
                {
                    "points": count,
                    "settings": name,
                    "least ARI between runs": min(
                        adjusted_rand_score(*pair) for pair in combinations(labels, 2)
                    ),
                    "least ARI against labels": min(adjusted_rand_score(truth, found) for found in labels),
                    "bag with 1, 2, 8, 32": ", ".join(str(len(each.micro_clusters)) for each in snapshots),
                }
            )
    return rows


def drift(data: Path, half_life: float = 200, window: int = 200) -> list[dict[str, Any]]:
    """Row number as time. After each window is learnt, its points are labelled and scored."""
    rows = []
    for path in sorted((data / "streams").glob("souza_*.txt.gz")):
        with gzip.open(path, "rt") as file:
            table = np.loadtxt(file, delimiter=",")
        model, scores, ids = D3CAS(half_life=half_life), [], set()
        for start in range(0, len(table), window):
            points, truth = table[start : start + window, :-1], table[start : start + window, -1]
            labels = model.partial_fit(points, start + np.arange(len(points))).predict(points)
            scores.append(adjusted_rand_score(truth, labels))
            ids.update(labels[labels >= 0].tolist())
        rows.append(
            {
                "stream": path.name.removesuffix(".txt.gz"),
                "half-life, rows": half_life,
                "classes": len(set(table[:, -1])),
                "ids ever used": len(ids),
                "mean windowed ARI": float(np.mean(scores)),
            }
        )
    return rows


def steady(data: Path) -> list[dict[str, Any]]:
    """Sets drawn without end, 1,000 points at a time: how many of a set's points change id each time."""
    rows = []
    for name in ("cluto-t4-8k", "cluto-t7-10k", "cluto-t8-8k", "diamond9", "s-set1"):
        points, truth = shape_set(data / "shapes" / f"{name}.arff")
        for half_life in (None, 10_000):
            random, model, labels = np.random.default_rng(0), D3CAS(half_life=half_life), []
            for start in range(0, 80_000, 1_000):
                model.partial_fit(resample(random, points, 1_000, jitter=1)[0], start + np.arange(1_000))
                labels.append(model.predict(points))
            settled = np.array(labels[20:])
            rows.append(
                {
                    "set": name,
                    "half-life, points": half_life,
                    "changed id, noise included": float((np.diff(settled, axis=0) != 0).mean()),
                    "mean ARI": float(np.mean([adjusted_rand_score(truth, each) for each in settled])),
                }
            )
    return rows


def memory() -> list[dict[str, Any]]:
    """A drifting stream with noise, never forgotten, and clustered every 100,000 points."""
    stream, model, rows = drifting_stream(), D3CAS(), []
    for batch in range(1, 101):
        snapshot = model.partial_fit(stream.sample(100_000, batch)).snapshot_
        if batch in (10, 100):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            rows.append(
                {
                    "points": snapshot.points_seen,
                    "micro-clusters": len(snapshot.micro_clusters),
                    "peak MB": round(peak),
                }
            )
    return rows
