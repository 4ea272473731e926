"""A watch whose rows have names, and whose steps are buckets of the data's time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..bursts.rises import QUIET, WARM_UP
from ..bursts.watch import Watch
from ..results import Burst

RECENT = 30  # buckets whose counts are kept
KEPT_BURSTS = 1000
UNKNOWN = -1.0  # in place of a count


class Count(NamedTuple):
    time: float  # the start of the bucket
    number: float


@dataclass(eq=False)
class Series:
    seconds: float
    watch: Watch
    next: int | None = None  # the bucket of the next step
    names: list[str] = field(default_factory=list)
    recent: Singles = field(default_factory=lambda: np.zeros((0, RECENT), np.float32))  # oldest first
    bounds: Floats = field(default_factory=lambda: np.zeros(0))  # on each row's counts before it was added
    ended: list[Burst] = field(default_factory=list)

    def __post_init__(self) -> None:
        if {self.recent.shape, (*self.bounds.shape, RECENT), (len(self.watch), RECENT)} != {
            (len(self.names), RECENT)
        }:
            raise ValueError("the parts of a series differ in shape")
        self._index()

    def add(self, names: Sequence[str], bound: float) -> None:
        """An infinite bound says that their past is unknown."""
        self.rows.update({name: row for row, name in enumerate(names, len(self.names))})
        self.names += names
        self.watch.add(len(names), bound if bound < np.inf else None)
        self.recent = np.concatenate([self.recent, np.full((len(names), RECENT), UNKNOWN, np.float32)])
        self.bounds = np.append(self.bounds, np.full(len(names), bound))

    def drop(self, rows: Sequence[int]) -> None:
        """Their bursts end here."""
        bursting, kept = self.watch.bursting, np.delete(np.arange(len(self.names)), rows)
        self._end([row for row in rows if bursting[row]])
        self.watch.keep(kept)
        self.names = [self.names[row] for row in kept.tolist()]
        self.recent, self.bounds = self.recent[kept], self.bounds[kept]
        self._index()

    def step(self, counts: Floats) -> list[Burst]:
        """Take the counts of the next bucket. Gives the bursts that start there."""
        started, ended = self.watch.step(counts)
        self._shift(1, counts[:, None])
        self._end(ended.tolist())
        return list(map(self._burst, started.tolist()))

    def reach(self, bucket: int) -> None:
        """Pass the empty buckets before this one, in a few steps however many they are."""
        gap = 0 if self.next is None else bucket - self.next
        if gap > QUIET:
            self.skip(gap - 1)
            gap = 1  # one true zero, after which a quiet key may alarm at once
        for _ in range(gap):
            self.step(np.zeros(len(self.names)))
        self.next = bucket

    def skip(self, buckets: int) -> None:
        """Pass buckets whose counts are unknown."""
        ended = self.watch.skip(buckets)
        self._shift(buckets, UNKNOWN)
        self.bounds[:] = np.inf
        self._end(ended.tolist())

    def peak(self, row: int) -> float:
        """The most that a row has had of late; infinite if it is too new to tell."""
        known = self.recent[row][self.recent[row] >= 0]
        return float(max(known.max(initial=0), self.bounds[row] if len(known) < WARM_UP else 0))

    def bursts(self) -> list[Burst]:
        return self.ended + list(map(self._burst, np.flatnonzero(self.watch.bursting).tolist()))

    def outlook(self, name: str, steps: int) -> tuple[list[Count], list[Count]]:
        """The recent counts that are known, and the forecast."""
        row = self.rows[name]
        counts = [*self.recent[row].tolist(), *self.watch.forecast(steps, row)[0].tolist()]
        timed = [Count(at * self.seconds, one) for at, one in enumerate(counts, (self.next or 0) - RECENT)]
        return [one for one in timed[:RECENT] if one.number >= 0], timed[RECENT:]

    def _index(self) -> None:
        self.rows = {name: row for row, name in enumerate(self.names)}

    def _shift(self, buckets: int, counts: Floats | float) -> None:
        self.next, columns = (self.next or 0) + buckets, min(buckets, RECENT)
        self.recent[:, : RECENT - columns] = self.recent[:, columns:]
        self.recent[:, RECENT - columns :] = counts

    def _end(self, rows: list[int]) -> None:
        if rows:
            ended = [replace(self._burst(row), end=self._time(self.watch.span(row).end + 1)) for row in rows]
            self.ended = (self.ended + ended)[-KEPT_BURSTS:]

    def _burst(self, row: int) -> Burst:
        span = self.watch.span(row)
        times = self._time(span.start), self._time(span.peak)
        return Burst(self.names[row], *times, None, span.size, span.peak_count, span.expected)

    def _time(self, step: int) -> float:
        return ((self.next or 0) - self.watch.steps + step) * self.seconds


def worth_stepping(totals: Floats, least: float) -> Ints:
    """Which of a backlog's buckets matter: the last, and those near one that is full enough for a burst."""
    full = totals >= least
    full[-1:] = True
    near = np.convolve(full, np.ones(2 * RECENT + 1))[RECENT:-RECENT] if len(full) else full
    return np.flatnonzero(near)
