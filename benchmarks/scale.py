"""Recorded flushes of 8, 64 and 256 workers, replayed through Kafka into one master."""

import time
from collections import deque
from contextlib import closing
from dataclasses import replace

import numpy as np
from confluent_kafka.admin import AdminClient

from d3cas import D3CAS
from d3cas.summariser import Summariser
from d3cas_services.common import kafka, wire
from d3cas_services.common.decoding import Batch
from d3cas_services.common.summarising.bundler import sampled
from d3cas_services.common.wire.bundle import Bundle
from d3cas_services.online_worker.directions import DirectionsReader
from tests.support import wait_until

from .deployed import PATIENCE_SECONDS, SCORED_POINTS, addresses, ari, cpu_seconds, deployed
from .generated import blobs

POINTS_A_FLUSH = {2: 200_000, 128: 20_000}  # enough to fill a worker's bag, which is all the master sees
BACKLOG_FLUSHES = {2: 1500, 128: 400}
RECORDINGS, CLUSTERS, NOISE = 32, 20, 0.05


def run(seconds=6, fleets=(8, 64, 256)):
    """Each fleet is watched for `seconds`, once the master has heard from all of it."""
    with addresses() as stack:
        return [row for dimensions in POINTS_A_FLUSH for row in _scale(stack, dimensions, seconds, fleets)]


def _scale(stack, dimensions, seconds, fleets):
    with deployed(stack, dimensions=dimensions) as pipeline:
        points, labels = blobs(
            np.random.default_rng(1),
            SCORED_POINTS + RECORDINGS * POINTS_A_FLUSH[dimensions],
            dimensions,
            CLUSTERS,
            NOISE,
        )
        alone = ari(D3CAS().partial_fit(points[SCORED_POINTS:]).snapshot_, points, labels)
        with closing(Replay(pipeline, record(pipeline.settings, points[SCORED_POINTS:]))) as replay:
            for workers in (None, *fleets):
                figures = replay.live(workers, seconds) if workers else replay.backlog()
                snapshot = pipeline.wait_for_picture(replay.points)
                assert snapshot.points_seen == replay.points
                scores = {"ARI": ari(snapshot, points, labels), "ARI in one process": alone}
                yield {"dimensions": dimensions, "workers": workers or "a backlog"} | figures | scores


class Replay:
    """Stands in for a fleet of workers, which obeys the master's directions."""

    def __init__(self, pipeline, flushes):
        self._pipeline, self._flushes, self._settings = pipeline, flushes, pipeline.settings
        self._meaning, self._topic = wire.Meaning.of(self._settings), self._settings.topic("micro-clusters")
        wait_until(lambda: not kafka.ensure_topics(self._settings, "micro-clusters", "guide"))
        self._producer = kafka.make_producer(self._settings, {"queue.buffering.max.kbytes": 64_000})
        self._directions = DirectionsReader(self._settings, self._meaning)
        wait_until(lambda: not self._directions.catch_up())
        self._period = self._settings.interval / 2
        self._size = POINTS_A_FLUSH[self._settings.dimensions]
        self._sent = self._bytes = 0
        self._unseen = deque()  # the count of points after each flush, and when it was sent

    @property
    def points(self):
        return self._sent * self._size

    def backlog(self):
        """Start the master on a filled topic: its rate there is the most that it can take."""
        for _ in range(BACKLOG_FLUSHES[self._settings.dimensions]):
            self._send(worker=0)
        self._producer.flush()
        self._master = self._pipeline.start("master")
        first = wait_until(self._seen, PATIENCE_SECONDS, interval=0.01)
        figures = self._stopwatch()
        wait_until(lambda: self._seen() == self.points, PATIENCE_SECONDS, interval=0.01)
        self._unseen.clear()
        return figures((self.points - first) / self._size) | {"flush every, s": None, "worst wait, s": None}

    def live(self, workers, seconds):
        joined = self._sent + workers
        while self._sent < joined:
            self._play(workers, seconds / 2)
        self._drain()
        before, figures = self._sent, self._stopwatch()
        waits = self._play(workers, seconds)
        rates = figures(self._sent - before)
        return rates | {"flush every, s": self._period, "worst wait, s": max(waits + self._drain())}

    def close(self):
        self._directions.close()
        admin = AdminClient(kafka.client_config(self._settings))
        admin.delete_topics([self._topic])[self._topic].result()

    def _play(self, workers, seconds):
        """Workers take turns. Gives the seconds from each flush to the commit that counts it."""
        due, end, waits = time.monotonic(), time.monotonic() + seconds, []
        while (now := time.monotonic()) < end:
            if directions := self._directions.poll():
                self._period = max(self._settings.interval / 2, directions.flush_seconds)
            if now >= due:
                self._send(worker=self._sent % workers)
                due = max(due, now - 0.1) + self._period / workers
            waits += self._waits()
            time.sleep(min(0.01, max(0, due - time.monotonic())))
        return waits

    def _send(self, worker):
        for message in messages(self._meaning, worker, self._flushes[self._sent % RECORDINGS], time.time()):
            kafka.send(self._producer, self._topic, message, partition=kafka.ORDERED_PARTITION)
            self._bytes += len(message)
        self._producer.poll(0)
        self._sent += 1
        self._unseen.append((self.points, time.monotonic()))

    def _seen(self):
        self._pipeline.check_alive()
        return self._pipeline.store.status().points_seen

    def _waits(self):
        seen, waits = self._seen(), []
        while self._unseen and self._unseen[0][0] <= seen:
            waits.append(time.monotonic() - self._unseen.popleft()[1])
        return waits

    def _drain(self):
        waits = []
        while self._unseen:
            waits += self._waits()
            time.sleep(0.01)
        return waits

    def _stopwatch(self):
        started, cpu = time.monotonic(), cpu_seconds(self._master)

        def figures(flushes):
            seconds, used = time.monotonic() - started, cpu_seconds(self._master) - cpu
            return {
                "flushes/s": round(flushes / seconds),
                "MB/s": round(flushes * self._bytes / self._sent / seconds / 1e6),
                "master's cores": used / seconds,
                "flushes/CPU-s": round(flushes / used),
            }

        return figures


def record(settings, points):
    """Flushes as a worker makes them, each of other points."""
    layout = settings.layout()
    summariser, flushes = Summariser(settings.parameters(), layout.dimensions), []
    for part in np.split(points, RECORDINGS):
        summariser.add(part, 0.0)
        batch = Batch(part, None, np.zeros(len(part), np.int64), [])
        flushes.append((summariser.flush(), sampled(layout, batch, np.zeros(len(part))).records))
    return flushes


def messages(meaning, worker, flush, now):
    """A recorded flush, as this worker would send it now."""
    summary, records = flush
    times = np.full(len(summary.micro_clusters), now)
    rows = replace(summary.micro_clusters, first_seen=times, last_seen=times)
    progress = wire.Progress(wire.Partition("replayed", worker), 1, now, stamps=(now,) * 31)
    reports = wire.reports_of(
        wire.Report(meaning, progress=(progress,), worker=worker + 1),
        Bundle.of(replace(summary, micro_clusters=rows), replace(records, times=np.full(len(records), now))),
        kafka.MAX_MESSAGE_BYTES,
    )
    return list(map(wire.encode, reports))
