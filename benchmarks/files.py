"""The file commands, beside DuckDB copying the same CSV to another."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .serving import new_deployment, start_server

_COPY = "import duckdb; duckdb.sql(\"COPY (FROM 'points.csv') TO 'out.csv'\")"
_ROWS_AT_ONCE = 100_000
D3CAS = ["-m", "d3cas_services.cli"]


def run(megabytes: int = 1000) -> list[dict[str, Any]]:
    cluster = [*D3CAS, "cluster"]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_csv(folder / "points.csv", 1, 1000)
        measure([*cluster, "points.csv"], folder)  # compiles the kernels, if this is their first use
        rows = write_csv(folder / "points.csv", megabytes * 10**6)
        copy = measure(["-c", _COPY], folder)
        ours = measure([*cluster, "points.csv", "--output", "out.csv"], folder)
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


def commands(sizes: tuple[int, ...] = (100, 1_000_000)) -> list[dict[str, Any]]:
    """Each command from its start to its exit."""
    seconds: dict[str, dict[str, float]] = {}
    with TemporaryDirectory() as scratch, new_deployment() as deployment:
        folder, fields = Path(scratch), ["--fields", "a,b,c,d"]
        api = ["--api", f"http://127.0.0.1:{start_server(deployment, 'up', *fields)}"]
        kafka = ["--kafka", deployment.env["D3CAS_KAFKA"], "--name", deployment.name]
        cluster = [*D3CAS, "cluster", "points.csv", "--output", "out.csv"]
        produce = [*D3CAS, "produce", "points.csv", *fields]
        write_csv(folder / "points.csv", 1, 1000)
        measure(cluster, folder)  # compiles the kernels, if this is their first use
        for rows in sizes:
            write_csv(folder / "points.csv", 1, rows)
            generate = [*D3CAS, "generate", "--count", str(rows), "--rate", "10000000"]
            jobs = {
                "DuckDB copy": ["-c", _COPY],
                "cluster": cluster,
                "produce, to Kafka": [*produce, *kafka],
                "produce --time, to Kafka": [*produce, *kafka, "--time", "time"],
                "generate": generate,
                "generate, to Kafka": [*generate, *kafka, "--to", "kafka"],
                "produce, to `up`": [*produce, *api],
            }
            for job, arguments in jobs.items():
                wall, cpu, _ = measure(arguments, folder)
                seconds.setdefault(job, {}).update({f"{rows:,} rows, s": wall, f"{rows:,} rows, CPU s": cpu})
    return [{"job": job} | figures for job, figures in seconds.items()]


def write_csv(path: Path, size: int, step: int = _ROWS_AT_ONCE) -> int:
    """An id, a time and four features in ten Gaussian clusters: `step` rows at once, until `size` bytes."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    random = np.random.default_rng(0)
    centres, rows = random.uniform(0, 100, (10, 4)), 0
    with path.open("wb") as file:
        while file.tell() < size:
            points = centres[random.integers(10, size=step)] + random.normal(size=(step, 4))
            ids = rows + np.arange(step)
            columns = {"id": ids, "time": 1_700_000_000 + ids} | dict(
                zip("abcd", points.round(6).T, strict=True)
            )
            csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=not rows))
            rows += step
    return rows


def measure(arguments: list[str], folder: Path) -> tuple[float, float, int]:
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
