import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from benchmarks.generated import blobs
from d3cas.bag.bag import Bag
from d3cas.bag.build import build_index
from d3cas.bag.neighbours import EVERY_GROUP, nearest_several
from d3cas.bag.queries import nearest, within
from d3cas.parameters import Parameters

seeded = settings(derandomize=True, deadline=None, max_examples=25)


def filled(points, weights=None, **parameters):
    bag = Bag(Parameters(**parameters), points.shape[1])
    bag.add_points(points, np.arange(len(points), dtype=float), np.ones(1) if weights is None else weights)
    return bag


@seeded
@given(st.integers(0, 99), st.integers(8, 700), st.sampled_from([1, 2, 3, 17, 40]))
def test_queries_equal_brute_force(seed, count, width):
    random = np.random.default_rng(seed)
    entries = (random.normal(size=(count, width)) + 6 * random.integers(3, size=(count, 1))).astype(
        np.float32
    )
    bias, queries = random.random(count, np.float32), random.normal(size=(30, width)).astype(np.float32) * 4
    index, exact = (
        build_index(entries, bias, random.lognormal(0, 3, count)),
        cdist(queries, entries, "sqeuclidean") + bias,
    )

    found, distances = nearest(index, queries)
    np.testing.assert_allclose(distances, exact.min(axis=1), rtol=1e-4)
    np.testing.assert_allclose(exact[np.arange(30), found], exact.min(axis=1), rtol=1e-4)
    np.testing.assert_allclose(
        nearest_several(index, queries, 8, EVERY_GROUP)[1], np.sort(exact)[:, :8], rtol=1e-4
    )
    limit, buffer = np.sqrt(np.sort(exact[0])[4:6].mean()), np.empty(count, np.int64)
    assert set(buffer[: within(index, queries[0], limit, buffer)]) == set(np.argsort(exact[0])[:5])


@seeded
@given(
    st.integers(0, 99), st.sampled_from([1, 2, 9]), st.sampled_from([None, 0.3]), st.sampled_from([0, 1.7e9])
)
def test_the_bag_keeps_weight_mean_and_scatter_within_its_budget(seed, width, eps, offset):
    random = np.random.default_rng(seed)
    points, weights = random.standard_t(3, size=(3_000, width)), random.uniform(0.1, 5, 3_000)
    bag = filled(points + offset, weights, eps=eps, max_micro_clusters=64)

    whole = bag.rows.join([bag.rows, bag.evicted]).pooled()
    mean = np.average(points, axis=0, weights=weights)
    assert len(bag) <= 64
    assert whole.weight[0] == pytest.approx(weights.sum())
    np.testing.assert_allclose(whole.mean[0] - offset, mean, atol=1e-4)
    np.testing.assert_allclose(whole.scatter[0], weights @ (points - mean) ** 2, rtol=1e-4)
    assert (whole.first_seen[0], whole.last_seen[0]) == (0, 2_999)


@pytest.mark.parametrize("dimensions", [2, 16, 64])
def test_noise_does_not_blur_the_micro_clusters_of_clusters(dimensions):
    points, labels = blobs(np.random.default_rng(0), 40_000, dimensions, 5, noise=0.5)
    rows = filled(points, max_micro_clusters=500).rows

    tight = rows.radius < 1.5 * np.sqrt(dimensions)
    assert rows.weight[tight].sum() > 0.98 * (labels >= 0).sum()


def test_the_radius_comes_back_down_when_the_stream_tightens():
    random = np.random.default_rng(0)
    bag = filled(random.normal(size=(50_000, 2)) * 100, max_micro_clusters=300)
    bag.fade(1e-9, negligible=0.01)
    bag.add_points(random.normal(size=(50_000, 2)), np.zeros(1), np.ones(1))

    assert np.median(bag.rows.radius) < 0.3


def test_with_eps_a_full_bag_evicts_noise_and_a_newborn_cluster_survives():
    random = np.random.default_rng(0)
    points = random.uniform(-1_000, 1_000, (60_000, 2))
    points[30_000::100] = random.normal(size=(300, 2)) * 0.2
    bag = filled(points, eps=1.0, max_micro_clusters=1_000)

    assert bag.evicted.weight[0] > 50_000
    assert bag.rows.weight[np.abs(bag.rows.mean).max(axis=1) < 1].sum() > 250
    assert bag.rows.radius.max() <= 0.5


@pytest.mark.parametrize("width", [1, 30])
@pytest.mark.parametrize("count", [1, 48, 150])
def test_neighbours_are_exact_among_many_ties(width, count):
    entries = np.random.default_rng(0).integers(2, size=(900, width)).astype(np.float32)
    near, distances = nearest_several(
        build_index(entries, np.zeros(900, np.float32)), entries, count, EVERY_GROUP
    )

    exact = cdist(entries, entries, "sqeuclidean")
    np.testing.assert_array_equal(distances, np.sort(exact)[:, :count])
    np.testing.assert_array_equal(np.take_along_axis(exact, near, axis=1), distances)
    assert all(len(set(row)) == count for row in near.tolist())


@pytest.mark.parametrize("width", [1, 2, 3, 9])
def test_each_drain_holds_exactly_the_points_since_the_last(width):
    random, bag = np.random.default_rng(width), Bag(Parameters(max_micro_clusters=200), width)
    for turn, (count, shift) in enumerate([(30_000, 0), (30_000, 0), (300, 0), (30_000, 1e4), (30_000, 1)]):
        points = random.standard_t(3, size=(count, width)) + shift
        bag.add_points(points, turn + np.linspace(0, 0.5, count), np.ones(1))
        rows, _ = bag.drain()

        whole = rows.pooled()
        assert (whole.weight[0], whole.first_seen[0], whole.last_seen[0]) == (count, turn, turn + 0.5)
        np.testing.assert_allclose(whole.mean[0], points.mean(axis=0), atol=1e-9)
        np.testing.assert_allclose(whole.scatter[0], count * points.var(axis=0), rtol=1e-8)
        assert rows.weight.min() > 0 and rows.weight.max() < 0.2 * count
