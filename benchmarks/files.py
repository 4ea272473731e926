"""`d3cas cluster` on a large CSV, beside DuckDB copying the same file to another CSV."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

_COPY = "import duckdb; duckdb.sql(\"COPY (FROM 'points.csv') TO 'out.csv'\")"
_ROWS_AT_ONCE = 100_000


def run(megabytes: int = 1000) -> list[dict[str, Any]]:
    cluster = ["-m", "d3cas_services.cli", "cluster"]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write(folder / "points.csv", 1)
        _measure([*cluster, "points.csv"], folder)  # compiles the kernels, if this is their first use
        rows = _write(folder / "points.csv", megabytes)
        copy = _measure(["-c", _COPY], folder)
        ours = _measure([*cluster, "points.csv", "--output", "out.csv"], folder)
    return [
        {
            "job": job,
            "MB of CSV": megabytes,
            "rows": rows,
            "seconds": wall,
            "times the copy": wall / copy[0],
            "CPU seconds": cpu,
            "times the copy's CPU": cpu / copy[1],
            "peak MB": peak,
        }
        for job, (wall, cpu, peak) in {"DuckDB copy": copy, "d3cas cluster": ours}.items()
    ]


def _write(path: Path, megabytes: int) -> int:
    """An id, a time and four features, in ten Gaussian clusters."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    random = np.random.default_rng(0)
    centres, rows = random.uniform(0, 100, (10, 4)), 0
    with path.open("wb") as file:
        while file.tell() < megabytes * 10**6:
            points = centres[random.integers(10, size=_ROWS_AT_ONCE)] + random.normal(size=(_ROWS_AT_ONCE, 4))
            ids = rows + np.arange(_ROWS_AT_ONCE)
            columns = {"id": ids, "time": 1_700_000_000 + ids} | dict(
                zip("abcd", points.round(6).T, strict=True)
            )
            csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=not rows))
            rows += _ROWS_AT_ONCE
    return rows


def _measure(arguments: list[str], folder: Path) -> tuple[float, float, int]:
    """The wall seconds, CPU seconds and peak resident megabytes of a Python process."""
    (folder / "out.csv").unlink(missing_ok=True)
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, round(peak / 10**6)
