"""Which columns hold the time, the key and the counts. What the user has not named, the first rows show."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from d3cas.arrays import Floats, Ints
from d3cas.errors import InputError

from ....common.tables import Rows, Spelling, Table
from ....common.tables.features import likely_time, measurements
from ....common.tables.numbers import numeric_columns, to_numbers
from ....common.tables.table import Cells, fold
from ....common.tables.time_column import TimeColumn
from ....common.times import parse_time
from ..report import listing
from ..settings import BurstsSettings

_COUNT_NAMES = {"count", "counts", "cnt", "n", "hits", "count(*)"}
_TIME_OF_DAY = r"(?i)^\s*\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)?\s*$"
_CELLS_SEEN = 20
_LEAST_SHARED_STEP = 10
_MOST_REPEATS = 0.1  # the share of a series' rows that may repeat a time, as when clocks go back


@dataclass(frozen=True)
class Columns:
    """With no `counts`, each row is one event. `step` is the time between rows, if they keep to one."""

    time: int | None
    key: int | None
    counts: list[int]
    step: float | None


def with_whole_times(table: Table, settings: BurstsSettings) -> tuple[Table, int | None]:
    """The column of times, if any. Dates are joined with the times of day that stand beside them."""
    time = table.find(settings.time) if settings.time else _find_time(table, settings)
    if time is None:
        if sum(map(_is_date, table.names[:_CELLS_SEEN])) > 2:
            raise InputError("the header holds dates: turn the table, so that each time has a row")
        return table, None
    beside = [at for at in (time + 1, time - 1) if 0 <= at < len(table.names)]
    pairs = [(time, at) for at in beside] + [(at, time) for at in beside]
    for date, clock in pairs:
        if _holds_days(table.sample[date]) and _mostly(table.sample[clock], _TIME_OF_DAY):
            return _joined(table, date, clock), date
    return table, time


def choose_columns(table: Table, time: int | None, settings: BurstsSettings, spelling: Spelling) -> Columns:
    key = table.find(settings.count_by) if settings.count_by else None
    named = list(dict.fromkeys(map(table.find, settings.fields or ())))
    numeric = named or [at for at in measurements(table) if at not in (time, key)]
    called_counts = [at for at in numeric if fold(table.names[at]) in _COUNT_NAMES]
    if time is None:
        if not numeric or key is not None or settings.rows == "events":
            raise InputError(f"name the field that holds the times with --time; {_fields(table)}")
        return Columns(None, None, numeric, 1.0)
    if settings.rows == "events":
        return Columns(time, key, [], None)
    times = TimeColumn(table, time, spelling).read(table.sample[time])
    if key is None and _repeats(times, np.zeros(len(times), np.int64)) and numeric:
        key = _find_key(table, times, [time, *(named or called_counts or numeric[-1:])])
        numeric = [at for at in numeric if at != key]
    step = _step(times, np.zeros(len(times), np.int64) if key is None else _codes(table.sample[key]))
    if not (named or called_counts or step or settings.rows == "counts" or len(times) < 3):
        return Columns(time, key if settings.count_by else None, [], None)
    counts = numeric if named or (key is None and step) else called_counts or numeric
    if (key is not None and len(counts) > 1) or (settings.rows == "counts" and not counts):
        raise InputError(
            f"name the one field that holds the counts with --fields, or give --rows events; {_fields(table)}"
        )
    return Columns(time, key, counts, step if counts else None)


def _fields(table: Table) -> str:
    return f"the fields are: {listing(table.names)}"


def _find_time(table: Table, settings: BurstsSettings) -> int | None:
    taken = {table.find(name) for name in (*(settings.fields or ()), settings.count_by) if name}
    free, numeric = [at for at in range(len(table.names)) if at not in taken], numeric_columns(table)
    dates = [at for at in free if at not in numeric and _holds_dates(table.sample[at])]
    if (name := likely_time(table)) and (at := table.names.index(name)) in free:
        return at if at in dates or not dates else dates[0]
    rising = (at for at in free[:1] if at in numeric and len(table.names) > 1 and _is_axis(table.sample[at]))
    return dates[0] if dates else next(rising, None)


def _is_date(text: str) -> bool:
    with suppress(ValueError):
        float(text)
        return False
    with suppress(InputError):
        return bool(parse_time(text, "day-first"))
    with suppress(InputError):
        return bool(parse_time(text, "month-first"))
    return False


def _holds_dates(cells: Cells) -> bool:
    first = cells[:_CELLS_SEEN].to_pylist()
    return 2 * sum(map(_is_date, first)) > len(first)


def _holds_days(cells: Cells) -> bool:
    return not _mostly(cells, ":") and _holds_dates(cells)


def _mostly(cells: Cells, pattern: str) -> bool:
    return bool(2 * pc.match_substring_regex(cells, pattern).true_count > len(cells))


def _is_axis(cells: Cells) -> bool:
    """Epochs, or numbers that go one way in even steps."""
    numbers = to_numbers(cells, "point")
    steps = np.diff(numbers[np.isfinite(numbers)])
    moves = steps[steps != 0]
    is_even = len(moves) > 2 and np.mean(moves == np.median(moves)) > 0.9
    return bool(is_even or (len(moves) and np.nanmin(numbers) > 9e8))


def _joined(table: Table, date: int, clock: int) -> Table:
    def read() -> Iterator[Rows]:
        for rows in table.read():
            columns = list(rows.columns)
            columns[date] = pc.binary_join_element_wise(columns[date], columns[clock], " ")
            yield replace(rows, columns=columns)

    return replace(table, read=read)


def _find_key(table: Table, times: Floats, taken: list[int]) -> int | None:
    """The first column that tells apart the rows of each time, and whose values come back."""
    for at, cells in enumerate(table.sample):
        if at not in taken and 2 * len(cells.unique()) <= len(cells) and not _repeats(times, _codes(cells)):
            return at
    return None


def _codes(cells: Cells) -> Ints:
    return np.asarray(cells.dictionary_encode().indices, np.int64)


def _gaps(times: Floats, keys: Ints) -> Floats:
    """The time from each row to the next of its key."""
    order = np.lexsort((times, keys))
    gaps: Floats = np.diff(times[order])[np.diff(keys[order]) == 0]
    return gaps[np.isfinite(gaps)]


def _repeats(times: Floats, keys: Ints) -> bool:
    return bool(np.count_nonzero(_gaps(times, keys) == 0) > _MOST_REPEATS * len(times))


def _step(times: Floats, keys: Ints) -> float | None:
    """A series has a row for a key at even times, give or take a little."""
    if _repeats(times, keys):
        return None
    gaps = _gaps(times, keys)
    shared = _usual(np.diff(np.unique(times[np.isfinite(times)])))
    # Rare keys skip times. But so do those of a busy log, which has a row for every second.
    return shared if shared and shared >= _LEAST_SHARED_STEP and gaps.all() else _usual(gaps)


def _usual(gaps: Floats) -> float | None:
    if not len(gaps := gaps[gaps > 0]):
        return None
    usual = float(np.quantile(gaps, 0.5, method="lower"))
    if np.mean(np.abs(gaps - usual) <= 0.1 * usual) <= 0.6:
        return None
    return round(usual) if usual > 5 else round(usual, 6)
