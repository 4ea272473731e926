"""Whether two groups that meet at a saddle are two clusters or one.

Height above the saddle tells shapes from the noise between them, but not touching blobs from the lumps of one
curve. A valley across the whole contact does that. The verdict adds the two, in standard deviations. The
coefficients were fitted to the meetings in some forty kinds of labelled data (see docs/clustering.md).
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .landscape import Landscape
from .valleys import BEST_SHARE, Cloud, valley_evidence

NEEDED = 3.5
FOR_HEIGHT = 5.5  # for each factor of e by which the lower group's typical density tops the saddle's
FOR_SIZE = 0.55  # for each factor of e by which the lighter group tops 100 points
WORST_VALLEY = -3.0  # the lack of a valley counts for no more than this
CLEAR_PEAK = 3.5  # in log density: such a peak is a cluster, however much noise is grouped with it

# What the last pass found gets the benefit of the doubt, so that a cluster near a threshold does not flicker.
TO_STAY_APART = -2.5
TO_COME_APART = 0.4
WEIGHT_TO_STAY = 0.6


class Saddle(NamedTuple):
    """The densest place where two peaks' slopes meet: a row on each side, and the level there."""

    left: int
    right: int
    level: float


class Judge:
    """`before` is each row's cluster id in the last pass, or -1; None if there was no such pass."""

    def __init__(self, land: Landscape, min_weight: float, before: Ints | None) -> None:
        self._land, self._min_weight, self._has_past = land, min_weight, before is not None
        self._cloud = Cloud(land.coordinates, land.variances, land.weight / land.observation)
        known = np.full(len(land.weight), -1) if before is None else before
        self._former = np.unique(known, return_inverse=True)[1]
        self._former_weight = np.bincount(self._former, land.weight * (known >= 0))
        self._known_weight = land.weight * (known >= 0)

    def is_heavy_enough(self, rows: Ints) -> bool:
        weight = self._land.weight[rows].sum()
        return bool(weight >= self._min_weight) or (
            weight >= WEIGHT_TO_STAY * self._min_weight and self.was_cluster(rows)
        )

    def was_cluster(self, rows: Ints) -> bool:
        """Whether the rows hold most of a cluster of the last pass."""
        return bool((self._held(rows) > 0.6 * self._former_weight).any())

    def are_apart(self, left: Ints, right: Ints, saddle: Saddle) -> bool:
        """`left` and `right` list their rows densest first."""
        sides = sorted((left, right), key=len)
        if not all(map(self.is_heavy_enough, sides)):
            return False
        were_apart = self._has_past and len({self._mostly(rows) for rows in sides} - {None}) == 2
        doubt = TO_STAY_APART if were_apart else TO_COME_APART if self._has_past else 0.0
        if all(self._peak(rows, saddle.level) > CLEAR_PEAK + doubt / 2 for rows in sides):
            return True
        lighter = min(self._cloud.counts[rows].sum() for rows in sides)
        height = min(self._height(rows, saddle.level) for rows in sides)
        # Levels over few points are noisy, and so are heights.
        height *= self._land.fewest / 10
        wanted = NEEDED + doubt - FOR_HEIGHT * height - FOR_SIZE * math.log(lighter / 100)
        if not WORST_VALLEY <= wanted <= 2 * math.sqrt(BEST_SHARE * lighter):
            return wanted < WORST_VALLEY  # no valley could change the verdict
        middle = (self._land.coordinates[saddle.left] + self._land.coordinates[saddle.right]) / 2
        return valley_evidence(self._cloud, left, right, middle, were_apart) > wanted

    def _mostly(self, rows: Ints) -> int | None:
        """The cluster of the last pass that most of these rows' weight was in, if any."""
        held = self._held(rows)
        return (
            int(held.argmax())
            if held.max() > self._land.weight[rows].sum() / 2 or self.was_cluster(rows)
            else None
        )

    def _held(self, rows: Ints) -> Floats:
        return np.bincount(self._former[rows], self._known_weight[rows], len(self._former_weight)).astype(
            float
        )

    def _height(self, rows: Ints, saddle_level: float) -> float:
        """How far, in log density, the group's median row stands above the saddle."""
        land = self._land
        rows = rows[: max(1, np.searchsorted(land.level[rows], 20 * saddle_level))]
        taken = np.cumsum(land.weight[rows])
        middle = rows[np.searchsorted(taken, taken[-1] / 2)]
        return math.log(saddle_level / land.level[middle]) / land.growth_of(rows)

    def _peak(self, rows: Ints, saddle_level: float) -> float:
        """How far, in log density and beyond chance, the group's densest part stands above the saddle."""
        land, weight = self._land, self._land.weight[rows]
        taken: Floats = np.cumsum(weight)
        height = np.cumsum(weight * np.log(saddle_level / land.level[rows])) / np.cumsum(
            weight * land.growth[rows]
        )
        beyond_chance = height - 1.5 * np.sqrt(land.smoothing / taken)
        return float(beyond_chance[taken >= min(self._min_weight, taken[-1])].max())
