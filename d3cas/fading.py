"""How fast the past is forgotten."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .arrays import Floats, Ints
from .compiled import kernel, step
from .parameters import Parameters

DEFAULT_HALF_LIFE = 300.0
FORGOTTEN_AFTER = 7  # half-lives, after which a lone point is dropped
NEGLIGIBLE = 2.0**-FORGOTTEN_AFTER  # what is then left of its weight
WANTED_WEIGHT = 5_000.0  # what the automatic half-life keeps in the bag of a slow stream
SILENCES = 3  # how many of the longest gaps count as silence, not as the stream's pace
_GAPS_KEPT = 2 * SILENCES  # some to spare, since a late point can split one
_KEPT_SINGLY = 200  # points; a stream with no more has a run for each
_HEAVIEST_RUN = WANTED_WEIGHT / 50


def starting_half_life(parameters: Parameters) -> float | None:
    return DEFAULT_HALF_LIFE if parameters.half_life == "auto" else parameters.half_life


def fade_factor(age: Floats | float, half_life: float) -> Floats:
    """The share of its weight that a point keeps after `age` seconds."""
    return np.asarray(np.exp2(-np.minimum(np.maximum(age, 0) / half_life, 500)))


@dataclass(frozen=True, eq=False)
class Pace:
    """When the newest few thousand points came, which sets the automatic half-life.

    They are kept as runs, newest first. Only their span, their weight and the longest gaps matter, so a run
    hides no gap that could count as a silence.
    """

    firsts: Floats = field(default_factory=lambda: np.zeros(0))
    lasts: Floats = field(default_factory=lambda: np.zeros(0))
    weights: Floats = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        if self.weights.ndim != 1 or not self.firsts.shape == self.lasts.shape == self.weights.shape:
            raise ValueError("the columns of the pace differ in shape")

    def after(self, times: Floats, weights: Floats) -> Self:
        firsts, lasts = np.concatenate([self.firsts, times]), np.concatenate([self.lasts, times])
        weights = np.concatenate([self.weights, weights])
        heaviest = _HEAVIEST_RUN if weights.sum() > _KEPT_SINGLY else 0.0
        return type(self)(*_runs(firsts, lasts, weights, (-lasts).argsort(kind="stable"), heaviest))

    @property
    def is_known(self) -> bool:
        return len(self.weights) > SILENCES + 1

    def half_life(self) -> float:
        """Five minutes, or as much longer as this pace needs to settle at the wanted weight."""
        if not self.is_known:
            return DEFAULT_HALF_LIFE
        gaps = self.firsts[:-1] - self.lasts[1:]
        gaps.sort()
        seconds = gaps[:-SILENCES].sum() + (self.lasts - self.firsts).sum()
        return max(DEFAULT_HALF_LIFE, WANTED_WEIGHT * math.log(2) * float(seconds / self.weights.sum()))


@kernel
def _runs(
    firsts: Floats, lasts: Floats, weights: Floats, newest_first: Ints, heaviest: float
) -> tuple[Floats, Floats, Floats]:
    """Join runs that overlap, and those across a short gap, until the wanted weight is in.

    The oldest points leave first, so a gap with enough longer ones after it will never be a silence.
    """
    runs, longest = np.empty((3, min(len(weights), int(WANTED_WEIGHT)))), np.full(_GAPS_KEPT, -1.0)
    last, total = -1, 0.0
    for row in newest_first[: runs.shape[1]]:
        gap = runs[0, last] - lasts[row] if last >= 0 else math.inf
        if gap < 0 or (gap <= longest[0] and runs[2, last] + weights[row] <= heaviest):
            runs[0, last], runs[2, last] = min(runs[0, last], firsts[row]), runs[2, last] + weights[row]
        else:
            if last >= 0 and gap > longest[0]:
                _replace_least(longest, gap)
            last += 1
            runs[0, last], runs[1, last], runs[2, last] = firsts[row], lasts[row], weights[row]
        total += weights[row]
        if total >= WANTED_WEIGHT:
            break
    return runs[0, : last + 1].copy(), runs[1, : last + 1].copy(), runs[2, : last + 1].copy()


@step
def _replace_least(ascending: Floats, value: float) -> None:
    place = 0
    while place + 1 < len(ascending) and ascending[place + 1] < value:
        ascending[place], place = ascending[place + 1], place + 1
    ascending[place] = value
