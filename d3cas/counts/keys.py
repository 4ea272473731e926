"""Which of any number of keys are watched. One that is not has a bound, so it is caught as it takes off."""

import heapq
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from ..bursts.baseline import MIN_EXCESS
from ..bursts.rises import QUIET, WARM_UP
from ..results import Burst
from .series import RECENT, Series

WATCHED = 4096
_ROUTINE = 10  # what so many new keys reach in most buckets is no burst


@dataclass(eq=False)
class KeyWatch:
    series: Series
    # For each recent bucket:
    ceilings: list[float] = field(default_factory=list)  # the most that an unwatched key can have had
    arrivals: list[float] = field(default_factory=list)  # what new keys routinely began with
    total: float = 0.0  # of the last bucket

    def close(self, bucket: int, counts: dict[str, float], error: float) -> list[Burst]:
        """Take a bucket's counts, each short by `error` at most. Gives the bursts that start there."""
        series = self.series
        bound = self._bound(bucket)
        series.reach(bucket)
        new = {key: count for key, count in counts.items() if key not in series.rows}
        admitted, passed = self._make_room(counts, new)
        series.add(admitted, bound)
        least = np.zeros(len(series.names))
        for key in counts.keys() & series.rows.keys():
            least[series.rows[key]] = counts[key]
        routine = heapq.nlargest(_ROUTINE, new.values())[-1] if len(new) >= _ROUTINE else 0.0
        self.ceilings = [*self.ceilings, passed + error][-RECENT:]
        self.arrivals = [*self.arrivals, routine][-RECENT:]
        self.total = sum(counts.values())
        # Of the possible counts, the nearest to the last: a change in the error alone must be no burst.
        last = series.recent[:, -1]
        return series.step(np.clip(np.where(last < 0, np.inf, last), least, least + error))

    def _bound(self, bucket: int) -> float:
        """On the past of a key that is not watched. At the start and after an outage there is none."""
        next_ = self.series.next
        after_outage = next_ is not None and bucket - next_ > QUIET and self.total >= MIN_EXCESS
        if len(self.ceilings) < WARM_UP or after_outage:
            return np.inf
        return max(*self.ceilings, median(self.arrivals))

    def _make_room(self, counts: dict[str, float], new: dict[str, float]) -> tuple[list[str], float]:
        """Drop the keys that new ones outweigh. Gives those new ones, and the top count of any left out."""
        series, names = self.series, list(new)
        if (excess := len(series.names) + len(new) - WATCHED) <= 0:
            return names, 0.0
        now = np.array([counts.get(name, 0.0) for name in series.names])
        peaks = np.maximum(series.recent.max(axis=1), now)
        unknown = np.isinf(series.bounds) & (series.recent[:, 0] < 0)  # as after an outage
        peaks = np.maximum(peaks, series.watch.levels * unknown)
        worth = np.concatenate([np.where(series.watch.bursting, np.inf, peaks), list(new.values())])
        order = np.argsort(-worth, kind="stable")  # in a tie, the watched stay
        stay, leave, watched = order[:-excess], order[-excess:], len(series.names)
        series.drop(leave[leave < watched].tolist())
        return [names[at] for at in (stay[stay >= watched] - watched).tolist()], float(worth[leave[0]])
