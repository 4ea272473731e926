import time

import pytest

from d3cas_services.common import wire
from d3cas_services.offline_master import throttle
from d3cas_services.offline_master.throttle import BYTES_A_SECOND, LONGEST_SECONDS, MERGING_SHARE, Throttle
from tests.pipeline.harness import blobs, records
from tests.support import wait_until

MEANING = wire.Meaning(None, 2, "euclidean", "auto", None)


def after(rounds, paced=None, start=0, size=0):
    """The period after rounds of (workers, flushes by each, seconds for a flush), a second apart."""
    paced = paced or Throttle()
    for now, (workers, flushes, cost) in enumerate(rounds, start):
        for worker in list(range(workers)) * flushes:
            paced.note(wire.Report(MEANING, more=True), now)
            paced.note(wire.Report(MEANING, worker=worker + 1), now)
        paced.end_round(workers * flushes * cost, workers * flushes * size, now)
    return paced.flush_seconds


def test_many_workers_flush_so_rarely_that_merging_takes_its_share():
    assert 256 * 0.01 / after([(256, 2, 0.01)] * 5) == pytest.approx(MERGING_SHARE, rel=0.02)
    assert after([(256, 2, 1.0)] * 5) == LONGEST_SECONDS


def test_wide_flushes_come_no_faster_than_one_partition_should_carry():
    assert 256 * 4e6 / after([(256, 1, 0.001)] * 5, size=4e6) == pytest.approx(BYTES_A_SECOND, rel=0.02)


def test_a_backlog_or_one_slow_round_does_not_slow_a_few_workers():
    assert after([(4, 25, 0.01)] * 5) < 0.5
    assert all(after([(4, 2, 20.0), *[(4, 2, 0.01)] * more]) < 0.5 for more in range(5))


def test_the_period_comes_back_down_when_workers_leave():
    paced = Throttle()
    assert after([(256, 2, 0.01)] * 5, paced) > 5
    assert after([(4, 1, 0.01)] * 20, paced, start=5) < 0.5


def test_a_worker_flushes_as_rarely_as_the_master_asks_and_loses_nothing(pipeline, monkeypatch):
    monkeypatch.setattr(throttle, "MERGING_SHARE", 1e-9)
    monkeypatch.setattr(throttle, "LONGEST_SECONDS", 2.0)
    pipeline.worker(), pipeline.master()
    sent = 0

    def send():
        nonlocal sent
        pipeline.send(records(blobs(40, seed=sent)[0]))
        sent += 40

    def flushes():
        return sum(not wire.decode(data, wire.Report).more for data in pipeline.read("micro-clusters"))

    def asked():
        send()
        return any(wire.decode(data, wire.Directions).flush_seconds == 2 for data in pipeline.read("guide"))

    wait_until(asked)
    pipeline.settled(sent)
    started, before = time.monotonic(), flushes()
    for _ in range(15):
        send()
        pipeline.pause(1)
    assert flushes() - before <= 1 + (time.monotonic() - started) / 2
    assert len(pipeline.settled(sent).clusters) == 3
