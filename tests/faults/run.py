"""A fault run: faults fall on a working deployment while points flow, and then the books are checked."""

import logging
import signal
import time
from contextlib import ExitStack, suppress
from itertools import pairwise
from random import Random
from typing import NamedTuple

from d3cas_services.offline_master.ledger import Ledger
from tests.faults import checks
from tests.faults.fleet import private_fleet
from tests.faults.stream import FOUNDERS, Stream
from tests.groups.mastering import saved_bag
from tests.support import wait_until

log = logging.getLogger(__name__)

SETTINGS = {
    "fields": "x,y",
    "half_life": "never",
    "scale": "none",
    "eps": 1,
    "min_weight": 20,
    "max_micro_clusters": 2000,
    "interval": "500ms",
    "partitions": 6,
    "assignments": True,
}
_NEW_GROUPS = 2  # with each fault


class Outcome(NamedTuple):
    sent: int
    between_faults: list[int]  # the points committed after each fault and before the next
    events: int
    evicted: float
    groups: int
    refused: int  # points of groups past the limit
    bundles: int  # that were seen waiting in the inbox
    problems: dict[str, str]  # by check


def fault_run(folder, faults, seed, *, grouped, without=()):
    """The seed fixes the points and the draws; where a fault lands in a service's loop is left to chance."""
    random, settings = Random(seed), SETTINGS
    if grouped:
        # The limit falls between two groups that come together, so workers cannot have heard of it.
        limit = len(FOUNDERS) + _NEW_GROUPS * (len(faults) * 2 // 3) + 1
        settings, without = settings | {"group_by": "g", "max_groups": limit}, (*without, "room")
    with private_fleet(folder, settings, without) as fleet, ExitStack() as exits:
        for role in ("worker", "worker", "master", "master"):
            fleet.start(role)
        stream, watcher = Stream(fleet.settings, seed), checks.Watcher(fleet.store)
        stream.start(), watcher.start()
        exits.callback(stream.finish, 0), exits.callback(watcher.finish)
        counts = [_count_past(fleet, 0)]
        for number, fault in enumerate(faults, start=1):
            started = time.monotonic()
            for _ in range(_NEW_GROUPS * grouped):
                stream.add_group()
            fault(fleet, random)
            counts.append(_count_past(fleet, max(counts[-1], fleet.counted())))
            log.info("fault %d, %s: %.1f s", number, fault.__name__, time.monotonic() - started)
        # What a sleeper does on waking is part of its fault.
        wait_until(lambda: not any(service.frozen for service in fleet.services))
        fleet.at_work("worker"), fleet.at_work("master")
        assert stream.finish(), f"Kafka did not take every message: {stream.failures[:3]}"
        _settle(fleet, stream)
        between = [after - before for before, after in pairwise(counts)]
        return _judge(fleet, stream, watcher, between)


def _count_past(fleet, count):
    """Waits until points get all the way to Redis again."""

    def risen():
        fleet.check_alive()
        return now if (now := fleet.counted()) > count else None

    return wait_until(risen, 180)


def _settle(fleet, stream):
    """Waits for the last points, then stops every service, so that anything still held comes out."""
    with suppress(AssertionError):  # the checks say what is missing
        wait_until(lambda: fleet.counted() >= len(stream.good) + stream.bad and not fleet.store.status().lag)
        seen = fleet.store.status().points_seen
        wait_until(
            lambda: sum(one.points_shown for one in fleet.store.decode("ledger", Ledger).entries) >= seen
        )
        wait_until(lambda: len(checks.read_topic(fleet.settings, "assignments")) >= seen, 30, 1)
    for role in ("worker", "master"):
        time.sleep(4 * fleet.settings.interval)
        for service in fleet.all(role):
            service.process.send(signal.SIGTERM)
        for service in fleet.all(role):
            service.process.wait()


def _judge(fleet, stream, watcher, between):
    snapshots, events, assignments, rejections = (
        checks.read_topic(fleet.settings, kind) for kind in ("clusters", "events", "assignments", "rejected")
    )
    store, status = fleet.store, fleet.store.status()
    verdicts = {
        "count": checks.count(stream, store, rejections),
        "weight and mean": checks.weight_and_mean(stream, store),
        "ids": checks.ids(snapshots),
        "events": checks.events(events, store),
        "assignments": checks.assignments(stream, assignments, rejections, snapshots),
        "history": checks.history(snapshots, watcher.steps_back),
        "keys": checks.keys(store),
    }
    return Outcome(
        sent=len(stream.good) + stream.bad,
        between_faults=between,
        events=status.next_event,
        evicted=sum(float(saved_bag(store, one.name).evicted.weight.sum()) for one in store.groups()),
        groups=len(store.groups()),
        refused=status.points_rejected - stream.bad,
        bundles=len(watcher.bundles),
        problems={name: problem for name, problem in verdicts.items() if problem},
    )
