"""Whose turn comes next. This matters only when more groups have changed than one round can cluster."""

import math
import time

import numpy as np

from d3cas.arrays import Ints
from d3cas.micro_clusters import MicroClusters

from ...common.groups import HURRY_SECONDS
from ...common.wire.bundle import Bundle
from .news import News

_BY_CHANCE = 3.0  # the surprise that any group may show
_DOUBLED = 4.0  # the surprise of a group whose new points are as many as its weight
_FEW_POINTS = 10.0
_FEW_ROWS = 200  # a turn costs twice as much with so many micro-clusters as with none
_SILENT, _URGENT = 0.001, 1e12  # the claim of a group with no new points, and of an urgent one, in points


class Schedule:
    """A group's claim grows with its wait, with the cube root of its new points, and with their surprise.

    It shrinks with the cost of its turn. So none starves, a busy group cannot crowd out quiet ones, and a new
    cluster goes to the front. The groups that are being read get every other turn.
    """

    def __init__(self, capacity: int, width: int) -> None:
        self._since = np.full(capacity, math.inf)  # on the machine's clock
        self._read_until = np.full(capacity, -math.inf)
        self._points, self._weight, self._rows = np.zeros((3, capacity))
        self._news = News(capacity, width) if capacity > 1 else None

    @property
    def waiting(self) -> int:
        return int(np.isfinite(self._since).sum())

    @property
    def longest_wait(self) -> float:
        """In seconds, of a group that has new points."""
        return max(0.0, time.monotonic() - float(self._since[self._points > 0].min(initial=math.inf)))

    def note(self, bundle: Bundle, slots: Ints) -> None:
        self.wake(slots)
        self._points[slots] += bundle.points
        if self._news:
            self._news.note(bundle, slots)

    def wake(self, slots: Ints | int, *, urgent: bool = False) -> None:
        self._since[slots] = np.minimum(self._since[slots], time.monotonic())
        self._points[slots] += _URGENT * urgent

    def hurry(self, slot: int) -> None:
        self._read_until[slot] = time.monotonic() + HURRY_SECONDS

    def order(self) -> Ints:
        """The slots that wait, the strongest claim first."""
        slots = np.flatnonzero(np.isfinite(self._since))
        points = self._points[slots]
        surprise = _DOUBLED * points / (self._weight[slots] + _FEW_POINTS)
        if self._news:
            surprise = np.maximum(surprise, self._news.surprise(slots))
        waited = 1 + time.monotonic() - self._since[slots]
        claims = waited * np.cbrt(points + _SILENT) * (1 + np.maximum(surprise - _BY_CHANCE, 0) ** 2)
        claims /= np.sqrt(1 + self._rows[slots] / _FEW_ROWS)
        slots = slots[np.argsort(-claims, kind="stable")]
        is_read = self._read_until[slots] > time.monotonic()
        return slots[np.argsort(np.where(is_read, is_read.cumsum(), (~is_read).cumsum()), kind="stable")]

    def served(self, slot: int, rows: MicroClusters) -> None:
        """The group has had its turn, and now holds these rows."""
        self._since[slot], self._points[slot], self._weight[slot] = math.inf, 0, rows.weight.sum()
        self._rows[slot] = len(rows)
        if self._news:
            self._news.settle(slot, rows)
