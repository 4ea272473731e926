"""How long a start takes: cold, when the kernels must be compiled, and warm, when they are on disk."""

import os
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

from .files import D3CAS, measure, write_csv
from .serving import ask, new_deployment, start_server


def run(repeats=5):
    with TemporaryDirectory() as scratch, patch.dict(os.environ, NUMBA_CACHE_DIR=f"{scratch}/kernels"):
        folder = Path(scratch)
        write_csv(folder / "points.csv", 1, 1000)

        def row(job, arguments, times=repeats):
            runs = [measure(arguments, folder) for _ in range(times)]
            wall, cpu, _ = map(median, zip(*runs, strict=True))
            return {"job": job, "seconds": wall, "CPU seconds": cpu}

        return [
            row("`d3cas --help`", [*D3CAS, "--help"]),
            row("cold: compile every kernel", ["-m", "d3cas.warm_up"], 1),
            row("warm: load every kernel", ["-m", "d3cas.warm_up"]),
            row("warm: `d3cas cluster`, 1,000 rows", [*D3CAS, "cluster", "points.csv"]),
            {
                "job": "warm: `d3cas up`, until it has stored a point",
                "seconds": median(_first_post() for _ in range(repeats)),
                "CPU seconds": None,
            },
        ]


def _first_post():
    with new_deployment() as deployment:
        start = time.perf_counter()
        ask(start_server(deployment, "up", "--fields", "x,y"), "/v1/points", b"[1, 2]")
        return time.perf_counter() - start
