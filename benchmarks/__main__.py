"""Runs benchmarks by name, or all of them, and prints each as a Markdown table."""

import argparse
import subprocess
import sys
from importlib import import_module
from inspect import signature
from pathlib import Path

from . import page

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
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
    "interfaces": "interfaces.run",
    "start": "start.run",
    "latency": "latency.run",
    "scale": "scale.run",
    "footprint": "footprint.run",
    "groups": "groups.ingest",
    "group-latency": "groups.latency",
    "grouped-requests": "grouped_requests.run",
    "history": "history.run",
    "live": "live.streams",
    "browser": "live.browser",
    "topics": "topics.run",
    "duplicates": "duplicates.run",
    "search": "search.run",
    "text-pipeline": "text_pipeline.run",
    "bursts": "bursts.run",
    "forecasts": "forecasts.run",
    "forecast-speed": "forecasts.speed",
    "key-bursts": "key_bursts.run",
    "anomalies": "anomalies.scores",
    "floods": "anomalies.floods",
    "kmeans": "kmeans.sparse_peers",
    "dense-kmeans": "kmeans.dense_peers",
    "parallel-kmeans": "parallel_kmeans.run",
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
    arguments = parse_arguments()
    if arguments.plot:
        redraw(arguments.page)
    elif len(arguments.names) == 1:
        report(arguments.names[0], arguments)
    elif failed := [name for name in arguments.names if not report_apart(name, arguments)]:
        sys.exit(f"These benchmarks failed: {', '.join(failed)}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--data", type=Path, help="the folder of public data; without it, some are skipped")
    parser.add_argument("--write", action="store_true", help="put the tables on the page and redraw its plot")
    parser.add_argument("--plot", action="store_true", help="run nothing, and redraw the plot from the page")
    parser.add_argument("--page", type=Path, default=PAGE, help="default: docs/benchmarks.md")
    arguments = parser.parse_args()
    arguments.names = arguments.names or list(BENCHMARKS)
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    if (arguments.write or arguments.plot) and not arguments.page.is_file():
        parser.error(f"there is no page at {arguments.page}")
    if arguments.write and (missing := set(arguments.names) - set(page.read(arguments.page))):
        parser.error(f"{arguments.page} has no ### `NAME` heading for {', '.join(sorted(missing))}")
    return arguments


def report_apart(name: str, arguments: argparse.Namespace) -> bool:
    """In a process of its own, or it would inherit the peak memory of those before it. True if it ran."""
    command = [sys.executable, "-m", "benchmarks", name, "--page", arguments.page]
    command += ["--data", arguments.data] if arguments.data else []
    command += ["--write"] if arguments.write else []
    return subprocess.run(command).returncode == 0


def report(name: str, arguments: argparse.Namespace) -> None:
    module, function = BENCHMARKS[name].split(".")
    run = getattr(import_module(f"{__package__}.{module}"), function)
    print(f"\n## {name}\n", flush=True)
    needs_data = "data" in signature(run).parameters
    if needs_data and not arguments.data:
        print("Skipped: it needs --data.")
        return
    rows = run(arguments.data) if needs_data else run()
    print(page.table(rows))
    if arguments.write:
        page.write(arguments.page, name, rows)
        redraw(arguments.page)


def redraw(path: Path) -> None:
    from .plot import draw  # only now, so that matplotlib adds to no benchmark's memory

    draw(page.read(path), path.with_name("speed.png"))


if __name__ == "__main__":
    main()
