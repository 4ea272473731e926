"""Clustering quality with default settings. ARI is the adjusted Rand index, with noise as one class."""

from pathlib import Path
from typing import Any

import numpy as np
from river import cluster
from sklearn.cluster import DBSCAN, Birch
from sklearn.metrics import adjusted_rand_score, silhouette_score

from d3cas import D3CAS
from d3cas.arrays import Floats, Ints
from d3cas.metrics import EARTH_RADIUS
from d3cas.parameters import Parameters

from .datasets import news_embeddings, places, shape_sets
from .generated import blobs, resample, shape_kinds, stack
from .peers import River, hdbscan
from .streaming import split_among

Rows = list[dict[str, Any]]
THESIS_PURITY = {"cluto-t4-8k": 0.90, "cluto-t7-10k": 0.92, "cluto-t8-8k": 0.93, "diamond9": 1.0}
UNSEEN_SEED = 2_027  # the automatic mode's coefficients were fitted on other seeds


def shapes(data: Path) -> Rows:
    """Shuffled. Stream peers get points scaled to unit variance, and Birch and CluStream the true count."""
    rows = []
    for name, (points, truth) in shape_sets(data).items():
        order = np.random.default_rng(UNSEEN_SEED).permutation(len(points))
        points, truth = points[order], truth[order]
        scaled, count = (points - points.mean(axis=0)) / points.std(axis=0).mean(), len(set(truth) - {-1})
        peers = {
            "Birch": Birch(threshold=0.1, n_clusters=count),
            "DenStream": River(cluster.DenStream(decaying_factor=0.01, beta=0.5, mu=3, epsilon=0.15)),
            "DBSTREAM": River(
                cluster.DBSTREAM(clustering_threshold=0.2, fading_factor=1e-4, cleanup_interval=500)
            ),
            "CluStream": River(cluster.CluStream(count, time_window=10**6, seed=0)),
        }
        found = {"d3cas": D3CAS().fit_predict(points), "HDBSCAN": hdbscan(points)}
        found |= {peer: model.partial_fit(scaled).predict(scaled) for peer, model in peers.items()}
        rows.append(
            {"set": name} | {peer: adjusted_rand_score(truth, labels) for peer, labels in found.items()}
        )
    return with_mean(rows)


def generated_shapes() -> Rows:
    rows = [
        {
            "kind": name,
            "d3cas": adjusted_rand_score(truth, D3CAS().fit_predict(points)),
            "HDBSCAN": adjusted_rand_score(truth, hdbscan(points)),
        }
        for name, (points, truth) in shape_kinds(UNSEEN_SEED).items()
    ]
    return with_mean(rows)


def large_shapes(data: Path) -> Rows:
    """Each set drawn a million times, moved by a share of the median gap between neighbours."""
    rows = []
    for name, (points, truth) in shape_sets(data).items():
        random, row = np.random.default_rng(UNSEEN_SEED), {"set": name}
        row["own size, sorted"] = _score(points[np.argsort(truth)], np.sort(truth), workers=1)
        row["own size, 8 workers"] = _score(points, truth, workers=8)
        for jitter in (0, 0.25, 0.5, 1):
            many, drawn = resample(random, points, 1_000_000, jitter)
            row[f"1M, jitter {jitter}"] = _score(many, truth[drawn], workers=1)
        row["1M, jitter 1, sorted"] = _score(
            many[np.argsort(truth[drawn], kind="stable")], np.sort(truth[drawn]), 1
        )
        row["1M, jitter 1, 8 workers"] = _score(many, truth[drawn], workers=8)
        rows.append(row)
    return with_mean(rows)


def thesis(data: Path) -> Rows:
    """The thesis's four sets, and streams like its generated ones: 100,000 points, sorted by cluster."""
    sets, random = shape_sets(data), np.random.default_rng(UNSEEN_SEED)
    sets = {name: sets[name] for name in THESIS_PURITY}
    for count in (3, 10, 14, 20, 40, 80):
        points, truth = blobs(random, 100_000, 2, count)
        sets[f"{count} blobs"] = points[np.argsort(truth)], np.sort(truth)
    rows = []
    for name, (points, truth) in sets.items():
        labels = D3CAS().fit_predict(points)
        inside = labels >= 0
        purity = [
            np.bincount(truth[labels == label] + 1).max() / (labels == label).sum()
            for label in set(labels[inside])
        ]
        rows.append(
            {
                "set": name,
                "classes": len(set(truth) - {-1}),
                "clusters": len(purity),
                "ARI": adjusted_rand_score(truth, labels),
                "purity": float(np.mean(purity)),
                "purity in the thesis": THESIS_PURITY.get(name),
                "silhouette": float(
                    silhouette_score(points[inside], labels[inside], sample_size=5_000, random_state=0)
                ),
            }
        )
    return rows


def budget(data: Path) -> Rows:
    """Also draws docs/budget.png."""
    from matplotlib.figure import Figure

    sets, budgets = shape_sets(data), (125, 250, 500, 1_000, 2_000, 4_000, 8_000)
    sets = {name: sets[name] for name in THESIS_PURITY} | {
        "14 blobs": blobs(np.random.default_rng(0), 100_000, 2, 14)
    }
    rows = [
        {"budget": size}
        | {
            name: adjusted_rand_score(truth, D3CAS(max_micro_clusters=size).fit_predict(points))
            for name, (points, truth) in sets.items()
        }
        for size in budgets
    ]
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.subplots()
    for name in sets:
        axes.semilogx(budgets, [row[name] for row in rows], marker="o", label=name)
    axes.set(xlabel="max_micro_clusters", ylabel="adjusted Rand index", ylim=(0, 1.03))
    axes.set_xticks(budgets, map(str, budgets))
    axes.minorticks_off()
    axes.legend(loc="lower right")
    figure.savefig(Path(__file__).parents[1] / "docs" / "budget.png", dpi=110)
    return rows


def noise() -> Rows:
    """Ten blobs and 200,000 points, with uniform noise in a box ten times wider."""
    random, rows = np.random.default_rng(UNSEEN_SEED), []
    for dimensions in (2, 16):
        cases = {
            f"{share:.0%} noise": blobs(random, 200_000, dimensions, 10, share) for share in (0.05, 0.2, 0.5)
        }
        wide = random.normal(0, 10, (100_000, dimensions)) + 80 * np.eye(dimensions)[0]
        cases["one ten times wider"] = stack([random.normal(size=(100_000, dimensions)), wide])
        for name, (points, truth) in cases.items():
            labels = D3CAS().fit_predict(points)
            rows.append(
                {
                    "dimensions": dimensions,
                    "case": name,
                    "ARI on clusters' points": adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]),
                    "noise labelled -1": float((labels[truth < 0] == -1).mean())
                    if (truth < 0).any()
                    else None,
                }
            )
    return rows


def geo(data: Path) -> Rows:
    rows = []
    for name, metres, weight in (("usgs_earthquakes", 50_000, 10), ("nyc_311", 250, 5)):
        points = places(data / "geo" / f"{name}.csv")
        exact = DBSCAN(metres / EARTH_RADIUS, min_samples=weight, metric="haversine").fit_predict(
            np.radians(points)
        )
        model = D3CAS(eps=metres, min_weight=weight, metric="geo").fit(points)
        rows.append(
            {
                "set": name,
                "eps, metres": metres,
                "min_weight": weight,
                "micro-clusters": len(model.micro_clusters_),
                "ARI against exact DBSCAN": adjusted_rand_score(exact, model.labels_),
            }
        )
    return rows


def embeddings(data: Path) -> Rows:
    vectors, truth = news_embeddings(data)
    found = {"d3cas, cosine": D3CAS(metric="cosine").fit_predict(vectors)}
    found |= {
        f"HDBSCAN, min_cluster_size {size}": hdbscan(vectors, min_cluster_size=size) for size in (5, 15)
    }
    found["HDBSCAN, min_cluster_size 15, min_samples 1"] = hdbscan(
        vectors, min_cluster_size=15, min_samples=1
    )
    return [
        {
            "clusterer": name,
            "clusters": len(set(labels) - {-1}),
            "noise": float((labels < 0).mean()),
            "ARI": adjusted_rand_score(truth, labels),
        }
        for name, labels in found.items()
    ]


def with_mean(rows: Rows) -> Rows:
    first, *others = rows[0]
    return [
        *rows,
        {first: "**mean**"} | {name: float(np.mean([row[name] for row in rows])) for name in others},
    ]


def _score(points: Floats, truth: Ints, workers: int) -> float:
    scored = slice(None, None, 1 + len(points) // 50_000)
    return adjusted_rand_score(
        truth[scored], split_among(workers, points, Parameters()).assign(points[scored])[0]
    )
