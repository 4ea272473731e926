"""One suite for both ways to deploy: `d3cas up`, and the three services on real Kafka and Redis."""

from types import SimpleNamespace

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from d3cas_services.api.limits import MAX_BODY_BYTES
from tests.gateway.serving import CENTRES, MODEL, blobs, clusters_after, start_server, without_broker
from tests.support import wait_until
from tests.support.deployment import Deployment

FORM = "application/x-www-form-urlencoded"  # what curl -d sends
STRAY = [100, 100]
# Each holds a point of the first blob, a bad row, and a point of the second blob.
BODIES = {
    "objects": '[{"x": 0, "y": 0}, {"x": 1}, {"y": 0, "x": 20, "more": [1]}]',
    "arrays": "[\n [0, 0],\n [1, 2, 3],\n [20, 0]\n]\n",
    "mixed": '[[0, 0], "1,2", {"x": 20, "y": 0}]',
    "python nan": "[[0, 0], [NaN, 1], [20, 0]]",
    "object lines": '{"x": 0, "y": 0}\n{"x": \n\n{"x": 20, "y": 0}\n',
    "array lines": "[0, 0]\r\n[1, null]\r\n[20, 0]",
    "csv": "0,0\n1,inf\n20,0\n",
    "csv with header": '\ufeffname,y,x\r\n"a,\nb",0,0\r\n1,2\r\nc,0,20\r\n',
}


@pytest.fixture(scope="module", params=["up", "kafka"])
def server(request, tmp_path_factory):
    folder, env = tmp_path_factory.mktemp(request.param), MODEL | {"D3CAS_HALF_LIFE": "never"}
    alone = request.param == "up"
    with (
        without_broker(folder)
        if alone
        else Deployment(request.getfixturevalue("stack"), folder) as deployment
    ):
        for service in () if alone else ("worker", "master"):
            deployment.start(service, env=env)
        _, client = start_server(deployment, "up" if alone else "api", env=env)
        before = {path: client.get(f"/v1/{path}") for path in ("clusters", "micro-clusters", "status")}
        before["predict"] = client.post("/v1/predict", json=[[0, 0]])
        client.post("/v1/points", json=[*blobs(), STRAY]).raise_for_status()
        yield SimpleNamespace(client=client, before=before, first=clusters_after(client, 901))
        assert [process.stop() for process in deployment.processes] == [0] * len(deployment.processes)
        assert not any("Traceback" in process.log() for process in deployment.processes)


@pytest.fixture
def client(server):
    return server.client


def counts(client):
    status = client.get("/v1/status").json()
    return status["points_seen"], status["points_rejected"]


def settle(client, seen, rejected):
    wait_until(lambda: counts(client) == (seen, rejected))
    assert clusters_after(client, seen)["points_seen"] == seen


def id_at(client, centre):
    clusters = client.get("/v1/clusters").json()["clusters"]
    [found] = [cluster["id"] for cluster in clusters if np.allclose(cluster["center"], centre, atol=0.2)]
    return found


def test_before_any_data_there_are_no_clusters_and_a_note(server):
    assert {answer.status_code for answer in server.before.values()} == {200}
    clusters = server.before["clusters"].json()
    assert (clusters["clusters"], clusters["points_seen"], clusters["as_of"]) == ([], 0, None)
    assert clusters["notes"]
    assert server.before["micro-clusters"].json() == []
    assert server.before["predict"].json()["labels"] == [-1]


def test_posted_points_come_back_as_clusters(server, client):
    assert set(server.first) == {
        "version",
        "as_of",
        "points_seen",
        "clusters",
        "noise",
        "parameters",
        "notes",
    }
    assert server.first["points_seen"] == 901
    assert [cluster["weight"] for cluster in server.first["clusters"]] == pytest.approx([300] * 3, abs=3)
    assert len({id_at(client, centre) for centre in CENTRES}) == 3


def test_the_details_agree_with_the_list(client):
    answer = client.get("/v1/clusters").json()
    assert [client.get(f"/v1/clusters/{one['id']}").json() for one in answer["clusters"]] == answer[
        "clusters"
    ]
    assert client.get("/v1/noise").json().items() >= answer["noise"].items()
    assert client.get("/v1/clusters/987654").status_code == 404
    assert client.get("/v1/clusters/first").status_code == 422


def test_micro_clusters_are_flat_rows_that_hold_all_the_weight(client):
    rows = client.get("/v1/micro-clusters").json()
    assert all(isinstance(value, int | float) for row in rows for value in row.values())
    assert sum(row["weight"] for row in rows) == pytest.approx(counts(client)[0])
    assert [row["cluster"] for row in rows if [row["center_x"], row["center_y"]] == STRAY] == [-1]


@pytest.mark.parametrize("path", ["/v1/clusters", "/v1/micro-clusters"])
def test_an_etag_holds_until_the_snapshot_changes(client, path):
    known, (seen, rejected) = {"if-none-match": client.get(path).headers["etag"]}, counts(client)
    unchanged = client.get(path, headers=known)
    assert (unchanged.status_code, unchanged.content) == (304, b"")
    client.post("/v1/points", json=[[0, 0]])
    settle(client, seen + 1, rejected)
    assert client.get(path, headers=known).status_code == 200


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_predict_keeps_a_bad_rows_place(client, body):
    before = counts(client)
    answer = client.post("/v1/predict", content=body, headers={"content-type": FORM}).json()
    assert answer["labels"] == [id_at(client, (0, 0)), None, id_at(client, (20, 0))]
    assert [score is None for score in answer["scores"]] == [False, True, False]
    assert [reason["index"] for reason in answer["reasons"]] == [1]
    assert counts(client) == before


def test_a_far_point_is_noise_with_a_lower_score(client):
    answer = client.post("/v1/predict", json=[[0, 0], [-50, 70]]).json()
    assert answer["labels"][1] == -1
    assert answer["scores"][1] < answer["scores"][0]
    assert answer["version"] == client.get("/v1/clusters").json()["version"]


@pytest.mark.parametrize("body", ["[20, 0]", '{\n"x": 20,\n"y": 0\n}', "20,0"])
def test_one_point_needs_no_list(client, body):
    assert client.post("/v1/predict", content=body).json()["labels"] == [id_at(client, (20, 0))]


def test_a_bad_row_is_rejected_alone_and_both_counts_are_exact(client):
    seen, rejected = counts(client)
    for body in BODIES.values():
        answer = client.post("/v1/points", content=body, headers={"content-type": FORM}).json()
        assert (answer["accepted"], answer["rejected"], answer["reasons"][0]["index"]) == (2, 1, 1)
    assert client.post("/v1/points", json=[]).json()["accepted"] == 0
    assert client.post("/v1/points", json=[[1]]).json()["rejected"] == 1
    settle(client, seen + 2 * len(BODIES), rejected + len(BODIES) + 1)


def test_a_body_larger_than_a_kafka_message_arrives_whole(client):
    seen, rejected = counts(client)
    assert client.post("/v1/points", content="0,0\n20,0\n0,20\n" * 40_000).json()["accepted"] == 120_000
    settle(client, seen + 120_000, rejected)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "empty"),
        (b"[\n[1, 2],\n[3, 4]\n", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"a,b\n1,2\n", "no field 'x'; the fields are: a, b"),
        (b"x;y\n1,234;5\n", "decimal=comma"),
        (b"1,2,3\n", "more than 2 cells"),
        (b"\xff\xfe1\x00", "UTF-8"),
    ],
    ids=range(7),
)
def test_an_unreadable_body_is_refused_with_its_cause(client, body, cause):
    answer = client.post("/v1/points", content=body)
    assert answer.status_code == 422
    assert cause in answer.json()["detail"]


def test_a_body_past_the_limit_is_refused_with_or_without_a_stated_length(client):
    body = b" " * (MAX_BODY_BYTES + 1)
    assert [client.post("/v1/points", content=sent).status_code for sent in (body, iter([body]))] == [
        413,
        413,
    ]


def test_status_and_metrics_agree(client):
    status = client.get("/v1/status").json()
    families = text_string_to_metric_families(client.get("/metrics").text)
    metrics = {sample.name: sample.value for family in families for sample in family.samples}
    assert (status["stale"], status["waiting_for"], status["clusters"]) == (False, [], 3)
    assert metrics["d3cas_points_seen_total"] == status["points_seen"]
    assert (metrics["d3cas_clusters"], metrics["d3cas_api_ready"]) == (3, 1)


def test_the_example_in_openapi_is_a_valid_body(client):
    paths = client.get("/openapi.json").json()["paths"]
    example = paths["/v1/predict"]["post"]["requestBody"]["content"]["application/json"]["example"]
    answer = client.post("/v1/predict", json=example).json()
    assert (len(answer["labels"]), answer["rejected"]) == (1, 0)
    assert client.get("/", follow_redirects=True).status_code == 200
