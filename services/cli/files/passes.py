"""One pass over a file: read ahead on another core, with a progress bar on a terminal."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from rich.console import Console
from rich.progress import Progress, TextColumn, track

from ...common.tables import Points

Item = TypeVar("Item")


def ahead(items: Iterable[Item]) -> Iterator[Item]:
    """Make the next item in a thread while this one is in use."""
    remaining = iter(items)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, remaining, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, remaining, None)
            yield item


def counting(items: Sequence[Item], doing: str) -> Iterable[Item]:
    if len(items) < 2 or not sys.stderr.isatty():
        return items
    return track(items, doing, console=Console(stderr=True), transient=True)


def with_progress(batches: Iterable[Points], doing: str, rows: int | None) -> Iterator[Points]:
    if not sys.stderr.isatty():
        yield from batches
        return
    columns = (*Progress.get_default_columns(), TextColumn("{task.completed:,.0f} rows"))
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=rows)
        for points in batches:
            yield points
            bar.update(task, completed=points.end, total=rows and max(rows, points.end))
