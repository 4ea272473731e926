"""Percentiles: a sample of the newest points, and a histogram of what they scored before they were learnt."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ..arrays import Floats, Ints, Points, Shorts, Singles
from ..order import distinct

MEMORY = 50_000  # scores, after which one counts 1/e as much
_BINS_PER_E = 128  # so a bin is under 1% wide
_LAST_BIN = 32_000  # a score of about -1e107
_LINEAR_BELOW = 0.1
_TAIL, _ALIKE_IN_TAIL = 99.0, 2
_DRAWN_AT_ONCE = 32
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class RecentScores:
    """A histogram with logarithmic bins, oddest last. Only bins in use are kept."""

    bins: Shorts = field(default_factory=lambda: np.zeros(0, np.int16))
    counts: Singles = field(default_factory=lambda: np.zeros(0, np.float32))
    hindsight: int = 0  # how many were scored after they were learnt, and so too kindly

    def __post_init__(self) -> None:
        if self.bins.ndim != 1 or self.bins.shape != self.counts.shape:
            raise ValueError("the columns of the recent scores differ in shape")

    @property
    def total(self) -> float:
        return float(self.counts.sum(dtype=np.float64))

    def percentiles(self, scores: Floats) -> Floats:
        """For each score, the percentage of the recent ones that were less odd; 0 while there are none."""
        return self._percentiles(_bin(scores))

    def _percentiles(self, bins: Shorts) -> Floats:
        below = np.zeros(len(self.counts) + 1)
        self.counts.cumsum(dtype=np.float64, out=below[1:])
        return np.asarray((100 * (below / (below[-1] or 1))).round(4)[self.bins.searchsorted(bins)])

    def threshold(self, share: float) -> float:
        """Scores at or below this are odder than all but `share` of the recent ones."""
        below = self.counts.cumsum(dtype=np.float64)
        last = self.bins[min(int(np.searchsorted(below, (1 - share) * below[-1])), len(below) - 1)]
        score = float(-_LINEAR_BELOW * np.sinh((int(last) + 1) / _BINS_PER_E))
        return min(1.5 * score, -2.0) if self.hindsight > 0.6 * self.total else score

    def added(self, scores: Floats, places: Ints | None = None) -> Self:
        """Very odd scores from one of `places` count as a few, or a flood would hide the next."""
        own, weights = _bin(scores), np.ones(len(scores))
        if places is not None and len(scores) > _ALIKE_IN_TAIL:
            odd = self._percentiles(own) > _TAIL
            weights[odd] = np.minimum(1, _ALIKE_IN_TAIL / np.bincount(places[odd])[places[odd]])
        every, faded = np.concatenate([self.bins, own]), self.counts * np.exp(-len(scores) / MEMORY)
        bins = distinct(every)
        counts = np.bincount(bins.searchsorted(every), np.concatenate([faded, weights]))
        kept = counts > 1e-3
        return type(self)(bins[kept], counts[kept].astype(np.float32), self.hindsight)


class EvenSample:
    """Every point so far has the same chance to be among the few that it holds."""

    def __init__(self, width: int, most_values: int = 1 << 14) -> None:
        self._limit = min(max(most_values // width, 8), most_values // 16)
        self._parts = [np.empty((0, width))]
        self._chance, self._owed, self._drawn, self._held = 1.0, 0.0, 0, 0

    def add(self, points: Points) -> None:
        wanted = self._held + self._owed + len(points) * self._chance
        if wanted > 2 * self._limit or len(self._parts) > 256:
            keep, held = min(1.0, self._limit / wanted), self.points()
            self._parts = [self._draw(held, round(len(held) * keep))]
            self._chance, self._held = self._chance * keep, len(self._parts[0])
        self._owed += len(points) * self._chance
        # A draw costs as much as summarising a thousand points, so in a flood several are made at once.
        if self._owed >= (_DRAWN_AT_ONCE if self._chance < 0.01 and len(points) >= 100 else 1):
            count = min(int(self._owed), len(points))
            self._parts.append(self._draw(points, count))
            self._held, self._owed = self._held + count, self._owed - count

    def points(self) -> Floats:
        return np.concatenate(self._parts, dtype=np.float64)

    def _draw(self, points: Points, count: int) -> Floats:
        """One from each of `count` runs, at offsets that fall in step with no period of the data."""
        self._drawn += count
        if count == len(points):
            return points.astype(np.float64)
        runs, edges = np.arange(count), np.arange(count + 1) * len(points) // max(count, 1)
        rows = edges[:-1] + ((self._drawn + runs) * _GOLDEN % 1 * (edges[1:] - edges[:-1])).astype(np.int64)
        return np.asarray(points[rows], dtype=np.float64)


def _bin(scores: Floats) -> Shorts:
    bins = np.floor(np.arcsinh(scores / -_LINEAR_BELOW) * _BINS_PER_E)
    return np.asarray(np.minimum(bins, _LAST_BIN), dtype=np.int16)
