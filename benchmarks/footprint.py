"""Each service's peak memory at default settings in 128 dimensions, and after ten times the stream."""

import re
from pathlib import Path

import msgspec
import numpy as np

from d3cas_services.common import kafka
from d3cas_services.common.decoding import encode_packed

from .deployed import addresses, ari, deployed
from .generated import blobs

_DIMENSIONS, _CLUSTERS, _NOISE = 128, 20, 0.05
_POSTED = 1000
_READS = ("clusters", "noise", "micro-clusters", "events", "status")


def run(points=200_000):
    """Ten backlogs of so many points, with a client at the API after each."""
    random = np.random.default_rng(0)
    pool, labels = blobs(random, points, _DIMENSIONS, _CLUSTERS, _NOISE)
    with addresses() as stack, deployed(stack, dimensions=_DIMENSIONS) as pipeline:
        services = {role: pipeline.start(role) for role in ("worker", "master")}
        with pipeline.api() as (services["API"], api):
            peaks = []
            for backlog in range(1, 11):
                fresh = pool + random.normal(0, 0.1, _DIMENSIONS)
                with pipeline.hidden(_messages(fresh[_POSTED:], pipeline.settings.layout())):
                    api.post("/v1/points", json=fresh[:_POSTED].tolist()).raise_for_status()
                snapshot = pipeline.wait_for_picture(backlog * points)
                api.post("/v1/predict", json=fresh[:_POSTED].tolist()).raise_for_status()
                for path in _READS:
                    api.get(f"/v1/{path}").raise_for_status()
                peaks.append({role: peak_megabytes(process) for role, process in services.items()})
    score = ari(snapshot, pool, labels)
    return [
        {"service": role}
        | {f"peak MB, {backlog * points:,} points": peaks[backlog - 1][role] for backlog in (1, 5, 10)}
        | {"ARI": score}
        for role in services
    ]


def _messages(points, layout):
    """A tenth of the points go one to a JSON message, and the others as Arrow."""
    single, packed = np.split(points, [len(points) // 10])
    yield from map(msgspec.json.encode, single.round(5).tolist())
    yield from encode_packed(packed.astype(np.float32), None, layout, kafka.MAX_MESSAGE_BYTES)


def peak_megabytes(process):
    kibibytes = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    return round(int(kibibytes) * 1024 / 1e6)
