"""`d3cas up` on a thread, and streams that carry their own time."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import httpx
import numpy as np

from d3cas_services.cli import up
from d3cas_services.client import Client
from d3cas_services.common.settings import UpSettings
from tests.support import free_port, wait_until

START = 1_700_000_000.0
HOUR = 3600.0
EARLY = np.array([[0.0, 0.0], [10.0, 0.0], [0.0, 10.0]])
LATE = np.array([[40.0, 40.0], [55.0, 40.0]])
TIMED = {"fields": "x,y", "time": "t", "half_life": "2m"}


class Served(NamedTuple):
    client: Client
    http: httpx.Client

    def feed(self, rows, parts=1):
        """Send the rows, and wait for a snapshot after each part."""
        seen = self.client.clusters().points_seen
        for part in np.array_split(rows, parts):
            seen += self.client.send(part).accepted
            wait_until(lambda seen=seen: self.client.clusters().points_seen == seen, interval=0.02)
        return self.client.clusters()


@contextmanager
def connected(port, token=None):
    url = f"http://127.0.0.1:{port}"
    with Client(url, token=token) as client, httpx.Client(base_url=url, trust_env=False, timeout=60) as http:

        def is_ready():
            try:
                return http.get("/readyz").is_success
            except httpx.TransportError:
                return False

        wait_until(is_ready)
        yield Served(client, http)


@contextmanager
def serving(folder, **given):
    stop = threading.Event()
    settings = UpSettings.load(state_dir=folder, port=free_port(), interval="50ms", **given)
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(up.run, settings, stop)
        try:
            with connected(settings.port, given.get("api_token")) as served:
                yield served
        finally:
            stop.set()
            running.result()


def regime(centres, start, count=3000, seconds=600):
    """Rows of x, y and time."""
    random = np.random.default_rng(int(start))
    points = centres[random.integers(len(centres), size=count)] + random.normal(0, 0.5, (count, 2))
    return np.column_stack([points, start + np.linspace(0, seconds, count)])


def places(answer):
    return sorted(np.round(cluster.center).tolist() for cluster in answer.clusters)
