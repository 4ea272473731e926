"""How often workers may flush. A longer flush has no more rows than a short one, so it costs no more."""

import math
from collections import deque
from statistics import median

from ..common.wire import Report

MERGING_SHARE = 0.4  # of the master's core; the rest is for clustering, commits and catching up
BYTES_A_SECOND = 64_000_000  # all reports pass through one partition
LONGEST_SECONDS = 30.0
_ROUNDS, _LEAST_ROUNDS = 7, 3  # the median ignores a round that was slow by chance
_SILENT_SECONDS = 5.0


class Throttle:
    """Asks for the time between flushes at which merging takes its share of a core, and of Kafka.

    It goes by what a flush costs and by how many workers send them, not by how busy the master is. So
    reading a backlog at full speed does not slow the workers down.
    """

    def __init__(self) -> None:
        self.flush_seconds = 0.0
        self._heard: dict[int, float] = {}  # each worker, and when it is taken for idle or gone
        self._costs: deque[float] = deque(maxlen=_ROUNDS)  # the seconds to allow for one flush
        self._flushes = 0

    @property
    def workers(self) -> int:
        return len(self._heard)

    def note(self, report: Report, now: float) -> None:
        if not report.more:
            self._flushes += 1
            self._heard[report.worker] = now + 2 * self.flush_seconds + _SILENT_SECONDS

    def end_round(self, merging_seconds: float, size: int, now: float) -> None:
        """Take the CPU time and the bytes of the reports since the last call."""
        if self._flushes:
            self._costs.append(max(merging_seconds / MERGING_SHARE, size / BYTES_A_SECOND) / self._flushes)
        self._flushes = 0
        self._heard = {worker: until for worker, until in self._heard.items() if until > now}
        if len(self._costs) >= _LEAST_ROUNDS:
            needed = self.workers * median(self._costs)
            self.flush_seconds = min(math.floor(10 * needed) / 10, LONGEST_SECONDS)
