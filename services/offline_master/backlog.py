"""Tells a backlog from the few messages that a busy stream always has on their way."""

import math
from collections import deque
from time import monotonic

_PATIENCE_SECONDS = 30
_MOST_MARKS = 100_000


class Backlog:
    """The model is behind until it has all that was there at the start, and when input has waited long."""

    def __init__(self) -> None:
        self._unreached: deque[tuple[int, float]] | None = None  # the input's end, and when it was seen
        self._was_behind = True

    def note(self, end: int, lag: int) -> None:
        """`end` is the sum of the input's end offsets, of which `lag` have not reached the model."""
        self._was_behind |= self._is_behind()
        if self._unreached is None:
            self._unreached = deque([(end, -math.inf)])
        if len(self._unreached) == _MOST_MARKS:
            self._unreached[-1] = (end, self._unreached[-1][1])
        else:
            self._unreached.append((end, monotonic()))
        while self._unreached and (not lag or self._unreached[0][0] <= end - lag):
            self._unreached.popleft()

    def end_round(self) -> bool:
        """Whether any of the round was spent behind: the round that catches up has old events too."""
        was_behind, self._was_behind = self._was_behind, self._is_behind()
        return was_behind

    def _is_behind(self) -> bool:
        if self._unreached is None:
            return True
        return bool(self._unreached) and monotonic() - self._unreached[0][1] > _PATIENCE_SECONDS
