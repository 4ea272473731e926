"""Members, events and noise over HTTP, from `d3cas up` and from the three services."""

import csv

import pytest

from tests.gateway.serving import MODEL, blobs, clusters_after, start_server

ENV = MODEL | {"D3CAS_ID": "name", "D3CAS_KEEP": "note", "D3CAS_HALF_LIFE": "never"}
NOTE = '<b>"é", =1+1\n007'


@pytest.mark.parametrize("server", ["up", "api"])
def test_members_events_and_noise_are_served_and_survive_a_restart(deployment, tmp_path, server):
    if server == "api":
        deployment.start("worker", env=ENV)
        deployment.start("master", env=ENV)
    process, client = start_server(deployment, server, env=ENV)
    assert client.get("/v1/events").json() == {"events": []}
    rows = [{"name": f"r{n}", "note": NOTE, "x": x, "y": y} for n, (x, y) in enumerate(blobs(40))]
    client.post("/v1/points", json=[[1], *rows[:40], [90, 90], [90, 90], [-70, 0]])
    for file, part in (("posted.csv", rows[40:80]), ("produced.csv", rows[80:])):
        with (tmp_path / file).open("w", encoding="utf-8", newline="") as output:
            csv.writer(output).writerows([part[0], *(row.values() for row in part)])
    client.post("/v1/points", content=(tmp_path / "posted.csv").read_bytes())
    to = ["--api", client.base_url] if server == "up" else []
    assert deployment.start("produce", "produced.csv", *to, env=ENV).wait() == 0
    clusters = clusters_after(client, 123)["clusters"]
    process.kill()
    _, client = start_server(deployment, server, env=ENV)

    assert {trait["field"] for cluster in clusters for trait in cluster["traits"]} == {"x", "y"}
    ids = client.post("/v1/predict", json=[[0, 0], [20, 0], [0, 20]]).json()["labels"]
    for number, id_ in enumerate(ids):
        members = client.get(f"/v1/clusters/{id_}/members").json()
        expected = {row["name"]: [row["x"], row["y"]] for row in rows[40 * number :][:40]}
        for kind in ("recent", "typical"):
            assert {one["id"]: one["point"] for one in members[kind]} == expected
            assert all(one["fields"] == {"note": NOTE} for one in members[kind])
    assert client.get("/v1/clusters/99/members").status_code == 404

    events = client.get("/v1/events").json()["events"]
    assert sorted((event["kind"], *event["ids"]) for event in events) == [("birth", n) for n in sorted(ids)]
    assert client.get("/v1/events?after=0&limit=1").json()["events"] == events[1:2]
    assert client.get("/v1/events?limit=1").json()["events"] == events[2:]
    assert client.get("/v1/events?limit=0").status_code == 422

    noise = client.get("/v1/noise").json()
    assert noise["weight"] == 3
    assert [(place["center"], place["weight"]) for place in noise["places"]] == [([90, 90], 2), ([-70, 0], 1)]
