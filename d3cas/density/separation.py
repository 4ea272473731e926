"""Whether two groups that meet at a saddle are two clusters or one.

Height above the saddle tells shapes from the noise between them, but not touching blobs from the lumps of one
curve. A valley across the whole contact does that. The verdict adds the two, in standard deviations. The
coefficients were fitted to the meetings in some forty kinds of labelled data.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import hot_kernel, kernel
from ..order import distinct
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


class _Evidence(NamedTuple):
    """What the judge knows about each row, and about each cluster of the last pass."""

    weight: Floats
    log_level: Floats
    growth: Floats
    former: Ints  # the row's cluster in the last pass, counted from 1; 0 for none
    former_weight: Floats
    min_weight: float
    smoothing: float
    observation: float
    fewest: float
    has_past: bool


def could_hold_a_cluster(land: Landscape, min_weight: float, before: Ints | None) -> bool:
    """False if all rows together are too light for the most lenient verdict."""
    had_clusters = before is not None and before.max() >= 0
    return land.total >= 0.999 * min_weight * (WEIGHT_TO_STAY if had_clusters else 1)


class Judge:
    """`before` is each row's cluster id in the last pass, or -1; None if there was no such pass."""

    def __init__(self, land: Landscape, min_weight: float, before: Ints | None) -> None:
        self._cloud = Cloud(land.coordinates, land.variances, land.weight / land.observation)
        known = np.full(len(land.weight), -1) if before is None else before
        former = distinct(known[known >= 0]).searchsorted(known, side="right")
        self._evidence = _Evidence(
            land.weight,
            land.log_level,
            land.growth,
            former,
            np.asarray(np.bincount(former, land.weight), np.float64),
            float(min_weight),
            float(land.smoothing),
            float(land.observation),
            land.fewest,
            before is not None,
        )

    def is_heavy_enough(self, rows: Ints) -> bool:
        return _weigh(self._evidence, rows)[1]

    def was_cluster(self, rows: Ints) -> bool:
        return _weigh(self._evidence, rows)[2]

    def are_apart(self, left: Ints, right: Ints, saddle: Saddle) -> bool:
        """`left` and `right` list their rows densest first."""
        wanted, were_apart = _valley_wanted(self._evidence, left, right, math.log(saddle.level))
        if math.isinf(wanted):
            return wanted < 0
        middle = (self._cloud.coordinates[saddle.left] + self._cloud.coordinates[saddle.right]) / 2
        return valley_evidence(self._cloud, left, right, middle, were_apart) > wanted


@kernel
def _valley_wanted(evidence: _Evidence, left: Ints, right: Ints, log_saddle: float) -> tuple[float, bool]:
    """The evidence of a valley that would part two groups, and whether they were apart in the last pass.

    It is plus or minus infinity where no valley could change the verdict.
    """
    left_weight, left_is_heavy, _, left_former = _weigh(evidence, left)
    right_weight, right_is_heavy, _, right_former = _weigh(evidence, right)
    were_apart = 0 != left_former != right_former != 0
    if not (left_is_heavy and right_is_heavy):
        return math.inf, were_apart
    doubt = TO_STAY_APART if were_apart else TO_COME_APART if evidence.has_past else 0.0
    if min(_peak(evidence, left, log_saddle), _peak(evidence, right, log_saddle)) > CLEAR_PEAK + doubt / 2:
        return -math.inf, were_apart
    lighter = min(left_weight, right_weight) / evidence.observation
    height = min(_height(evidence, left, log_saddle), _height(evidence, right, log_saddle))
    # Levels over few points are noisy, and so are heights.
    height *= evidence.fewest / 10
    wanted = NEEDED + doubt - FOR_HEIGHT * height - FOR_SIZE * math.log(lighter / 100)
    if wanted < WORST_VALLEY:
        return -math.inf, were_apart
    return wanted if wanted <= 2 * math.sqrt(BEST_SHARE * lighter) else math.inf, were_apart


@kernel
def _weigh(evidence: _Evidence, rows: Ints) -> tuple[float, bool, bool, int]:
    """A group's weight, whether that is enough for a cluster, and two links to the last pass's clusters.

    Those are whether it holds most of one, and the one that most of it was in, or 0.
    """
    held, weight = np.zeros(len(evidence.former_weight)), 0.0
    for row in rows:
        held[evidence.former[row]] += evidence.weight[row]
        weight += evidence.weight[row]
    was_cluster, most, held[0] = False, 0, 0
    for former in range(1, len(held)):
        was_cluster |= held[former] > 0.6 * evidence.former_weight[former]
        most = former if held[former] > held[most] else most
    needed = evidence.min_weight * (WEIGHT_TO_STAY if was_cluster else 1)
    return weight, weight >= needed, was_cluster, most if was_cluster or held[most] > weight / 2 else 0


@hot_kernel
def _height(evidence: _Evidence, rows: Ints, log_saddle: float) -> float:
    """How far, in log density, the group's median row stands above the saddle."""
    total = growth = 0.0
    for row in rows:
        if total > 0 and evidence.log_level[row] >= log_saddle + math.log(20):
            break
        total, growth = total + evidence.weight[row], growth + evidence.weight[row] * evidence.growth[row]
    taken, middle = 0.0, rows[0]
    for middle in rows:
        taken += evidence.weight[middle]
        if taken >= total / 2:
            break
    return float((log_saddle - evidence.log_level[middle]) / (growth / total))


@hot_kernel
def _peak(evidence: _Evidence, rows: Ints, log_saddle: float) -> float:
    """How far, in log density and beyond chance, the group's densest part stands above the saddle."""
    peak, taken, height, growth = -math.inf, 0.0, 0.0, 0.0
    for row in rows:
        weight = evidence.weight[row]
        taken, growth = taken + weight, growth + weight * evidence.growth[row]
        height += weight * (log_saddle - evidence.log_level[row])
        if taken >= evidence.min_weight or row == rows[-1]:
            peak = max(peak, height / growth - 1.5 * math.sqrt(evidence.smoothing / taken))
    return peak
