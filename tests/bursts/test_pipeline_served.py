"""Bursts of keys as users meet them: from `d3cas up`, and through Kafka."""

import pytest

from benchmarks import key_bursts
from benchmarks.deployed import deployed
from tests.gateway.serving import start_server, without_broker
from tests.support import wait_until

START = key_bursts.START


def test_up_counts_keys_alone_and_serves_their_bursts_and_forecasts(tmp_path):
    keys = [["tea"] * 50 + ["a&b"] * 90 * (minute >= 12) for minute in range(15)]
    rows = [f"{key},{START + 60 * minute + 30}" for minute, own in enumerate(keys) for key in own]
    with without_broker(tmp_path) as deployment:
        _, client = start_server(deployment, "up", "--count-by", "q", "--time", "t", env={})
        assert client.get("/v1/bursts").json()["bursts"] == []
        assert client.post("/v1/points", content="\n".join(["q,t", *rows])).json()["accepted"] == len(rows)

        (burst,) = wait_until(lambda: client.get("/v1/bursts").json()["bursts"])
        assert (burst["key"], burst["cluster"], burst["start"], burst["end"]) == (
            "a&b",
            None,
            START + 720,
            None,
        )
        answer = client.get("/v1/forecast?key=tea&steps=2").json()
        assert answer["recent"][-1] == {"time": START + 13 * 60, "count": 50}
        assert answer["forecast"] == [
            {"time": START + 60 * at, "count": pytest.approx(50)} for at in (14, 15)
        ]
        for query, status in {"key=x": 404, "cluster=0": 404, "": 422, "key=tea&steps=0": 422}.items():
            assert client.get(f"/v1/forecast?{query}").status_code == status
        assert "--count-by" in client.get("/v1/clusters").json()["notes"][0]
        assert client.post("/v1/predict", json=[{"q": "tea"}]).json()["labels"] == [-1]


def test_keys_that_take_off_are_told_once_and_soon_though_the_master_is_killed(stack, monkeypatch):
    monkeypatch.setattr(key_bursts, "PARTS", 2)
    monkeypatch.setattr(key_bursts, "BUCKETS", 15)
    monkeypatch.setattr(key_bursts, "TAKE_OFFS", {"new": (10, 200), "q50": (12, 200)})
    with deployed(stack, count_by="q", time="t", interval="100ms", partitions=2) as live:
        rows = key_bursts.measure(live, 100_000, 4000, kills=1)

    for row in rows:
        assert row["buckets until reported"] <= 2
        assert (row["events"], row["events of other keys"], row["masters killed"]) == (1, 0, 1)
