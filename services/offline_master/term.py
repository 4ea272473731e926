"""One master's time in office: a round every interval, from taking the lease to losing it."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

import msgspec

from d3cas.errors import StateError
from d3cas.snapshot import Snapshot

from ..common import kafka, wire
from ..common.input_ends import InputEnds
from ..common.lifecycle import wait_for
from ..common.monitor import Monitor
from ..common.redis_store import RedisStore
from ..common.settings import MasterSettings
from ..common.store import LeaseLostError, StoreUnavailableError
from .clock import PartitionClock
from .core import Master
from .metrics import Metrics
from .outputs import Publisher
from .reports import ReportReader

log = logging.getLogger(__name__)


class Bookmark(msgspec.Struct, frozen=True):
    """Where the model stands in Kafka."""

    offset: int | None = None
    progress: tuple[wire.Progress, ...] = ()
    assigning: bool = False


class Term:
    def __init__(
        self,
        settings: MasterSettings,
        store: RedisStore,
        monitor: Monitor,
        metrics: Metrics,
        stop: threading.Event,
    ) -> None:
        self._settings, self._store, self._stop = settings, store, stop
        self._monitor, self._metrics = monitor, metrics
        self._master = Master(settings, store)
        saved = self._master.bookmarks.get("kafka")
        bookmark = Bookmark() if saved is None else wire.decode(saved, Bookmark)
        self._clock = PartitionClock(bookmark.progress)
        self._assigning = bookmark.assigning  # workers ask for snapshots in their reports
        self._ends = InputEnds(settings)
        self._reader = ReportReader(settings, bookmark.offset)
        self._publisher = Publisher(settings)
        self._lag = self._master.status.lag

    def serve(self) -> None:
        """Work until told to stop. Raises LeaseLostError."""
        with ExitStack() as stack:
            stack.enter_context(closing(self._reader))
            stack.enter_context(closing(self._publisher))
            # The last master may have died between its commit and its publishing.
            self._publish(self._store.snapshot(), direct=True)
            spent = 0.0
            while not self._stop.is_set():
                # However slow clustering is, merging keeps half of the time.
                merged = self._merge_for(max(self._settings.interval - spent, spent))
                started = time.monotonic()
                if not self._replaying:
                    self._finish_round(merged)
                spent = time.monotonic() - started
            if not self._replaying:
                with suppress(StoreUnavailableError):  # it only spares the next master a replay
                    self._master.commit(lag=self._lag)

    @property
    def _replaying(self) -> bool:
        """Readers must not see the counts go back while an older model catches up."""
        return self._master.behind and not self._reader.reached_end

    def _merge_for(self, seconds: float) -> int:
        self._clock.slack = self._master.model.guide.half_life_or_default
        deadline, merged = time.monotonic() + seconds, 0
        asked = False
        while (left := deadline - time.monotonic()) > 0 and not self._stop.is_set():
            self._monitor.beat(ready=True)
            if not self._store.holds_lease:
                raise LeaseLostError("the lease in Redis ran out")
            for report in self._reader.read(min(left, kafka.POLL_SECONDS)):
                self._merge(report)
                merged += 1
                asked |= report.assigning
        if merged:
            self._assigning = asked
            bookmark = Bookmark(self._reader.offset, tuple(self._clock.progress.values()), asked)
            self._master.bookmarks = {"kafka": wire.encode(bookmark)}
            self._metrics.reports.inc(merged)
        return merged

    def _merge(self, report: wire.Report) -> None:
        if report.meaning == self._master.meaning:
            self._master.merge(report.micro_clusters, report.rejected, report.records)
        else:
            problem = f"a worker ran with {report.meaning.differences(self._master.meaning)}"
            if not self._master.model.points_seen:  # there is no telling which of the two is right
                raise StateError(
                    f"{problem}: give them the same settings, or start again under another --name"
                )
            log.error("%s: its %d points count as rejected", problem, report.accepted)
            self._master.merge(None, report.accepted + report.rejected)
        self._clock.record(report.progress)

    def _finish_round(self, merged: int) -> None:
        caught_up = self._advance()
        started = time.monotonic()
        # Until a backlog's clock has started, there is no time to fade its rows to.
        untimed = self._master.model.now == -math.inf and self._master.model.guide.half_life is not None
        snapshot = None if untimed and not caught_up else self._master.cluster()
        if snapshot is not None:
            self._metrics.clustering.observe(time.monotonic() - started)
        if self._wait_for(self._try_commit):
            self._publish(snapshot, direct=bool(merged or self._lag or snapshot))

    def _advance(self) -> bool:
        """Move the clock, and say whether all of the input has been merged."""
        asked_at = time.time()
        if (ends := self._ends.fetch()) is None:
            log.warning("waiting for Kafka at %s: the clock stands still", self._settings.kafka)
            return False
        # Not before the first point, which may come with an old Kafka timestamp.
        runs_on = not self._settings.time and self._master.model.points_seen > 0
        self._master.advance(self._clock.tick(ends, asked_at if runs_on else None))
        self._lag = self._clock.lag(ends)
        self._metrics.lag.set(self._lag)
        return not self._lag

    def _try_commit(self) -> str | None:
        try:
            self._metrics.commits.inc(self._master.commit(replayable=True, lag=self._lag))
        except StoreUnavailableError as error:
            return f"the store: {error}"
        return None

    def _publish(self, snapshot: Snapshot | None, *, direct: bool) -> None:
        """No snapshot replaces this one until Kafka has it, so only the stored one has unsent events."""
        model = self._master.model
        if snapshot is not None and snapshot.version:
            self._publisher.send_snapshot(snapshot)
        if self._assigning:
            self._publisher.send_regions(model.snapshot)
        if direct:
            self._publisher.send_directions(wire.Directions(self._master.meaning, model.guide, model.now))
        self._wait_for(self._publisher.undelivered)

    def _wait_for(self, missing: Callable[[], str | None]) -> bool:
        return wait_for(self._monitor.watching(missing), self._stop)
