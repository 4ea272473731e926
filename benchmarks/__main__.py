"""Runs benchmarks by name, or all of them, and prints each as a Markdown table."""

import argparse
import subprocess
import sys
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

BENCHMARKS = {
    "ingest": "ingest.run",
    "batches": "ingest.batches",
    "rivals": "rivals.run",
    "clustering": "reading.clustering",
    "predict": "reading.predict",
    "worker": "worker.run",
    "packed": "worker.packed",
    "eight-workers": "worker.eight_workers",
    "quix": "quix.run",
    "gateway": "gateway.run",
    "posts": "gateway.posts",
    "commands": "files.commands",
    "start": "start.run",
    "latency": "latency.run",
    "scale": "scale.run",
    "footprint": "footprint.run",
    "memory": "streaming.memory",
    "workers": "streaming.workers",
    "drift": "streaming.drift",
    "steady": "streaming.steady",
    "shapes": "quality.shapes",
    "generated-shapes": "quality.generated_shapes",
    "large-shapes": "quality.large_shapes",
    "thesis": "quality.thesis",
    "budget": "quality.budget",
    "noise": "quality.noise",
    "geo": "quality.geo",
    "embeddings": "quality.embeddings",
    "intrusions": "intrusions.run",
    "files": "files.run",
    "pipeline": "pipeline.run",
    "faults": "faults.run",
    "unguarded": "faults.unguarded",
    "takeover": "faults.takeover",
    "soak": "soak.run",
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--data", type=Path, help="the folder of public data; without it, some are skipped")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    if len(arguments.names) == 1:
        report(arguments.names[0], arguments.data)
        return
    # Each gets a process of its own, or it would inherit the peak memory of those before it.
    data = ["--data", str(arguments.data)] if arguments.data else []
    for name in arguments.names or BENCHMARKS:
        subprocess.run([sys.executable, "-m", "benchmarks", name, *data], check=True)


def report(name: str, data: Path | None) -> None:
    module, function = BENCHMARKS[name].split(".")
    run = getattr(import_module(f"{__package__}.{module}"), function)
    print(f"\n## {name}\n", flush=True)
    if "data" not in signature(run).parameters:
        print(table(run()))
    else:
        print(table(run(data)) if data else "Skipped: it needs --data.")


def table(rows: list[dict[str, Any]]) -> str:
    lines = [
        list(rows[0]),
        ["---"] * len(rows[0]),
        *([cell(value) for value in row.values()] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


if __name__ == "__main__":
    main()
