"""Faults on a private Kafka and Redis: the seeded run, the same without a safeguard, and takeover times."""

import argparse
import logging
import statistics
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from random import Random

from tests.faults import faults
from tests.faults.fleet import private_fleet
from tests.faults.run import SETTINGS, fault_run
from tests.faults.stream import Stream
from tests.support import wait_until

# What each safeguard is there for.
_THREATS = {
    "fence": [faults.pause_master_past_its_lease, faults.pause_master],
    "transaction": [faults.pause_worker_past_its_session, faults.kill_worker, faults.add_worker],
}
_STREAMS = ("ungrouped", "grouped")


def run(count=200, seed=0, logs=None, streams=_STREAMS):
    return [_row(faults.schedule(count, Random(seed)), seed, stream, (), logs) for stream in streams]


def unguarded(count=18, seed=0, logs=None, streams=("grouped",)):
    """The same checks, which must now fail."""
    return [
        _row((kinds * count)[:count], seed, stream, [without], logs)
        for stream in streams
        for without, kinds in _THREATS.items()
    ]


def takeover(count=10, seed=0, logs=None):
    """Seconds from kill -9, at the default interval and with a standby or a second worker running."""
    random, seconds = Random(seed), {measure: [] for measure in _TAKEOVERS}
    with _folder(logs) as folder, private_fleet(Path(folder), SETTINGS | {"interval": "1s"}) as fleet:
        for role in ("worker", "worker", "master", "master"):
            fleet.start(role)
        stream = Stream(fleet.settings, seed)
        stream.start()
        for _ in range(count):
            for measure, times in seconds.items():
                wait_until(lambda: all(map(_owned, fleet.all("worker"))), 120, 0.25)
                wait_until(lambda: all(map(_is_up, fleet.all("master"))), 120, 0.25)
                fleet.at_work("master")
                time.sleep(random.random())
                times.append(measure(fleet))
        stream.finish()
    return [
        {
            "from": _TAKEOVERS[measure],
            "kills": count,
            "median s": statistics.median(times),
            "worst s": max(times),
        }
        for measure, times in seconds.items()
    ]


def _master_takeover(fleet):
    fleet.end(victim := fleet.at_work("master")[0])
    started = time.monotonic()
    victim.process.wait()
    last = fleet.store.snapshot().points_seen
    wait_until(lambda: fleet.store.snapshot().points_seen > last, interval=0.1)
    seconds = time.monotonic() - started
    fleet.start("master")
    return seconds


def _worker_takeover(fleet):
    victim, survivor = fleet.all("worker")
    fleet.end(victim)
    started = time.monotonic()
    wait_until(lambda: _owned(survivor) == fleet.settings.partitions, interval=0.1)
    fleet.at_work("worker")
    seconds = time.monotonic() - started
    fleet.start("worker")
    return seconds


_TAKEOVERS = {
    _master_takeover: "a master's death to a snapshot with new points",
    _worker_takeover: "a worker's death to a commit by its partitions' new owner",
}


def _is_up(service):
    return service.metric("process_start_time_seconds")


def _owned(worker):
    return worker.metric("d3cas_worker_partitions")


def _row(schedule, seed, stream, without, logs):
    started = time.monotonic()
    with _folder(logs) as folder:
        outcome = fault_run(Path(folder), schedule, seed, grouped=stream == "grouped", without=without)
    for name, why in outcome.problems.items():
        print(f"{name}: {why}")
    return {
        "stream": stream,
        "removed": ", ".join(without) or "nothing",
        "faults": len(schedule),
        "seconds": round(time.monotonic() - started),
        "sent": outcome.sent,
        "committed between faults, least": min(outcome.between_faults),
        "median": round(statistics.median(outcome.between_faults)),
        "events": outcome.events,
        "evicted": round(outcome.evicted),
        "groups": outcome.groups,
        "refused": outcome.refused,
        "bundles that waited": outcome.bundles,
        "failed checks": ", ".join(outcome.problems) or "none",
    }


def _folder(logs):
    return nullcontext(tempfile.mkdtemp(dir=logs)) if logs else tempfile.TemporaryDirectory()


if __name__ == "__main__":
    from .page import table

    modes = {mode.__name__: mode for mode in (run, unguarded, takeover)}
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("mode", choices=modes)
    parser.add_argument("--count", type=int, help="how many faults")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--logs", help="keep the logs and data in this folder")
    parser.add_argument("--streams", nargs="+", choices=_STREAMS, help="for run and unguarded")
    options = vars(parser.parse_args())
    if options["mode"] == "takeover" and "streams" in options:
        parser.error("takeover has no --streams")
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("tests.faults").setLevel(logging.INFO)
    print(table(modes[options.pop("mode")](**options)))
