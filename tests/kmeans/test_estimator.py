import doctest
import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

import d3cas.spherical.estimator
from d3cas import InputError, SphericalKMeans

BY_LOT = "the starts are drawn by lot, as in scikit-learn's KMeans"


def documents(seed, count, width=60, topics=4, density=0.3):
    random = np.random.default_rng(seed)
    labels = random.integers(topics, size=count)
    values = random.random((topics, width))[labels] ** 4 * random.random((count, width))
    values[:, 0] += 1e-3  # so that no two are at right angles, which would be a tie
    keep = random.random((count, width)) < density
    keep[:, 0] = True
    return values * keep * random.lognormal(0, 2, (count, 1)), labels


def plain(rows, weight, centres, max_iter, tol):
    """Gives None if a cluster falls empty, for which it has no rule."""
    rows, centres, labels = normalize(rows), normalize(centres), np.full(len(rows), -1)
    for iteration in range(1, max_iter + 1):  # noqa: B007 (it is returned)
        before, labels = labels, (rows @ centres.T).argmax(axis=1)
        if len(set(labels)) < len(centres):
            return None
        centres = normalize([weight[labels == one] @ rows[labels == one] for one in range(len(centres))])
        if (labels != before).mean() <= tol:
            break
    return (rows @ centres.T).argmax(axis=1), centres, iteration


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(0, 999),
    st.sampled_from([1, 3, 16, 17, 40]),
    st.sampled_from([np.asarray, sparse.csr_array, sparse.coo_matrix]),
    st.sampled_from([(1, 0), (4, 0), (100, 0), (100, 0.05)]),
)
def test_it_equals_a_plain_numpy_version(seed, k, kind, stop):
    rows, weight = documents(seed, 400)[0], np.random.default_rng(seed).uniform(0.1, 3, 400)
    expected = plain(rows, weight, rows[:k], *stop)
    assume(expected is not None)
    model = SphericalKMeans(k, init=rows[:k], max_iter=stop[0], tol=stop[1]).fit(
        kind(rows), sample_weight=weight
    )

    np.testing.assert_array_equal(model.labels_, expected[0])
    np.testing.assert_allclose(model.cluster_centers_, expected[1], atol=1e-12)
    assert model.n_iter_ == expected[2]
    np.testing.assert_array_equal(model.predict(kind(rows)), model.labels_)
    distances = 1 - normalize(rows) @ expected[1].T
    np.testing.assert_allclose(model.transform(kind(rows)), distances, atol=1e-6)
    assert model.inertia_ == pytest.approx(weight @ distances.min(axis=1), abs=1e-3)


def test_a_call_too_close_for_float32_is_made_in_float64():
    starts = [[1, 1e-3, 0], [1, 0, 1e-3]]
    model = SphericalKMeans(2, init=starts).fit(sparse.csr_array(starts))

    assert model.predict(sparse.csr_array([[1, 1, 1 + 1e-9], [1, 1 + 1e-9, 1]])).tolist() == [1, 0]


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_the_number_of_threads_changes_nothing(kind, init):
    rows = kind(documents(0, 6_000, width=200, topics=20)[0])
    one, *others = (SphericalKMeans(20, init=init, random_state=1, n_threads=n).fit(rows) for n in (1, 2, 4))

    for other in others:
        np.testing.assert_array_equal(other.labels_, one.labels_)
        np.testing.assert_allclose(other.cluster_centers_, one.cluster_centers_, atol=1e-12)


def test_the_default_starts_find_the_topics():
    rows, labels = documents(0, 1_000, density=0.9)
    assert adjusted_rand_score(labels, SphericalKMeans(4, n_init=3, random_state=0).fit_predict(rows)) > 0.97


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_empty_documents_are_left_out_and_change_nothing(kind):
    rows = documents(0, 200)[0]
    padded = np.insert(rows, [0, 50, 50], 0, axis=0)
    alone, among = (SphericalKMeans(4, random_state=0).fit(kind(each)) for each in (rows, padded))

    np.testing.assert_array_equal(among.labels_, np.insert(alone.labels_, [0, 50, 50], -1))
    assert among.predict(kind(padded[:1])).tolist() == [-1]


def test_an_empty_cluster_starts_again_at_the_worst_fitting_document():
    rows = np.array([[1, 0, 0], [1, 0.1, 0], [1, 0, 0.1], [0.2, 1, 0]])
    assert SphericalKMeans(2, init=[[1, 0, 0], [-1, 0, 0]]).fit_predict(rows).tolist() == [0, 0, 0, 1]


def test_a_flood_of_copies_leaves_no_cluster_empty_while_there_are_other_documents():
    rows = np.repeat(documents(0, 30)[0], [20_000, *[3] * 29], axis=0)
    assert len(set(SphericalKMeans(20, init="random", random_state=0).fit_predict(rows))) == 20


def test_rows_that_one_large_column_makes_nearly_parallel_are_still_told_apart():
    rows = np.repeat(np.c_[np.full(6, 1000.0), np.eye(6)], 5, axis=0)
    assert len(set(SphericalKMeans(6, random_state=0).fit_predict(rows))) == 6


def test_copies_of_two_documents_make_two_clusters_however_many_are_asked_for():
    labels = SphericalKMeans(5, random_state=0).fit_predict(np.tile([[1.0, 2, 0], [0, 1, 3]], (10, 1)))
    assert len(set(labels[::2])) == len(set(labels[1::2])) == 1 and labels[0] != labels[1]


def test_a_term_that_is_listed_twice_counts_as_its_sum_and_the_input_is_untouched():
    rows = sparse.csr_array(([3.0, 1, 3, 5], [1, 1, 0, 0], [0, 3, 4]), shape=(2, 2))
    model = SphericalKMeans(2, init=[[0, 1], [1, 0]]).fit(rows)

    np.testing.assert_allclose(model.cluster_centers_, [[0.6, 0.8], [1, 0]])
    assert rows.data.tolist() == [3, 1, 3, 5]


def test_the_documents_are_never_made_dense():
    rows = sparse.random_array((20_000, 50_000), density=2e-4, format="csr", rng=0)
    SphericalKMeans(2).fit(rows[:100])
    tracemalloc.start()
    SphericalKMeans(5, max_iter=3, random_state=0).fit(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 40e6


@pytest.mark.parametrize(
    ("options", "rows", "says"),
    [
        ({"n_clusters": 3}, [[1, 0], [0, 0], [0, 1]], "more than the usable rows"),
        ({"n_clusters": 0}, [[1, 0]], "n_clusters"),
        ({"n_clusters": 1, "tol": 5}, [[1, 0]], "share of the documents"),
        ({"n_clusters": 1, "init": "best"}, [[1, 0]], "init must be"),
        ({"n_clusters": 1, "init": [[1, 2, 3]]}, [[1, 0]], "shape"),
        ({"n_clusters": 1, "init": [[0, 0]]}, [[1, 0]], "no direction"),
        ({"n_clusters": 1}, sparse.csr_array([[1, 0], [np.nan, 1]]), "row 1 has a value that is missing"),
        ({"n_clusters": 1}, sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 2)), "damaged"),
        ({"n_clusters": 2}, sparse.csr_array((2, 2**30)), "use fewer"),
    ],
)
def test_bad_input_is_named(options, rows, says):
    with pytest.raises(InputError, match=says):
        SphericalKMeans(**options).fit(rows)


@parametrize_with_checks(
    [SphericalKMeans(3)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": BY_LOT for kind in ("dense", "sparse")
    },
)
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_the_example_prints_what_it_shows():
    failed, attempted = doctest.testmod(d3cas.spherical.estimator)
    assert attempted and not failed
