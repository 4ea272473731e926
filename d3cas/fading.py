"""How fast the past is forgotten."""

import math
from dataclasses import dataclass, field

import numpy as np

from .arrays import Floats
from .parameters import Parameters

DEFAULT_HALF_LIFE = 300.0
WANTED_WEIGHT = 5_000.0  # what the automatic half-life keeps in the bag of a slow stream
SILENCES = 3  # how many of the longest gaps count as silence, not as the stream's pace


def starting_half_life(parameters: Parameters) -> float | None:
    return DEFAULT_HALF_LIFE if parameters.half_life == "auto" else parameters.half_life


def fade_factor(age: Floats | float, half_life: float) -> Floats:
    """The share of its weight that a point keeps after `age` seconds."""
    return np.asarray(np.exp2(-np.minimum(np.maximum(age, 0) / half_life, 500)))


@dataclass
class Pace:
    """The times and weights of the newest few thousand points, which set the automatic half-life."""

    times: Floats = field(default_factory=lambda: np.zeros(0))
    weights: Floats = field(default_factory=lambda: np.zeros(0))

    def observe(self, times: Floats, weights: Floats) -> None:
        times = np.concatenate([self.times, times])
        weights = np.concatenate([self.weights, weights])
        newest_first = np.argsort(-times, kind="stable")[: int(WANTED_WEIGHT)]
        kept = newest_first[: np.searchsorted(np.cumsum(weights[newest_first]), WANTED_WEIGHT) + 1]
        self.times, self.weights = times[kept], weights[kept]

    @property
    def is_known(self) -> bool:
        return len(self.times) > SILENCES + 1

    def half_life(self) -> float:
        """Five minutes, or as much longer as this pace needs to settle at the wanted weight."""
        if not self.is_known:
            return DEFAULT_HALF_LIFE
        gaps = np.sort(-np.diff(self.times))
        seconds_a_point = float(gaps[:-SILENCES].sum() / self.weights.sum())
        return max(DEFAULT_HALF_LIFE, WANTED_WEIGHT * math.log(2) * seconds_a_point)
