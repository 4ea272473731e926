"""A summariser and a model, joined by a function call."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Points
from .clock import WITNESSES, StreamClock
from .errors import InputError
from .model import Model, ModelState
from .packing import pack, unpack
from .parameters import Parameters
from .snapshot import Snapshot
from .summariser import Summariser

_MAX_ROWS = 50_000  # summary rows that may pile up between reads
_MAX_EVENTS = 10_000  # and events between reports
_SMALL_BATCH, _HELD_VALUES = 8_192, 65_536  # in values


class _Held(NamedTuple):
    points: Floats
    times: Floats
    weights: Floats

    @classmethod
    def empty(cls, dimensions: int) -> "_Held":
        rows = (_HELD_VALUES + _SMALL_BATCH) // dimensions + 2
        return cls(np.empty((rows, dimensions)), np.empty(rows), np.ones(rows))


@dataclass(frozen=True)
class _EngineState:
    model: ModelState
    clock: StreamClock
    stamped: bool | None
    up_to_date: bool
    unreported: bool


class Engine:
    """One stream in one process. Points are only summarised until someone reads."""

    def __init__(self, parameters: Parameters, dimensions: int, fields: Sequence[str] | None = None) -> None:
        self._run_on(Model(parameters, dimensions, fields))
        self._clock = StreamClock()
        self._stamped: bool | None = None  # whether the stream brings its own times; None until it starts
        self._up_to_date, self._unreported = True, False

    def _run_on(self, model: Model) -> None:
        self._model, self._summariser = model, Summariser(model.parameters, model.dimensions)
        self._summariser.follow(model.guide)
        self._held, self._held_rows = _Held.empty(model.dimensions), 0

    @property
    def parameters(self) -> Parameters:
        return self._model.parameters

    def retune(self, parameters: Parameters) -> None:
        """Carry on with other parameters, keeping the bag and the ids."""
        self._run_on(Model.restore(parameters, self.model().state(), self._model.fields))
        self._up_to_date = False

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

    def model(self) -> Model:
        """The model, with every point so far merged into it."""
        self._release()
        self._model.merge(self._summariser.flush())
        self._model.advance(self._clock.time)
        self._summariser.follow(self._model.guide)
        return self._model

    def snapshot(self, *, report: bool = True) -> Snapshot:
        """The clusters now. Events pile up until a snapshot is taken to `report` them, so none is missed."""
        if not self._up_to_date:
            carried = self._model.snapshot.events[-_MAX_EVENTS:] if self._unreported else []
            snapshot = self.model().cluster()
            self._model.snapshot = replace(snapshot, events=carried + snapshot.events)
            self._up_to_date = self._unreported = True
        self._unreported &= not report
        return self._model.snapshot

    def _times(self, times: Floats | None) -> Floats | float:
        if self._stamped is None:
            self._stamped = times is not None
        if times is None and not self._stamped:
            return time.time()
        if times is None:
            self._release()
            return self._clock.time if self._clock.time > -math.inf else float(self._clock.recent.max())
        if not self._stamped and self.parameters.half_life is not None:
            raise InputError("earlier batches had no timestamps and were timed on arrival; give all or none")
        return times

    # Pickles hold the packed state, so they leave out the indexes and do not depend on how kernels work.
    def __getstate__(self) -> tuple[Parameters, Sequence[str] | None, bytes]:
        state = _EngineState(
            self.model().state(), self._clock, self._stamped, self._up_to_date, self._unreported
        )
        return self.parameters, self._model.fields, pack(state)

    def __setstate__(self, stored: tuple[Parameters, Sequence[str] | None, bytes]) -> None:
        parameters, fields, packed = stored
        state = unpack(packed, _EngineState)
        self._run_on(Model.restore(parameters, state.model, fields))
        self._clock, self._stamped = state.clock, state.stamped
        self._up_to_date, self._unreported = state.up_to_date, state.unreported
