"""A server on a thread and a real Chromium, for the page's tests and its benchmark."""

import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
from playwright.sync_api import sync_playwright

from d3cas_services.cli import up
from d3cas_services.common.settings import UpSettings
from tests.support import free_port, wait_until

MODEL = {"fields": "x,y", "eps": 1, "min_weight": 20, "half_life": "never"}
MARKUP = "<img src=x onerror=alert(1)>"
READ, WRITE = "r" * 32, "w" * 32
ROWS = "#clusters tbody tr"

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "install Chromium (scripts/require chromium), or name it in CHROMIUM"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=QUIET) as browser,
    ):
        yield browser


@contextmanager
def server(folder, port=None, **settings):
    """`d3cas up`, as a client of it that may write."""
    port, stop = port or free_port(), threading.Event()
    headers = {"authorization": f"Bearer {settings['api_token']}"} if "api_token" in settings else {}
    url = f"http://127.0.0.1:{port}"
    with (
        ThreadPoolExecutor(1) as thread,
        httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client,
    ):
        own = UpSettings(state_dir=folder, port=port, **{"interval": "100ms"} | settings)
        running = thread.submit(up.run, own, stop)

        def is_ready():
            assert not running.done(), running.result()
            with suppress(httpx.TransportError):
                return client.get("/readyz").is_success

        try:
            wait_until(is_ready)
            yield client
        finally:
            stop.set()
        running.result()


def post(client, points):
    """Send points, and wait for the snapshot that holds them."""
    assert client.post("/v1/points", json=points).json()["accepted"] == len(points)
    total = client.get("/v1/status").json()["points_seen"]
    wait_until(lambda: client.get("/v1/clusters").json()["points_seen"] >= total)
