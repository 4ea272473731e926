"""One master's time in office: a round every interval, from taking the lease to losing it."""

import threading
import time
from contextlib import ExitStack, closing

from msgspec.structs import replace

from ..common import kafka
from ..common.groups import too_many
from ..common.lifecycle import wait_for
from ..common.monitor import Monitor
from ..common.redis_store import RedisStore
from ..common.settings import MasterSettings
from ..common.state.store import Changes, LeaseLostError, StoreUnavailableError
from .checkpoints import Checkpoints
from .core import Master
from .merging import Merger
from .metrics import Metrics
from .outputs import Publisher
from .rebuild import Rebuild
from .transactions import Outlet
from .turns.groups import Turn, events_of
from .webhook import Webhook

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
        self._webhook = webhook
        self._settings, self._store, self._stop = settings, store, stop
        self._monitor, self._metrics = monitor, metrics
        outlet = Outlet(settings, stop, lambda is_moving: monitor.beat(ready=is_moving))
        self._outlet = stack.enter_context(closing(outlet))
        self._checkpoints = stack.enter_context(closing(Checkpoints(settings)))
        self._outlet.open()
        store.confirm_lease()  # a master that was paused until now must not keep its successor out
        self._rebuild = Rebuild.needed(store.status(), self._checkpoints.load())
        self._master = Master(settings, store, self._checkpoints.lacking_in(store, self._put_back))
        self._published_offset = self._checkpoints.head.bookmark.offset
        if self._checkpoints.head.status.serial < self._master.status.serial:
            self._checkpoints.head = replace(self._checkpoints.head, checkpoint=None)  # all is then written
        self._merger = stack.enter_context(closing(Merger(settings, self._master, metrics)))
        self._publisher = Publisher(settings, self._master.groups.roster.slots)
        self._directed = self._waits = False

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
                caught_up = self._merger.advance()
                self._merger.pace_workers(time.thread_time() - cpu)
                self._finish_round(merged, caught_up)
            spent = time.monotonic() - started

    def _put_back(self, parts: Changes) -> None:
        self._store.write(parts)
        self._monitor.beat(ready=False)

    @property
    def _replaying(self) -> bool:
        """Readers must not see the counts go back while an older model catches up."""
        # A flush's counts come last, so they alone do not tell that its rows have been shown.
        is_behind = self._master.behind or self._merger.reader.offset < self._published_offset
        return is_behind and not self._merger.reader.reached_end

    def _merge_for(self, seconds: float) -> int:
        """Groups that still wait for their turn get the time that is not needed for this."""
        self._merger.begin_round()
        is_pressed = not self._replaying and not self._waits and self._master.groups.schedule.waiting > 1
        deadline, merged, inbox = time.monotonic() + seconds, 0, self._master.groups.inbox
        while (left := deadline - time.monotonic()) > 0 and not self._stop.is_set():
            self._monitor.beat(ready=True)
            if not self._store.holds_lease:
                raise LeaseLostError("the lease in Redis ran out, or Redis has lost data")
            if is_pressed and (inbox.is_crowded or inbox.must_be_saved):
                break
            taken = self._merger.take(min(left, _GLANCE_SECONDS if is_pressed else kafka.POLL_SECONDS))
            merged += taken
            if is_pressed and self._merger.reader.at_end and not taken:
                break
        self._merger.move_bookmark()
        return merged

    def _finish_round(self, merged: int, caught_up: bool) -> None:
        master = self._master
        overdue = self._call_overdue()
        self._waits = master.lacks_time and not caught_up and not master.groups.owing
        turns = [] if self._waits else self._cluster(overdue)
        has_room = bool(master.groups.dropped)
        self._publish(turns)
        if merged or self._merger.lag or turns or has_room or not self._directed:
            self._publisher.add_directions(self._merger.directions())
            self._directed = True
        if self._rebuild:
            master.recovery, self._rebuild = self._rebuild.outcome(master), None
            self._metrics.rebuilds.inc()
        self._commit()
        if self._webhook:
            self._webhook.tell(events_of(turns), catching_up=self._merger.backlog.end_round())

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
        groups, assigning = self._master.groups, self._merger.bookmark.assigning
        for turn in turns:
            self._publisher.add_snapshot(*turn)
        while groups.dropped:
            self._publisher.forget(groups.dropped.pop(), has_regions=assigning)
        self._publisher.add_refusals(groups.refused, too_many(groups.roster.limit))
        groups.refused.clear()
        if assigning:
            self._publisher.add_regions(groups.snapshot_of)

    def _commit(self) -> None:
        """Kafka first: its checkpoint must know of all that a reader of Redis can have seen."""
        master, bookmark = self._master, self._merger.bookmark
        whole = self._checkpoints.is_due(master.ledger)
        changes = master.changes(replayable=True, lag=self._merger.lag, save=whole)
        if changes or self._publisher.waiting:
            with self._outlet.transaction():
                self._publisher.send(self._outlet)
                if changes:
                    self._checkpoints.write(self._outlet, changes, master.draft, bookmark, whole=whole)
        if changes:
            wait_for(self._monitor.watching(lambda: self._try_write(changes)), self._stop)

    def _try_write(self, changes: Changes) -> str | None:
        try:
            self._master.write(changes)
        except StoreUnavailableError as error:
            return f"the store: {error}"
        self._metrics.commits.inc()
        return None
