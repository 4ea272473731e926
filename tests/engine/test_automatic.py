from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.generated import blobs, shape_kinds, stack
from d3cas import D3CAS
from d3cas.density.edges import are_background
from d3cas.density.hierarchy import Group

KINDS = shape_kinds(seed=7)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "noise" not in kind])
def test_shapes_are_found_with_defaults(kind):
    points, truth = KINDS[kind]
    assert adjusted_rand_score(truth, D3CAS().fit_predict(points)) >= 0.9


@pytest.mark.parametrize("noise", [0.05, 0.2, 0.5])
@pytest.mark.parametrize("dimensions", [2, 16])
def test_background_noise_is_noise_and_the_clusters_stay_whole(dimensions, noise):
    points, truth = blobs(np.random.default_rng(0), 30_000, dimensions, 6, noise)
    labels = D3CAS().fit_predict(points)

    assert adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) >= 0.95
    assert (labels[truth < 0] == -1).mean() >= 0.95


@pytest.mark.parametrize("dimensions", [2, 16])
def test_a_cluster_ten_times_wider_than_its_neighbour_is_found(dimensions):
    random = np.random.default_rng(0)
    points, truth = stack(
        [random.normal(0, 1, (20_000, dimensions)), random.normal(0, 10, (20_000, dimensions))]
    )
    points[truth == 1, 0] += 80

    assert adjusted_rand_score(truth, D3CAS().fit_predict(points)) >= 0.97


@pytest.mark.parametrize("clusters", [3, 14, 80])
def test_a_stream_sorted_by_cluster_gives_the_right_count(clusters):
    points, truth = blobs(np.random.default_rng(0), 100_000, 2, clusters)
    model = D3CAS()
    for batch in np.array_split(points[np.argsort(truth)], 10):
        snapshot = model.partial_fit(batch).snapshot_

    assert len(snapshot.clusters) == clusters


@pytest.mark.parametrize("count", [500, 50_000])
@pytest.mark.parametrize("dimensions", [1, 2, 16])
def test_one_blob_is_one_cluster_and_even_scatter_is_none(dimensions, count):
    random = np.random.default_rng(0)
    blob = D3CAS().partial_fit(random.normal(size=(count, dimensions))).snapshot_
    scatter = D3CAS().partial_fit(random.random((count, dimensions))).snapshot_

    assert len(blob.clusters) == 1 and blob.noise.share < 0.05
    assert scatter.clusters == [] and "no place is clearly denser" in scatter.notes[0]


@pytest.mark.parametrize("distinct", [1, 3])
def test_copies_of_a_few_points_are_clusters(distinct):
    points = np.repeat(np.arange(distinct), 500)[:, None] * np.array([1.0, 2.0])
    assert len(set(D3CAS().fit_predict(points)) - {-1}) == distinct


def test_a_faster_stream_gives_the_same_picture():
    points, _ = blobs(np.random.default_rng(0), 40_000, 2, 10, noise=0.1)
    fast = D3CAS().fit_predict(points, sample_weight=np.full(len(points), 1_000))
    slight = D3CAS().fit_predict(points, sample_weight=np.full(len(points), 0.001))

    assert adjusted_rand_score(D3CAS().fit_predict(points), fast) >= 0.99
    assert adjusted_rand_score(slight, fast) >= 0.99


def test_min_weight_alone_is_the_weight_of_the_lightest_cluster():
    random = np.random.default_rng(0)
    points, _ = stack(
        [random.normal(centre, 1, (count, 2)) for centre, count in ((0, 900), (30, 900), (60, 90))]
    )

    assert len(D3CAS().fit(points).snapshot_.clusters) == 3
    assert len(D3CAS(min_weight=200).fit(points).snapshot_.clusters) == 2


def test_scores_fall_with_distance_from_a_cluster():
    model = D3CAS().fit(np.random.default_rng(0).normal(size=(20_000, 2)))
    scores = model.score_samples([[0, 0], [2.5, 0], [5, 0], [50, 0], [1e30, 0]])

    assert (np.diff(scores) < 0).all() and np.isfinite(scores).all()


def test_a_stretch_of_background_between_clusters_is_no_cluster():
    random = np.random.default_rng(2_027)
    *_, (points, _) = (blobs(random, 200_000, 2, 10, noise) for noise in (0.05, 0.2, 0.5))

    assert len(D3CAS().partial_fit(points).snapshot_.clusters) == 10


@pytest.mark.parametrize("seed", range(4))
def test_the_rim_of_coarse_micro_clusters_around_a_cluster_is_not_taken_for_noise(seed):
    points, labels = blobs(np.random.default_rng(seed), 2_000_000, 2, 20, noise=0.05)
    found = D3CAS().partial_fit(points).predict(points[:20_000])

    assert (found[labels[:20_000] >= 0] < 0).mean() < 0.01


def test_sparser_clusters_are_not_taken_for_a_background_beside_the_fringes_of_tighter_ones():
    land = SimpleNamespace(
        weight=np.array([10.0, 10, 10, 10]), level_quantile=lambda *_: 1.0, growth_of=lambda _: 1.0
    )
    groups = [Group(np.array([row]), border=1.0) for row in range(3)]

    assert are_background(land, groups[:2], np.ones(2), np.array([3])) == [True, True]
    assert are_background(land, groups, np.ones(3), np.array([3])) == [False] * 3
