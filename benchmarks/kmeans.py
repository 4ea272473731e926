"""SphericalKMeans on one thread, beside scikit-learn's KMeans and faiss, from the same starts."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from d3cas import SphericalKMeans
from d3cas_services.common.tables.bag_of_words import BagOfWords

from .datasets import news_embeddings

ITERATIONS, STARTS = 26, 3
TARGETS = {10: 3, 25: None, 50: None, 100: 8}

Clustering = Callable[[Any, np.ndarray], tuple[np.ndarray, int]]  # gives the labels and the iterations


def sparse_peers(data: Path) -> list[dict[str, Any]]:
    rows = []
    for name in ("kos", "nips"):
        bag = BagOfWords.at(data / "bag-of-words" / f"docword.{name}.txt.gz")
        documents = normalize(bag.read(range(bag.documents)))
        for k, target in TARGETS.items():
            rows.append(
                {"set": name.upper(), "k": k} | compare(documents, k, target, {"scikit-learn": lloyd})
            )
    return rows


def dense_peers(data: Path) -> list[dict[str, Any]]:
    vectors, peers = news_embeddings(data)[0].astype(np.float32), {"scikit-learn": lloyd, "faiss": with_faiss}
    return [{"k": k} | compare(vectors, k, 1, peers) for k in (10, 100)]


def compare(rows: Any, k: int, target: float | None, peers: dict[str, Clustering]) -> dict[str, Any]:
    clusterings = {"d3cas": ours} | peers
    with threadpool_limits(1):
        ours(rows, starts_of(rows, k, 0))  # loads the kernels
        runs = [
            [timed(one, rows, starts_of(rows, k, seed)) for one in clusterings.values()]
            for seed in range(STARTS)
        ]
    times, cosines = np.mean(runs, axis=0).T.tolist()
    return (
        {"ratio": times[1] / times[0], "target": target}
        | {f"{name} ms": each for name, each in zip(clusterings, times, strict=True)}
        | {f"{name} cosine": f"{each:.4f}" for name, each in zip(clusterings, cosines, strict=True)}
    )


def starts_of(rows: Any, k: int, seed: int) -> np.ndarray:
    starts = rows[np.random.default_rng(seed).choice(rows.shape[0], k, replace=False)]
    return starts.toarray() if sparse.issparse(starts) else starts


def timed(cluster: Clustering, rows: Any, starts: np.ndarray) -> tuple[float, float]:
    """Milliseconds of the whole fit for each iteration, and the mean cosine of a row to its cluster's sum."""
    started = time.process_time()
    labels, iterations = cluster(rows, starts)
    took = time.process_time() - started
    sums = sparse.csr_array((np.ones(len(labels)), (np.maximum(labels, 0), np.arange(len(labels))))) @ rows
    return 1e3 * took / iterations, float(np.sqrt((sums * sums).sum(axis=1)).sum() / len(labels))


def ours(rows: Any, starts: np.ndarray) -> tuple[np.ndarray, int]:
    model = SphericalKMeans(len(starts), init=starts, max_iter=ITERATIONS, tol=0, n_threads=1).fit(rows)
    return model.labels_, model.n_iter_


def lloyd(rows: Any, starts: np.ndarray) -> tuple[np.ndarray, int]:
    model = KMeans(len(starts), init=starts, n_init=1, max_iter=ITERATIONS, tol=0).fit(rows)
    return model.labels_, model.n_iter_


def with_faiss(rows: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, int]:
    import faiss

    faiss.omp_set_num_threads(1)
    model = faiss.Kmeans(
        rows.shape[1], len(starts), niter=ITERATIONS, spherical=True, max_points_per_centroid=len(rows)
    )
    model.train(rows, init_centroids=starts)
    return model.assign(rows)[1], len(model.iteration_stats)
