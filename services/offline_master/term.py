"""One master's time in office: a round every interval, from taking the lease to losing it."""

import logging
import math
import threading
import time
from contextlib import ExitStack, closing

from msgspec.structs import replace

from d3cas.errors import InputError, StateError

from ..common import kafka, wire
from ..common.groups import too_many
from ..common.input_ends import InputEnds
from ..common.lifecycle import wait_for
from ..common.monitor import Monitor
from ..common.redis_store import RedisStore
from ..common.settings import MasterSettings
from ..common.state.store import Changes, LeaseLostError, StoreUnavailableError
from ..common.wire.bundle import Bundle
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
from .turns.groups import Turn, events_of
from .webhook import Webhook

log = logging.getLogger(__name__)

_HELD_VALUES = 500_000  # of summaries' means, that may wait for the end of a round
_TURN_SECONDS = 0.8  # of one round, so that news waits for no long round to end
_GLANCE_SECONDS = 0.005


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
        outlet = Outlet(settings, stop, lambda is_moving: monitor.beat(ready=is_moving))
        self._outlet = stack.enter_context(closing(outlet))
        self._checkpoints = stack.enter_context(closing(Checkpoints(settings)))
        self._ends = InputEnds(settings)
        self._outlet.open()
        store.confirm_lease()  # a master that was paused until now must not keep its successor out
        self._rebuild = Rebuild.needed(store.status(), self._checkpoints.load())
        self._master = Master(settings, store, self._checkpoints.lacking_in(store, self._put_back))
        self._published_offset = self._checkpoints.head.bookmark.offset
        if self._checkpoints.head.status.serial < self._master.status.serial:
            self._checkpoints.head = replace(self._checkpoints.head, checkpoint=None)  # all is then written
        self._bookmark = Bookmark.among(self._master.ledger.bookmarks)
        self._clock = PartitionClock(self._bookmark.progress)
        self._reader = stack.enter_context(closing(ReportReader(settings, self._bookmark)))
        self._publisher = Publisher(settings, self._master.groups.roster.slots)
        self._lag = self._master.status.lag
        self._directed = self._waits = False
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

    def _put_back(self, parts: Changes) -> None:
        self._store.write(parts)
        self._monitor.beat(ready=False)

    @property
    def _replaying(self) -> bool:
        """Readers must not see the counts go back while an older model catches up."""
        # A flush's counts come last, so they alone do not tell that its rows have been shown.
        is_behind = self._master.behind or self._reader.offset < self._published_offset
        return is_behind and not self._reader.reached_end

    def _merge_for(self, seconds: float) -> int:
        """Groups that still wait for their turn get the time that is not needed for this."""
        self._clock.slack = self._master.guide.half_life_or_default
        is_pressed = not self._replaying and not self._waits and self._master.groups.schedule.waiting > 1
        deadline, merged, inbox = time.monotonic() + seconds, 0, self._master.groups.inbox
        asked = False  # workers ask for snapshots in their reports
        while (left := deadline - time.monotonic()) > 0 and not self._stop.is_set():
            self._monitor.beat(ready=True)
            if not self._store.holds_lease:
                raise LeaseLostError("the lease in Redis ran out, or Redis has lost data")
            if is_pressed and (inbox.is_crowded or inbox.must_be_saved):
                break
            for report in (
                reports := self._reader.read(min(left, _GLANCE_SECONDS if is_pressed else kafka.POLL_SECONDS))
            ):
                self._merge(report)
                merged += 1
                asked |= report.assigning
            if self._held_values > _HELD_VALUES:
                self._take_in_held()
            if is_pressed and self._reader.at_end and not reports:
                break
        if self._reader.offset != self._bookmark.offset or self._reader.passed:
            self._clock.pass_over(self._reader.passed)
            self._reader.passed = {}
            self._move_bookmark(asked if merged else self._bookmark.assigning)
        self._metrics.reports.inc(merged)
        return merged

    def _take_in_held(self) -> None:
        """Bound the memory of a busy round. Only rows far ahead of the clock need Kafka asked to move it."""
        now = self._master.ledger.now
        newest = max((entry.time for entry in self._clock.progress.values()), default=math.inf)
        if newest < now + self._master.guide.span:
            self._master.advance(now)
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
        self._master.ledger.bookmarks = self._bookmark.saved()
        self._master.ledger.forget_flushes_except(reader.open_flushes)

    def _merge(self, report: wire.Report) -> None:
        if report.hurry:
            self._master.groups.hurry(report.group)
            return
        if report.names:
            for cluster, name in report.names.items():
                self._master.rename(cluster, name, report.group)
            return
        if report.meaning == self._master.meaning:
            try:
                self._master.merge(report.bundle, report.rejected, report.anomalies, report.flush)
            except InputError as flaw:  # raising would stop every master at this report
                log.error("skipped a summary: %s", flaw)
                self._master.skip(summaries=1)
        else:
            problem = f"a worker ran with {report.meaning.differences(self._master.meaning)}"
            if not self._master.ledger.points_seen:  # there is no telling which of the two is right
                raise StateError(
                    f"{problem}: give them the same settings, or start again under another --name"
                )
            log.error("%s: its %d points count as rejected", problem, report.bundle.accepted)
            self._master.merge(Bundle(), report.bundle.accepted + report.rejected)
        if self._master.ledger.rejected <= self._master.status.points_rejected:
            self._master.groups.refused.clear()  # a replay's were told by the last master
        self._master.skip(offsets=report.skipped)
        self._clock.record(report.progress)
        self._throttle.note(report, time.monotonic())
        if (rows := report.bundle.micro_clusters) is not None:
            self._held_values += rows.mean.size

    def _pace_workers(self, merging_seconds: float) -> None:
        throttle = self._throttle
        throttle.end_round(merging_seconds, self._reader.size, time.monotonic())
        self._reader.size = 0
        self._clock.patience = 1 + int(throttle.flush_seconds / self._settings.interval + 0.5)
        self._metrics.workers.set(throttle.workers)
        self._metrics.flush_seconds.set(throttle.flush_seconds)

    def _finish_round(self, merged: int, caught_up: bool) -> None:
        master = self._master
        overdue = self._call_overdue()
        self._waits = master.lacks_time and not caught_up and not master.groups.owing
        turns = [] if self._waits else self._cluster(overdue)
        has_room = bool(master.groups.dropped)
        self._publish(turns)
        if merged or self._lag or turns or has_room or not self._directed:
            self._publisher.add_directions(self._directions())
            self._directed = True
        if self._rebuild:
            master.recovery, self._rebuild = self._rebuild.outcome(master), None
            self._metrics.rebuilds.inc()
        self._commit()
        if self._webhook:
            self._webhook.tell(events_of(turns), catching_up=self._backlog.end_round())

    def _call_overdue(self) -> set[str]:
        """In a rebuild, the groups of which readers have seen newer snapshots than the checkpoint has."""
        groups = self._master.groups
        overdue = self._checkpoints.head.ahead_among(groups.roster.slots) if self._rebuild else set()
        groups.owing |= overdue
        groups.schedule.wake(groups.roster.find(list(overdue)), urgent=True)
        return overdue

    def _cluster(self, overdue: set[str]) -> list[Turn]:
        """The overdue get their turns however long that takes, or they would be seen to go back."""
        started, groups = time.monotonic(), self._master.groups
        turns = self._master.cluster(_TURN_SECONDS)
        while not overdue.isdisjoint(groups.owing):
            turns += self._master.cluster(_TURN_SECONDS)
        if turns:
            self._metrics.clustering.observe(time.monotonic() - started)
            self._metrics.turns.inc(len(turns))
        self._metrics.groups.set(len(groups.roster.slots))
        self._metrics.longest_wait.set(groups.schedule.longest_wait)
        return turns

    def _publish(self, turns: list[Turn]) -> None:
        groups, assigning = self._master.groups, self._bookmark.assigning
        for turn in turns:
            self._publisher.add_snapshot(*turn)
        while groups.dropped:
            self._publisher.forget(groups.dropped.pop(), has_regions=assigning)
        self._publisher.add_refusals(groups.refused, too_many(groups.roster.limit))
        groups.refused.clear()
        if assigning:
            self._publisher.add_regions(groups.snapshot_of)

    def _directions(self) -> wire.Directions:
        return replace(
            self._master.directions(),
            next_report=self._bookmark.offset,
            progress=tuple(replace(entry, stamps=()) for entry in self._bookmark.progress),
            flush_seconds=self._throttle.flush_seconds,
        )

    def _advance(self, rounds: int = 1) -> bool:
        """Move the clock, and say whether all of the input has been merged."""
        asked_at, self._held_values = time.time(), 0
        if (ends := self._ends.fetch()) is None:
            log.warning("waiting for Kafka at %s: the clock stands still", self._settings.kafka)
            return False
        # Not before the first point, which may come with an old Kafka timestamp.
        runs_on = not self._settings.time and self._master.ledger.points_seen > 0
        self._master.advance(self._clock.tick(ends, asked_at if runs_on else None, rounds))
        self._lag = self._clock.lag(ends)
        self._backlog.note(sum(ends.values()), self._lag)
        self._metrics.lag.set(self._lag)
        return not self._lag

    def _commit(self) -> None:
        """Kafka first: its checkpoint must know of all that a reader of Redis can have seen."""
        master = self._master
        whole = self._checkpoints.is_due(master.ledger)
        changes = master.changes(replayable=True, lag=self._lag, save=whole)
        if changes or self._publisher.waiting:
            with self._outlet.transaction():
                self._publisher.send(self._outlet)
                if changes:
                    self._checkpoints.write(self._outlet, changes, master.draft, self._bookmark, whole=whole)
        if changes:
            wait_for(self._monitor.watching(lambda: self._try_write(changes)), self._stop)

    def _try_write(self, changes: Changes) -> str | None:
        try:
            self._master.write(changes)
        except StoreUnavailableError as error:
            return f"the store: {error}"
        self._metrics.commits.inc()
        return None
