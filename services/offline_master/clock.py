"""The stream's clock: the time of the slowest partition that still has something to say."""

import math
from collections.abc import Iterable, Mapping

import msgspec

from ..common.wire import Partition, Progress


class PartitionClock:
    """Decides the time from what workers have reported and from where each partition ends.

    A partition is idle once it has been reported up to its end. So a slow, frozen or dead worker holds
    the clock by the messages that wait for it, and needs to send no heartbeat.
    """

    def __init__(self, progress: Iterable[Progress] = ()) -> None:
        self.progress: dict[Partition, Progress] = {}
        self._quiet: set[Partition] = set()
        self.record(msgspec.structs.replace(entry, quiet=False) for entry in progress)

    def record(self, progress: Iterable[Progress]) -> None:
        for entry in progress:
            time = max(entry.time, self._time(entry.partition))  # its new worker may know less
            self.progress[entry.partition] = msgspec.structs.replace(entry, time=time)
            (self._quiet.add if entry.quiet else self._quiet.discard)(entry.partition)

    def tick(self, ends: Mapping[Partition, int], wall_time: float | None) -> float:
        """The time up to which every point has been merged; -inf if that is unknown.

        `wall_time` is when `ends` was asked for, or None if the clock must not run on by itself.
        """
        # A steady flow of bad messages never reaches its end, yet has no time to wait for. Being quiet
        # counts for one tick only, so that the partition holds the clock again if its worker freezes.
        busy = self._unread(ends).keys() - self._quiet
        self._quiet.clear()
        if busy:
            return min(map(self._time, busy))
        newest = max(map(self._time, self.progress), default=-math.inf)
        return newest if wall_time is None else max(newest, wall_time)

    def lag(self, ends: Mapping[Partition, int]) -> int:
        return sum(self._unread(ends).values())

    def _unread(self, ends: Mapping[Partition, int]) -> dict[Partition, int]:
        read = {partition: entry.offset for partition, entry in self.progress.items()}
        return {key: unread for key, end in ends.items() if (unread := end - read.get(key, 0)) > 0}

    def _time(self, partition: Partition) -> float:
        return self.progress[partition].time if partition in self.progress else -math.inf
