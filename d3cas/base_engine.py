"""A summariser and a model, joined by a function call: what points and texts have in common."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from .arrays import Floats
from .clock import StreamClock
from .errors import InputError
from .model import Model, ModelState
from .packing import pack, unpack
from .parameters import Parameters
from .snapshot import Snapshot
from .summary import Guide, Summary

_MAX_EVENTS = 10_000  # that may pile up between reports


class _Summarising(Protocol):
    def flush(self) -> Summary: ...

    def follow(self, guide: Guide) -> None: ...


@dataclass(frozen=True)
class _EngineState:
    model: ModelState
    clock: StreamClock
    stamped: bool | None
    up_to_date: bool
    unreported: bool


class BaseEngine(ABC):
    """One stream in one process. Its input is only summarised until someone reads."""

    _model: Model
    _summariser: _Summarising

    def __init__(self, model: Model) -> None:
        self._run_on(model)
        self._clock = StreamClock()
        self._stamped: bool | None = None  # whether the stream brings its own times; None until it starts
        self._up_to_date, self._unreported = True, False

    @abstractmethod
    def _run_on(self, model: Model) -> None:
        """Take this model, and a new summariser for it."""

    def _release(self) -> None:  # noqa: B027 (most hold nothing back)
        """Hand the summariser what was held back."""

    @property
    def parameters(self) -> Parameters:
        return self._model.parameters

    def retune(self, parameters: Parameters) -> None:
        """Carry on with other parameters, keeping the bag and the ids."""
        self._run_on(self._model.restore(parameters, self.model().state(), self._model.fields))
        self._up_to_date = False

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
    def __getstate__(self) -> tuple[type[Model], Parameters, Sequence[str] | None, bytes]:
        state = _EngineState(
            self.model().state(), self._clock, self._stamped, self._up_to_date, self._unreported
        )
        return type(self._model), self.parameters, self._model.fields, pack(state)

    def __setstate__(self, stored: tuple[type[Model], Parameters, Sequence[str] | None, bytes]) -> None:
        kind, parameters, fields, packed = stored
        state = unpack(packed, _EngineState)
        self._run_on(kind.restore(parameters, state.model, fields))
        self._clock, self._stamped = state.clock, state.stamped
        self._up_to_date, self._unreported = state.up_to_date, state.unreported
