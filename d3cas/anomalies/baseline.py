"""What was normal a while ago. A flood soon makes a dense cluster, but it cannot change the past."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..arrays import Floats, Ints, Shorts, Singles
from ..bag.frame import Frame
from ..fading import FORGOTTEN_AFTER
from ..micro_clusters import MicroClusters
from ..order import distinct, even_steps, median
from .neighbours import pool_nearest

TURNOVER = 0.25  # of the weight must be new before another picture is taken
_PULL_OF_RANGE = 0.2
_WILD = 20.0  # standard deviations
_FEW_POINTS = 100
_PICTURE_VALUES = 1 << 16
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Picture:
    """The bag at one moment: a sample by weight, and the ids of its clusters."""

    means: Floats
    counts: Shorts  # how often each was drawn
    ids: Ints
    weight_seen: float
    points_seen: int
    time: float

    def __post_init__(self) -> None:
        if self.counts.shape != self.means.shape[:1] or not len(self.counts) or self.counts.min() < 1:
            raise ValueError("a picture of the baseline is empty or lacks its counts")

    @classmethod
    def of(cls, rows: MicroClusters, labels: Ints, weight_seen: float, points_seen: int, time: float) -> Self:
        size = min(max(_PICTURE_VALUES // rows.width, 64), 512)
        counts = np.bincount(even_steps(rows.weight, size))
        drawn, ids = counts.nonzero()[0], distinct(labels[labels >= 0])
        return cls(rows.mean[drawn], counts[drawn].astype(np.int16), ids, weight_seen, points_seen, time)


@dataclass(frozen=True, eq=False)
class Baseline:
    """Points are measured against `settled`, and `waiting` takes its place when the next picture is taken.

    So nothing counts as normal before it has been there for one whole period between pictures.
    """

    settled: Picture
    waiting: Picture
    frame: Frame
    least_unit: float  # squared, in the frame's coordinates
    wild: Floats | None = None  # if columns differ in unit: for each, the gap past which more says little

    def __post_init__(self) -> None:
        # Kernels do not check bounds.
        shapes = {one.means.shape[1:] for one in (self.settled, self.waiting)}
        shapes |= {one.shape for one in (self.frame.origin, self.wild) if one is not None}
        if shapes != {self.frame.scale.shape}:
            raise ValueError("the parts of the baseline differ in shape")

    @classmethod
    def of(cls, now: Picture, rows: MicroClusters, frame: Frame, *, has_eps: bool) -> Self:
        """A baseline with no past, to which nothing is young."""
        wild = None
        if len(set(frame.scale.tolist())) > 1:
            # The bag's own scale ignores a column's rare values, beside which all else would look ordinary.
            whole = rows.pooled()
            spread = np.maximum(np.sqrt(whole.scatter[0] / whole.weight[0]), 1e-3 * frame.scale)
            # A column with a long tail counts a little less.
            scale = spread * np.maximum(np.ptp(rows.mean, axis=0) / spread, 1) ** _PULL_OF_RANGE
            frame, wild = replace(frame, scale=scale), _WILD * spread / scale
        return cls(now, now, frame, 1.0 if has_eps else 1e-30, wild)

    def after(self, before: Self, rows: MicroClusters, half_life: float | None) -> Self:
        """The same, with the past that `before` has kept."""
        now, settled, waiting = self.waiting, before.settled, before.waiting
        is_due = now.weight_seen - waiting.weight_seen >= TURNOVER * rows.weight.sum()
        if half_life is not None:  # a flood must not age by its own weight
            age = now.time - float(rows.first_seen.min())
            is_due &= now.time - waiting.time >= min(half_life / 2, TURNOVER * age)
        if is_due:
            settled, waiting = waiting, now
        if half_life is None:
            is_stale = settled.weight_seen < now.weight_seen / 10
        else:
            is_stale = now.time - settled.time > FORGOTTEN_AFTER * half_life
        if is_stale or settled.points_seen < _FEW_POINTS:
            return self
        return type(self)(settled, waiting, self.frame, self.least_unit, self.wild)

    def neighbours(self, positions: Floats) -> tuple[Singles, Floats]:
        """The centre of each position's settled neighbours, as coordinates, and their variance about it."""
        return self._around(self.frame.coordinates(positions))

    def oddness(self, positions: Floats, centres: Singles, variances: Floats) -> Floats:
        """The distance to the settled neighbours, as a multiple of the usual one."""
        gaps = np.subtract(self.frame.coordinates(positions), centres, dtype=np.float64)
        if self.wild is not None:
            sizes = np.abs(gaps) / self.wild
            gaps = self.wild * np.minimum(sizes, 1 + np.log(np.maximum(sizes, 1)) / _WILD)
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", gaps, gaps) + variances) / self.usual_distance)

    @cached_property
    def usual_distance(self) -> float:
        """From a settled point to its neighbours."""
        drawn = np.arange(len(self._places)).repeat(self.settled.counts)
        sample = self._places[drawn[:: max(1, len(drawn) // 64)]]
        centres, variances = self._around(sample)
        squared = ((sample - centres) ** 2).sum(axis=1) + variances
        # Where most points are copies, the others say what a usual distance is.
        apart = squared[squared > 1e-9 * squared.max()]
        usual = float(median(apart)) if len(apart) else 0.0
        if self.settled.points_seen < _FEW_POINTS:  # each may be its own only neighbour
            usual = max(usual, float(self._places.var(axis=0).sum()) / len(self._places)) or 1.0
        return math.sqrt(max(usual, self.least_unit))

    @cached_property
    def _places(self) -> Floats:
        return self.frame.coordinates(self.settled.means).astype(np.float64)

    def _around(self, coordinates: Singles | Floats) -> tuple[Singles, Floats]:
        places = self._places
        centres, variances = np.empty(coordinates.shape, np.float32), np.empty(len(coordinates))
        for start in range(0, len(coordinates), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            pool_nearest(
                coordinates[part] @ places.T, places, self.settled.counts, centres[part], variances[part]
            )
        return centres, variances
