import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.generated import blobs
from d3cas import D3CAS


def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("spread", [1.0, 1.3])
def test_skewed_repeat_counts_leave_the_clusters_whole(spread):
    points, truth = blobs(random(), 3_000, 2, 3)
    labels = D3CAS().fit_predict(points, sample_weight=np.ceil(random().lognormal(2, spread, 3_000)))

    assert adjusted_rand_score(truth, labels) >= 0.95


@pytest.mark.parametrize("count", [60, 100, 300])
def test_a_small_set_with_every_point_repeated_gives_the_same_clusters(count):
    points, _ = blobs(random(), count, 2, 3)
    repeated = D3CAS().fit_predict(points, sample_weight=np.full(count, 10))

    assert adjusted_rand_score(D3CAS().fit_predict(points), repeated) == 1


@pytest.mark.parametrize("copies", [60, 5_000])
def test_a_flood_of_one_point_is_a_cluster(copies):
    points, _ = blobs(random(), 3_000, 2, 3)
    model = D3CAS().fit(np.vstack([points, np.full((copies, 2), -40.5)]))

    assert len(model.snapshot_.clusters) == 4 and model.labels_[-1] >= 0


@pytest.mark.parametrize("count", [5_000, 20_000])
def test_one_rounded_column_keeps_its_clusters(count):
    truth = random().integers(3, size=count)
    points = np.round(20 * truth + 2 * np.random.default_rng(1).normal(size=count))[:, None]

    assert adjusted_rand_score(truth, D3CAS().fit_predict(points)) >= 0.95


def test_rounded_coordinates_keep_their_clusters():
    truth = random().integers(3, size=20_000)
    places = np.array([[40.7, -74], [41.5, -73], [39.9, -75.1]])[truth] + random().normal(
        0, 0.015, (20_000, 2)
    )

    assert adjusted_rand_score(truth, D3CAS(metric="geo").fit_predict(places.round(2))) >= 0.95


def test_a_few_evenly_spaced_points_are_each_a_cluster():
    truth = np.repeat(np.arange(5), 200)
    assert adjusted_rand_score(truth, D3CAS().fit_predict(np.column_stack([10.0 * truth, 0 * truth]))) == 1


def test_a_count_that_is_nearly_always_zero_does_not_hide_the_clusters():
    random = np.random.default_rng(0)
    labels, rare = random.integers(3, size=40_000), np.zeros((40_000, 4))
    rare[1:5] = np.arange(1, 5)[:, None]
    points = np.column_stack([random.normal(size=(40_000, 2)) * 50 + 600 * labels[:, None], rare])

    assert adjusted_rand_score(labels, D3CAS().fit_predict(points)) > 0.95


def test_every_birth_among_rounded_values_is_of_a_cluster_that_exists():
    counts = np.column_stack([random().integers(1, 20, 2000), random().normal(size=2000)])
    floods = np.repeat([[100.0, 0], [101, 5], [500, 9]], 1000, axis=0)
    snapshot = D3CAS().fit(np.vstack([counts, floods])).snapshot_

    born = [event.ids[0] for event in snapshot.events if event.kind == "birth"]
    assert born and sorted(born) == sorted(cluster.id for cluster in snapshot.clusters)
