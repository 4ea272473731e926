"""The online phase: points in, a summary out."""

import math

import numpy as np

from .arrays import Floats, Points
from .bag.bag import Bag
from .checks import check_dimensions
from .fading import starting_half_life
from .metrics import METRICS
from .micro_clusters import MicroClusters
from .parameters import Parameters
from .summary import Guide, Summary

_CHUNK_VALUES = 1 << 20  # bounds the memory that converting a batch takes


class Summariser:
    """Compresses points into micro-clusters, never mixing points from different spans of time.

    Points wait in a buffer until there are enough to be worth compressing. A span with fewer points than
    the budget is passed on as it is, which costs the model no more and loses nothing.
    """

    def __init__(self, parameters: Parameters, dimensions: int) -> None:
        check_dimensions(dimensions, parameters.metric)
        self.guide = Guide(starting_half_life(parameters))
        self._parameters, self._dimensions = parameters, dimensions
        self._metric = METRICS[parameters.metric]
        self._width = self._metric.width(dimensions)
        self._budget = parameters.budget(dimensions)
        self._chunk = max(2 * self._budget, min(1 << 16, _CHUNK_VALUES // self._width))
        self._reset()

    def follow(self, guide: Guide) -> None:
        self.guide = guide

    @property
    def rows(self) -> int:
        """At most how many rows a flush would give now."""
        return sum(map(len, self._finished)) + len(self._bag or ()) + self._buffered

    def add(self, points: Points, times: Floats | float, weights: Floats | None = None) -> None:
        """Take (n, dimensions) points that are free of `row_faults`. Weights must not be negative."""
        self._points += len(points)
        stamps = np.atleast_1d(np.asarray(times, dtype=np.float64))
        if weights is None:
            weights = np.ones(1)
        elif not weights.all():
            counts = weights > 0
            points, stamps, weights = (
                points[counts],
                np.broadcast_to(stamps, len(points))[counts],
                weights[counts],
            )
        for start in range(0, len(points), self._chunk):
            part = slice(start, start + self._chunk)
            self._take(self._metric.positions(points[part]), _part(stamps, part), _part(weights, part))

    def flush(self) -> Summary:
        """All that was added since the last flush."""
        self._drain()
        self._close_bag()
        nothing = MicroClusters.zeros(self._parameters.metric, self._width)
        summary = Summary(
            self._points, *(MicroClusters.join(rows or [nothing]) for rows in (self._finished, self._evicted))
        )
        self._reset()
        return summary

    def _reset(self) -> None:
        self._points = self._buffered = 0
        self._buffer: list[tuple[Floats, Floats, Floats]] = []
        self._finished: list[MicroClusters] = []
        self._evicted: list[MicroClusters] = []
        self._bag: Bag | None = None
        self._bag_span = (math.inf, -math.inf)

    def _take(self, positions: Floats, times: Floats, weights: Floats) -> None:
        if self._bag is not None and self._fits_bag(times):
            self._bag.add_points(positions, times, weights)
            return
        count = len(positions)
        self._buffer.append((positions.copy(), np.full(count, times), np.full(count, weights)))
        self._buffered += count
        if self._buffered >= (self._budget if self.guide.half_life is None else self._chunk):
            self._drain()

    def _drain(self) -> None:
        if not self._buffer:
            return
        positions, times, weights = map(np.concatenate, zip(*self._buffer, strict=True))
        self._buffer, self._buffered = [], 0
        spans = np.floor(times / self.guide.span)
        order = np.argsort(spans, kind="stable")
        _, starts, sizes = np.unique(spans[order], return_index=True, return_counts=True)
        crowded = sizes >= self._budget
        for start, size in zip(starts[crowded], sizes[crowded], strict=True):
            rows = order[start : start + size]
            self._bag_for(times[rows]).add_points(positions[rows], times[rows], weights[rows])
        rows = order[np.repeat(~crowded, sizes)]
        if len(rows):
            positions, times = positions[rows], times[rows]
            self._finished.append(
                MicroClusters(
                    self._parameters.metric, weights[rows], positions, np.zeros_like(positions), times, times
                )
            )

    def _fits_bag(self, times: Floats) -> bool:
        start, end = self._bag_span
        return start == -math.inf or bool(start <= times.min() and times.max() < end)

    def _bag_for(self, times: Floats) -> Bag:
        if self._bag is None or not self._fits_bag(times):
            self._close_bag()
            self._bag = Bag(self._parameters, self._dimensions)
            if self.guide.scale is not None:
                self._bag.given_scale = np.array(self.guide.scale)
            span = self.guide.span
            start = -math.inf if span == math.inf else math.floor(times[0] / span) * span
            self._bag_span = (start, start + span)
        return self._bag

    def _close_bag(self) -> None:
        if self._bag is not None:
            self._finished.append(self._bag.rows.copy())
            self._evicted.append(self._bag.evicted)
            self._bag = None


def _part(column: Floats, rows: slice) -> Floats:
    return column if len(column) == 1 else column[rows]
