"""Losing Redis's data, summaries and masters, on real Kafka and Redis."""

import threading
import time

import pytest

from d3cas.errors import StateError
from d3cas_services.api.cache import SnapshotCache
from d3cas_services.common import kafka, wire
from d3cas_services.common.state.entry import Entry
from d3cas_services.common.state.status import Status
from d3cas_services.common.state.store import Parts
from d3cas_services.offline_master import checkpoints
from d3cas_services.offline_master.checkpoints import Checkpoints
from d3cas_services.offline_master.ledger import Ledger
from d3cas_services.offline_master.reports import Bookmark
from d3cas_services.offline_master.transactions import KafkaUnavailableError, Outlet
from tests.pipeline.harness import CENTRES
from tests.pipeline.test_master import bundle_of
from tests.recovery.helpers import assert_nothing_was_published_twice, drop, ids, send
from tests.support import wait_until


@pytest.fixture
def rare_checkpoints(monkeypatch):
    monkeypatch.setattr(checkpoints, "_SHORTEST_SECONDS", 300)


def test_a_master_rebuilds_an_emptied_or_older_redis_and_the_api_follows(pipeline, client, rare_checkpoints):
    key, cache = f"{pipeline.settings.name}:model", SnapshotCache(pipeline.store, pipeline.settings.layout())
    pipeline.worker()
    master = pipeline.master()
    send(pipeline, 600, CENTRES[:2])
    pipeline.settled(600)
    older = client.dump(key)
    send(pipeline, 300, CENTRES[2:])
    first = pipeline.settled(900)
    send(pipeline, 300)
    last = pipeline.settled(1200)

    def rebuilt(cause):
        snapshot = pipeline.settled(1200)
        assert (snapshot.version > last.version, ids(snapshot)) == (True, ids(first))
        assert sum(cluster.weight for cluster in snapshot.clusters) + snapshot.noise.weight == pytest.approx(
            1200
        )
        cache.refresh()
        assert (cache.current().snapshot.version, cache.has_master) == (snapshot.version, True)
        assert cause in cache.status.recovery
        assert "nothing was lost" in cache.status.recovery
        assert len(pipeline.store.members().clusters) == len(pipeline.store.events()) == 3
        return snapshot

    client.restore(key, 0, older, replace=True)  # the idle master's lease is still there
    last = rebuilt("lost its last")
    client.delete(key, f"{pipeline.settings.name}:lease")
    last = rebuilt("lost its data")
    master.stop()
    client.delete(key)
    cache.refresh()
    assert (cache.current().snapshot.version, cache.has_master) == (last.version, False)
    pipeline.master()
    rebuilt("lost its data")
    assert len(assert_nothing_was_published_twice(pipeline)) == 3


def test_dropped_summaries_are_told_and_a_restore_brings_their_points_back(
    pipeline, client, d3cas, rare_checkpoints
):
    pipeline.worker()
    master = pipeline.master()
    wait_until(lambda: pipeline.store.status().serial)
    send(pipeline, 900)
    pipeline.settled(900)
    master.stop()
    drop(pipeline, "micro-clusters")
    client.delete(f"{pipeline.settings.name}:model")
    assert "Redis has lost data" in d3cas(pipeline, "status")
    master = pipeline.master()
    status = wait_until(lambda: (status := pipeline.store.status()).recovery and status)
    assert (status.points_seen, status.skipped.summaries > 0) == (0, True)
    assert f"{status.skipped.summaries} offsets of summaries" in status.recovery
    wait_until(lambda: not pipeline.store.status().lag, 20)  # the clock does not wait for the lost
    master.stop()
    d3cas(pipeline, "restore", "--to", time.time() - 600, "--yes")
    assert len(pipeline.settled(900).clusters) == 3
    assert_nothing_was_published_twice(pipeline)


def test_damaged_and_impossible_summaries_are_counted_and_stop_nothing(pipeline):
    impossible = bundle_of(CENTRES)
    impossible.micro_clusters.weight[0] = -1
    report = wire.Report(wire.Meaning.of(pipeline.settings), bundle=impossible)
    pipeline.send([b"junk", wire.encode(report)], 0, pipeline.settings.topic("micro-clusters"))
    pipeline.worker()
    pipeline.master()
    send(pipeline, 300)
    pipeline.settled(300)
    assert pipeline.store.status().skipped.summaries == 2


def test_neither_a_half_written_checkpoint_nor_a_fenced_masters_is_taken(pipeline):
    settings, never = pipeline.settings, threading.Event()
    assert kafka.ensure_topics(settings, "checkpoints") is None
    old, new, writer, reader = (
        Outlet(settings, never),
        Outlet(settings, never),
        Checkpoints(settings),
        Checkpoints(settings),
    )

    def write(serial):
        parts = dict.fromkeys(("state", "snapshot", "events"), bytes([serial]) * 2_000_000)
        ledger = Ledger(wire.Meaning.of(settings), entries=[Entry("", changed=serial)])
        parts |= {"status": wire.encode(Status(serial=serial)), "ledger": wire.encode(ledger)}
        writer.write(old, parts, Parts(parts, "the draft"), Bookmark(), whole=True)
        old.send(settings.topic("events"), "key", bytes([serial]))

    def write_and_be_replaced():
        with old.transaction():
            write(2)
            old._producer.flush()
            new.open()
            write(3)

    old.open()
    with old.transaction():
        write(1)
    with pytest.raises(KafkaUnavailableError):
        write_and_be_replaced()
    assert reader.load().status.serial == 1
    assert reader.lacking_in(Parts({}, "no store"))["state"] == bytes([1]) * 2_000_000
    assert pipeline.read("events") == [bytes([1])]
    assert max(map(len, filter(None, pipeline.read("checkpoints")))) <= kafka.MAX_MESSAGE_BYTES
    for each in (old, new, writer, reader):
        each.close()


def test_damaged_state_is_refused_and_left_until_it_is_moved_away(pipeline, client, d3cas):
    key = f"{pipeline.settings.name}:model"
    pipeline.worker()
    master = pipeline.master()
    send(pipeline, 900)
    before = pipeline.settled(900)
    master.stop()
    damaged = bytearray(client.hget(key, "state"))
    damaged[len(damaged) // 2] ^= 1
    client.hset(key, "state", bytes(damaged))
    with pytest.raises(StateError, match=f"the state in the Redis key {key} is damaged"):
        pipeline.master().future.result(30)
    pipeline.services.pop()
    assert "is damaged" in d3cas(pipeline, "status")
    assert client.hget(key, "state") == damaged
    client.rename(key, f"{key}.damaged")
    pipeline.master()
    assert ids(pipeline.settled(900)) == ids(before)


def test_new_parameters_keep_the_model_and_its_ids_whenever_the_workers_get_them(pipeline):
    worker, master = pipeline.worker(), pipeline.master()
    send(pipeline, 3000)
    first, seen = pipeline.settled(3000), 3000
    changes = [
        {"eps": 0.8, "min_weight": 20, "interval": 0.1},
        {"eps": 0.6, "half_life": "1h", "max_micro_clusters": 300},
    ]
    for changed in changes:
        for part in ("master", "worker") if "interval" in changed else ("worker", "master"):
            if part == "master":
                master.stop()
                master = pipeline.master(**changed)
            else:
                worker.stop()
                worker = pipeline.worker(**changed)
            send(pipeline, 600, seed=seen)
            snapshot = pipeline.settled(seen := seen + 600)
            assert ids(snapshot) == ids(first)
    chosen = snapshot.parameters
    assert (chosen.eps, chosen.half_life, len(snapshot.micro_clusters) <= 300) == (0.6, 3600, True)
    assert sum(cluster.weight for cluster in snapshot.clusters) == pytest.approx(seen, rel=0.03)
    assert len(assert_nothing_was_published_twice(pipeline)) == 3
