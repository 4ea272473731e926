"""How long a point takes from its producer to `GET /v1/clusters`, at half of the pipeline's top rate."""

import time
from http import HTTPStatus
from itertools import cycle, islice

import msgspec
import numpy as np
from confluent_kafka import Producer

from d3cas_services.common import kafka
from tests.support import wait_until

from .deployed import PATIENCE_SECONDS, addresses, ari, deployed
from .generated import blobs

STREAMS = [  # messages, dimensions, points in each, and how many messages the top rate is taken on
    ("JSON", 2, 1, 4_000_000),
    ("raw", 2, 8192, 12_000),
    ("raw", 128, 128, 16_000),
]
_DISTINCT_VALUES = 2_000_000
_POLL_SECONDS = 0.02


def run(seconds=20, streams=STREAMS):
    with addresses() as stack:
        return [_latency(stack, seconds, *stream) for stream in streams]


def _latency(stack, seconds, kind, dimensions, size, backlog):
    points, labels = blobs(np.random.default_rng(0), _DISTINCT_VALUES // dimensions, dimensions, clusters=20)
    values, given = _messages(kind, points, size)
    # One partition keeps the points in order, so `points_seen` tells exactly which of them show.
    with deployed(stack, partitions=1, **given) as pipeline, pipeline.api() as (_, api):
        pipeline.start("master")
        seen = _watch(api)
        pipeline.fill(islice(values, backlog))
        rate = _top_rate(pipeline, backlog) / 2
        wait_until(lambda: seen() == backlog * size, PATIENCE_SECONDS)
        waits = _waits(pipeline, lambda: seen() // size - backlog, values, rate, int(rate * seconds))
        quality = ari(pipeline.store.snapshot(), points, labels)
    figures = dict(zip(("median s", "p99 s", "worst s"), np.percentile(waits, (50, 99, 100)), strict=True))
    stream = {"messages": kind, "dimensions": dimensions, "points/s": int(round(rate * size, -3))}
    return stream | figures | {"ARI": quality}


def _messages(kind, points, size):
    """An endless stream of messages, and the settings that read it."""
    if kind == "JSON":
        records = ({"x": x, "y": y} for x, y in points.round(5).tolist())
        return cycle(list(map(msgspec.json.encode, records))), {"fields": "x,y"}
    rows, starts = points.astype("<f4"), range(0, len(points) - size, size)
    values = [rows[start : start + size].tobytes() for start in starts]
    return cycle(values), {"dimensions": points.shape[1], "raw": "float32"}


def _top_rate(pipeline, backlog):
    """Messages a second on a filled topic, from the worker's first commit to its last full one."""
    pipeline.start("worker")
    commits = {0: 0.0}  # when each offset was first seen committed
    while max(commits) < backlog:
        commits.setdefault(pipeline.committed(), time.monotonic())
        time.sleep(_POLL_SECONDS)
    first, *_, last = [offset for offset in commits if 0 < offset < backlog]
    return (last - first) / (commits[last] - commits[first])


def _waits(pipeline, shown, values, rate, count):
    """Each message's seconds from when it was due to be sent, so that a late producer hides nothing."""
    producer = Producer({"bootstrap.servers": pipeline.settings.kafka})
    started, sent, counts, times = time.monotonic(), 0, [0], [0.0]
    while counts[-1] < count:
        assert times[-1] < PATIENCE_SECONDS
        pipeline.check_alive()
        now = time.monotonic()
        due = min(count, int((now - started) * rate), sent + int(5 * _POLL_SECONDS * rate) + 1)
        for value in islice(values, due - sent):
            kafka.send(producer, pipeline.topic, value)
        sent = due
        producer.poll(0)
        counts.append(shown())
        times.append(time.monotonic() - started)
        time.sleep(max(0, now + _POLL_SECONDS - time.monotonic()))
    numbers = np.arange(1, count + 1)
    return np.array(times)[np.searchsorted(counts, numbers)] - numbers / rate


def _watch(api):
    """A function that gives the API's `points_seen`, and fetches the clusters only when they are new."""
    tag, count = '""', 0

    def seen():
        nonlocal tag, count
        answer = api.get("/v1/clusters", headers={"If-None-Match": tag})
        if answer.status_code != HTTPStatus.NOT_MODIFIED:
            tag, count = answer.raise_for_status().headers["ETag"], answer.json()["points_seen"]
        return count

    return seen
