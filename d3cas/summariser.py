"""The online phase: points in, a summary out."""

import math

import numpy as np

from .anomalies.ranks import EvenSample
from .arrays import Floats, Points
from .bag.bag import Bag
from .checks import check_dimensions
from .fading import starting_half_life
from .metrics import METRICS
from .micro_clusters import MicroClusters
from .parameters import Parameters
from .summary import Guide, Summary

_CHUNK_VALUES = 1 << 20  # bounds the memory that converting a batch takes
_OPEN_BAGS = 3  # partitions stand at different times, so batches go back and forth between spans
_FEW = 16  # points of one span that are not worth a call of the kernels


class Summariser:
    """Compresses points into micro-clusters, never mixing points from different spans of time.

    Points wait in a buffer until there are enough to be worth compressing. A span with fewer points than
    the budget is passed on as it is, which costs the model no more and loses nothing. No span
    straddles a multiple of `tick` seconds.
    """

    def __init__(self, parameters: Parameters, dimensions: int, tick: float = math.inf) -> None:
        check_dimensions(dimensions, parameters.metric)
        self.guide = Guide(starting_half_life(parameters))
        self._parameters, self._dimensions, self._tick = parameters, dimensions, tick
        self._metric = METRICS[parameters.metric]
        self._width = self._metric.width(dimensions)
        self.budget = parameters.budget(dimensions)
        self._chunk = max(2 * self.budget, min(1 << 16, _CHUNK_VALUES // self._width))
        self._idle: list[Bag] = []  # drained bags, which start faster than new ones
        self._reset()

    def follow(self, guide: Guide) -> None:
        self.guide = guide

    @property
    def rows(self) -> int:
        """At most how many rows a flush would give now."""
        return sum(map(len, self._finished)) + sum(map(len, self._bags.values())) + self._buffered

    def add(self, points: Points, times: Floats | float, weights: Floats | None = None) -> None:
        """Take (n, dimensions) points that are free of `row_faults`. Weights must not be negative."""
        self._points += len(points)
        stamps = np.atleast_1d(np.asarray(times, dtype=np.float64))
        if weights is None:
            weights = np.ones(1)
        elif not weights.all():
            kept = weights > 0
            stamps = np.broadcast_to(stamps, len(points))[kept]
            points, weights = points[kept], weights[kept]
        self._sample.add(points)
        for start in range(0, len(points), self._chunk):
            part = slice(start, start + self._chunk)
            self._take(self._metric.positions(points[part]), _part(stamps, part), _part(weights, part))

    def flush(self) -> Summary:
        """All that was added since the last flush."""
        self._drain()
        while self._bags:
            self._close_oldest_bag()
        del self._idle[:-1]
        nothing = MicroClusters.zeros(self._parameters.metric, self._width)
        finished, evicted = (
            MicroClusters.join(rows or [nothing]) for rows in (self._finished, self._evicted)
        )
        summary = Summary(
            self._points, finished, evicted, sample=self._metric.positions(self._sample.points())
        )
        self._reset()
        return summary

    def _reset(self) -> None:
        self._points = self._buffered = 0
        self._sample = EvenSample(self._dimensions)
        self._buffer: list[tuple[Floats, Floats, Floats]] = []
        self._finished: list[MicroClusters] = []
        self._evicted: list[MicroClusters] = []
        self._bags: dict[tuple[float, float], Bag] = {}  # by the start and end of their span

    def _take(self, positions: Floats, times: Floats, weights: Floats) -> None:
        count, span = len(positions), self._span_of(times)
        if span is not None and (span in self._bags or count >= self.budget):
            self._bag_for(span).add_points(positions, times, weights)
            return
        self._buffer.append((positions.copy(), np.full(count, times), np.full(count, weights)))
        self._buffered += count
        if self._buffered >= (self.budget if self._span == math.inf else self._chunk):
            self._drain()

    def _drain(self) -> None:
        if not self._buffer:
            return
        positions, times, weights = map(np.concatenate, zip(*self._buffer, strict=True))
        self._buffer, self._buffered = [], 0
        spans = np.floor(times / self._span)
        order = np.argsort(spans, kind="stable")
        _, starts, sizes = np.unique(spans[order], return_index=True, return_counts=True)
        loose = np.ones(len(order), dtype=bool)
        for start, size in zip(starts[sizes >= _FEW], sizes[sizes >= _FEW], strict=True):
            rows = order[start : start + size]
            span = self._span_of(times[rows[:1]])
            if span is not None and (span in self._bags or size >= self.budget):
                self._bag_for(span).add_points(positions[rows], times[rows], weights[rows])
                loose[start : start + size] = False
        if len(rows := order[loose]):
            metric = self._parameters.metric
            self._finished.append(
                MicroClusters.of_points(metric, positions[rows], weights[rows], times[rows])
            )

    @property
    def _span(self) -> float:
        """The guide's span, shortened until a tick holds a power of two of them."""
        span = min(self.guide.span, self._tick)
        if self._tick == math.inf:
            return span
        return float(self._tick / 2 ** math.ceil(math.log2(self._tick / span)))

    def _span_of(self, times: Floats) -> tuple[float, float] | None:
        """The span that holds all these times, if there is one."""
        length = self._span
        if length == math.inf:
            return -math.inf, math.inf
        first, last = np.floor(times.min() / length), np.floor(times.max() / length)
        return (first * length, (first + 1) * length) if first == last else None

    def _bag_for(self, span: tuple[float, float]) -> Bag:
        if span not in self._bags:
            if len(self._bags) == _OPEN_BAGS:
                self._close_oldest_bag()
            bag = self._idle.pop() if self._idle else Bag(self._parameters, self._dimensions)
            bag.follow_scale(None if self.guide.scale is None else np.array(self.guide.scale))
            self._bags[span] = bag
        return self._bags[span]

    def _close_oldest_bag(self) -> None:
        bag = self._bags.pop(next(iter(self._bags)))
        rows, evicted = bag.drain()
        self._finished.append(rows)
        self._evicted.append(evicted)
        self._idle.append(bag)


def _part(column: Floats, rows: slice) -> Floats:
    return column if len(column) == 1 else column[rows]
