"""The stream's clock: the time of the slowest partition that still has something to say."""

import math
from collections.abc import Iterable, Mapping

import msgspec
import numpy as np

from d3cas.clock import StreamClock

from ..common.wire import Partition, Progress


class PartitionClock:
    """Decides the time from what workers have reported and from where each partition ends.

    A partition is idle once it has been reported up to its end. So a slow, frozen or dead worker holds
    the clock by the messages that wait for it, and needs to send no heartbeat.
    """

    def __init__(self, progress: Iterable[Progress] = ()) -> None:
        self.progress = {entry.partition: entry for entry in progress}
        self.slack = 0.0  # the seconds ahead that are always believed
        self.patience = 1  # the rounds from one of a worker's flushes to the next
        self._quiet: dict[Partition, int] = {}  # for how many more rounds

    def record(self, progress: Iterable[Progress]) -> None:
        for entry in progress:
            # The partition's worker may be new, and know less than the earlier ones have told.
            known = self.progress.get(entry.partition)
            clock = StreamClock(self._time(entry.partition), np.array(known.stamps if known else ()))
            clock.observe(np.array(entry.stamps), self.slack)
            self.progress[entry.partition] = msgspec.structs.replace(
                entry, time=max(entry.time, clock.time), stamps=tuple(clock.recent.tolist())
            )
            self._quiet[entry.partition] = self.patience if entry.quiet else 0

    def pass_over(self, offsets: Mapping[Partition, int]) -> None:
        """Stop waiting for the input before these offsets, whose reports were lost."""
        for partition, offset in offsets.items():
            known = self.progress.get(partition, Progress(partition, 0, -math.inf))
            self.progress[partition] = msgspec.structs.replace(known, offset=max(known.offset, offset))

    def tick(self, ends: Mapping[Partition, int], wall_time: float | None, rounds: int = 1) -> float:
        """The time up to which every point has been merged; -inf if that is unknown.

        `wall_time` is when `ends` was asked for, or None if the clock must not run on by itself.
        `rounds` have ended since the last tick.
        """
        # A steady flow of bad messages never reaches its end, yet has no time to wait for. Being quiet
        # counts until the next flush is due, so the partition holds the clock again if its worker freezes.
        busy = [partition for partition in self._unread(ends) if not self._quiet.get(partition)]
        self._quiet = {partition: left - rounds for partition, left in self._quiet.items() if left > rounds}
        if busy:
            return min(map(self._time, busy))
        newest = self._newest()
        return newest if wall_time is None else max(newest, wall_time)

    def lag(self, ends: Mapping[Partition, int]) -> int:
        return sum(self._unread(ends).values())

    def _newest(self) -> float:
        """Partitions with too few stamps for a time of their own bear witness together, with the leader."""
        entries = self.progress.values()
        leader = max(entries, key=lambda entry: entry.time, default=None)
        clock = StreamClock(leader.time if leader else -math.inf)
        stamps = [stamp for entry in entries if entry.time == -math.inf for stamp in entry.stamps]
        if stamps and leader:
            clock.observe(np.sort([*stamps, *(leader.stamps if leader.time > -math.inf else ())]), self.slack)
        return clock.time

    def _unread(self, ends: Mapping[Partition, int]) -> dict[Partition, int]:
        read = {partition: entry.offset for partition, entry in self.progress.items()}
        return {key: unread for key, end in ends.items() if (unread := end - read.get(key, 0)) > 0}

    def _time(self, partition: Partition) -> float:
        return self.progress[partition].time if partition in self.progress else -math.inf
