"""The time that a stream has reached."""

import math
from dataclasses import dataclass, field

import numpy as np

from .arrays import Floats

WITNESSES = 31  # a jump in time is believed once most of this many consecutive stamps show it
FIRST_WITNESSES = 5  # the clock starts with this many, so that a wrong first stamp cannot set it
_SPREADS_AHEAD = 8


@dataclass
class StreamClock:
    """The newest time of one source. It never goes back, and a few wrong stamps cannot move it."""

    time: float = -math.inf
    recent: Floats = field(default_factory=lambda: np.zeros(0))

    def observe(self, times: Floats, slack: float) -> None:
        """Take stamps in their order of arrival. Those up to `slack` seconds ahead are always believed."""
        if len(times) == 0:
            return
        earlier, newest = self.recent, float(times.max())
        self.recent = np.concatenate([earlier, times[-WITNESSES:]])[-WITNESSES:]
        if len(earlier) == WITNESSES and newest <= self.time + slack:
            self.time = max(self.time, newest)
            return
        stamps = np.concatenate([earlier, times])
        size = min(WITNESSES, len(stamps))
        runs = np.sort(stamps[len(stamps) % size :].reshape(-1, size), axis=1)
        middle, low = runs[:, (size - 1) // 2], runs[:, (size - 1) // 4]
        # A slow stream's newest stamps are far ahead of the middle one, but only by its usual spread.
        best = int(np.argmax(middle))
        believed = max(self.time, middle[best]) + max(slack, _SPREADS_AHEAD * (middle[best] - low[best]))
        if size >= FIRST_WITNESSES:
            self.time = max(self.time, float(stamps[stamps <= believed].max(initial=-math.inf)))
