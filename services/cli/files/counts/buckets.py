"""A file's rows to counts, by key and bucket, in whatever order they stand."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from d3cas.arrays import Floats, Ints, Mask
from d3cas.errors import InputError

from ....common.tables import PointReader, Points
from ....common.tables.numbers import kind_of, to_numbers
from ..passes import ahead, with_progress
from ..report import Faults
from .columns import Columns

MOST_BUCKETS = 2_000_000
_LARGEST_COUNT = 1e15
_LEAST_EPOCH = 1e8
_USUAL_BUCKETS = (60.0, 300.0, 3600.0, 86400.0)
_FEWEST_BUCKETS = 60


@dataclass(frozen=True)
class Counts:
    """`cells` has a row for each key and a column for each bucket, and holds only what the file does."""

    keys: pa.StringArray
    times: Floats  # at which each bucket starts, and the last ends
    bucket: float
    cells: csr_array
    gaps: Mask  # buckets of which nothing is known
    absent: float  # any other count that the file does not hold: zero, or NaN for unknown

    @property
    def has_dates(self) -> bool:
        """Small numbers are rows, or seconds from a start of their own."""
        return bool(np.abs(self.times[[0, -1]]).max() > _LEAST_EPOCH)

    def of(self, key: int) -> Floats:
        held = slice(*self.cells.indptr[key : key + 2])
        series = np.full(len(self.gaps), self.absent)
        series[self.cells.indices[held]] = self.cells.data[held]
        series[self.gaps] = np.nan
        return series


def read_counts(reader: PointReader, columns: Columns, bucket: float | None, faults: Faults) -> Counts:
    names, times, keys, values = _read(reader, columns, faults)
    step, origin = columns.step, times.min()
    if step and bucket and bucket < step:
        raise InputError(f"the rows are {step:g} s apart, so --bucket cannot be shorter")
    if step:  # a time that is given twice must not look like a burst
        _check_span(times, step)
        slots, keys, values = _merged(np.rint((times - origin) / step).astype(np.int64), keys, values, "mean")
        own_times, times = times, origin + slots * step
    if step and bucket in (None, step):
        bucket = step
        starts = origin + np.arange(slots.max() + 2) * step
        starts[np.rint((own_times - origin) / step).astype(np.int64)] = own_times
    else:
        bucket = bucket or _usual_bucket(times)
        _check_span(times, bucket)
        slots = (times // bucket - origin // bucket).astype(np.int64)
        slots, keys, values = _merged(slots, keys, values, "sum")
        starts = (origin // bucket + np.arange(slots.max() + 2)) * bucket
    cells = csr_array((values, (keys, slots)), shape=(len(names), len(starts) - 1))
    gaps = (np.bincount(slots) == 0) & bool(step)
    # A list of keys that never says 0 leaves its zeros out, as a GROUP BY does.
    omits_zeros = not step or (columns.key is not None and values.all())
    return Counts(names, starts, bucket, cells, gaps, 0.0 if omits_zeros else np.nan)


def _read(
    reader: PointReader, columns: Columns, faults: Faults
) -> tuple[pa.StringArray, Floats, Ints, Floats]:
    """The keys' names, and the time, the key and the count of each usable cell."""
    table, times, keys, values = reader.table, [], [], []
    for points in with_progress(ahead(reader), "Counting", table.expected_rows):
        reasons = dict(points.faults)
        own = points.indices + 1.0 if points.times is None else points.times
        for column in columns.counts or (None,):
            counts = np.ones(len(own)) if column is None else _counts(reader, points, column, reasons)
            usable = points.usable & np.isfinite(counts)
            if columns.key is None:
                name = "" if column is None else table.names[column]
                cells = pa.repeat(name, len(own))
            else:
                cells = pc.utf8_trim_whitespace(points.rows.columns[columns.key])
                blank = np.asarray(pc.equal(cells, ""))
                for row in np.flatnonzero(blank).tolist():
                    reasons.setdefault(row, f"{table.names[columns.key]} is empty")
                usable &= ~blank
            times.append(own[usable])
            values.append(counts[usable])
            keys.append(cells.filter(usable).dictionary_encode())
        faults.add({int(points.indices[row]): reason for row, reason in reasons.items()})
    if not sum(map(len, times)):
        raise faults.no_rows(table)
    coded = pa.chunked_array(keys).unify_dictionaries().combine_chunks()
    return coded.dictionary, np.concatenate(times), np.asarray(coded.indices), np.concatenate(values)


def _counts(reader: PointReader, points: Points, column: int, reasons: dict[int, str]) -> Floats:
    """NaN where a cell is no count. An empty one is a gap, and no fault."""
    cells = points.rows.columns[column]
    counts = to_numbers(cells, reader.marks.of_counts(column, cells))
    sound = (counts >= 0) & (counts <= _LARGEST_COUNT)
    suspects = np.flatnonzero(~sound & np.asarray(pc.not_equal(cells, "")))
    for row, cell in zip(suspects.tolist(), cells.take(suspects).to_pylist(), strict=True):
        if kind_of(cell) != "missing":
            reasons.setdefault(row, f"{reader.table.names[column]} is not a count: {cell[:40]!r}")
    return np.where(sound, counts, np.nan)


def _merged(slots: Ints, keys: Ints, values: Floats, how: str) -> tuple[Ints, Ints, Floats]:
    rows = pa.table({"slot": slots, "key": keys, "value": values})
    merged = rows.group_by(["slot", "key"], use_threads=False).aggregate([("value", how)])
    return merged["slot"].to_numpy(), merged["key"].to_numpy(), merged[f"value_{how}"].to_numpy()


def _usual_bucket(times: Floats) -> float:
    """A minute; less for a short log, and more for one with under a row a minute."""
    span = float(np.ptp(times))
    if span < _FEWEST_BUCKETS * _USUAL_BUCKETS[0]:
        return 10.0 if span >= _FEWEST_BUCKETS * 10 else 1.0
    first, last = np.quantile(times, [0.05, 0.95])  # a stray time must not decide
    return next((one for one in _USUAL_BUCKETS if one * len(times) >= last - first), _USUAL_BUCKETS[-1])


def _check_span(times: Floats, bucket: float) -> None:
    if (buckets := np.ptp(times) / bucket) > MOST_BUCKETS:
        raise InputError(
            f"the times span {buckets:,.0f} buckets of {bucket:g} s, and the limit is {MOST_BUCKETS:,}: "
            "give a longer --bucket, or leave out stray times with --where"
        )
