"""The HTTP API: reads beside an empty FastAPI route, and the time that a POST takes."""

import json
import re
import subprocess
import sys
import time
from statistics import median

import msgspec
import numpy as np

from scripts.local_stack.install import require
from tests.support import free_port, wait_until

from .serving import ask, connect, new_deployment, start_server, wait_for_route

_EMPTY_ROUTE = """
import sys, threading, fastapi
from d3cas_services.api.server import listen, serve
from d3cas_services.common.settings import HttpSettings

app = fastapi.FastAPI()

@app.get("/v1/clusters")
async def empty():
    return fastapi.Response()

serve(app, listen(HttpSettings(port=int(sys.argv[1]))), threading.Event(), threading.Event.wait)
"""
_CLUSTERS = 20
_FIRST_POINTS = 20_000
_BODY_VALUES = 1_280_000  # about 22 MB as JSON objects; a body may have 32 MiB


def run(seconds=2, rounds=5):
    """`GET /v1/clusters` of `d3cas api` under wrk. The rounds take turns, so that noise hits each alike."""
    rows = []
    for dimensions in (2, 128):
        with new_deployment() as deployment:
            api, empty = _serve(deployment, "Kafka", dimensions), free_port()
            deployment.spawn([sys.executable, "-c", _EMPTY_ROUTE, empty], {})
            wait_for_route(empty, "/v1/clusters")
            loads = [_round(api, empty, seconds) for _ in range(rounds)]
            body = ask(api, "/v1/clusters")[0]
        rates = {name: median(load[name] for load in loads) for name in loads[0]}
        rows += [
            {
                "dimensions": f"{dimensions}-D",
                "answer": answer,
                "requests/s": round(rates[answer]),
                "empty route/s": round(rates["empty"]),
                "ratio": rates[answer] / rates["empty"],
                "target": 0.7,
                "clusters": len(json.loads(body)["clusters"]),
                "bytes": size,
            }
            for answer, size in (("200", len(body)), ("304", 0))
        ]
    return rows


def posts(seconds=0.5, servers=("up", "Kafka"), widths=(2, 128)):
    """Median milliseconds for one client that waits for each answer."""
    rows = []
    for server in servers:
        for dimensions in widths:
            with new_deployment() as deployment:
                port = _serve(deployment, server, dimensions)
                for count in (1, 100, min(100_000, _BODY_VALUES // dimensions)):
                    bodies = _bodies(_points(count, dimensions))
                    rows += [
                        {"server": server, "dimensions": dimensions, "route": route, "points": count}
                        | {f"{kind}, ms": _time(port, route, body, seconds) for kind, body in bodies.items()}
                        # Predicting is the same code on both servers.
                        for route in ("/v1/points", "/v1/predict")[: 2 if server == "up" else 1]
                    ]
    return rows


def _round(api, empty, seconds):
    tag = ask(api, "/v1/clusters")[1]
    rates = {
        "empty": _rate(empty, seconds),
        "200": _rate(api, seconds),
        "304": _rate(api, seconds, "--header", f"If-None-Match: {tag}"),
    }
    if ask(api, "/v1/clusters")[1] != tag:
        raise RuntimeError("the snapshot changed, so not every answer was a 304")
    return rates


def _rate(port, seconds, *options):
    url = f"http://127.0.0.1:{port}/v1/clusters"
    report = subprocess.check_output(
        [require("wrk"), "-t1", "-c32", f"-d{seconds}s", *options, url], text=True
    )
    if "Non-2xx or 3xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    return float(re.search(r"Requests/sec: +(\S+)", report)[1])


def _time(port, route, body, seconds):
    took, end = [], time.perf_counter() + seconds
    with connect(port) as connection:
        while len(took) < 3 or time.perf_counter() < end:
            start = time.perf_counter()
            connection.request("POST", route, body)
            answer = connection.getresponse().read()
            took.append(time.perf_counter() - start)
            if b'"rejected":0,' not in answer:
                raise RuntimeError(answer[:300])
    return median(took) * 1000


def _points(count, dimensions):
    """Gaussian clusters, with one point in fifty spread evenly."""
    random = np.random.default_rng(0)
    centres = random.uniform(0, 200, (_CLUSTERS, dimensions))
    points = centres[random.integers(_CLUSTERS, size=count)] + random.normal(size=(count, dimensions))
    points[49::50] = random.uniform(0, 200, points[49::50].shape)
    return points.round(4)


def _fields(dimensions):
    return [f"f{at}" for at in range(dimensions)]


def _bodies(points):
    fields, rows = _fields(points.shape[1]), points.tolist()
    return {
        "objects": msgspec.json.encode([dict(zip(fields, row, strict=True)) for row in rows]),
        "arrays": msgspec.json.encode(rows),
        "CSV": "\n".join(",".join(map(str, row)) for row in [fields, *rows]).encode(),
    }


def _serve(deployment, server, dimensions):
    """The port of a server whose snapshot holds the first points.

    On Kafka the worker and the master then stop, which leaves the cores to the API and its client.
    """
    feeders = []
    deployment.env["D3CAS_FIELDS"] = ",".join(_fields(dimensions))
    if server == "Kafka":
        feeders = [deployment.start("worker"), deployment.start("master")]
    port = start_server(deployment, "api" if feeders else "up")
    ask(port, "/v1/points", msgspec.json.encode(_points(_FIRST_POINTS, dimensions).tolist()))
    wait_until(
        lambda: json.loads(ask(port, "/v1/clusters")[0])["points_seen"] >= _FIRST_POINTS, 120, interval=0.25
    )
    for feeder in feeders:
        feeder.stop()
    time.sleep(0.5)  # the API reads the last commit
    return port
