import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.generated import blobs
from d3cas import D3CAS, InputError
from d3cas.packing import pack

POINTS, TRUTH = blobs(np.random.default_rng(0), 1_500, 2, 3)


@parametrize_with_checks([D3CAS()])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def read_only(points):
    points = points.copy()
    points.flags.writeable = False
    return points


@pytest.mark.parametrize(
    "form",
    [
        lambda points: (points * 1_000).astype(np.int32),
        lambda points: points.astype(np.float32),
        read_only,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda points: pd.DataFrame(points, columns=["x", "y"]),
    ],
    ids=["integer", "float32", "read-only", "columns first", "lists", "DataFrame"],
)
def test_any_array_like_works_in_batches_of_none_one_and_many(form):
    data, model = form(POINTS), D3CAS()
    for rows in (slice(0, 0), *(slice(row, row + 1) for row in range(50)), slice(0, 0), slice(50, None)):
        model.partial_fit(data[rows])

    assert model.snapshot_.points_seen == 1_500
    assert adjusted_rand_score(TRUTH, model.predict(data)) >= 0.98
    assert len(model.predict(data[:0])) == 0


@pytest.mark.parametrize(
    ("metric", "batch", "options", "message"),
    [
        ("euclidean", [[1, 2], [np.nan, 2]], {}, "row 1 .* missing"),
        ("euclidean", [[1, 2], [-np.inf, 2]], {}, "row 1 .* infinite"),
        ("euclidean", [[1, 2], [1e200, 2]], {}, "row 1 .* larger"),
        ("euclidean", [[1, 2, 3]], {}, "3 features"),
        ("euclidean", [[1, 2]], {"sample_weight": [-1]}, "not negative"),
        ("euclidean", [[1, 2]], {"timestamps": [np.nan]}, "row 0 is missing"),
        ("euclidean", [[1, 2]], {"timestamps": [1, 2]}, "1 points"),
        ("cosine", [[1, 2], [0, 0]], {}, "row 1 .* zero vector"),
        ("geo", [[1, 2], [120, 40]], {}, "row 1 .* latitude"),
    ],
)
def test_bad_input_raises_before_any_change(metric, batch, options, message):
    model = D3CAS(metric=metric).partial_fit(POINTS)
    before = pickle.dumps(model)

    with pytest.raises(ValueError, match=message):
        model.partial_fit(np.array(batch, dtype=float), **options)
    assert pickle.dumps(model) == before


def test_a_bad_first_batch_leaves_the_model_unfitted():
    model = D3CAS()
    with pytest.raises(InputError):
        model.partial_fit([[np.nan, 1, 2]])
    with pytest.raises(NotFittedError):
        model.predict([[1, 2, 3]])


@pytest.mark.parametrize("bad", [{"eps": 0}, {"half_life": -1}, {"metric": "l1"}, {"max_micro_clusters": 2}])
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        D3CAS(**bad).fit(POINTS)


@pytest.mark.parametrize("mode", [{}, {"eps": 1.0}], ids=["auto", "eps"])
def test_a_far_point_is_noise_and_predict_changes_nothing(mode):
    model = D3CAS(**mode).fit(POINTS)
    before = pack(model.snapshot_)

    assert model.predict([[500, 500], [1e13, -1e13]] * 500).tolist() == [-1] * 1_000
    assert pack(model.snapshot_) == before
    assert model.micro_clusters_.weight.sum() == 1_500


def test_weights_count_and_zero_weights_do_not():
    weights = np.array([3, 1, 0])[TRUTH]
    snapshot = D3CAS().fit(POINTS, sample_weight=weights).snapshot_

    assert [cluster.weight for cluster in snapshot.clusters] == pytest.approx(
        np.bincount(TRUTH, weights)[:2], rel=0.02
    )


def test_a_pickled_model_continues_where_it_was():
    model = D3CAS(half_life=100).partial_fit(POINTS[:700], np.arange(700))
    model.predict(POINTS[:1])
    model.partial_fit(POINTS[700:900], np.arange(700, 900))
    copy = pickle.loads(pickle.dumps(model))
    for each in (model, copy):
        each.partial_fit(POINTS[900:], np.arange(900, 1_500))

    assert copy.snapshot_.points_seen == 1_500
    assert copy.snapshot_.clusters == model.snapshot_.clusters
    assert copy.snapshot_.events == model.snapshot_.events


def test_new_parameters_keep_the_bag_and_the_ids():
    model = D3CAS().fit(POINTS)
    labels = model.set_params(eps=1.5, max_micro_clusters=300).predict(POINTS)

    assert (labels == model.labels_).mean() > 0.98
    assert len(model.micro_clusters_) <= 300


def test_it_works_in_a_pipeline():
    assert adjusted_rand_score(TRUTH, make_pipeline(StandardScaler(), D3CAS()).fit_predict(POINTS)) >= 0.98


def test_summarising_runs_no_clustering_pass():
    model = D3CAS()
    for batch in np.array_split(POINTS, 5):
        assert len(model.partial_fit(batch).micro_clusters_) > 0

    assert model.snapshot_.version == 1


def test_a_much_lower_budget_merges_and_loses_nothing():
    points, truth = blobs(np.random.default_rng(0), 20_000, 2, 3)
    model = D3CAS().fit(points).set_params(max_micro_clusters=100)

    assert model.micro_clusters_.weight.sum() == pytest.approx(20_000)
    assert adjusted_rand_score(truth, model.predict(points)) >= 0.98
