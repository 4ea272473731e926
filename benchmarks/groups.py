"""Many groups on one worker and one master: how fast points go in, and how soon each change comes out."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import msgspec
import numpy as np
from confluent_kafka import Producer

from d3cas_services.common import kafka
from d3cas_services.common.redis_client import make_redis
from tests.support import wait_until

from .deployed import PATIENCE_SECONDS, addresses, deployed
from .footprint import peak_megabytes

GROUPS = 10_000
_CORNERS = np.array([[0, 0], [12, 0], [0, 12]])  # of each group's clusters
_NEW_CORNER = np.array([12, 12])
_TICK_SECONDS = 0.1
_READ_GROUPS = 20


class Stream:
    """JSON points, of which each group has three clusters of its own."""

    def __init__(self, shares, count):
        self._random = random = np.random.default_rng(0)
        self._origins = random.uniform(-1000, 1000, (len(shares), 2))
        self.groups = random.choice(len(shares), count, p=shares / shares.sum())
        self.messages = self._around(_CORNERS[random.integers(3, size=len(self.groups))], self.groups)

    def new_cluster(self, group, size):
        """Its centre, and its messages."""
        return self._origins[group] + _NEW_CORNER, self._around(_NEW_CORNER, np.full(size, group))

    def _around(self, corners, groups):
        points = (self._origins[groups] + corners + self._random.normal(size=(len(groups), 2))).round(4)
        rows = zip(*points.T.tolist(), groups.tolist(), strict=True)
        return [msgspec.json.encode({"x": x, "y": y, "tenant": _name(group)}) for x, y, group in rows]


def zipf(groups=GROUPS):
    return 1 / np.arange(1, groups + 1)


def ingest(messages=12_000_000):
    """The same backlog, without groups and with them."""
    stream = Stream(zipf(), messages)
    with addresses() as stack:
        rows = [_backlog(stack, stream, messages, given) for given in ({}, {"group_by": "tenant"})]
    return [
        row | {"ratio": row["points/s"] / rows[0]["points/s"], "target": 1 / 3 if row["groups"] > 1 else None}
        for row in rows
    ]


def _backlog(stack, stream, messages, given):
    with _running(stack, given) as (pipeline, master):
        with pipeline.hidden(stream.messages):
            pass
        started = time.monotonic()
        wait_until(lambda: pipeline.store.status().points_seen >= messages, PATIENCE_SECONDS)
        counted = time.monotonic() - started
        wait_until(lambda: _shown(pipeline).sum() >= messages, PATIENCE_SECONDS, interval=0.25)
        return {
            "groups": len(pipeline.store.groups()),
            "points/s": round(messages / counted),
            "s until all are counted": counted,
            "s until all are clustered": time.monotonic() - started,
            "with 3 clusters": _share_right(pipeline) if given else None,
            "master MB": peak_megabytes(master),
            "Redis MB": make_redis(pipeline.settings).memory_usage(pipeline.store.keys[1], 0) >> 20,
        }


def _share_right(pipeline):
    return np.mean([entry.clusters == len(_CORNERS) for entry in pipeline.store.groups()])


def latency(seconds=60, rates=(300, 3_000, 100_000)):
    """Steady streams. The second half of each is measured."""
    cases = [(f"{GROUPS:,}, Zipf", zipf(), rate) for rate in rates]
    quiet = np.ones(100)
    cases += [("100 quiet", quiet, 200), ("100 quiet, 1 busy", np.array([200_000 / 2, *quiet]), 200_200)]
    with addresses() as stack:
        return [
            {"groups": name, "points/s": rate} | _steady(stack, shares, rate, seconds)
            for name, shares, rate in cases
        ]


def _steady(stack, shares, rate, seconds):
    stream = Stream(shares, rate * seconds)
    with (
        _running(stack, {"group_by": "tenant"}) as (pipeline, master),
        pipeline.api() as (_, api),
        ThreadPoolExecutor(2) as threads,
    ):
        watch = _Watch(pipeline, len(shares))
        sending = threads.submit(_send, pipeline, stream, watch, rate, seconds)
        threads.submit(_read, api, watch)
        try:
            while not sending.done() or watch.is_waiting:
                watch.look()
                time.sleep(_TICK_SECONDS)
        finally:
            watch.is_on = False
        sending.result()
        return watch.figures(len(watch.sent) // 2) | {"master MB": peak_megabytes(master)}


def _read(api, watch):
    """As dashboards would, each of which shows one group."""
    while watch.is_on:
        for group in watch.read:
            api.get("/v1/clusters", params={"group": _name(group)})
        time.sleep(1)


def _send(pipeline, stream, watch, rate, seconds):
    """From half time on, a group of any rank gets a new cluster every second."""
    producer = Producer({"bootstrap.servers": pipeline.settings.kafka, "linger.ms": 20})
    size, ticks, started = round(rate * _TICK_SECONDS), round(seconds / _TICK_SECONDS), time.monotonic()
    random, groups = np.random.default_rng(1), len(watch.total)
    chosen = list(random.permutation(np.setdiff1d(_of_all_ranks(groups, seconds // 2), [0, *watch.read])))
    for tick in range(ticks):
        time.sleep(max(0, started + tick * _TICK_SECONDS - time.monotonic()))
        at = tick * size
        messages, counts = (
            stream.messages[at : at + size],
            np.bincount(stream.groups[at : at + size], None, groups),
        )
        if chosen and 2 * tick >= ticks and tick % 10 == 0:
            group = chosen.pop()
            center, planted = stream.new_cluster(group, max(50, watch.total[group] // 50))
            messages, counts[group] = messages + planted, counts[group] + len(planted)
            watch.planted[_name(group)] = center, time.monotonic()
        watch.note(counts)
        for message in messages:
            kafka.send(producer, pipeline.topic, message)
    producer.flush()


class _Watch:
    """When each group's points were sent, and when they were first in what the API reads."""

    def __init__(self, pipeline, groups):
        self._pipeline, self.total = pipeline, np.zeros(groups, np.int64)
        self.sent, self._counted, self._shown = [], [], []  # each a list of times and totals
        self.planted, self._found = {}, []
        self.read, self.is_on = _of_all_ranks(groups - 1, _READ_GROUPS), True

    @property
    def is_waiting(self):
        return not self._shown or self._shown[-1][1].sum() < self.total.sum()

    def note(self, counts):
        self.total = self.total + counts
        self.sent.append((time.monotonic(), self.total))

    def look(self):
        self._pipeline.check_alive()
        store = self._pipeline.store
        if not self._counted or store.status().serial != self._serial:
            self._serial, entries, now = store.status().serial, store.groups(), time.monotonic()
            for log, fact in ((self._counted, "points_seen"), (self._shown, "points_shown")):
                log.append((now, totals := np.zeros_like(self.total)))
                totals[[_number(one.name) for one in entries]] = [getattr(one, fact) for one in entries]
            for name, (center, since) in list(self.planted.items()):
                clusters = brief.clusters if (brief := store.of(name).brief()) else []
                if any(np.linalg.norm(cluster.center - center) < 2 for cluster in clusters):
                    self._found.append(now - since)
                    del self.planted[name]

    def figures(self, first_tick):
        counted, shown = (self._delays(log, first_tick) for log in (self._counted, self._shown))
        read = self._delays(self._shown, first_tick, self.read)
        return {
            "counted, worst s": counted.max(),
            "clustered, median s": np.median(shown),
            "clustered, worst s": shown.max(),
            "if read, worst s": read.max(),
            "new clusters": f"{len(self._found)} of {len(self._found) + len(self.planted)}",
            "found, median s": np.median(self._found),
            "found, worst s": max(self._found),
        }

    def _delays(self, log, first_tick, groups=slice(None)):
        """One for each group and tick in which it got points, so that a busy group counts little more."""
        (sent_at, sent), (seen_at, seen) = (map(np.array, zip(*one, strict=True)) for one in (self.sent, log))
        delays = []
        for own_sent, own_seen in zip(sent.T[groups], seen.T[groups], strict=True):
            ticks = first_tick + np.flatnonzero(np.diff(own_sent[first_tick - 1 :]))
            delays.append(seen_at[np.searchsorted(own_seen, own_sent[ticks])] - sent_at[ticks])
        return np.concatenate(delays)


@contextmanager
def _running(stack, given):
    with deployed(stack, fields="x,y", **given) as pipeline:
        master, worker = pipeline.start("master"), pipeline.start("worker")
        wait_until(lambda: "reading 12 partitions" in worker.log(), PATIENCE_SECONDS)
        wait_until(lambda: pipeline.store.status().serial, PATIENCE_SECONDS)
        yield pipeline, master


def _shown(pipeline):
    pipeline.check_alive()
    return np.array([entry.points_shown for entry in pipeline.store.groups()])


def _of_all_ranks(groups, count):
    return np.unique(np.geomspace(1, groups, count).astype(int) - 1)


def _name(group):
    return f"tenant-{group}"


def _number(name):
    return int(name.removeprefix("tenant-"))
