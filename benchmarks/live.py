"""The live page: what open streams cost the master, and what a full bag costs the browser."""

import selectors
import socket
import time
from contextlib import ExitStack
from statistics import median

import msgspec
import numpy as np

from .serving import ask, new_deployment, start_server

_STREAMS = 200
_POINTS = 2_000  # in each POST
_LONGEST_FRAME = """() => {
    let last = performance.now();
    window.longest = 0;
    requestAnimationFrame(function frame(now) {
        [window.longest, last] = [Math.max(window.longest, now - last), now];
        requestAnimationFrame(frame);
    });
}"""


def streams(seconds=3, rounds=3):
    """`d3cas up`, where the master shares a process with the streams. The rounds take turns."""
    with new_deployment() as deployment:
        port = start_server(deployment, "up", "--fields", "x,y")
        _feed(port, 2)
        turns = [[_with_streams(port, count, seconds) for count in (0, _STREAMS)] for _ in range(rounds)]
    return [{key: median(row[key] for row in rows) for key in rows[0]} for rows in zip(*turns, strict=True)]


def browser(seconds=6):
    """The page in headless Chromium without a GPU, while each snapshot brings a full bag."""
    from tests.page.browsing import chromium

    rows = []
    for options in ((), ("--eps", 0.1)):
        with new_deployment() as deployment, chromium() as window:
            port = start_server(deployment, "up", "--fields", "x,y", *options)
            _feed(port, 2)
            rows.append(_watch(window.new_page(), port, seconds))
    return rows


def _watch(page, port, seconds):
    page.goto(f"http://127.0.0.1:{port}")
    page.wait_for_selector("#members li")
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy():
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    page.evaluate(_LONGEST_FRAME)
    before, version = busy(), _status(port)["version"]
    _feed(port, seconds, pause=0.25)
    spent, status = busy() - before, _status(port)
    return {
        "micro-clusters": status["micro_clusters"],
        "main thread, ms a snapshot": round(1000 * spent / (status["version"] - version)),
        "longest frame, ms": round(page.evaluate("window.longest")),
    }


def _with_streams(port, count, seconds):
    with ExitStack() as stack, selectors.DefaultSelector() as readers:
        for _ in range(count):
            reader = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            reader.sendall(b"GET /v1/live HTTP/1.1\r\nhost: localhost\r\n\r\n")
            assert reader.recv(4096).startswith(b"HTTP/1.1 200")
            readers.register(reader, selectors.EVENT_READ)
        before, started = _status(port), time.perf_counter()
        _feed(port, seconds)
        after, took = _status(port), time.perf_counter() - started
        statuses = sum(key.fileobj.recv(1 << 20).count(b"event: status") for key, _ in readers.select(0))
    return {
        "streams": count,
        "points/s": round((after["points_seen"] - before["points_seen"]) / took),
        "snapshots/s": round((after["version"] - before["version"]) / took, 1),
        "statuses delivered": statuses,
    }


def _feed(port, seconds, pause=0.0):
    random, end = np.random.default_rng(), time.monotonic() + seconds
    while time.monotonic() < end:
        points = random.normal(size=(_POINTS, 2)) + 10 * random.integers(3, size=(_POINTS, 2))
        ask(port, "/v1/points", msgspec.json.encode(points.tolist()))
        time.sleep(pause)


def _status(port):
    return msgspec.json.decode(ask(port, "/v1/status")[0])
