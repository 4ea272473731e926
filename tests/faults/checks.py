"""What must hold of each group after a fault run. Each check gives what is wrong, or nothing."""

import json
import threading
from collections import Counter, defaultdict
from contextlib import closing, suppress
from itertools import pairwise

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from d3cas_services.common import kafka
from d3cas_services.common.groups import UNGROUPED
from d3cas_services.common.state.store import StoreUnavailableError
from d3cas_services.offline_master.ledger import Ledger
from tests.faults.stream import ANCHORS
from tests.groups.mastering import saved_rows, strays


class Watcher(threading.Thread):
    """Reads the store as an API would, and notes each time that a version or a count goes back."""

    def __init__(self, store):
        super().__init__(daemon=True)
        self.steps_back = []
        self.bundles = set()  # those that it has seen waiting in the inbox
        self._store, self._ended = store, threading.Event()
        self._last = {}  # by group, and under None for the stream

    def run(self):
        while not self._ended.wait(0.02):
            with suppress(StoreUnavailableError):
                self._compare(self._store.fetch(("status", "groups", "ledger")))

    def finish(self):
        self._ended.set()
        self.join()

    def _compare(self, parts):
        if (status := parts.status()).committed_at is None:
            return
        now = {one.name: (one.version, one.points_seen, one.points_shown) for one in parts.groups()}
        now[None] = (status.version, status.points_seen, status.points_rejected)
        for name, last in self._last.items():
            if np.less(now.get(name, 0), last).any():
                self.steps_back.append((name, last, now.get(name)))
        self._last = now
        if ledger := parts.decode("ledger", Ledger):
            self.bundles.update(ledger.bundles)


def read_topic(settings, kind):
    """Every committed message of one of our JSON topics."""
    with closing(kafka.make_consumer(settings, "reader", {"enable.partition.eof": True})) as consumer:
        consumer.assign([TopicPartition(settings.topic(kind), 0, OFFSET_BEGINNING)])
        values = []
        while (message := consumer.poll(60)).error() is None:
            values.append(json.loads(message.value()))
        assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
        return values


def count(stream, store, rejections):
    """As many groups as there is room for are counted in full. The others are rejected in full."""
    status, sent = store.status(), Counter(stream.good.values())
    seen = {entry.name: entry.points_seen for entry in store.groups()}
    if len(seen) != min(len(sent), status.max_groups):
        return f"there are {len(seen)} groups, of {len(sent)} sent and {status.max_groups} allowed"
    reported = Counter()  # by group, and under None the bad messages
    for one in rejections:
        is_masters = one["offset"] is None
        reported[one["group"] if is_masters else stream.good.get(_place(one))] += one["points"]
    if reported.pop(None, 0) != stream.bad:
        return f"the {stream.bad} bad messages were not reported once each"
    for name in sent.keys() | seen.keys() | reported.keys():
        shown = snapshot.points_seen if (snapshot := store.of(name).snapshot()) else 0
        found = (seen.get(name, 0), shown, reported[name])
        if found != (right := (sent[name], sent[name], 0) if name in seen else (0, 0, sent[name])):
            return f"seen, shown and reported of {name!r} are {found}, not {right}"
    found = (status.points_seen, status.points_rejected)
    if found != (right := (sum(seen.values()), stream.bad + reported.total())):
        return f"seen and rejected are {found}, not {right}"
    return None


def weight_and_mean(stream, store):
    sent = Counter(stream.good.values())
    for name in (entry.name for entry in store.groups()):
        rows = saved_rows(store, name)
        weight, mean = rows.weight.sum(), np.average(rows.mean, axis=0, weights=rows.weight)
        sent_mean = stream.totals[name] / sent[name]
        if abs(weight - sent[name]) > 1e-6 or not np.allclose(mean, sent_mean, rtol=1e-9, atol=0):
            return f"the bag of {name!r} has {weight} at {mean}, not {sent[name]} at {sent_mean}"
    return None


def ids(snapshots):
    """Each lasting cluster is in every snapshot of its group from its first on, under one id."""
    for name, own in _by_group(sorted(snapshots, key=lambda one: one["version"])).items():
        for anchor in ANCHORS:
            found = [_id_at(anchor, snapshot) for snapshot in own]
            since_birth = found[next((index for index, id_ in enumerate(found) if id_ is not None), 0) :]
            if None in since_birth or len(set(since_birth)) != 1:
                return f"the cluster of {name!r} at {anchor} had the ids {set(since_birth)}"
    return None


def events(published, store):
    """Their sequence has no gap, a repeat is the same event, and together they lead to today's clusters."""
    if forked := _forks(published, "sequence"):
        return f"the sequence numbers {forked[:5]} each name two events"
    by_sequence = {event["sequence"]: event for event in published}
    if wrong := by_sequence.keys() ^ range(store.status().next_event):
        return f"the events {sorted(wrong)[:5]} are missing or unknown to the model"
    alive, used = defaultdict(set), set()
    for _, event in sorted(by_sequence.items()):
        kind, named, own = event["kind"], event["ids"], alive[_group(event)]
        born = set({"birth": named, "split": named[1:]}.get(kind, ()))
        if born & used or not set(named) - born <= own:
            return f"{event} does not follow from the events before it"
        own |= born
        own -= set({"death": named, "merge": named[1:]}.get(kind, ()))
        used |= born
    for name in alive.keys() | {entry.name for entry in store.groups()}:
        clusters = snapshot.clusters if (snapshot := store.of(name).snapshot()) else []
        if wrong := alive[name] ^ {cluster.id for cluster in clusters}:
            return f"the events and the snapshot of {name!r} disagree on the clusters {sorted(wrong)[:5]}"
    return None


def assignments(stream, published, rejections, snapshots):
    """Each record that no worker rejected has one, in its own group and by a snapshot of that group."""
    times, owed = Counter(map(_place, published)), stream.good.keys() - map(_place, rejections)
    missing, extra = len(owed - times.keys()), times.total() - len(owed & times.keys())
    if missing or extra:
        return f"{missing} records have none, and {extra} are too many"
    versions = {(one["version"], _group(one)) for one in snapshots}
    for one in published:
        group = stream.good[_place(one)]
        if _group(one) != group or (one["version"] and (one["version"], group) not in versions):
            return f"{one} is of a record of {group!r}"
    return None


def history(snapshots, steps_back):
    """A version names one snapshot, and readers of Kafka and of Redis never see a group go back."""
    if forked := _forks(snapshots, "version"):
        return f"the versions {forked[:5]} each name two snapshots"
    in_kafka = [
        (name, last, now)
        for name, own in _by_group(snapshots).items()
        for last, now in pairwise((one["version"], one["points_seen"]) for one in own)
        if np.less(now, last).any()
    ]
    for step in in_kafka + steps_back:
        return "the version and counts of {!r} went from {} to {}".format(*step)
    return None


def keys(store):
    return f"{found[:5]} belong to nothing" if (found := strays(store)) else None


def _place(record):
    return record["partition"], record["offset"]


def _group(message):
    return message["group"] or UNGROUPED


def _by_group(messages):
    groups = defaultdict(list)
    for message in messages:
        groups[_group(message)].append(message)
    return groups


def _id_at(place, snapshot):
    near = (one["id"] for one in snapshot["clusters"] if np.abs(one["center"] - place).max() < 1)
    return next(near, None)


def _forks(messages, key):
    first = {}
    return sorted({one[key] for one in messages if first.setdefault(one[key], one) != one})
