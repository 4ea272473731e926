"""Whether the data thins out between two groups of micro-clusters: by a gap, a dip or a narrow neck."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..compiled import kernel

BEST_SHARE = 0.57  # a valley holds at most this share of what lies on each side of it
_HOLDING_SHARE = 0.8  # or this, wherever the saddle lies, to hold two clusters apart that were so before
_HOLDING_MARGIN = 5.0  # but only beyond doubt, or a chance split would never heal
_BINS, _SPAN = 64, 4.0  # a profile runs from -4 to 4, with the two sides' centres at -1 and 1
_WINDOW = 6
_FIRST_SCALE, _SCALE_STEP = 12.0, 1.6


class Cloud(NamedTuple):
    coordinates: Singles
    variances: Singles  # for each row and axis
    counts: Floats  # weights, as numbers of independent points


@kernel
def valley_evidence(cloud: Cloud, left: Ints, right: Ints, saddle: Singles, holding: bool) -> float:
    """The strongest evidence, in standard deviations, of a valley near `saddle`, at any scale.

    At each scale, take as much weight from each side as lies nearest the saddle, project it on the line
    through the two centres, and look for a window that holds much less than one on either side of it.
    """
    left, right = _nearest_first(cloud, left, saddle), _nearest_first(cloud, right, saddle)
    left_counts, right_counts = np.cumsum(cloud.counts[left]), np.cumsum(cloud.counts[right])
    lighter, heavier = min(left_counts[-1], right_counts[-1]), max(left_counts[-1], right_counts[-1])
    evidence, scale = -np.inf, _FIRST_SCALE
    while True:
        near_left = left[: np.searchsorted(left_counts, scale) + 1]
        near_right = right[: np.searchsorted(right_counts, scale) + 1]
        # A long shape has many places for a small gap to fall by chance.
        chances = 0.8 * math.log(max(lighter / scale, 1.0))
        evidence = max(evidence, _evidence_at_scale(cloud, near_left, near_right, saddle, holding) - chances)
        if scale >= min(2 * lighter, heavier):
            return evidence
        scale *= _SCALE_STEP


@kernel
def _evidence_at_scale(cloud: Cloud, left: Ints, right: Ints, saddle: Singles, holding: bool) -> float:
    start, end = _centre(cloud, left), _centre(cloud, right)
    length = along = away = 0.0
    for axis in range(len(saddle)):
        step, offset = end[axis] - start[axis], saddle[axis] - (start[axis] + end[axis]) / 2
        length, along, away = length + step * step, along + step * offset, away + offset * offset
    if length == 0:
        return -np.inf
    profile = np.zeros(_BINS)
    left_along, left_across = _project(cloud, left, start, end, -1, profile)
    right_along, right_across = _project(cloud, right, end, start, 1, profile)
    # The valley must be deeper where the sides lie end to end, as pieces of one curve do, and where the
    # saddle lies off the line, as at the bend of a U.
    slender = math.sqrt((left_along + right_along) / max(left_across + right_across, 1e-300))
    if len(saddle) == 1:
        slender = 1.8  # on a line everything lies end to end
    slender = min(max(slender, 1.0), 20.0) ** 2.7
    bend = 2 * math.sqrt(max(away - along * along / length, 0) / length / max(1, len(saddle) - 2))
    share = BEST_SHARE * math.exp(-2.2 * max(bend - 0.16, 0)) / slender
    evidence = _deepest_dip(profile, share)
    return (
        max(evidence, _deepest_dip(profile, _HOLDING_SHARE / slender) - _HOLDING_MARGIN)
        if holding
        else evidence
    )


@kernel
def _deepest_dip(profile: Floats, share: float) -> float:
    """Evidence that a window between the centres holds less than `share` of the fullest one on each side.

    The square root of a Poisson count has a standard deviation of one half, whatever its mean.
    """
    sums = np.zeros(_BINS - _WINDOW + 1)
    for start in range(len(sums)):
        for offset in range(_WINDOW):
            sums[start] += profile[start + offset]
    evidence, central = -np.inf, (_BINS - _WINDOW) // 2
    for start in range(central - _WINDOW, central + _WINDOW + 1):
        sides = min(sums[: start - _WINDOW + 1].max(), sums[start + _WINDOW :].max())
        evidence = max(evidence, 2 * (math.sqrt(share * sides) - math.sqrt(sums[start] + 3 / 8)))
    return evidence


@kernel
def _nearest_first(cloud: Cloud, rows: Ints, point: Singles) -> Ints:
    distances = np.empty(len(rows))
    for place, row in enumerate(rows):
        total = np.float32(0)
        for axis in range(len(point)):
            total += (cloud.coordinates[row, axis] - point[axis]) ** 2 + cloud.variances[row, axis]
        distances[place] = total
    return rows[np.argsort(distances)]


@kernel
def _centre(cloud: Cloud, rows: Ints) -> Floats:
    centre, total = np.zeros(cloud.coordinates.shape[1]), 0.0
    for row in rows:
        total += cloud.counts[row]
        for axis in range(len(centre)):
            centre[axis] += cloud.counts[row] * cloud.coordinates[row, axis]
    return centre / total


@kernel
def _project(
    cloud: Cloud, rows: Ints, own: Floats, other: Floats, side: int, profile: Floats
) -> tuple[float, float]:
    """Add `rows` to the profile, centred at `side`. Returns their variance along the line, and across it."""
    line = own - other
    length, total = (line * line).sum(), cloud.counts[rows].sum()
    variance_along = variance = 0.0
    for row in rows:
        count = cloud.counts[row]
        along = away = inner_along = inner = 0.0
        for axis in range(len(line)):
            offset = cloud.coordinates[row, axis] - own[axis]
            along, away = along + offset * line[axis], away + offset * offset
            inner_along += cloud.variances[row, axis] * line[axis] ** 2
            inner += cloud.variances[row, axis]
        variance_along += count / total * (along * along + inner_along) / length
        variance += count / total * (away + inner)
        # In many dimensions each row pulls the line its own way, which alone would part any two groups.
        pull = away * count / max(total - count, count) * max(0, 1 - 2 / len(line))
        middle = side * (1 + 2 * (along - pull) / length)
        half = max(2 * math.sqrt(3 * inner_along) / length, 1e-3)
        low = (middle - half + _SPAN) / (2 * _SPAN) * _BINS
        high = (middle + half + _SPAN) / (2 * _SPAN) * _BINS
        if high > 0 and low < min(high, _BINS):
            for place in range(int(max(low, 0)), int(min(high, _BINS - 1)) + 1):
                profile[place] += count * (min(high, place + 1) - max(low, place)) / (high - low)
    return variance_along, variance - variance_along
