"""Every feature through every interface, on a small and a large input of kinds that nothing was fitted to."""

import time
from collections.abc import Callable
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer

from d3cas import D3CAS, BurstDetector, SphericalKMeans, TextClusterer, find_duplicates
from d3cas_services.client import Client
from tests.support import wait_until

from .deployed import PATIENCE_SECONDS
from .files import D3CAS as COMMAND
from .files import measure
from .serving import new_deployment, start_server

SMALL = 300
_AXES = list("abcdef")


def heavy_tailed(random, rows):
    """Twelve clusters of unequal weight and spread, in six columns of different units."""
    cluster = random.choice(12, rows, p=random.dirichlet(np.full(12, 2.0)))
    spread = random.uniform(0.5, 2, (12, 6))[cluster]
    points = random.uniform(0, 100, (12, 6))[cluster] + spread * random.standard_t(4, (rows, 6))
    return pd.DataFrame((points * np.logspace(0, 5, 6)).round(3), columns=_AXES)


def places(random, rows):
    """Forty towns, and a tenant for each row."""
    town = random.zipf(1.5, rows) % 40
    points = random.uniform((35, -10), (60, 30), (40, 2))[town] + random.laplace(0, 0.03, (rows, 2))
    tenants = random.integers(1 + rows // 500, size=rows).astype(str)
    return pd.DataFrame(points.round(5), columns=["lat", "lon"]).assign(tenant=np.char.add("t", tenants))


def tickets(random, rows):
    """Texts of 30 words on 60 subjects. One in ten is a copy."""
    words = np.array(["".join(random.choice(list("abcdefghiklmnoprstu"), 7)) for _ in range(30_000)])
    common, own = (random.zipf(1.3, (rows, 15)) % size for size in (len(words), 300))
    own += 5_000 + 300 * random.integers(60, size=(rows, 1))
    texts = np.array(list(map(" ".join, words[np.hstack([common, own])].tolist())), object)
    texts[::10] = texts[random.integers(1 + rows // 100, size=len(texts[::10]))]
    return pd.DataFrame({"text": texts})


def visits(random, rows):
    """A day of requests for 2,000 pages."""
    pages = np.char.add("/", (random.zipf(1.2, rows) % 2_000).astype(str))
    return pd.DataFrame({"time": 1.8e9 + np.sort(random.uniform(0, 86_400, rows)).round(), "page": pages})


def series(random, rows):
    level = 50 + 30 * np.sin(np.arange(rows) / 46) + 400 * (random.random(rows) < 0.001)
    return pd.DataFrame({"time": 1_700_000_000 + 60 * np.arange(rows), "count": random.poisson(level)})


class Job(NamedTuple):
    make: Callable
    large: int
    python: Callable | None
    command: list[str]
    served: list[str] | None = None  # the services' settings, as flags
    reads: tuple[str, ...] = ()


READS = {
    "predict": lambda client, frame: client.predict(frame),
    "a window": lambda client, _: client.clusters(window="1h"),
    "another k": lambda client, _: client.clusters(k=5),
    "another eps": lambda client, _: client.clusters(eps=5000),
    "weights over time": lambda client, _: client.weights(),
    "outlines": lambda client, _: client.outlines(),
    "all groups' clusters": lambda client, _: client.clusters(),
    "search": lambda client, frame: client.search(frame["text"][1]),
    "duplicates": lambda client, _: client.duplicates(),
    "forecast": lambda client, _: client.forecast("/1"),
    "bursts": lambda client, _: client.bursts(),
}
_GEO = ["--lat", "lat", "--lon", "lon"]
_COUNTED = ["--time", "time", "--count-by", "page", "--bucket", "5m"]
JOBS = {
    "points": Job(
        heavy_tailed,
        500_000,
        lambda frame: D3CAS().fit_predict(frame),
        ["cluster"],
        ["--fields", ",".join(_AXES)],
        ("predict", "a window", "another k", "weights over time"),
    ),
    "anomalies": Job(
        heavy_tailed,
        500_000,
        lambda frame: D3CAS().fit(frame).score_samples(frame),
        [],
        ["--fields", ",".join(_AXES), "--alert-rate", "0.001"],
    ),
    "places": Job(
        places,
        500_000,
        lambda frame: D3CAS(metric="geo").fit_predict(frame[["lat", "lon"]]),
        ["cluster", *_GEO],
        _GEO,
        ("predict", "another eps", "outlines"),
    ),
    "groups": Job(
        places,
        500_000,
        lambda frame: [
            D3CAS(metric="geo").fit_predict(own[["lat", "lon"]]) for _, own in frame.groupby("tenant")
        ],
        ["cluster", *_GEO, "--group-by", "tenant"],
        [*_GEO, "--group-by", "tenant"],
        ("predict", "all groups' clusters"),
    ),
    "topics": Job(
        tickets,
        50_000,
        lambda frame: TextClusterer().fit_predict(frame["text"]),
        ["cluster", "--text", "text"],
        ["--text", "text"],
        ("predict", "search", "duplicates"),
    ),
    "near copies": Job(
        tickets, 50_000, lambda frame: find_duplicates(frame["text"]), ["duplicates", "--text", "text"]
    ),
    "k-means": Job(
        tickets,
        50_000,
        lambda frame: SphericalKMeans(60, random_state=0).fit(TfidfVectorizer().fit_transform(frame["text"])),
        ["kmeans", "--text", "text", "-k", "60"],
    ),
    "bursts of a series": Job(
        series, 100_000, lambda frame: BurstDetector().detect(frame["count"]), ["bursts"]
    ),
    "bursts of keys": Job(visits, 500_000, None, ["bursts", *_COUNTED], _COUNTED, ("forecast", "bursts")),
}


def run(names=tuple(JOBS)):
    rows = []
    for name in names:
        job = JOBS[name]
        frames = [job.make(np.random.default_rng(size), size) for size in (SMALL, job.large)]
        for interface, (small, large) in _timings(job, frames):
            figures = {f"{SMALL} rows, s": small, "large, s": large, "rows": job.large}
            rows.append({"feature": name, "interface": interface} | figures)
    return rows


def _timings(job, frames):
    if job.python:
        job.python(frames[0])  # loads the kernels
        yield "Python", [_seconds(job.python, frame) for frame in frames]
    if job.command:
        yield "command", [_command_seconds(job.command, frame) for frame in frames]
    if job.served:
        with _served(job.served, through_kafka=False) as client:
            waits = [_send_and_read(client, frame, job.reads) for frame in frames]
        yield from zip(
            ["HTTP", *(f"HTTP: {read}" for read in job.reads)], zip(*waits, strict=True), strict=True
        )
        with _served(job.served, through_kafka=True) as client:
            yield "Kafka", [_seconds(_send, client, frame) for frame in frames]


def _command_seconds(command, frame):
    with TemporaryDirectory() as folder:
        frame.to_csv(Path(folder) / "in.csv", index=False)
        return measure([*COMMAND, *command, "in.csv"], Path(folder))[0]


@contextmanager
def _served(flags, *, through_kafka):
    with new_deployment() as deployment, TemporaryDirectory() as folder:
        for flag, value in zip(flags[::2], flags[1::2], strict=True):
            deployment.env[f"D3CAS_{flag[2:].replace('-', '_').upper()}"] = value
        if through_kafka:
            worker, _ = deployment.start("worker"), deployment.start("master")
            port = start_server(deployment, "api")
            wait_until(lambda: "reading 12 partitions" in worker.log(), PATIENCE_SECONDS)
        else:
            port = start_server(deployment, "up", "--state-dir", folder)
        kafka = {"kafka": deployment.env["D3CAS_KAFKA"], "name": deployment.name} if through_kafka else {}
        with Client(f"http://127.0.0.1:{port}", timeout=PATIENCE_SECONDS, **kafka) as client:
            yield client


def _send_and_read(client, frame, reads):
    return [_seconds(_send, client, frame), *(_seconds(READS[read], client, frame) for read in reads)]


def _send(client, frame):
    """Until the snapshots hold it all."""
    total = _shown(client) + len(frame)
    client.send(frame)
    wait_until(lambda: _shown(client) >= total, PATIENCE_SECONDS, interval=0.1)


def _shown(client):
    if groups := client.groups():  # far shorter than all their clusters
        return sum(group.points_seen - group.points_waiting for group in groups)
    return client.clusters().points_seen


def _seconds(call, *arguments):
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started
