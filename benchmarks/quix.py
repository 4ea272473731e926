"""The whole pipeline beside Quix Streams with river, on one topic of one JSON point a message."""

import json
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin

from tests.support import wait_until

from .deployed import PATIENCE_SECONDS, SCORED_POINTS, addresses, ari, cpu_seconds, deployed
from .worker import as_json, labelled

# The fastest of a grid of settings among those that find the clusters.
DBSTREAM = {"clustering_threshold": 6.0, "fading_factor": 0.01, "cleanup_interval": 1000}
_WARM_UP = 200_000


def run(messages=12_000_000, quix_messages=500_000):
    points, labels = labelled(min(messages, 2_000_000), 2)
    with addresses() as stack, deployed(stack, fields="x,y") as pipeline:
        ours = _pipeline(pipeline, messages, points, labels)
        theirs = _quix(pipeline, quix_messages, points[:SCORED_POINTS], labels[:SCORED_POINTS])
    return [
        {
            "pipeline": name,
            "points/s": round(rate),
            "points/CPU-s": round(cpu_rate),
            "ratio": rate / theirs[0],
            "target": target,
            "ARI": score,
        }
        for name, target, (rate, cpu_rate, score) in (("Quix and river", None, theirs), ("d3cas", 20, ours))
    ]


def _pipeline(pipeline, messages, points, labels):
    """From the moment that the messages appear until the API's clusters hold them all."""
    services = [pipeline.start("worker"), pipeline.start("master")]
    pipeline.fill(as_json(points, _WARM_UP))
    pipeline.wait_for_picture(_WARM_UP)
    with pipeline.api() as (process, api):
        services.append(process)
        with pipeline.hidden(as_json(points, messages)):
            wall, cpu = time.perf_counter(), sum(map(cpu_seconds, services))
        total = _WARM_UP + messages
        wait_until(lambda: api.get("/v1/clusters").json()["points_seen"] == total, PATIENCE_SECONDS, 0.1)
        wall, cpu = time.perf_counter() - wall, sum(map(cpu_seconds, services)) - cpu
    for service in services:
        service.stop()
    return messages / wall, messages / cpu, ari(pipeline.store.snapshot(), points, labels)


def _quix(pipeline, messages, points, labels):
    """In an environment of its own, because Quix Streams needs an older confluent-kafka."""
    packages = ["--with", "quixstreams==3.28.1", "--with", f"river=={version('river')}"]
    command = ["uv", "run", "--quiet", "--no-project", "--isolated", "--python", sys.executable, *packages]
    job = json.dumps([pipeline.settings.kafka, pipeline.topic, messages, DBSTREAM])
    script = Path(__file__).with_name("quix_app.py")
    output = subprocess.check_output([*command, "python", "-PWignore", script, job], timeout=PATIENCE_SECONDS)
    wall, cpu, centres = json.loads(output)
    score = adjusted_rand_score(labels, pairwise_distances_argmin(points, centres))
    return messages / wall, messages / cpu, score
