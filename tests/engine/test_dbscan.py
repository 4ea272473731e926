import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from benchmarks.generated import shape_kinds
from d3cas import D3CAS


@pytest.mark.parametrize(("kind", "eps"), [("combs-in-noise", 0.25), ("blobs-in-noise", 1.0), ("atom", 2.0)])
def test_with_eps_the_answer_is_weighted_dbscans(kind, eps):
    points = shape_kinds(0)[kind][0]
    weights = np.random.default_rng(0).integers(1, 4, len(points))
    exact = DBSCAN(eps=eps, min_samples=12).fit_predict(points, sample_weight=weights)

    labels = D3CAS(eps=eps, min_weight=12).fit_predict(points, sample_weight=weights)
    assert adjusted_rand_score(exact, labels) >= 0.98


def test_points_exactly_eps_apart_are_neighbours():
    line = np.column_stack([np.arange(50) * 0.5, np.zeros(50)])
    assert set(D3CAS(eps=0.5, min_weight=3).fit_predict(line)) == {0}


def test_eviction_is_reported_as_noise_with_a_note():
    points = np.random.default_rng(0).uniform(0, 1_000, (5_000, 2))
    snapshot = D3CAS(eps=1, min_weight=5, max_micro_clusters=500).partial_fit(points).snapshot_

    assert snapshot.clusters == []
    assert snapshot.noise.weight == pytest.approx(5_000)
    assert snapshot.noise.evicted_weight >= 4_500
    assert "evicted" in snapshot.notes[-1]


def test_eviction_thins_all_clusters_alike():
    random = np.random.default_rng(0)
    truth = np.sort(random.integers(10, size=5_000))
    points = 5 * random.normal(size=(10, 64))[truth] + random.normal(size=(5_000, 64))

    assert adjusted_rand_score(truth, D3CAS(eps=12, max_micro_clusters=2_000).fit_predict(points)) >= 0.98
