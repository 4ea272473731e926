"""One master's time in office: a round every interval, from taking the lease to losing it."""

import logging
import math
import threading
import time
from contextlib import ExitStack, closing

from msgspec.structs import replace

from d3cas.errors import InputError, StateError

from ..common import kafka, wire
from ..common.input_ends import InputEnds
from ..common.lifecycle import wait_for
from ..common.monitor import Monitor
from ..common.redis_store import RedisStore
from ..common.settings import MasterSettings
from ..common.store import LeaseLostError, Part, StoreUnavailableError
from .backlog import Backlog
from .checkpoints import Checkpoints
from .clock import PartitionClock
from .core import Master
from .metrics import Metrics
from .outputs import Publisher
from .rebuild import Rebuild
from .reports import Bookmark, ReportReader
from .throttle import Throttle
from .transactions import Outlet
from .webhook import Webhook

log = logging.getLogger(__name__)

_HELD_VALUES = 500_000  # of summaries' means, that may wait for the end of a round


class Term:
    """What it opens is closed by `stack`."""

    def __init__(
        self,
        settings: MasterSettings,
        store: RedisStore,
        monitor: Monitor,
        metrics: Metrics,
        stop: threading.Event,
        stack: ExitStack,
        webhook: Webhook | None = None,
    ) -> None:
        self._webhook, self._backlog = webhook, Backlog()
        self._settings, self._store, self._stop = settings, store, stop
        self._monitor, self._metrics = monitor, metrics
        self._outlet = stack.enter_context(closing(Outlet(settings, stop, lambda: monitor.beat(ready=False))))
        self._checkpoints = stack.enter_context(closing(Checkpoints(settings)))
        self._ends = InputEnds(settings)
        self._outlet.open()
        store.confirm_lease()  # a master that was paused until now must not keep its successor out
        self._rebuild = Rebuild.needed(store.status(), self._checkpoints.load())
        self._master = Master(settings, store, self._checkpoints.newer_than(store.status()))
        if self._checkpoints.head.status.serial < self._master.status.serial:
            self._checkpoints.head = replace(self._checkpoints.head, parts={})  # a whole one is then due
        self._bookmark = Bookmark.among(self._master.bookmarks)
        self._clock = PartitionClock(self._bookmark.progress)
        self._reader = stack.enter_context(closing(ReportReader(settings, self._bookmark)))
        self._publisher = Publisher(settings)
        self._lag = self._master.status.lag
        self._directed = False
        self._throttle = Throttle()
        self._held_values = 0

    def serve(self) -> None:
        """Work until told to stop. Raises LeaseLostError and KafkaUnavailableError."""
        spent = 0.0
        while True:
            # However slow clustering is, merging keeps half of the time.
            cpu = time.thread_time()
            merged = self._merge_for(max(self._settings.interval - spent, spent))
            if self._stop.is_set():
                return
            started = time.monotonic()
            if not self._replaying:
                caught_up = self._advance()
                self._pace_workers(time.thread_time() - cpu)
                self._finish_round(merged, caught_up)
            spent = time.monotonic() - started

    @property
    def _replaying(self) -> bool:
        """Readers must not see the counts go back while an older model catches up."""
        return self._master.behind and not self._reader.reached_end

    def _merge_for(self, seconds: float) -> int:
        self._clock.slack = self._master.model.guide.half_life_or_default
        deadline, merged = time.monotonic() + seconds, 0
        asked = False  # workers ask for snapshots in their reports
        while (left := deadline - time.monotonic()) > 0 and not self._stop.is_set():
            self._monitor.beat(ready=True)
            if not self._store.holds_lease:
                raise LeaseLostError("the lease in Redis ran out, or Redis has lost data")
            for report in self._reader.read(min(left, kafka.POLL_SECONDS)):
                self._merge(report)
                merged += 1
                asked |= report.assigning
            if self._held_values > _HELD_VALUES:
                self._take_in_held()
        if self._reader.offset != self._bookmark.offset or self._reader.passed:
            self._clock.pass_over(self._reader.passed)
            self._reader.passed = {}
            self._move_bookmark(asked if merged else self._bookmark.assigning)
        self._metrics.reports.inc(merged)
        return merged

    def _take_in_held(self) -> None:
        """Bound the memory of a busy round. Only rows far ahead of the clock need Kafka asked to move it."""
        model = self._master.model
        newest = max((entry.time for entry in self._clock.progress.values()), default=math.inf)
        if newest < model.now + model.guide.span:
            self._master.advance(model.now)
        else:
            self._advance(rounds=0)
        self._held_values = 0

    def _move_bookmark(self, assigning: bool) -> None:
        reader, progress = self._reader, tuple(self._clock.progress.values())
        self._master.skip(summaries=reader.skipped)
        reader.skipped = 0
        self._bookmark = Bookmark(
            reader.offset, progress, assigning, frozenset(reader.open_flushes), reader.topic_id
        )
        self._master.bookmarks = self._bookmark.saved()

    def _merge(self, report: wire.Report) -> None:
        if report.names:
            for cluster, name in report.names.items():
                self._master.rename(cluster, name)
            return
        if report.meaning == self._master.meaning:
            try:
                self._master.merge(report.micro_clusters, report.rejected, report.records, report.keys)
                for event in report.anomalies:
                    self._master.alert(event)
            except InputError as flaw:  # raising would stop every master at this report
                log.error("skipped a summary: %s", flaw)
                self._master.skip(summaries=1)
        else:
            problem = f"a worker ran with {report.meaning.differences(self._master.meaning)}"
            if not self._master.model.points_seen:  # there is no telling which of the two is right
                raise StateError(
                    f"{problem}: give them the same settings, or start again under another --name"
                )
            log.error("%s: its %d points count as rejected", problem, report.accepted)
            self._master.merge(None, report.accepted + report.rejected)
        self._master.skip(offsets=report.skipped)
        self._clock.record(report.progress)
        self._throttle.note(report, time.monotonic())
        if report.micro_clusters is not None:
            self._held_values += report.micro_clusters.micro_clusters.mean.size

    def _pace_workers(self, merging_seconds: float) -> None:
        throttle = self._throttle
        throttle.end_round(merging_seconds, self._reader.size, time.monotonic())
        self._reader.size = 0
        self._clock.patience = 1 + int(throttle.flush_seconds / self._settings.interval + 0.5)
        self._metrics.workers.set(throttle.workers)
        self._metrics.flush_seconds.set(throttle.flush_seconds)

    def _finish_round(self, merged: int, caught_up: bool) -> None:
        started = time.monotonic()
        # Until a backlog's clock has started, there is no time to fade its rows to.
        untimed = self._master.model.now == -math.inf and self._master.model.guide.half_life is not None
        waits = untimed and not caught_up and not self._master.owes_snapshot
        snapshot = None if waits else self._master.cluster()
        if snapshot is not None:
            self._metrics.clustering.observe(time.monotonic() - started)
            self._publisher.add_snapshot(snapshot)
        model = self._master.model
        if self._bookmark.assigning:
            self._publisher.add_regions(model.snapshot)
        if merged or self._lag or snapshot or not self._directed:
            self._publisher.add_directions(self._directions())
            self._directed = True
        if self._rebuild:
            self._master.recovery, self._rebuild = self._rebuild.outcome(self._master), None
            self._metrics.rebuilds.inc()
        self._commit()
        if self._webhook:
            self._webhook.tell(snapshot.events if snapshot else (), catching_up=self._backlog.end_round())

    def _directions(self) -> wire.Directions:
        master, bookmark = self._master, self._bookmark
        return wire.Directions(
            meaning=master.meaning,
            guide=master.model.guide,
            clock=master.model.now,
            next_report=bookmark.offset,
            progress=tuple(replace(entry, stamps=()) for entry in bookmark.progress),
            flush_seconds=self._throttle.flush_seconds,
        )

    def _advance(self, rounds: int = 1) -> bool:
        """Move the clock, and say whether all of the input has been merged."""
        asked_at, self._held_values = time.time(), 0
        if (ends := self._ends.fetch()) is None:
            log.warning("waiting for Kafka at %s: the clock stands still", self._settings.kafka)
            return False
        # Not before the first point, which may come with an old Kafka timestamp.
        runs_on = not self._settings.time and self._master.model.points_seen > 0
        self._master.advance(self._clock.tick(ends, asked_at if runs_on else None, rounds))
        self._lag = self._clock.lag(ends)
        self._backlog.note(sum(ends.values()), self._lag)
        self._metrics.lag.set(self._lag)
        return not self._lag

    def _commit(self) -> None:
        """Kafka first: its checkpoint must know of all that a reader of Redis can have seen."""
        whole = self._checkpoints.due
        parts = self._master.changes(replayable=True, lag=self._lag, whole=whole)
        if parts or self._publisher.waiting:
            with self._outlet.transaction():
                self._publisher.send(self._outlet)
                if parts:
                    self._checkpoints.write(self._outlet, parts, self._bookmark, whole=whole)
        if parts:
            wait_for(self._monitor.watching(lambda: self._try_write(parts)), self._stop)

    def _try_write(self, parts: dict[Part, bytes]) -> str | None:
        try:
            self._master.write(parts)
        except StoreUnavailableError as error:
            return f"the store: {error}"
        self._metrics.commits.inc()
        return None
