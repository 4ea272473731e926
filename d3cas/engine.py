"""The engine for points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Points
from .base_engine import BaseEngine
from .clock import WITNESSES
from .model import Model
from .parameters import Parameters
from .summariser import Summariser

_MAX_ROWS = 50_000  # summary rows that may pile up between reads
_SMALL_BATCH, _HELD_VALUES = 8_192, 65_536  # in values


class _Held(NamedTuple):
    points: Floats
    times: Floats
    weights: Floats

    @classmethod
    def empty(cls, dimensions: int) -> "_Held":
        rows = (_HELD_VALUES + _SMALL_BATCH) // dimensions + 2
        return cls(np.empty((rows, dimensions)), np.empty(rows), np.ones(rows))


class Engine(BaseEngine):
    _summariser: Summariser

    def __init__(self, parameters: Parameters, dimensions: int, fields: Sequence[str] | None = None) -> None:
        super().__init__(Model(parameters, dimensions, fields))

    def _run_on(self, model: Model) -> None:
        self._model, self._summariser = model, Summariser(model.parameters, model.dimensions)
        self._summariser.follow(model.guide)
        self._held, self._held_rows = _Held.empty(model.dimensions), 0

    def add(self, points: Points, times: Floats | None, weights: Floats | None) -> None:
        if len(points) == 0:
            return
        stamps, self._up_to_date = self._times(times), False
        if points.size >= _SMALL_BATCH:
            self._release()
            self._summarise(points, np.atleast_1d(stamps), weights)
            return
        # Each call of the kernels has a fixed cost, so small batches wait to share it.
        held, rows = self._held, slice(self._held_rows, self._held_rows + len(points))
        held.points[rows], held.times[rows] = points, stamps
        if weights is not None:
            held.weights[rows] = weights
        self._held_rows = rows.stop
        if rows.stop * points.shape[1] >= _HELD_VALUES:
            self._release()

    def _release(self) -> None:
        if count := self._held_rows:
            self._held_rows = 0
            self._summarise(*(column[:count] for column in self._held))
            self._held.weights[:count] = 1

    def _summarise(self, points: Points, times: Floats, weights: Floats | None) -> None:
        stamps = times.repeat(min(len(points), WITNESSES)) if len(times) == 1 else times
        self._clock.observe(stamps, self._summariser.guide.half_life_or_default)
        self._summariser.add(points, times, weights)
        if self._summariser.rows > max(_MAX_ROWS, 2 * self.parameters.budget(self._model.dimensions)):
            self.model()
