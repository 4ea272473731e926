import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score

from benchmarks.generated import blobs, shape_kinds, stack
from d3cas import D3CAS
from d3cas.metrics import EARTH_RADIUS, METRICS


def agreement(truth, points, **parameters):
    return adjusted_rand_score(truth, D3CAS(**parameters).fit_predict(points))


@pytest.mark.parametrize(("factor", "shift"), [(1, 3e8), (1_000, 0), (1e-30, 0), (1e30, 0), ((1, 1e4), 0)])
def test_a_shift_or_other_units_give_the_same_clusters(factor, shift):
    points, _ = blobs(np.random.default_rng(0), 20_000, 2, 8, noise=0.05)
    assert agreement(D3CAS().fit_predict(points), points * factor + shift) >= 0.99


@pytest.mark.parametrize("mode", [{}, {"eps": 0.8, "min_weight": 10}], ids=["auto", "eps"])
@pytest.mark.parametrize("copies", [1, 200_000], ids=["wild point", "long run"])
@pytest.mark.parametrize("value", [1e13, -30.0])
def test_a_strange_start_does_not_spoil_the_rest(value, copies, mode):
    points, truth = blobs(np.random.default_rng(0), 20_000, 2, 8)
    model = D3CAS(**mode).partial_fit(np.full((copies, 2), value))
    model.predict(points[:1])
    for batch in np.array_split(points, 5):
        model.partial_fit(batch).predict(points[:1])

    assert adjusted_rand_score(truth, model.predict(points)) >= 0.98


def test_copies_of_one_point_inside_a_cluster_leave_it_whole():
    points, truth = blobs(np.random.default_rng(0), 9_000, 2, 3)
    model = D3CAS().partial_fit(np.repeat(points[:1], 20_000, axis=0)).partial_fit(points)

    assert adjusted_rand_score(truth, model.predict(points)) >= 0.98


def test_constant_and_mostly_constant_columns_do_no_harm():
    random = np.random.default_rng(0)
    points, truth = blobs(random, 10_000, 2, 5)
    rare = np.where(random.random(10_000) < 0.002, 5_000.0, 0.0)

    assert agreement(truth, np.column_stack([points, np.full(10_000, 7.1), np.zeros(10_000), rare])) >= 0.98


def test_columns_that_share_a_unit_are_not_stretched():
    random = np.random.default_rng(0)
    row, truth = stack([random.normal((8 * place, 0), 1, (400, 2)) for place in range(20)])

    for points in (shape_kinds(0)["near-slabs"][0] * [1, 0.2], row):
        assert D3CAS().fit(points).snapshot_.parameters.scale is None
    assert agreement(truth, row) >= 0.98


def test_a_cluster_describes_itself_in_the_users_units():
    random = np.random.default_rng(0)
    ages = np.concatenate([random.uniform(20, 30, 3_000), random.uniform(60, 70, 1_000)])
    frame = pd.DataFrame({"income": random.normal(5e4, 4e3, 4_000), "age": ages})
    times = np.concatenate([np.linspace(0, 100, 3_000), np.linspace(50, 100, 1_000)])
    snapshot = D3CAS().partial_fit(frame, times).snapshot_

    young, old = snapshot.clusters
    assert (young.weight, young.rate, old.rate) == pytest.approx((3_000, 30, 20), rel=0.03)
    assert old.center == pytest.approx([5e4, 65], rel=0.01)
    assert (old.extent.min[1], old.extent.max[1]) == pytest.approx((60, 70), abs=0.5)
    assert (old.first_seen, old.last_seen) == pytest.approx((50, 100), abs=0.5)
    assert [(trait.field, round(trait.mean), round(trait.elsewhere)) for trait in old.traits] == [
        ("age", 65, 25)
    ]
    assert snapshot.parameters.scale[0] > 100 * snapshot.parameters.scale[1]


@pytest.mark.parametrize("dimensions", [3, 384, 4_096])
def test_cosine_goes_by_direction_alone(dimensions):
    random = np.random.default_rng(0)
    truth = random.integers(3, size=900)
    directions = np.eye(dimensions)[truth] + random.normal(size=(900, dimensions)) * 0.15 / np.sqrt(
        dimensions
    )
    points = (directions * random.lognormal(0, 3, (900, 1))).astype(np.float32)

    assert agreement(truth, points, metric="cosine") >= 0.98
    assert agreement(truth, points, metric="cosine", eps=0.05) >= 0.98


def test_geo_is_haversine_dbscan_across_longitude_180_and_at_the_pole():
    random = np.random.default_rng(0)
    seam = random.normal((-17, 180), 0.3, (600, 2))
    seam[:, 1] = (seam[:, 1] + 180) % 360 - 180
    pole = np.column_stack([random.uniform(89.5, 90, 400), random.uniform(-180, 180, 400)])
    points = np.vstack([seam, pole, random.uniform((-60, -180), (60, 180), (200, 2))])
    exact = DBSCAN(30_000 / EARTH_RADIUS, min_samples=10, metric="haversine").fit_predict(np.radians(points))

    for model in (D3CAS(eps=30_000, min_weight=10, metric="geo"), D3CAS(metric="geo")):
        assert adjusted_rand_score(exact, model.fit_predict(points)) >= 0.97
        fiji, north = model.snapshot_.clusters[:2]
        assert (fiji.center[0], abs(fiji.center[1]), north.center[0]) == pytest.approx(
            (-17, 180, 90), abs=0.1
        )
        assert fiji.radius == pytest.approx(46_000, rel=0.1)
        assert 178 < fiji.extent.min[1] < 180 and -180 < fiji.extent.max[1] < -178


@pytest.mark.parametrize("count", [2_000, 100_000])
@pytest.mark.parametrize("columns", [[0], [0, 1]], ids=["one column", "both"])
def test_rounded_values_do_not_become_clusters_of_their_own(columns, count):
    points, truth = blobs(np.random.default_rng(0), count, 2, 3)
    points[:, columns] = np.round(points[:, columns])

    assert agreement(truth, points) >= 0.97


def test_places_are_put_on_the_sphere_to_the_last_digits():
    places = np.random.default_rng(0).uniform([-90, -180], [90, 360], (5_001, 2))
    places[:4] = [[90, 0], [-90, 180], [0, -180], [0, 270]]
    latitude, longitude = np.radians(places.T)
    exact = [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]

    np.testing.assert_allclose(
        METRICS["geo"].positions(places) / EARTH_RADIUS, np.transpose(exact), atol=3e-15
    )
