"""Drives a deployment from outside: through Kafka, and through what the master stores."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Producer, TopicPartition

from d3cas_services import offline_master, online_worker
from d3cas_services.common import kafka
from d3cas_services.common.redis_store import RedisStore
from d3cas_services.common.settings import MasterSettings, WorkerSettings
from d3cas_services.offline_master.checkpoints import Checkpoints
from tests.support import wait_until

CENTRES = np.array([[0.0, 0.0], [10.0, 0.0], [0.0, 10.0]])


def blobs(count, seed=0, centres=CENTRES):
    rng = np.random.default_rng(seed)
    labels = rng.integers(len(centres), size=count)
    return centres[labels] + rng.normal(scale=0.5, size=(count, centres.shape[1])), labels


def records(points, times=None):
    rows = [{"x": x, "y": y} for x, y in points.tolist()]
    if times is not None:
        rows = [row | {"t": float(t)} for row, t in zip(rows, times, strict=True)]
    return [json.dumps(row).encode() for row in rows]


class Service:
    """A worker or a master on a thread, which starts far sooner than a process."""

    def __init__(self, pool, package, settings):
        self._stop = threading.Event()
        self.future = pool.submit(package.run, settings, self._stop)

    def ask_to_stop(self):
        self._stop.set()

    def stop(self):
        self.ask_to_stop()
        self.future.result(30)


class Pipeline:
    def __init__(self, stack, name, **settings):
        self.given = {"kafka": stack.kafka, "redis": stack.redis, "name": name, "interval": 0.2} | settings
        self.settings = MasterSettings.load(**self.given)
        self.store = RedisStore(self.settings)
        self.services = []
        self._pool = ThreadPoolExecutor(16)
        self._producer = Producer({"bootstrap.servers": stack.kafka})

    def worker(self, **settings):
        return self._start(online_worker, WorkerSettings.load(**self.given | settings))

    def master(self, **settings):
        return self._start(offline_master, MasterSettings.load(**self.given | settings))

    def create_topics(self):
        outputs = ("rejected", "clusters", "events", *["assignments"] * self.settings.assignments)
        assert kafka.ensure_topics(self.settings, "points", "micro-clusters", "guide", *outputs) is None

    def send(self, values, partition=None, topic=None, keys=None):
        """Deal messages over the partitions, or send them all to one."""
        for index, value in enumerate(values):
            number = index % self.settings.partitions if partition is None else partition
            key = keys[index] if keys else None
            kafka.send(
                self._producer, topic or self.settings.topic("points"), value, partition=number, key=key
            )
        assert self._producer.flush(30) == 0

    def check_alive(self):
        """Raises what has ended a service, if anything has."""
        for service in self.services:
            if service.future.done():
                service.future.result()

    def settled(self, seen, rejected=0):
        """The snapshot once these many points are in and nothing is left to read."""

        def done():
            self.check_alive()
            status = self.store.status()
            return status.points_seen + status.points_rejected >= seen + rejected and not status.lag

        wait_until(done, 120)
        status, snapshot = self.store.status(), self.store.snapshot()
        assert (status.points_seen, status.points_rejected, snapshot.points_seen) == (seen, rejected, seen)
        return snapshot

    def checkpointed(self):
        """Waits until Kafka holds the model of the last commit."""
        with closing(Checkpoints(self.settings)) as checkpoints:
            wait_until(
                lambda: (last := checkpoints.load().checkpoint) and last.serial == self.store.status().serial
            )

    def read(self, kind):
        """Every committed message of one of our topics."""
        consumer = kafka.make_consumer(self.settings, "reader", {"enable.partition.eof": True})
        consumer.assign([TopicPartition(self.settings.topic(kind), 0, OFFSET_BEGINNING)])
        values = []
        while (message := consumer.poll(30)).error() is None:
            values.append(message.value())
        consumer.close()
        return values

    def pause(self, rounds):
        """For showing that something does not happen."""
        time.sleep(rounds * self.settings.interval)

    def close(self):
        for service in self.services:
            service.ask_to_stop()
        self._pool.shutdown()
        self.store.close()

    def _start(self, package, settings):
        self.services.append(Service(self._pool, package, settings))
        return self.services[-1]
