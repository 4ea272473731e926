"""Bursts and forecasts of many keys at once, one bucket at a time."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Floats, Ints, Mask, read_only
from ..compiled import hot_kernel, kernel
from ..errors import InputError
from . import forecaster
from .baseline import SLOW
from .forecaster import MOMENTS, forget, observe, teach
from .habits import day_lengths
from .keys import BURST, KEY, Key, Keys
from .rises import ENDED, QUIET, STARTED, advance

MAX_COUNT = 1e18  # squares fit in single precision
MAX_STEPS = 10_000
TEACHERS = 2_000  # keys that teach the forecaster in one bucket; the others wait their turn
KNOWN_HISTORY = 30  # buckets that a key's known past is worth
LONGEST_SKIP = 1_000_000  # keeps a key's 32-bit clock in range, whatever the timestamps


@dataclass(frozen=True)
class Span:
    """A burst, in bucket numbers. `end` is its last high bucket, so far if it is `ongoing`."""

    start: int
    peak: int
    end: int
    size: float  # the count beyond the expected
    peak_count: float
    expected: float  # for one bucket, at the start
    ongoing: bool


@dataclass(eq=False)
class Watch:
    """A row for each key; the caller keeps the names. `bucket` is in seconds, if known."""

    bucket: float | None = None
    steps: int = 0
    moments: Floats = field(default_factory=lambda: np.zeros(MOMENTS))
    records: NDArray[np.uint8] = field(default_factory=lambda: np.zeros((0, KEY.itemsize), np.uint8))

    def __post_init__(self) -> None:
        if self.bucket is not None and not 0 < self.bucket < np.inf:
            raise InputError(f"bucket must be a positive number of seconds, not {self.bucket}")
        self._days = day_lengths(self.bucket)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def _keys(self) -> Keys:
        return self.records.reshape(-1).view(KEY)

    @property
    def bursting(self) -> Mask:
        return np.asarray(self._keys["state"] == BURST)

    @property
    def levels(self) -> Floats:
        return self._keys["level"][:, SLOW].astype(np.float64)

    def add(self, rows: int, usual: ArrayLike | None = None) -> None:
        """Append keys. Those known to have been at or below `usual` may alarm at once; others first learn."""
        new = np.zeros(rows, KEY)
        if usual is not None:
            new["mean"] = new["smooth"] = new["top"] = usual
            new["level"] = new["mean"][:, None]
            new["recent"] = new["mean"][:, None]
            new["learnt"] = new["seen"] = KNOWN_HISTORY
        self.records = np.concatenate([self.records, new.view(np.uint8).reshape(rows, KEY.itemsize)])

    def keep(self, rows: Ints | Mask) -> None:
        self.records = self.records[rows]

    def step(self, counts: ArrayLike) -> tuple[Ints, Ints]:
        """Take each key's count, NaN if unknown. Returns the rows whose burst started, and ended."""
        values = checked(counts)
        if len(values) != len(self):
            raise InputError(f"expected {len(self)} counts, one for each key, not {len(values)}")
        changes = np.empty(len(self), np.int8)
        _step(self._keys, values, self._days, self.moments, self.steps, changes)
        self.steps += 1
        return np.flatnonzero(changes == STARTED), np.flatnonzero(changes == ENDED)

    def skip(self, buckets: int) -> Ints:
        """Pass over buckets without data. Returns the rows whose burst ended."""
        before, stepped = self.bursting, min(buckets, QUIET)
        for _ in range(stepped):
            self.step(np.full(len(self), np.nan))
        for clock in ("age", "gap"):
            self._keys[clock] += min(buckets - stepped, LONGEST_SKIP)
        self.steps += buckets - stepped
        return np.flatnonzero(before & ~self.bursting)

    def replay(self, counts: ArrayLike) -> list[Span]:
        """Step the only key through a series, and return its bursts."""
        values, spans = checked(counts), []
        while len(values):
            taken, ended = _until_end(self._keys, values, self._days, self.moments)
            self.steps, values = self.steps + taken, values[taken:]
            if ended or self.bursting[0]:
                spans.append(self.span(0))
        return spans

    def span(self, row: int) -> Span:
        """The key's burst that is open, or has just ended."""
        key: Key = self._keys[row]
        start, peak, end = (
            self.steps - 1 - int(key["age"]) + int(key[name]) for name in ("start", "peak", "end")
        )
        size, peak_count, expected = (float(key[name]) for name in ("size", "peak_count", "expected"))
        return Span(start, peak, end, size, peak_count, expected, bool(key["state"] == BURST))

    def recent(self, row: int) -> Floats:
        return self._keys["recent"][row, ::-1].astype(np.float64)

    def forecast(self, steps: int = 1, rows: ArrayLike | None = None) -> Floats:
        """The next counts, of shape (rows, steps)."""
        if not isinstance(steps, int | np.integer) or not 1 <= steps <= MAX_STEPS:
            raise InputError(f"steps must be a whole number from 1 to {MAX_STEPS}, not {steps!r}")
        keys = self._keys if rows is None else self._keys[np.atleast_1d(rows)]
        return forecaster.forecast(self.moments, keys, steps)


def checked(counts: ArrayLike) -> Floats:
    try:
        values = np.asarray(counts, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"counts must be numbers: {error}") from error
    if values.ndim != 1:
        raise InputError(f"counts must have one dimension, not the shape {values.shape}")
    if len(bad := np.flatnonzero((values < 0) | (values > MAX_COUNT))):
        raise InputError(f"count {bad[0]} is {values[bad[0]]:g}; counts run from 0 to {MAX_COUNT:g}")
    return read_only(values)


@hot_kernel
def _step(
    keys: Keys, counts: Floats, days: Floats, moments: Floats, turn: int, changes: NDArray[np.int8]
) -> None:
    forget(moments)
    stride = 1 + len(keys) // TEACHERS
    for row in range(turn % stride, len(keys), stride):
        teach(moments, keys[row], counts[row])
    for row in range(len(keys)):
        observe(keys[row], counts[row])
        changes[row] = advance(keys[row], counts[row], days)


@kernel
def _until_end(keys: Keys, counts: Floats, days: Floats, moments: Floats) -> tuple[int, bool]:
    """Step one key until a burst ends. Returns the counts taken, and whether one did."""
    changes = np.empty(1, np.int8)
    for index in range(len(counts)):
        _step(keys, counts[index : index + 1], days, moments, 0, changes)
        if changes[0] == ENDED:
            return index + 1, True
    return len(counts), False
