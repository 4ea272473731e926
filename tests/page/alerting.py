"""A stream with one burst of a key and one anomaly, for the tests of all that shows them."""

import numpy as np

from tests.support import wait_until

START, BUCKET = 1_700_000_040, 60
QUIET_BUCKETS, BUCKETS = 100, 106
COUNTING = {"count_by": "query", "time": "t"}
ALERTING = COUNTING | {"fields": "x,y", "id": "order", "alert_rate": 0.001, "half_life": "never"}
ALERTING |= {"eps": 1, "min_weight": 20}


def records(bucket, key):
    random = np.random.default_rng(bucket)
    queries = ["weather"] * 20 + [key] * (200 if bucket in range(QUIET_BUCKETS, QUIET_BUCKETS + 2) else 5)
    points = random.normal(0, 0.4, (len(queries), 2)).tolist()
    if bucket == BUCKETS - 2:
        points[0] = [0, 90]
    when = START + BUCKET * bucket + 1
    return [
        {"x": x, "y": y, "query": query, "t": when, "order": key if y == 90 else bucket}
        for (x, y), query in zip(points, queries, strict=True)
    ]


def send_alerting_stream(api, key, group=""):
    """`key` takes off, and is also the id of the odd record."""
    for buckets in (range(50), range(50, QUIET_BUCKETS), range(QUIET_BUCKETS, BUCKETS)):
        rows = [record for bucket in buckets for record in records(bucket, key)]
        assert api.post("/v1/points", params={"group": group}, json=rows).json()["accepted"] == len(rows)
        total = api.get("/v1/status").json()["points_seen"]
        wait_until(
            lambda total=total: (
                api.get("/v1/clusters").json()["points_seen"] >= total or counts_only(api, group)
            )
        )
    wait_until(lambda: key in [one["burst"]["key"] for one in events_of(api, "burst")])


def counts_only(api, group):
    return api.get("/v1/plot", params={"group": group}).json()["only_counts"]


def events_of(api, kind):
    return api.get("/v1/events", params={"kind": kind}).json()["events"]
