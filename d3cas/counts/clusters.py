"""The clusters that are watched. A merge, a split or a birth moves counts between ids, and is no burst."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..results import Burst, Event
from ..snapshot import Snapshot
from .series import Series

NOISE = "-1"
_NEGLIGIBLE = 0.1  # of a cluster's peak: merging with less leaves its baseline as it is
_STALE = 2  # buckets without counts, after which peaks no longer bound a new cluster


class Newcomer(NamedTuple):
    since: int  # the first bucket whose counts are all its own
    bound: float


@dataclass(eq=False)
class ClusterWatch:
    """Rows are named by their ids. The noise has one too, as it bounds the past of a newborn."""

    series: Series
    newcomers: dict[str, Newcomer] = field(default_factory=dict)
    next_event: int = 0

    def follow(self, snapshot: Snapshot, events: Iterable[Event], now: int, labelled: int) -> None:
        """Take the clusters as of the bucket `now`. Rows up to bucket `labelled` were counted before."""
        series, live = self.series, {NOISE, *(str(cluster.id) for cluster in snapshot.clusters)}
        fades_slowly = (snapshot.parameters.half_life or np.inf) >= series.seconds
        is_stale = series.next is None or now - series.next > _STALE
        for event in events:
            if event.sequence >= self.next_event:
                self.next_event = event.sequence + 1
                self._take(event, labelled, is_stale=is_stale, fades_slowly=fades_slowly)
        for name in sorted(live - series.rows.keys() - self.newcomers.keys()):
            self.newcomers[name] = Newcomer(labelled + 1, np.inf)
        self.newcomers = {name: one for name, one in self.newcomers.items() if name in live}
        if gone := [row for name, row in series.rows.items() if name not in live or name in self.newcomers]:
            series.drop(gone)

    def close(self, bucket: int, counts: dict[str, float]) -> list[Burst]:
        series = self.series
        series.reach(bucket)
        for name in [name for name, one in self.newcomers.items() if one.since <= bucket]:
            series.add([name], self.newcomers.pop(name).bound)
        started = series.step(np.array([counts.get(name, 0.0) for name in series.names]))
        return [burst for burst in started if burst.key != NOISE]

    def _take(self, event: Event, labelled: int, *, is_stale: bool, fades_slowly: bool) -> None:
        """A cluster that is made anew starts from the peaks of those that it was made of."""
        names = list(map(str, event.ids))
        doubt = np.inf if is_stale else 0.0
        if event.kind == "birth":  # perhaps by a flood, so its first part of a bucket counts
            bound = self._peak(NOISE) + doubt
            if fades_slowly and bound < np.inf:  # had it had more a bucket, it would weigh more
                bound = min(bound, event.weight)
            self.newcomers[names[0]] = Newcomer(labelled, bound)
        elif event.kind == "split":
            self.newcomers |= dict.fromkeys(names[1:], Newcomer(labelled, self._peak(names[0]) + doubt))
        elif event.kind == "merge":
            own, others = self._peak(names[0]), sum(map(self._peak, names[1:]))
            if not others <= _NEGLIGIBLE * own < np.inf:
                self.newcomers[names[0]] = Newcomer(labelled + 1, own + others + doubt)
        elif event.kind == "death" and NOISE in self.series.rows:
            self._return_to_noise(names[0])

    def _return_to_noise(self, name: str) -> None:
        """It may be born again. Its counts keep their buckets, or steady deaths would keep every bound up."""
        series = self.series
        noise = series.recent[series.rows[NOISE]]
        if name in series.rows:
            noise += np.where(noise >= 0, series.recent[series.rows[name]].clip(0), 0)
        elif self._peak(NOISE) < self._peak(name) < np.inf:  # an offshoot that has no counts of its own yet
            noise[-1] = self._peak(name)

    def _peak(self, name: str) -> float:
        if name in self.newcomers:
            return self.newcomers[name].bound
        return self.series.peak(self.series.rows[name]) if name in self.series.rows else np.inf
