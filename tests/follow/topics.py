"""A user's own topic, and `d3cas up` following it inside the test's process."""

import json
import threading
import uuid
from contextlib import closing, contextmanager

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

from d3cas_services.cli.following import Follower
from d3cas_services.cli.local_engine import LocalEngine
from d3cas_services.cli.up_settings import FollowSettings
from d3cas_services.common.file_store import FileStore
from tests.support import wait_until


class Topic:
    def __init__(self, kafka, partitions=3, name=None):
        self.name = name or f"test-{uuid.uuid4().hex[:12]}"
        self.kafka, self.partitions = kafka, partitions
        self.admin = AdminClient({"bootstrap.servers": kafka, "log_level": 0})

    def create(self):
        self.admin.create_topics([NewTopic(self.name, self.partitions)])[self.name].result(60)
        wait_until(lambda: self.name in self.admin.list_topics(timeout=30).topics)
        return self

    def send(self, records, partition=None):
        producer = Producer({"bootstrap.servers": self.kafka, "enable.idempotence": True, "log_level": 0})
        for index, record in enumerate(records):
            value = record if record is None or isinstance(record, bytes) else json.dumps(record)
            where = index % self.partitions if partition is None else partition
            producer.produce(self.name, value, partition=where)
        assert producer.flush(60) == 0


@contextmanager
def following(topic, folder, store_class=FileStore, **flags):
    """Gives the store, once the engine runs on a thread."""
    defaults = {"fields": "x,y", "interval": "50ms", "eps": 1, "min_weight": 5}
    settings = FollowSettings.load(**defaults | {"kafka": topic.kafka, "topics": topic.name} | flags)
    store, stop = store_class(folder), threading.Event()
    assert store.acquire()
    with closing(Follower(settings)) as follower:
        thread = threading.Thread(
            target=LocalEngine(settings, store, lambda: None, follower).run, args=[stop]
        )
        thread.start()
        try:
            yield store
        finally:
            stop.set()
            thread.join()
            store.release()


def settled(store, points):
    """The snapshot, once it holds this many points and nothing is left to read."""
    wait_until(lambda: store.status().points_seen >= points and not store.status().lag)
    wait_until(lambda: store.snapshot().points_seen >= points)
    return store.snapshot()
