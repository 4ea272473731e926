"""Memory over a long run: clusters drift, come and go, while clients read and predict."""

import argparse
import mmap
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np

from d3cas_services.common import kafka
from tests.faults.fleet import private_fleet
from tests.support import wait_until

SETTINGS = {"fields": "x,y", "half_life": "10s", "partitions": 6, "assignments": True}
_LIFE_SECONDS, _CLUSTERS = 120, 5
_ROUNDS_A_SECOND = 5
_READS = ("clusters", "noise", "micro-clusters", "events", "status")


def run(minutes=20.0, rate=1000):
    """Resident megabytes of each process: the median of each quarter of the run, and the peak."""
    with tempfile.TemporaryDirectory() as folder, private_fleet(Path(folder), SETTINGS) as fleet:
        services = {name: fleet.start(name.split()[0]) for name in ("worker 1", "worker 2", "master", "api")}
        pids = {name: one.process.pid for name, one in services.items()} | {"Redis": fleet.stack.redis.pid}
        api = f"http://127.0.0.1:{services['api'].port}"
        wait_until(lambda: services["master"].metric("d3cas_master_commits_total"), 120)
        wait_until(lambda: _is_ready(fleet, api))
        samples, sent = _soak(fleet, api, pids, 60 * minutes, rate // _ROUNDS_A_SECOND)
        wait_until(lambda: fleet.counted() == sent)
        events = fleet.store.snapshot().next_event
    return [_row(name, megabytes) | {"points": sent, "events": events} for name, megabytes in samples.items()]


def _soak(fleet, api, pids, seconds, size):
    random, producer = np.random.default_rng(0), kafka.make_producer(fleet.settings)
    samples, sent, started = defaultdict(list), 0, time.monotonic()
    while (now := time.monotonic() - started) < seconds:
        fleet.check_alive()
        points = _points(now, size, random).tolist()
        for point in points[20:]:
            kafka.send(producer, fleet.settings.topic("points"), str(point).encode())
        producer.poll(0)
        fleet.client.post(f"{api}/v1/points", json=points[:20], timeout=60).raise_for_status()
        fleet.client.post(f"{api}/v1/predict", json=points, timeout=60).raise_for_status()
        fleet.client.get(f"{api}/v1/{random.choice(_READS)}", timeout=60).raise_for_status()
        sent += size
        for name, pid in pids.items():
            samples[name].append(_resident_megabytes(pid))
        time.sleep(max(0, started + sent / size / _ROUNDS_A_SECOND - time.monotonic()))
    producer.flush(60)
    return samples, sent


def _points(now, size, random):
    """Each cluster drifts for its lifetime, then gives way to one elsewhere. One point in 20 is noise."""
    lives, ages = np.divmod(now / _LIFE_SECONDS + np.arange(_CLUSTERS) / _CLUSTERS, 1)
    births = [np.random.default_rng([slot, int(life)]).uniform(0, 100, 2) for slot, life in enumerate(lives)]
    points = random.normal(random.choice(births + 10 * ages[:, None], size))
    points[::20] = random.uniform(0, 110, points[::20].shape)
    return points


def _is_ready(fleet, api):
    with suppress(httpx.TransportError):
        return fleet.client.get(f"{api}/readyz").is_success
    return False


def _resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6


def _row(name, megabytes):
    quarters = [float(np.median(quarter)) for quarter in np.array_split(megabytes, 4)]
    medians = {f"MB, quarter {number}": median for number, median in enumerate(quarters, start=1)}
    return {"process": name, **medians, "peak MB": max(megabytes)}


if __name__ == "__main__":
    from .page import table

    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--rate", type=int, help="points a second")
    print(table(run(**vars(parser.parse_args()))))
