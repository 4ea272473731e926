"""Windows, k-means and outlines, against independent answers."""

import json

import numpy as np
import pytest
import shapely
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from d3cas import D3CAS
from d3cas.kmeans import kmeans, means
from d3cas.views import Views
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.state.past import Past
from tests.past.serving import EARLY, HOUR, START, TIMED, regime, serving


@pytest.mark.parametrize("given", [{}, {"eps": 0.5, "min_weight": 15}])
def test_a_window_agrees_with_clustering_its_raw_points(tmp_path, given):
    random = np.random.default_rng(0)
    moons = 6 * make_moons(5700, noise=0.05, random_state=0)[0]
    points = random.permutation(np.vstack([moons, random.uniform(-8, 14, (300, 2))]))
    wanted = np.column_stack([points, START + HOUR + np.linspace(0, 900, len(points))])
    # The regimes before and after lie on top of it, so any leak would show.
    stream = np.vstack([regime(EARLY, START), wanted, regime(EARLY + 2, START + 2 * HOUR)])
    with serving(tmp_path, **TIMED, **given) as served:
        served.feed(stream, parts=6)
        answer = served.client.clusters(start=wanted[0, 2], end=wanted[-1, 2])
    past = Past(FileStore(tmp_path))
    window = past.window(wanted[0, 2], wanted[-1, 2])
    found = Views(past.catalogue().parameters, 2).of_rows(window.rows, window.end)
    assert [one.center for one in answer.clusters] == [one.center for one in found.clusters]
    assert len(answer.clusters) == 2
    assert adjusted_rand_score(D3CAS(**given).fit_predict(points), found.assign(points)[0]) >= 0.9


@pytest.mark.parametrize(("width", "k"), [(2, 1), (2, 15), (30, 8)])
def test_k_means_costs_about_what_scikit_learns_does(width, k):
    random = np.random.default_rng(k)
    points = 4 * random.normal(size=(12, width))[random.integers(12, size=1500)]
    points, weight = points + random.normal(size=points.shape), random.pareto(2, 1500) + 0.01
    labels = kmeans(points, weight, k)
    cost = weight @ ((points - means(points, weight, labels)[labels]) ** 2).sum(axis=1)
    assert len(set(labels)) == k
    assert cost <= 1.05 * KMeans(k, n_init=8, random_state=0).fit(points, sample_weight=weight).inertia_


def test_k_means_gives_no_more_parts_than_there_are_places():
    labels = kmeans(np.tile([[0.1, 0.7], [3.3, 0.2]], (5, 1)), np.ones(10), 4)
    assert labels.tolist() in ([0, 1] * 5, [1, 0] * 5)


@pytest.mark.parametrize("given", [{}, {"eps": 30_000}])
def test_outlines_are_valid_and_hold_their_points_across_longitude_180_and_at_a_pole(tmp_path, given):
    random = np.random.default_rng(0)
    paris, fiji = (random.normal(centre, 0.3, (800, 2)) for centre in ((48.9, 2.3), (-17, 180)))
    fiji[:, 1] = (fiji[:, 1] + 180) % 360 - 180
    pole = np.column_stack([90 - random.rayleigh(0.3, 800), random.uniform(-180, 180, 800)])
    rows = np.column_stack([random.permutation(np.vstack([paris, fiji, pole])), START + np.arange(2400.0)])
    with serving(tmp_path, lat="lat", lon="lon", time="t", half_life="never", **given) as served:
        served.feed(rows, parts=4)
        assert (
            served.http.get("/v1/clusters?format=geojson").headers["content-type"] == "application/geo+json"
        )
        for question in ({}, {"window": "1h"}, {"k": 3}, {"at": START + 2000}):
            features = served.client.outlines(**question)["features"]
            features.sort(key=lambda feature: feature["properties"]["center"][0])
            shapes = [shapely.from_geojson(json.dumps(feature)) for feature in features]
            for shape, points in zip(shapes, (fiji, paris, pole), strict=True):
                assert shape.is_valid
                assert shapely.box(-180, -90, 180, 90).covers(shape)
                assert all(part.exterior.is_ccw for part in shapely.get_parts(shape))
                assert shapely.contains_xy(shape, points[:, 1], points[:, 0]).mean() > 0.9
            assert shapes[0].geom_type == "MultiPolygon"
            assert max(shapes[0].area, shapes[1].area) < 6  # square degrees, so no band around the world
