"""The model's memory: a bag whose weights fade as the clock moves."""

import math
from dataclasses import dataclass

import numpy as np

from .arrays import Floats
from .bag.bag import Bag, BagState
from .fading import NEGLIGIBLE, Pace, fade_factor, starting_half_life
from .micro_clusters import MicroClusters
from .parameters import Parameters
from .summary import Guide

MAX_WAITING_VALUES = 4_000_000


@dataclass(frozen=True)
class FadingState:
    bag: BagState
    now: float
    half_life: float | None
    pace: Pace
    waiting: MicroClusters


class FadingBag:
    """Rows that are ahead of the clock wait for it, so a backlog gives what the live stream gave."""

    def __init__(self, parameters: Parameters, dimensions: int, state: FadingState | None = None) -> None:
        self.bag = Bag(parameters, dimensions, state.bag if state else None)
        self.now = state.now if state else -math.inf
        self.half_life = starting_half_life(parameters)
        self._stretches = parameters.half_life == "auto"
        if state and state.half_life and self._stretches:
            self.half_life = state.half_life
        self.newest_were_late = False  # whether the last rows taken in had faded away before they arrived
        self._pace = state.pace if state else Pace()
        self._nothing = self.bag.rows[:0]
        self._waiting = [state.waiting if state else self._nothing]

    @property
    def waiting_weight(self) -> float:
        return sum(float(rows.weight.sum()) for rows in self._waiting if len(rows))

    @property
    def waits(self) -> bool:
        return any(map(len, self._waiting))

    @property
    def knows_pace(self) -> bool:
        return not self._stretches or self._pace.is_known

    def state(self) -> FadingState:
        waiting = MicroClusters.join(self._waiting)
        return FadingState(self.bag.state(), self.now, self.half_life, self._pace, waiting)

    def add(self, rows: MicroClusters, evicted: MicroClusters) -> None:
        if len(evicted):
            self.bag.count_evicted(
                evicted.faded(fade_factor(self.now - evicted.time, self.half_life or math.inf))
            )
        if self.half_life is None:
            self.bag.add(rows)
        elif len(rows):
            self._waiting.append(rows)

    def advance(self, now: float, point_weight: float) -> bool:
        """Move the clock, fade, and take in the rows that are due. Says whether there were any."""
        # Rows that were taken in before the clock started count as of its start.
        elapsed = now - self.now if self.now > -math.inf else 0.0
        self.now = max(self.now, now)
        due = self._take_due()
        if not len(due) and elapsed <= 0:
            return False
        if self.half_life is None:
            self.bag.add(due)
            return len(due) > 0
        times = due.time
        self.keep_pace(times, due.weight / point_weight)
        negligible = NEGLIGIBLE * point_weight
        if elapsed > 0:
            self.bag.fade(float(fade_factor(elapsed, self.half_life)), negligible)
        if len(due):
            faded = due.faded(fade_factor(self.now - times, self.half_life))
            if faded.weight.min() <= negligible:
                faded = faded[faded.weight > negligible]
            self.bag.add(faded)
            self.newest_were_late = bool(not len(faded) and due.weight.sum() > 10 * point_weight)
        return len(due) > 0

    def keep_pace(self, times: Floats, points: Floats) -> None:
        """Let an automatic half-life follow what has just become due."""
        if self._stretches and len(times):
            self._pace = self._pace.after(times, points)
            self.half_life = self._pace.half_life()

    @property
    def horizon(self) -> float:
        """What is later than this waits for the clock."""
        return self.now + Guide(self.half_life).span if self.now > -math.inf else math.inf

    def _take_due(self) -> MicroClusters:
        if not self.waits:
            return self._nothing
        horizon = self.horizon
        if sum(rows.mean.size + len(rows) for rows in self._waiting) > MAX_WAITING_VALUES:
            # Memory stays bounded when the clock is stuck: the earlier half counts as of now.
            horizon = max(horizon, float(np.median(np.concatenate([rows.time for rows in self._waiting]))))
        due, waiting = [], [self._nothing]
        for rows in filter(len, self._waiting):
            is_due = rows.time <= horizon
            if is_due.all():
                due.append(rows)
            elif is_due.any():
                due.append(rows[is_due])
                waiting.append(rows[~is_due])
            else:
                waiting.append(rows)
        self._waiting = waiting if len(waiting) < 64 else [MicroClusters.join(waiting)]
        return MicroClusters.join(due or [self._nothing])
