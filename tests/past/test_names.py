"""Names and the past outlive restarts, merges and a master's failover."""

import numpy as np
import pytest

from d3cas_services.api import service as api
from d3cas_services.client import RequestError
from d3cas_services.common.settings import ApiSettings
from tests.past.serving import EARLY, HOUR, LATE, START, TIMED, connected, places, regime, serving
from tests.pipeline.harness import Pipeline
from tests.support import free_port, wait_until

NAME = "<b>Café</b>, =1+1 ☕"


def names(answer):
    return {cluster.id: cluster.name for cluster in answer.clusters if cluster.name}


def test_a_name_survives_a_restart_and_a_merge(tmp_path):
    settings = {"fields": "x,y", "half_life": "never", "eps": 1, "min_weight": 10}
    with serving(tmp_path, **settings) as served:
        heavy, light = served.feed(regime(EARLY[[0, 0, 1]], START, 900)[:, :2]).clusters
        assert served.client.rename(light.id, f" {NAME} ")
        assert names(served.client.clusters()) == {light.id: NAME}
    with serving(tmp_path, **settings) as served:
        client = served.client
        for question in ({}, {"k": 2}, {"eps": 2}, {"window": "1h"}):
            assert names(client.clusters(**question)) == {light.id: NAME}
        assert {row.name for row in client.weights() if row.cluster == light.id} == {NAME}
        bridge = np.column_stack([np.linspace(0, 10, 200), np.zeros(200)])
        assert names(served.feed(bridge)) == {heavy.id: NAME}
        assert client.history(light.id).lineage[-1].ids == [heavy.id, light.id]
        assert client.rename(heavy.id, None)
        assert names(client.clusters()) == {}
        with pytest.raises(RequestError, match="404"):
            client.rename(light.id, "gone")


def test_a_bad_name_or_a_read_token_changes_nothing(tmp_path):
    origin = "https://app.example.com"
    with serving(tmp_path, **TIMED, api_token="w", read_token="r", allowed_origins=origin) as served:
        served.feed(regime(EARLY, START, 600))

        def put(body, token="w"):
            headers = {"authorization": f"Bearer {token}"}
            return served.http.put("/v1/clusters/0/name", content=body, headers=headers).status_code

        bad = ["", "{}", '{"name": 1}', r'{"name": "a\nb"}', r'{"name": "\ud800"}', b'{"name": "\xff"}']
        assert [put(body) for body in bad] == [422] * len(bad)
        assert [put(f'{{"name": "{"é" * length}"}}') for length in (100, 101, 5000)] == [200, 422, 413]
        assert [put('{"name": "x"}', token) for token in ("r", "wrong")] == [403, 401]
        assert names(served.client.clusters()) == {0: "é" * 100}
        asked = {"origin": origin, "access-control-request-method": "PUT"}
        assert served.http.options("/v1/clusters/0/name", headers=asked).status_code == 200


@pytest.fixture
def pipeline(stack, deployment):
    pipeline = Pipeline(stack, deployment.name, **TIMED, partitions=1)
    pipeline.create_topics()
    yield pipeline
    pipeline.close()


def test_the_past_and_names_survive_a_failover(pipeline):
    leader, port = pipeline.master(), free_port()
    pipeline.worker()
    given = {name: value for name, value in pipeline.given.items() if name in ApiSettings.model_fields}
    pipeline._start(api, ApiSettings.load(**given, port=port))
    with connected(port) as served:
        client = served.client
        first, second, _ = served.feed(regime(EARLY, START), parts=3).clusters
        assert client.rename(first.id, NAME)
        before = client.clusters(start=START, end=START + 900)

        leader.stop()
        wait_until(lambda: served.http.get("/v1/status").json()["stale"])
        assert not client.rename(second.id, "while no master ran")
        pipeline.master()
        named = {first.id: NAME, second.id: "while no master ran"}
        wait_until(lambda: names(client.clusters()) == named)

        served.feed(regime(LATE, START + HOUR), parts=3)
        after = client.clusters(start=START, end=START + 900)
        assert places(after) == places(before) == sorted(EARLY.tolist())
        assert (after.span, after.points_seen) == (before.span, 3000)
        assert names(after)[first.id] == NAME
        assert places(client.clusters(window="15m")) == sorted(LATE.tolist())
        assert places(client.clusters(at=START + 1800)) == places(before)
        assert client.history(first.id).points[0].time <= START + 600
