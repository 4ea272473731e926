"""The past and other clusterings, asked through the client and over HTTP."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from d3cas_services.client import RequestError
from tests.past.serving import EARLY, HOUR, LATE, START, TIMED, places, regime, serving


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Ten minutes of one regime, and an hour later ten of another."""
    with serving(tmp_path_factory.mktemp("past"), **TIMED) as served:
        early = served.feed(regime(EARLY, START), parts=6)
        late = served.feed(regime(LATE, START + HOUR), parts=6)
        yield served.client, served.http, early, late


def ids(answer):
    return sorted(cluster.id for cluster in answer.clusters)


def test_two_regimes_an_hour_apart_each_come_back_by_their_span(served):
    client, _, early, late = served
    assert places(late) == sorted(LATE.tolist())
    first = client.clusters(start=START - 60, end=datetime.fromtimestamp(START + 900, UTC))
    second = client.clusters(window=timedelta(minutes=15))
    for answer, centres, start, then in ((first, EARLY, START, early), (second, LATE, START + HOUR, late)):
        assert places(answer) == sorted(centres.tolist())
        assert (answer.span.start, answer.span.end) == (start, start + 600)
        assert sum(cluster.weight for cluster in answer.clusters) + answer.noise.weight == pytest.approx(3000)
        assert ids(answer) == ids(then)
    assert places(client.clusters(start=START)) == sorted([*EARLY.tolist(), *LATE.tolist()])
    assert places(client.clusters(window="20m", end=1000 * (START + 900))) == places(first)


def test_a_span_with_no_points_says_so(served):
    answer = served[0].clusters(start=START - 2 * HOUR, end=START - HOUR)
    assert (answer.clusters, answer.span, answer.notes) == ([], None, ["No points are kept from this span."])


def test_at_gives_what_was_served_then(served):
    client, http, early, late = served
    then = client.clusters(at=START + 1800)
    assert (places(then), ids(then)) == (places(early), ids(early))
    assert then.as_of <= START + 1800
    assert client.clusters(at=START + 9 * HOUR) == late
    # The same moment, with a plus that the URL turns into a space.
    assert http.get("/v1/clusters?at=2023-11-15T00:43:20+02:00").json()["version"] == then.version
    with pytest.raises(RequestError, match=r"404.*the oldest is of 2023-11-14"):
        client.clusters(at=START - 1)


def test_other_settings_are_tried_on_the_bag_and_change_nothing(served):
    client, http, _, late = served
    before = http.get("/v1/clusters").content
    same, joined = client.clusters(eps=1, min_weight=5), client.clusters(eps=20)
    assert (ids(same), same.parameters.eps, same.version) == (ids(late), 1, late.version)
    assert ids(joined) == [late.clusters[0].id]
    assert joined.clusters[0].weight == pytest.approx(sum(one.weight for one in same.clusters), rel=0.02)
    assert client.clusters(min_weight=1e6).clusters == []
    assert http.get("/v1/clusters").content == before


def test_k_means_parts_the_bag_or_a_span(served):
    client, _, _, late = served
    two, many = client.clusters(k=2), client.clusters(k=12)
    assert (ids(two), two.parameters.mode, two.noise.weight) == (ids(late), "k-means", 0)
    assert ids(many) == list(range(-13, -1))  # none holds most of a served cluster
    assert places(client.clusters(k=3, end=START + 900)) == sorted(EARLY.tolist())


def test_a_dead_cluster_keeps_its_history(served):
    client, _, early, _ = served
    cluster = early.clusters[0]
    history = client.history(cluster.id)
    times = [point.time for point in history.points]
    assert len(times) >= 2
    assert times == sorted(times)
    assert np.allclose([point.center for point in history.points], cluster.center, atol=0.3)
    assert [event.kind for event in history.lineage] == ["birth", "death"]
    with pytest.raises(RequestError, match="404"):
        client.history(999)


def test_weights_come_as_flat_rows_up_to_the_newest_snapshot(served):
    client, _, early, late = served
    assert {row.cluster for row in client.weights(end=START + 900)} == {-1, *ids(early)}
    newest = {row.cluster: row.weight for row in client.weights(start=late.as_of)}
    assert newest == {-1: late.noise.weight} | {cluster.id: cluster.weight for cluster in late.clusters}


def test_an_unchanged_answer_is_304(served):
    http = served[1]
    tag = http.get("/v1/clusters?window=1h").headers["etag"]
    assert http.get("/v1/clusters?window=60m", headers={"if-none-match": tag}).status_code == 304


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("windw=5m", "windw: there is no such parameter"),
        ("start=5", "start: there is no such parameter"),
        ("window=soon", "window: 'soon' is not a length of time"),
        ("at=nan", "at: 'nan' is not a time"),
        ("at=1&k=2", "at cannot be combined with k"),
        ("window=5m&from=1", "window cannot be combined with from"),
        ("k=2&eps=1", "k cannot be combined with eps"),
        ("from=9&to=8", "from must not be later than to"),
        ("k=257", "256"),
        ("k=2&k=3", "k is given 2 times"),
        ("eps=0", "eps: "),
        ("eps=nan", "eps: "),
        ("format=geojson", "needs geo clusters"),
    ],
)
def test_a_wrong_query_is_refused_with_its_cause(served, query, cause):
    answer = served[1].get(f"/v1/clusters?{query}")
    assert answer.status_code == 422
    assert cause in answer.json()["detail"]


@pytest.mark.parametrize("query", ["eps=1e-30", "eps=1e30", "min_weight=1e-30", "k=256", "window=1e308w"])
def test_extreme_settings_are_answered(served, query):
    assert served[1].get(f"/v1/clusters?{query}").json()["points_seen"] == 6000


def test_before_any_data_every_query_is_empty(tmp_path):
    with serving(tmp_path, **TIMED) as (client, _):
        for question in ({"window": "5m"}, {"eps": 1}, {"k": 3}, {"k": 3, "start": 0}):
            answer = client.clusters(**question)
            assert (answer.clusters, len(answer.notes)) == ([], 1)
        assert client.weights() == []


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_wide_vectors_keep_their_ids_in_every_kind_of_query(tmp_path, metric):
    random = np.random.default_rng(0)
    points = random.normal(size=(3, 300))[random.integers(3, size=1500)] + random.normal(0, 0.1, (1500, 300))
    rows = np.column_stack([points, START + np.arange(1500.0)])
    with serving(tmp_path, dimensions=300, time="t", metric=metric, half_life="1h") as served:
        newest = served.feed(rows, parts=5)
        assert len(newest.clusters) == 3
        for question in ({"k": 3}, {"min_weight": 50}, {"window": "10m"}, {"end": START + 700}):
            assert ids(served.client.clusters(**question)) == ids(newest)
