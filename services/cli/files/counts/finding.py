"""`d3cas bursts`: count, run the detector on each key, and print a row for each burst."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa

from d3cas.bursts.baseline import MIN_EXCESS
from d3cas.bursts.detector import BurstDetector
from d3cas.bursts.rises import WARM_UP
from d3cas.bursts.watch import Span
from d3cas.errors import InputError

from ....common.tables import PointReader, Table, open_table
from ....common.tables.nested import with_paths
from ..csv_output import csv_lines
from ..reading import spelling_of
from ..report import Faults, counted, listing, say
from ..settings import BurstsSettings
from ..writing import open_output
from .buckets import Counts, read_counts
from .columns import Columns, choose_columns, with_whole_times

_HEADER = ("key", "start", "peak", "end", "size", "peak_count", "expected")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def find_bursts(path: Path, settings: BurstsSettings) -> None:
    if settings.plot:
        from .plot import draw
    with ExitStack() as stack:
        picture = stack.enter_context(open_output(settings.plot)) if settings.plot else None
        counts = _count(path, settings)
        bursts = _detect(counts, counts.bucket if counts.has_dates else None)
        with open_output(None) as file:
            rows = [_row(counts, key, span) for key, spans in bursts.items() for span in spans]
            table = [_HEADER, *(row for _, row in sorted(rows))]
            file.write(csv_lines([pa.array(column) for column in zip(*table, strict=True)]))
        if picture and settings.plot:
            draw(counts, bursts, picture, settings.plot.suffix.lower())
    _sum_up(counts, len(rows))


def _count(path: Path, settings: BurstsSettings) -> Counts:
    spelling, where, faults = spelling_of(settings), settings.where or (), Faults()
    named = [name for name in (*(settings.fields or ()), settings.count_by, settings.time) if name]
    with open_table(path, spelling, named) as table:
        for note in table.notes:
            say(note)
        table = with_paths(table, [*named, *(condition.field for condition in where)])
        table, time = with_whole_times(table, settings)
        columns = choose_columns(table, time, settings, spelling)
        if time is None and settings.bucket:
            raise InputError("--bucket needs times: name their field with --time, or leave it out")
        say(_reading(table, columns))
        reader = PointReader(table, [], time, "euclidean", spelling, None, where)
        counts = read_counts(reader, columns, settings.bucket, faults)
        faults.report("could not be used in full", table)
    return counts


def _reading(table: Table, columns: Columns) -> str:
    names = table.names
    counts = listing([names[column] for column in columns.counts]) or "one for each row"
    time = "the row's number" if columns.time is None else names[columns.time]
    key = "none" if columns.key is None else names[columns.key]
    return f"Counts: {counts} (--fields, --rows). Time: {time} (--time). Key: {key} (--count-by)."


def _detect(counts: Counts, bucket: float | None) -> dict[int, list[Span]]:
    # Most keys of a log are too rare ever to burst, and need no series.
    candidates = np.flatnonzero(counts.cells.max(axis=1).toarray().ravel() >= MIN_EXCESS / 2).tolist()
    found = ((key, BurstDetector().detect(counts.of(key), bucket)) for key in candidates)
    return {key: spans for key, spans in found if spans}


def _row(counts: Counts, key: int, span: Span) -> tuple[int, tuple[str, ...]]:
    """With its start, to sort by."""
    start, peak, end = (_time(counts, bucket) for bucket in (span.start, span.peak, span.end + 1))
    numbers = (f"{round(number, 1):.15g}" for number in (span.size, span.peak_count, span.expected))
    return span.start, (counts.keys[key].as_py(), start, peak, "" if span.ongoing else end, *numbers)


def _time(counts: Counts, bucket: int) -> str:
    seconds = float(counts.times[bucket])
    if not counts.has_dates:
        return f"{seconds:.12g}"
    return (_EPOCH + timedelta(seconds=seconds)).isoformat().replace("+00:00", "Z")


def _sum_up(counts: Counts, bursts: int) -> None:
    buckets, gaps = len(counts.gaps), int(counts.gaps.sum())
    size = f" of {counts.bucket:g} s" if counts.has_dates else ""
    keys = f", for {counted(len(counts.keys), 'key')}" if len(counts.keys) > 1 else ""
    say(f"{counted(bursts, 'burst')} in {counted(buckets, 'bucket')}{size}{keys}.")
    if gaps:
        say(f"The file has no count for {counted(gaps, 'bucket')}, which are gaps and not zeros.")
    if buckets - gaps <= WARM_UP:
        say(f"The first {WARM_UP} buckets only teach what is usual, so this is too few to tell.")
