"""The worker and the master of `d3cas up`: a summariser and a model, joined by a call on one thread."""

import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from d3cas.arrays import Floats
from d3cas.clock import StreamClock
from d3cas.results import Event

from ..api.inlet import InletUnavailableError, pending
from ..common import wire
from ..common.decoding import Batch
from ..common.groups import UNGROUPED
from ..common.judging.anomalies import Lookout, thin_anomalies
from ..common.judging.snapshots import Snapshots
from ..common.settings import EngineSettings
from ..common.state.store import Store, StoreUnavailableError
from ..common.summarising.bundler import Bundler, sampled
from ..common.summarising.group_limit import GroupLimit
from ..common.wire.bundle import Bundle
from ..offline_master import Master
from ..offline_master.turns.groups import Turn, events_of
from ..offline_master.webhook import Webhook

if TYPE_CHECKING:
    from .following import Follower

log = logging.getLogger(__name__)

_MAX_WAITING_BYTES = 256 << 20
_SLICE_NUMBERS = 1_000_000  # bounds a summary, however large a request is
_WAKE_SECONDS = 0.1
_TURN_SECONDS = 0.1  # of turns in a row, for which requests wait
_READ_SECONDS = 0.02  # a request waits for a read to end


class _Post(NamedTuple):
    batch: Batch
    size: int
    times: Floats
    records: Bundle
    anomalies: list[Event]
    committed: Future[None]


class LocalEngine:
    """An inlet whose requests wait for the commit that holds them. All that are waiting share one.

    Only the thread of `run` uses the master.
    """

    def __init__(
        self,
        settings: EngineSettings,
        store: Store,
        on_commit: Callable[[], object],
        follower: "Follower | None" = None,
        webhook: Webhook | None = None,
    ) -> None:
        self._unwritable: str | None = None
        self._follower, self._webhook = follower, webhook
        self._settings, self._store, self._on_commit = settings, store, on_commit
        self._layout = settings.layout()
        self._bundler = Bundler(settings, samples=False)
        self._lookout = Lookout(settings)
        self._snapshots = Snapshots(lambda group: store.of(group).snapshot())
        self._waiting: list[_Post] = []
        self._names: list[tuple[int, str | None, str, Future[None]]] = []
        self._hurried: set[str] = set()
        self._arrived = threading.Condition()
        self._closed = False
        self._load()

    @property
    def missing(self) -> str | None:
        return self._unwritable or (self._follower.missing if self._follower else None)

    def admit(self, batch: Batch) -> Batch:
        """Reject the rows of groups past the limit, and keep places for the new groups that fit."""
        with self._arrived:
            return self._limit.admit(batch)

    def submit(self, batch: Batch) -> list[Future[None]]:
        if self._follower and (missing := self._follower.missing):  # the clock stands still meanwhile
            raise InletUnavailableError(f"waiting for {missing}; none of these points was stored")
        times = np.full(len(batch.points), time.time()) if batch.times is None else batch.times
        records = sampled(self._layout, batch, times)
        anomalies = self._lookout.find_in_groups(self._snapshots.of, batch, times)
        batch = replace(batch, read_named=None)  # lets the body go
        post = _Post(batch, batch.size, times, records, anomalies, pending())
        with self._arrived:
            if self._closed or sum(one.size for one in self._waiting) > _MAX_WAITING_BYTES:
                raise InletUnavailableError("no more points can wait for a commit; none of these was stored")
            if self.admit(batch) is not batch:  # its place lapsed between the two calls
                raise InletUnavailableError("the last place for a group has gone; none of these was stored")
            self._waiting.append(post)
            self._arrived.notify()
        return [post.committed]

    def rename(self, cluster: int, name: str | None, group: str = UNGROUPED) -> Future[None]:
        """Done once a snapshot with the name is committed."""
        with self._arrived:
            if self._closed:
                raise InletUnavailableError("d3cas is stopping; the name was not stored")
            self._names.append((cluster, name, group, committed := pending()))
        return committed

    def hurry(self, group: str) -> None:
        with self._arrived:
            self._hurried.add(group)

    def run(self, stop: threading.Event) -> None:
        """Commit what arrives at once, and cluster every interval. After a quiet one, that is at once too.

        Groups that found no room in a round get the time that the input leaves idle, and at least half.
        """
        posts: list[_Post] = []
        due, owes_turns, quiet_from = time.monotonic(), False, -math.inf
        try:
            while not stop.is_set():
                timeout = 0 if owes_turns else min(due - time.monotonic(), _WAKE_SECONDS)
                if posts := self._await_input(timeout):
                    self._store_posts(posts)
                    due = min(due, quiet_from)
                is_idle = not (posts or (self._follower and self._follower.lag))
                if (started := time.monotonic()) >= due or self._names or (owes_turns and is_idle):
                    version, owes_turns = self._master.status.version, self._cluster()
                    least = 0 if owes_turns else self._settings.interval
                    # However slow clustering is, requests keep half of the time.
                    due = started + max(least, 2 * (time.monotonic() - started))
                    if posts or self._master.status.version != version:
                        quiet_from = due
        finally:
            self._closed = True
            _refuse(posts + self._take(0), "d3cas is stopping")
            for *_, committed in self._names:
                committed.set_exception(InletUnavailableError("d3cas is stopping; the name was not stored"))

    def _await_input(self, timeout: float) -> list[_Post]:
        if self._follower is None:
            return self._take(timeout)
        self._follower.read(_READ_SECONDS)
        return self._take(0)

    def _take(self, timeout: float) -> list[_Post]:
        with self._arrived:
            self._arrived.wait_for(lambda: self._waiting, timeout)
            posts, self._waiting = self._waiting, []
        return posts

    def _store_posts(self, posts: list[_Post]) -> None:
        self._bundler.follow(self._master.groups.guides)
        for post in posts:
            self._summarise(post)
        rejected = sum(len(post.batch.rejected) for post in posts)
        bundle = Bundle.join([self._bundler.flush(), *(post.records for post in posts)])
        self._master.merge(bundle, rejected, thin_anomalies(one for post in posts for one in post.anomalies))
        self._master.ledger.bookmarks = {**self._master.ledger.bookmarks, "clock": wire.encode(self._clock)}
        self._advance()
        if self._commit():
            for post in posts:
                post.committed.set_result(None)
        else:
            _refuse(posts, f"waiting for {self.missing}")

    def _summarise(self, post: _Post) -> None:
        times = post.times
        if post.batch.times is not None and len(times):
            self._clock.observe(times, self._master.guide.half_life_or_default)
        for rows, part in post.batch.runs(_SLICE_NUMBERS // self._bundler.row_width):
            if self._bundler.numbers >= _SLICE_NUMBERS:
                self._master.merge(self._bundler.flush())
            self._bundler.add(part, times[rows])

    def _cluster(self) -> bool:
        """Says whether groups are left that could have had a turn."""
        with self._arrived:
            names, self._names = self._names, []
            while self._hurried:
                self._master.groups.hurry(self._hurried.pop())
        for cluster, name, group, _ in names:
            self._master.rename(cluster, name, group)
        caught_up, master = self._advance(), self._master
        is_timed = caught_up or not master.lacks_time
        turns = master.cluster(_TURN_SECONDS) if is_timed else []
        if self._unwritable:  # write even with nothing new, to learn whether the folder has recovered
            self._master.merge(Bundle())
        if is_stored := self._commit():
            self._note(turns)
        catching_up = self._follower is not None and self._follower.backlog.end_round()
        if self._webhook and is_stored:
            self._webhook.tell(events_of(turns), catching_up=catching_up)
        for *_, committed in names:
            if is_stored:
                committed.set_result(None)
            else:
                committed.set_exception(InletUnavailableError(f"waiting for {self.missing}"))
        return is_timed and is_stored and master.groups.schedule.waiting > 0

    def _note(self, turns: list[Turn]) -> None:
        """Tell requests what a committed round has changed."""
        groups = self._master.groups
        for turn in turns if self._settings.alert_rate else ():
            self._snapshots.put(*turn)
        for name in groups.dropped:
            self._snapshots.forget(name)
        if groups.dropped or len(self._limit.known) != len(groups.roster.slots):
            self._count_groups()
        groups.dropped.clear()

    def _count_groups(self) -> None:
        """Free the places of groups that have faded, or whose points never came."""
        with self._arrived:
            self._limit = GroupLimit(self._settings.max_groups, self._master.groups.roster.slots)
            for post in self._waiting:
                self._limit.known.update(() if post.batch.groups is None else post.batch.groups.tolist())

    def _advance(self) -> bool:
        """Move the clock, and say whether all the input is merged. A backlog holds the clock back."""
        caught_up = self._follower is None or self._follower.advance()
        if caught_up and self._master.ledger.points_seen:
            if self._settings.time:
                self._master.advance(self._clock.time)
            elif self._follower is None:
                self._master.advance(time.time())
        return caught_up

    def _commit(self) -> bool:
        try:
            if self._master.commit(lag=self._follower.lag if self._follower else 0):
                self._unwritable = None
                self._on_commit()
        except StoreUnavailableError as error:
            if not self._unwritable:
                log.error("%s", error)
            self._unwritable = f"the state folder: {error}"
            self._load()  # refused points must leave no trace, or a retry would count them twice
            return False
        return True

    def _load(self) -> None:
        self._master = Master(self._settings, self._store)
        self._count_groups()
        saved = self._master.ledger.bookmarks.get("clock")
        self._clock = StreamClock() if saved is None else wire.decode(saved, StreamClock)
        if self._follower:
            self._follower.resume(self._master, self._snapshots.of, self.admit)


def _refuse(posts: list[_Post], why: str) -> None:
    for post in posts:
        if not post.committed.done():
            post.committed.set_exception(InletUnavailableError(f"{why}; none of these points was stored"))
