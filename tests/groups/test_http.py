import json

import numpy as np
import pytest

from d3cas_services.client import RequestError
from d3cas_services.offline_master.turns.groups import Groups
from tests.past.serving import START, serving
from tests.support import wait_until

ODD = ["a/b?c&d=e#f", "100% +1", '"it\'s"', "nul\0", "two\n\ndata: lines\r", "🙂" * 200, " spaced ", "x@y"]
PLACES = {"north": [(0, 0), (20, 0)], "south": [(0, 50)]}
MODEL = {"fields": "x,y", "group_by": "city", "eps": 1, "min_weight": 20}


def records(group, centres, count=100, **more):
    points = np.random.default_rng(0).normal(np.repeat(centres, count, axis=0), 0.3)
    return [{"x": x, "y": y, "city": group} | more for x, y in points.tolist()]


def post(http, rows, **params):
    receipt = http.post("/v1/points", json=rows, params=params).raise_for_status().json()
    wait_until(lambda: http.get("/v1/status").json()["points_waiting"] == 0, interval=0.02)
    return receipt


def get(http, path, **params):
    return http.get(f"/v1/{path}", params=params).raise_for_status().json()


def centres(answer):
    return sorted(tuple(np.round(cluster["center"])) for cluster in answer["clusters"])


def messages_in(answer):
    return (json.loads(line[5:]) for line in answer.iter_lines() if line.startswith("data:"))


@pytest.fixture
def http(tmp_path):
    with serving(tmp_path, **MODEL) as served:
        post(served.http, records("north", PLACES["north"]) + records("south", PLACES["south"], 150))
        yield served.http


def test_groups_are_listed_busiest_first_and_can_be_searched_and_paged(http):
    def names(**params):
        return [row["group"] for row in get(http, "groups", **params)["groups"]]

    post(http, records("th", [(0, 0)], 1))
    answer = get(http, "groups", q="SOU")
    assert (answer["group_by"], answer["count"], answer["matches"]) == ("city", 3, 1)
    south = answer["groups"][0]
    assert (south["points_seen"], south["points_waiting"], south["clusters"]) == (150, 0, 1)
    assert names() == ["north", "south", "th"]
    assert (names(offset=1, limit=1), names(limit=0), names(q="th")[0]) == (["south"], [], "th")


def test_clusters_are_those_of_one_group_or_of_all_heaviest_first(http):
    for group, places in PLACES.items():
        answer = get(http, "clusters", group=group)
        assert (centres(answer), {one["group"] for one in answer["clusters"]}) == (places, {group})
    every = get(http, "clusters")
    assert [one["group"] for one in every["clusters"]] == ["south", "north", "north"]
    assert (every["points_seen"], every["parameters"]) == (350, None)
    assert get(http, "clusters", group="")["points_seen"] == 350


def test_a_cluster_is_found_and_named_by_its_id_alone(http):
    (cluster,) = get(http, "clusters", group="south")["clusters"]
    path = f"clusters/{cluster['id']}"
    assert http.put(f"/v1/{path}/name", json={"name": "harbour"}).json()["served"]
    assert (get(http, path)["name"], get(http, path)["group"]) == ("harbour", "south")
    assert get(http, f"{path}/members")["recent"][0]["point"][1] > 40
    assert get(http, f"{path}/history")["lineage"][0]["group"] == "south"
    assert http.get(f"/v1/{path}", params={"group": "north"}).status_code == 404
    assert http.get("/v1/clusters/99").json()["detail"] == "no group has a cluster 99"


def test_each_route_answers_for_the_group_that_is_named(http):
    for group, places in PLACES.items():
        assert centres(get(http, "clusters", group=group, window="1h")) == places
        assert centres(get(http, "clusters", group=group, k=len(places))) == places
        assert centres(get(http, "plot", group=group)) == places
        assert {round(row["center_y"], -1) for row in get(http, "micro-clusters", group=group)} == {
            places[0][1]
        }
        assert len({row["cluster"] for row in get(http, "history", group=group)}) == len(places) + 1
        assert [event["group"] for event in get(http, "events", group=group)["events"]] == [group] * len(
            places
        )
        assert get(http, "status", group=group)["clusters"] == len(places)
    status = get(http, "status")
    assert (status["groups"], status["clusters"], status["points_seen"]) == (2, 3, 350)
    assert status["micro_clusters"] == sum(len(get(http, "micro-clusters", group=group)) for group in PLACES)
    assert len(get(http, "events")["events"]) == 3


def test_a_missing_unknown_or_repeated_group_is_refused_with_the_cause(http):
    for path in (
        "noise",
        "micro-clusters",
        "plot",
        "plot/times",
        "history",
        "clusters?k=2",
        "forecast?key=a",
    ):
        answer = http.get(f"/v1/{path}")
        assert (answer.status_code, "/v1/groups" in answer.json()["detail"]) == (400, True), path
    for path in ("clusters", "noise", "events", "live", "status", "bursts", "plot", "groups", "clusters/0"):
        answer = http.get(f"/v1/{path}?group=west")
        assert (answer.status_code, "no group 'west'" in answer.json()["detail"]) == (404, True), path
        assert http.get(f"/v1/{path}?group=north&group=south").status_code == 422, path


def test_every_route_refuses_a_mistyped_parameter_and_names_its_own(http):
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        for method, route in methods.items() if path.startswith("/v1/") else ():
            answer = http.request(method, path.format(id=0), params={"grup": "north"})
            listed = answer.json()["detail"].removeprefix(
                "grup: there is no such parameter; this route takes "
            )
            own = {one["name"] for one in route["parameters"] if one["in"] == "query"}
            assert (answer.status_code, set(listed.split(", "))) == (422, own), path
    assert http.get("/v1/events?kind=birth&kind=death").status_code == 200
    assert http.get("/healthz?from=probe").status_code == 200


def test_the_schema_tells_of_the_group_on_every_route(http):
    paths = http.get("/openapi.json").json()["paths"]
    for path, methods in paths.items():
        for route in methods.values():
            names = [one["name"] for one in route.get("parameters", [])]
            assert names.count("group") == path.startswith("/v1/"), path
    assert "/v1/groups" in paths


def test_an_ungrouped_stream_has_null_for_a_group_and_refuses_a_name(tmp_path):
    with serving(tmp_path, **MODEL | {"group_by": None}) as (_, http):
        post(http, records("north", [(0, 0)]), group="")
        listed = get(http, "groups")
        assert (listed["group_by"], listed["count"], listed["groups"]) == (None, 0, [])
        assert get(http, "clusters", group="")["clusters"][0]["group"] is None
        assert get(http, "events", group="")["events"][0]["group"] is None
        for path in ("clusters", "noise", "events", "live", "status", "bursts", "plot", "clusters/0"):
            assert http.get(f"/v1/{path}?group=north").status_code == 400, path
        for path in ("points", "predict"):
            assert http.post(f"/v1/{path}?group=north", json=[[0, 0]]).status_code == 400


def test_a_name_stays_text_everywhere(http):
    for place, name in enumerate(ODD):
        assert post(http, [[place, 0]] * 30, group=name)["accepted"] == 30
    post(http, [row for place, name in enumerate(ODD) for row in records(name, [(place, 0)], 1)])
    assert {
        row["group"]: row["points_seen"] for row in get(http, "groups", offset=2)["groups"]
    } == dict.fromkeys(ODD, 31)
    for place, name in enumerate(ODD):
        for _ in ("loaded", "held"):
            (cluster,) = get(http, "clusters", group=name)["clusters"]
            assert (cluster["group"], round(cluster["center"][0])) == (name, place)
        with http.stream("GET", "/v1/live", params={"group": name, "after": -1}) as answer:
            messages = messages_in(answer)
            assert [next(messages)["group"] for _ in ("birth", "status")] == [name, name]
    metrics = http.get("/metrics").text
    assert ("d3cas_groups 10.0" in metrics, "north" in metrics) == (True, False)
    assert http.post("/v1/points", json=[[0, 0]], params={"group": "x" * 201}).status_code == 422


def test_a_rows_own_group_goes_before_that_of_the_request(http):
    rows = [{"x": 0, "y": 0, "city": "south"}, {"x": 0, "y": 0}, [0, 0], {"x": 0, "y": 0, "city": [1]}]
    assert post(http, rows)["accepted"] == 1
    assert [one["index"] for one in post(http, rows, group="west")["reasons"]] == [3]
    for body in ("1,2\n3,4", 'x,y,city\n1,2,\n3,4,"a,b"'):
        assert http.post("/v1/points?group=west", content=body).json()["accepted"] == 2
    counts = {row["group"]: row["points_seen"] for row in get(http, "groups")["groups"]}
    assert counts == {"north": 200, "south": 152, "west": 5, "a,b": 1}


def test_each_row_is_predicted_by_its_own_group(http):
    south = get(http, "clusters", group="south")["clusters"][0]["id"]
    rows = [{"x": 0, "y": 50, "city": city} for city in ("north", "south", "west", None, "south")]
    answer = http.post("/v1/predict", json=rows).json()
    assert answer["labels"] == [-1, south, None, None, south]
    assert ["no group 'west'" in one["reason"] for one in answer["reasons"]] == [True, False]
    assert http.post("/v1/predict?group=south", json=rows).json()["labels"] == [-1, south, None, south, south]
    assert http.post("/v1/predict?group=west", json=rows).status_code == 404


def test_the_client_sends_to_a_group_and_reads_it(tmp_path):
    with serving(tmp_path, **MODEL) as (client, _):
        client.send(records("north", PLACES["north"]))
        client.send([[0, 50]] * 30, group=(odd := ODD[0]))
        wait_until(lambda: len(client.clusters().clusters) == 3)
        assert [(one.group, one.points_seen) for one in client.groups()] == [("north", 200), (odd, 30)]
        assert client.groups("A/B") == client.groups(offset=1) != client.groups(limit=1)
        assert [one.group for one in client.clusters().clusters] == ["north", "north", odd]
        (cluster,) = client.clusters(group=odd).clusters
        assert [client.predict([[0, 50]], group=one).labels[0] for one in (odd, "north")] == [cluster.id, -1]
        assert [(one.group, one.ids) for one in client.events(group=odd)] == [(odd, [cluster.id])]
        assert client.rename(cluster.id, "harbour", group=odd)
        assert {one.name for one in client.weights(group=odd)} == {"harbour", None}
        with pytest.raises(RequestError, match="nothing is kept"):
            client.history(cluster.id, group="north")


def test_a_groups_tag_holds_while_others_change(tmp_path):
    with serving(tmp_path, **MODEL, half_life="1000d") as (_, http):
        post(http, records("north", [(0, 0)]) + records("south", [(0, 0)]))
        paths = ["/v1/clusters?group=north", "/v1/clusters?group=south", "/v1/clusters", "/v1/groups"]
        tags = {path: {"if-none-match": http.get(path).headers["etag"]} for path in paths}
        assert [http.get(path, headers=tag).status_code for path, tag in tags.items()] == [304] * 4
        post(http, records("south", [(0, 0)]))
        assert [http.get(path, headers=tag).status_code for path, tag in tags.items()] == [304, 200, 200, 200]


def test_the_master_hears_once_of_a_group_that_is_read_while_its_points_wait(http, monkeypatch):
    heard = []
    monkeypatch.setattr(Groups, "cluster", lambda *_: [])
    monkeypatch.setattr(Groups, "hurry", lambda _, name: heard.append(name))
    http.post("/v1/points", json=records("south", [(0, 50)]) + records("east", [(0, 0)])).raise_for_status()
    for name in ("north", "south", "south", "east"):
        get(http, "clusters", group=name)
    wait_until(lambda: "east" in heard, interval=0.02)
    assert sorted(heard) == ["east", "south"]


def test_new_groups_past_the_limit_are_rejected_with_a_reason(tmp_path):
    with serving(tmp_path, **MODEL, max_groups=2) as (_, http):
        assert get(http, "clusters")["notes"] == ["No points have arrived yet."]
        receipt = post(http, [{"x": 0, "y": 0, "city": city} for city in "abca"])
        assert (receipt["accepted"], [one["index"] for one in receipt["reasons"]]) == (3, [2])
        assert "--max-groups" in receipt["reasons"][0]["reason"]


def test_a_dropped_group_ends_its_stream_and_leaves_its_events_in_the_feed(tmp_path):
    with serving(tmp_path, **MODEL, time="t", half_life="1m") as (_, http):
        post(http, records("brief", [(0, 0)], t=START) + records("long", [(0, 0)], t=START))
        with http.stream("GET", "/v1/live?group=brief") as answer:
            for minutes in range(2, 30, 2):
                post(http, records("long", [(0, 0)], t=START + 60 * minutes))
            messages = list(messages_in(answer))
        assert [one["kind"] for one in messages if "kind" in one] == ["death"]
        assert (messages[0]["dropped"], messages[-1]["dropped"]) == (False, True)
        assert [one["kind"] for one in get(http, "events", group="brief")["events"]] == ["birth", "death"]
        assert [one["group"] for one in get(http, "clusters")["clusters"]] == ["long"]
        assert http.get("/v1/clusters?group=brief").status_code == 404


def test_each_group_of_texts_is_searched_alone(tmp_path):
    with serving(tmp_path, text="body", group_by="desk") as (client, http):
        for desk in ("print", "mail"):
            post(http, [f"the {desk} server is down {n}" for n in range(5)] + ["lunch at noon"], group=desk)
        for desk in ("print", "mail", "print"):
            found = get(http, "search", q="server", group=desk)
            assert (found["documents"], {hit["text"].split()[1] for hit in found["hits"]}) == (6, {desk})
        assert http.get("/v1/search?q=server").status_code == 400
        (campaign,) = client.duplicates(group="mail")
        assert {one.text for one in campaign.examples} <= {
            one.text for one in client.search("mail", group="mail")
        }


def test_bursts_are_listed_for_one_group_or_for_all(tmp_path):
    settings = {"count_by": "kind", "group_by": "city", "time": "t", "bucket": "1m"}
    with serving(tmp_path, **settings) as (client, http):
        for minute in range(45):
            counts = {"north": 300 if minute == 40 else 10, "south": 10}
            rows = [
                {"kind": "fire", "city": city, "t": START + 60 * minute}
                for city in counts
                for _ in range(counts[city])
            ]
            post(http, rows)
        wait_until(lambda: get(http, "bursts")["bursts"])
        assert [(one["group"], one["key"]) for one in get(http, "bursts")["bursts"]] == [("north", "fire")]
        assert [len(get(http, "bursts", group=city)["bursts"]) for city in counts] == [1, 0]
        assert max(one["count"] for one in get(http, "forecast", key="fire", group="south")["recent"]) == 10
        assert [[one.group for one in client.bursts(group=city)] for city in counts] == [["north"], []]
        assert max(one.count for one in client.forecast("fire", group="north").recent) == 300
