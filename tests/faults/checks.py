"""What must hold after a fault run. Each check gives what is wrong, or nothing."""

import json
import threading
from collections import Counter
from contextlib import closing, suppress

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from d3cas.micro_clusters import MicroClusters
from d3cas_services.common import kafka, wire
from d3cas_services.common.store import StoreUnavailableError
from d3cas_services.offline_master.core import State
from tests.faults.stream import ANCHORS


class Watcher(threading.Thread):
    """Reads the store as an API would, and notes each time that the version or the count goes back."""

    def __init__(self, store):
        super().__init__(daemon=True)
        self.steps_back = []
        self._store, self._ended = store, threading.Event()

    def run(self):
        last = (0, 0)
        while not self._ended.wait(0.02):
            with suppress(StoreUnavailableError):
                if (status := self._store.status()).committed_at is not None:
                    now = (status.version, status.points_seen)
                    if now[0] < last[0] or now[1] < last[1]:
                        self.steps_back.append((last, now))
                    last = now

    def finish(self):
        self._ended.set()
        self.join()


def read_topic(settings, kind):
    """Every committed message of one of our JSON topics."""
    with closing(kafka.make_consumer(settings, "reader", {"enable.partition.eof": True})) as consumer:
        consumer.assign([TopicPartition(settings.topic(kind), 0, OFFSET_BEGINNING)])
        values = []
        while (message := consumer.poll(60)).error() is None:
            values.append(json.loads(message.value()))
        assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
        return values


def saved_bag(store):
    return wire.decode(store.read("state"), State).model.memory.bag


def count(stream, status, rejections):
    found = (status.points_seen, status.points_rejected, len(rejections))
    if found != (sent := (len(stream.good), stream.bad, stream.bad)):
        return f"seen, rejected and reported are {found}, not {sent}"
    return None


def weight_and_mean(stream, bag):
    rows = MicroClusters.join([bag.micro_clusters, bag.evicted])
    weight, mean = rows.weight.sum(), np.average(rows.mean, axis=0, weights=rows.weight)
    sent, sent_mean = len(stream.good), stream.total / len(stream.good)
    if abs(weight - sent) > 1e-6 or not np.allclose(mean, sent_mean, rtol=1e-9, atol=0):
        return f"the bag has {weight} at {mean}, not {sent} at {sent_mean}"
    return None


def ids(snapshots):
    """Each lasting cluster is in every snapshot from its first on, under one id."""
    for anchor in ANCHORS:
        found = [_id_at(anchor, snapshot) for snapshot in sorted(snapshots, key=lambda one: one["version"])]
        since_birth = found[next((index for index, id_ in enumerate(found) if id_ is not None), 0) :]
        if None in since_birth or len(set(since_birth)) != 1:
            return f"the cluster at {anchor} had the ids {set(since_birth)}"
    return None


def events(published, snapshot):
    """Their sequence has no gap, a repeat is the same event, and together they lead to today's clusters."""
    if forked := _forks(published, "sequence"):
        return f"the sequence numbers {forked[:5]} each name two events"
    by_sequence = {event["sequence"]: event for event in published}
    if wrong := by_sequence.keys() ^ range(snapshot.next_event):
        return f"the events {sorted(wrong)[:5]} are missing or unknown to the model"
    alive, used = set(), set()
    for _, event in sorted(by_sequence.items()):
        kind, named = event["kind"], event["ids"]
        born = set({"birth": named, "split": named[1:]}.get(kind, ()))
        if born & used or not set(named) - born <= alive:
            return f"{event} does not follow from the events before it"
        alive = (alive | born) - set({"death": named, "merge": named[1:]}.get(kind, ()))
        used |= born
    if wrong := alive ^ {cluster.id for cluster in snapshot.clusters}:
        return f"the events and the snapshot disagree on the clusters {sorted(wrong)[:5]}"
    return None


def assignments(stream, published):
    times = Counter((one["partition"], one["offset"]) for one in published)
    missing, extra = len(stream.good - times.keys()), times.total() - len(stream.good & times.keys())
    return f"{missing} records have none, and {extra} are too many" if missing or extra else None


def history(snapshots, steps_back):
    """A version names one snapshot, and readers never see the model go back."""
    if forked := _forks(snapshots, "version"):
        return f"the versions {forked[:5]} each name two snapshots"
    return "version and count went from {} to {}".format(*steps_back[0]) if steps_back else None


def _id_at(place, snapshot):
    near = (one["id"] for one in snapshot["clusters"] if np.abs(one["center"] - place).max() < 1)
    return next(near, None)


def _forks(messages, key):
    first = {}
    return sorted({one[key] for one in messages if first.setdefault(one[key], one) != one})
