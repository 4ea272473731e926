"""The master's model and its commits, with no Kafka: `d3cas up` calls it directly."""

import logging
import math
import time
from collections.abc import Iterable, Mapping

from d3cas.errors import StateError
from d3cas.results import Event
from d3cas.summary import Guide

from ..common import wire
from ..common.groups import UNGROUPED, fingerprints
from ..common.settings import EngineSettings
from ..common.state.status import Skipped, Status
from ..common.state.store import Changes, Parts, Store, erasure_of, part_and_group
from ..common.wire.bundle import Bundle
from .ledger import Ledger
from .per_group.alerts import newest
from .per_group.numbering import Numbering
from .per_group.plan import Plan
from .per_group.rates import suits
from .turns.groups import Groups, Turn, events_of

log = logging.getLogger(__name__)

_STATE_BYTES_A_SECOND = 1_000_000
_LONGEST_UNSAVED_SECONDS = 60


class Master:
    """Merge, advance, cluster, commit. The store must be acquired first; not for use on two threads at once.

    `newer` holds the parts of a checkpoint that take the place of the store's.
    """

    def __init__(
        self, settings: EngineSettings, store: Store, newer: Mapping[str, bytes | None] | None = None
    ) -> None:
        self._store, self._plan = store, Plan(settings)
        self.draft = Parts(newer or {}, store.name, store)  # the store as the next commit will leave it
        self.meaning, self.status = self._plan.meaning, self.draft.status()
        self.recovery = self.status.recovery
        self._numbering, self._events = Numbering.after(self.status), self.draft.events()
        self._unsaved = self._warned = False
        self._save_due = 0.0
        self.ledger, is_replaced = self._open_ledger()
        self.groups = Groups(self._plan, self.ledger, self.draft, self.status.serial + 1)
        self._resume(set(self.groups.roster.slots) if is_replaced else self._restored(newer or {}))

    @property
    def guide(self) -> Guide:
        return next(iter(self.groups.guides.values()), None) or self._plan.empty.guide

    @property
    def behind(self) -> bool:
        """Whether the saved model is older than the counts that readers have already seen."""
        ledger, status = self.ledger, self.status
        return ledger.points_seen + ledger.rejected < status.points_seen + status.points_rejected

    @property
    def lacks_time(self) -> bool:
        """Whether rows fade, but the clock has not started. A backlog is not clustered until it has."""
        return self.ledger.now == -math.inf and self.guide.half_life is not None

    def directions(self) -> wire.Directions:
        roster = self.groups.roster
        known = fingerprints(roster.slots) if self.meaning.group_by and roster.is_full else None
        return wire.Directions(
            self.meaning, self.guide, self.ledger.now, guides=self.groups.guides, closed_to_all_but=known
        )

    def merge(
        self, bundle: Bundle, rejected: int = 0, anomalies: Iterable[Event] = (), flush: int | None = None
    ) -> None:
        """Raises InputError, with nothing changed, if the bundle cannot be of this model.

        A bundle that is only a part of a flush comes with that flush's number.
        """
        self._plan.empty.check(bundle.summary(self._plan.blank.micro_clusters))
        if bundle.keys and not suits(bundle.keys, self._plan.settings):
            if not self._warned:
                words = "a worker has --count-by %s and --bucket %gs: its keys are not counted"
                log.error(words, bundle.keys.field, bundle.keys.seconds)
            bundle, self._warned = bundle.without("keys"), True
        accepted = self.groups.add(bundle, flush)
        self.ledger.points_seen += accepted
        self.ledger.rejected += rejected + bundle.accepted - accepted
        self._unsaved = True
        for event in anomalies:
            self.alert(event)

    def rename(self, cluster: int, name: str | None, group: str = UNGROUPED) -> None:
        if own := self.groups.call_on(group):
            own.rename(cluster, name)

    def alert(self, event: Event) -> None:
        if group := self.groups.call_on(event.group or UNGROUPED):
            group.alert(event, replaying=self.behind)

    def skip(self, *, offsets: int = 0, summaries: int = 0) -> None:
        """Count what Kafka dropped before it was read."""
        before = self.ledger.skipped
        self.ledger.skipped = Skipped(before.offsets + offsets, before.summaries + summaries)
        self._unsaved = True

    def advance(self, now: float) -> None:
        """Move the clock, never back. Call it after merging, and often in a backlog: it bounds memory."""
        self.ledger.now = max(self.ledger.now, now)
        self.groups.advance()

    def cluster(self, seconds: float = math.inf) -> list[Turn]:
        """New snapshots for the next commit, of as many of the changed groups as fit in about this time."""
        turns = self.groups.cluster(self._numbering, seconds)
        if events := events_of(turns):
            self._events = newest(self._events + events)
            self.draft.held["events"] = wire.encode(self._events)
        return turns

    def commit(self, *, lag: int = 0) -> bool:
        """Write what has changed, in one step, and say whether anything had. If it raises, call it again."""
        if changes := self.changes(lag=lag):
            self.write(changes)
        return bool(changes)

    def changes(self, *, replayable: bool = False, lag: int = 0, save: bool = False) -> Changes:
        """What the next commit must write, if anything. With `save`, that includes the model.

        With `replayable`, the summaries can be read again from the bookmarks, so a large model is saved less
        often than its snapshots.
        """
        residents, ledger, changes = self.groups.residents, self.ledger, self.draft.held
        is_due = not replayable or time.monotonic() >= self._save_due
        save |= residents.must_be_saved or self.groups.inbox.must_be_saved or "ledger" in changes
        save |= is_due and (self._unsaved or residents.unsaved)
        residents.hand_over(save=save)
        ledger.entries, ledger.owing = list(self.groups.roster.entries.values()), self.groups.owing
        if save:
            changes |= self.groups.inbox.hand_over(residents.serial)
            changes["ledger"], self._unsaved = wire.encode(ledger), False
        told = (self.status.points_seen, self.status.points_rejected, self.status.skipped, self.status.lag)
        has_new_limit = self.status.max_groups != self._plan.max_groups  # the API goes by it
        if changes or has_new_limit or told != (ledger.points_seen, ledger.rejected, ledger.skipped, lag):
            changes |= {"groups": wire.encode(ledger.entries), "status": wire.encode(self._status_now(lag))}
        return dict(changes)

    def write(self, changes: Changes) -> None:
        """Commit what `changes` gave."""
        self._store.write(changes)
        self.status, self.draft.held = self.draft.status(), {}
        if "ledger" in changes:
            serial = self.status.serial
            largest = max((entry.size for entry in self.ledger.entries if entry.changed == serial), default=0)
            self._save_due = time.monotonic() + min(largest / _STATE_BYTES_A_SECOND, _LONGEST_UNSAVED_SECONDS)
        self.groups.residents.serial = self.status.serial + 1

    def _status_now(self, lag: int) -> Status:
        ledger = self.ledger
        return Status(
            **vars(self._numbering),
            points_seen=ledger.points_seen,
            points_rejected=ledger.rejected,
            clock=ledger.now if ledger.now > -math.inf else None,
            committed_at=time.time(),
            lag=lag,
            meaning=self.meaning,
            serial=self.status.serial + 1,
            skipped=ledger.skipped,
            recovery=self.recovery,
            max_groups=self._plan.max_groups,
        )

    def _open_ledger(self) -> tuple[Ledger, bool]:
        """The ledger, and whether it replaces an empty one of other settings."""
        ledger = self.draft.decode("ledger", Ledger)
        if ledger is None or not (differences := ledger.meaning.differences(self.meaning)):
            return ledger or Ledger(self.meaning), False
        if ledger.points_seen or self.status.points_seen:
            raise StateError(
                f"the saved model was built with {differences}: use those settings, or start a new model "
                "with `d3cas reset`, or under another --name or --state-dir"
            )
        for name in {entry.name for entry in (*ledger.entries, *self.draft.groups())}:
            self.draft.held |= erasure_of(name, self.draft)
        fresh = Ledger(
            self.meaning, rejected=ledger.rejected, skipped=ledger.skipped, bookmarks=ledger.bookmarks
        )
        self.draft.held |= {"groups": wire.encode([]), "events": wire.encode(self._events)}
        self.draft.held["ledger"] = wire.encode(fresh)
        return fresh, True

    def _restored(self, newer: Mapping[str, bytes | None]) -> set[str]:
        """The groups that come from a checkpoint, which lacks the parts that a turn can make again."""
        if not newer:
            return set()
        serial, named = self._store.status().serial, {part_and_group(key)[1] for key in newer}
        entries = self.groups.roster.entries.values()
        return {entry.name for entry in entries if entry.name in named or entry.changed > serial}

    def _resume(self, owing: set[str]) -> None:
        """Call for a turn the groups that owe a snapshot, and all of them if the parameters are new."""
        groups, parameters = self.groups, self._plan.parameters
        groups.owing = owing | self.ledger.owing if self.status.version else set()
        for entry in groups.roster.entries.values():
            if entry.name in owing or self.ledger.parameters != parameters:
                entry.wake_at = -math.inf
        self._unsaved, self.ledger.parameters = self.ledger.parameters != parameters, parameters
        for entry in groups.busiest[:1]:  # its guide is the stream's, and damage shows at once
            group = groups.call_on(entry.name, urgent=False)
            if group and entry.name == UNGROUPED and self.draft.read("brief") is None:
                group.stage()
