import signal

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from d3cas_services.online_worker import pacing
from tests.pipeline.harness import CENTRES, blobs, records
from tests.support import wait_until

START = 1.7e9
TIMED = {"fields": "x,y", "time": "t", "half_life": 100, "eps": 0.5, "min_weight": 20}


def total_weight(snapshot):
    return snapshot.micro_clusters.weight.sum()


def test_a_backlog_read_unevenly_gives_the_live_runs_count_and_clusters(make_pipeline, monkeypatch):
    # Twenty half-lives; after the first quarter, one cluster dies and another is born.
    early, _ = blobs(12_000)
    late, labels = blobs(36_000, centres=np.vstack([CENTRES[:2], [[10.0, 10.0]]]))
    values = records(np.vstack([early, late]), START + np.linspace(0, 2000, 48_000))

    live = make_pipeline(**TIMED)
    live.master(), live.worker()
    for start in range(0, len(values), 4800):
        live.send(values[start : start + 4800])
        expected = live.settled(start + 4800)

    # Small fetches and batches, so that the partitions drift apart and the leaders are paused.
    monkeypatch.setattr(pacing, "_BATCH_MESSAGES", 500)
    monkeypatch.setattr(pacing, "_NUMBERS_AHEAD", 5000)
    paused, count = set(), pacing.Pacer.count
    monkeypatch.setattr(
        pacing.Pacer, "count", lambda self, new: (count(self, new), paused.update(self.paused))
    )
    backlog = make_pipeline(**TIMED)
    backlog.send(values)
    backlog.master()
    wait_until(lambda: backlog.read("guide"))
    backlog.worker(), backlog.worker()
    snapshot = backlog.settled(48_000)

    assert paused
    probes = np.vstack([early[:3000], late[-3000:]])
    assert adjusted_rand_score(expected.assign(probes)[0], snapshot.assign(probes)[0]) >= 0.97
    assert adjusted_rand_score(labels[-3000:], snapshot.assign(late[-3000:])[0]) > 0.9
    assert snapshot.as_of == pytest.approx(expected.as_of, abs=1)
    assert total_weight(snapshot) == pytest.approx(total_weight(expected), rel=0.03)


def test_a_frozen_worker_holds_the_clock_and_loses_nothing(make_pipeline, deployment):
    pipeline = make_pipeline(**TIMED, partitions=2)
    deployment.env |= {f"D3CAS_{name.upper()}": value for name, value in pipeline.given.items()}
    pipeline.master(), pipeline.worker()
    frozen = deployment.start("worker")
    wait_until(lambda: "reading 1 partitions" in frozen.log())
    # Each partition feeds a cluster of its own, which would die if the clock ran on for ten half-lives.
    times = START + np.arange(4000) / 2
    values = records(blobs(4000, centres=CENTRES[:1])[0] + np.tile(CENTRES[:2], (2000, 1)), times)
    pipeline.send(values[:2000])
    before = pipeline.settled(2000)
    held = before.as_of
    assert len(before.clusters) == 2

    frozen.send(signal.SIGSTOP)
    pipeline.send(values[2000:])
    wait_until(lambda: pipeline.store.status().points_seen == 3000)
    pipeline.pause(3)
    assert pipeline.store.status().clock == held

    # The group gives its partition to the other worker; what it does on waking must not count again.
    after = pipeline.settled(4000)
    assert after.as_of == pytest.approx(held + 1000, abs=1)
    assert total_weight(after) == pytest.approx(np.exp2((times - after.as_of) / 100).sum(), rel=0.02)
    assert after.next_event == before.next_event
    frozen.send(signal.SIGCONT)
    wait_until(lambda: frozen.log().count("reading 1 partitions") > 1)
    pipeline.send(values[-10:])
    pipeline.settled(4010)


def test_without_a_time_field_a_dead_stream_fades_away(make_pipeline):
    pipeline = make_pipeline(fields="x,y", half_life="1s", eps=0.5, min_weight=50, partitions=3)
    pipeline.master(), pipeline.worker()
    pipeline.send(records(blobs(1)[0]), partition=0)
    pipeline.settled(1)
    pipeline.send(records(blobs(3000)[0]), partition=0)
    assert pipeline.settled(3001).clusters
    wait_until(lambda: not pipeline.store.snapshot().clusters)


def test_one_wrong_timestamp_does_not_move_the_clock(make_pipeline):
    pipeline = make_pipeline(**TIMED, partitions=3)
    points, _ = blobs(3000)
    pipeline.send(records(points, START + np.arange(3000) / 100), partition=0)
    pipeline.master(), pipeline.worker()
    pipeline.settled(3000)
    for partition in (0, 1):  # the second has never given a time
        pipeline.send(records(points[:1], [START + 400 * 86400]), partition=partition)
    snapshot = pipeline.settled(3002)
    assert len(snapshot.clusters) == 3
    assert snapshot.as_of < START + 31


def test_a_slow_stream_moves_the_clock_from_its_first_points_and_after_a_rebalance(make_pipeline):
    pipeline = make_pipeline(**TIMED)
    values = records(blobs(13)[0], START + 1200 * np.arange(13))
    pipeline.send(values[:12])  # one for each partition
    pipeline.master()
    worker = pipeline.worker()
    assert pipeline.settled(12).as_of == START + 1200 * 11
    worker.stop()
    pipeline.worker()
    pipeline.send(values[12:])
    assert pipeline.settled(13).as_of == START + 1200 * 12
