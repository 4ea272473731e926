"""A grouped stream through real Kafka and Redis."""

import json
from itertools import count

import httpx
import numpy as np

from d3cas_services.client import Client
from tests.follow.topics import Topic, following
from tests.gateway.serving import start_server
from tests.groups.test_http import centres, get, records
from tests.pipeline.conftest import make_pipeline  # noqa: F401 (a fixture)
from tests.support import free_port, wait_until

PLACES = {"oslo": [(0, 0), (20, 0)], "lima": [(0, 50)], "pune": [(20, 0)]}


def test_each_output_of_the_services_has_its_group_and_no_metric_has(make_pipeline, deployment):  # noqa: F811
    model = {"fields": "x,y", "group_by": "city", "half_life": "never", "eps": 1, "min_weight": 20}
    pipeline = make_pipeline(**model, max_groups=3, partitions=2, assignments=True, alert_rate=0.0001)
    ports = free_port(), free_port()
    pipeline.master(metrics_port=ports[0]), pipeline.worker(metrics_port=ports[1])
    _, http = start_server(deployment, "api", "--fields", "x,y", "--group-by", "city", env={})

    def send(rows, key=None):
        pipeline.send([json.dumps(row).encode() for row in rows], keys=[key] * len(rows))

    def read(kind):
        return list(map(json.loads, pipeline.read(kind)))

    def shown():
        rows = get(http, "groups")["groups"]
        return {row["group"]: row["points_seen"] - row["points_waiting"] for row in rows}

    send(records("oslo", PLACES["oslo"], 500))
    assert http.post("/v1/points", json=records("lima", PLACES["lima"])).json()["accepted"] == 100
    with Client(kafka=pipeline.settings.kafka, name=deployment.name) as client:
        client.send(np.random.default_rng(0).normal(PLACES["pune"], 0.3, (50, 2)), group="pune")
    wait_until(lambda: shown() == {"oslo": 1000, "lima": 100, "pune": 50})
    assert {city: centres(get(http, "clusters", group=city)) for city in PLACES} == PLACES
    assert {one["group"]: centres(one) for one in read("clusters")} == PLACES
    homes = {one["id"]: one["group"] for one in get(http, "clusters")["clusters"]}
    assert {one["ids"][0]: one["group"] for one in read("events") if one["kind"] == "birth"} == homes

    # A fourth group is refused by the API, and by way of Kafka, while the others go on.
    receipt = http.post(
        "/v1/points", json=records("rome", [(0, 0)], 1) + records("lima", [(0, 50)], 1)
    ).json()
    assert (receipt["accepted"], "--max-groups" in receipt["reasons"][0]["reason"]) == (1, True)
    send(records("rome", [(0, 0)], 5) + records("pune", PLACES["pune"], 1))
    wait_until(lambda: get(http, "status")["points_rejected"] == 6)
    wait_until(lambda: shown() == {"oslo": 1000, "lima": 101, "pune": 51})
    rejected = read("rejected")
    assert all("--max-groups" in one["reason"] for one in rejected)
    assert sum(one["points"] for one in rejected if one["group"] == "rome") == 5

    # What is usual in one group is odd in another. It is sent until the worker has their snapshots.
    def is_judged():
        key = f"probe {next(probes)}"
        send([{"x": 0, "y": 50, "city": city} for city in ("oslo", "lima")], key)
        wait_until(lambda: sum(one["key"] == key for one in read("assignments")) == 2)
        verdicts = {one["group"]: one["cluster"] for one in read("assignments") if one["key"] == key}
        return {city: homes.get(cluster) for city, cluster in verdicts.items()} == {
            "oslo": None,
            "lima": "lima",
        }

    def odd_probes():
        told = get(http, "events", kind="anomaly")["events"]
        return {one["group"] for one in told if one["anomaly"]["id"]}

    probes = count()
    wait_until(is_judged)
    assert wait_until(odd_probes) == {"oslo"}
    assignments = read("assignments")
    assert len(assignments) == sum(row["points_seen"] for row in get(http, "groups")["groups"])
    assert all(homes[one["cluster"]] == one["group"] for one in assignments if one["cluster"] >= 0)

    for port in (*ports, http.base_url.port):
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text
        assert "d3cas_" in metrics
        assert not [city for city in (*PLACES, "rome") if city in metrics]


def test_up_follows_a_topic_with_groups_across_a_restart(stack, tmp_path):
    topic = Topic(stack.kafka).create()
    topic.send([row for city, places in PLACES.items() for row in records(city, places)])
    for runs in (1, 2):
        with following(topic, tmp_path, group_by="city", max_groups=3, half_life="never") as store:
            wait_until(lambda store=store: len(store.groups()) == 3)
            topic.send(records("rome", [(0, 0)], 1) + records("lima", [(0, 50)], 1))
            expected = {"oslo": 200, "lima": 100 + runs, "pune": 100}
            wait_until(lambda: {one.name: one.points_shown for one in store.groups()} == expected)  # noqa: B023
            wait_until(lambda: store.status().points_rejected == runs)  # noqa: B023
            assert [len(store.of(city).snapshot().clusters) for city in PLACES] == [2, 1, 1]
