"""All the groups of a stream: rows wait in the inbox, and each group that has changed gets a turn."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from d3cas.arrays import Ints
from d3cas.results import Event
from d3cas.snapshot import Snapshot
from d3cas.summary import Guide

from ...common.groups import UNGROUPED
from ...common.state.entry import Entry
from ...common.state.store import Parts
from ...common.wire.bundle import Bundle
from ..ledger import Ledger
from ..per_group.group import Group
from ..per_group.numbering import Numbering
from ..per_group.plan import Plan
from .inbox import Inbox
from .residents import Residents
from .roster import NO_SLOT, Roster
from .schedule import Schedule

_AT_ONCE = 96  # groups whose rows are taken from the inbox together
_GUIDES, _GUIDE_VALUES = 32, 20_000
# A silent group is clustered again after some half-lives: so many for each group there is, up to a limit.
_FADING_A_GROUP, _MOST_FADING = 1 / 64, 1 / 4


class Turn(NamedTuple):
    group: str
    snapshot: Snapshot


def events_of(turns: Iterable[Turn]) -> list[Event]:
    return [event for turn in turns for event in turn.snapshot.events]


class Groups:
    def __init__(self, plan: Plan, ledger: Ledger, draft: Parts, serial: int) -> None:
        self._plan, self._ledger, self._draft = plan, ledger, draft
        self.roster = Roster(ledger, draft.groups(), plan.max_groups)
        self.inbox = Inbox(ledger, self.roster, draft)
        self.residents = Residents(plan, draft, serial)
        self.schedule = Schedule(self.roster.capacity, plan.blank.micro_clusters.width)
        self.schedule.wake(self.inbox.waiting)
        self.refused: Counter[str] = Counter()  # the points of groups past the limit, for the caller to take
        self.dropped: list[str] = []  # likewise, the groups that have faded away
        self.owing: set[str] = set()  # those that need a snapshot, whether or not anything changes
        if not plan.meaning.group_by:
            self.roster.admit([UNGROUPED])
        self.busiest: list[Entry] = []
        self._survey()

    @property
    def guides(self) -> dict[str, Guide]:
        """Of the busiest groups, in that order."""
        known = (self.residents.get(entry.name) for entry in self.busiest)
        return {group.entry.name: group.guide for group in known if group}

    def snapshot_of(self, name: str) -> Snapshot | None:
        group = self.residents.get(name)
        return group.model.snapshot if group else self._draft.of(name).snapshot()

    def add(self, bundle: Bundle, flush: int | None) -> int:
        """Take what has come. Gives the number of points accepted."""
        slots = self._admit(bundle.groups, flush)
        if (is_refused := slots == NO_SLOT).any():
            for place in np.flatnonzero(is_refused & (bundle.points > 0)).tolist():
                self.refused[bundle.groups[place]] += int(bundle.points[place])
            bundle, slots = bundle.only(np.flatnonzero(~is_refused)), slots[~is_refused]
        counted, entries = bundle.points > 0, self.roster.entries
        for slot, points in zip(slots[counted].tolist(), bundle.points[counted].tolist(), strict=True):
            entries[slot].points_seen += points
        self.inbox.add(bundle, slots)
        self.schedule.note(bundle, slots)
        return bundle.accepted

    def call_on(self, name: str, *, urgent: bool = True) -> Group | None:
        """A group that is about to be changed, and so needs a turn; None if there is no such group."""
        if (slot := self.roster.slots.get(name)) is None:
            return None
        self.schedule.wake(slot, urgent=urgent)
        return self._use(self.roster.entries[slot])

    def hurry(self, name: str) -> None:
        if (slot := self.roster.slots.get(name)) is not None:
            self.schedule.hurry(slot)

    def advance(self) -> None:
        """Merge the rows of busy groups, and of those that a full inbox can hold no longer."""
        self._survey()
        self._catch_up(self.inbox.worth_merging())
        while len(slots := self.inbox.overflow()):
            self._catch_up(slots)

    def cluster(self, numbering: Numbering, seconds: float) -> list[Turn]:
        """Give turns for about this long. Groups that get none keep their claim."""
        deadline, turns = time.monotonic() + seconds, list[Turn]()
        self._survey()
        due = [slot for slot, entry in self.roster.entries.items() if entry.wake_at <= self._ledger.now]
        self.schedule.wake(np.array(due, np.int64))
        order = self.schedule.order()
        for start in range(0, len(order), _AT_ONCE):
            for slot, group in self._caught_up(order[start : start + _AT_ONCE]):
                has_time = not turns or time.monotonic() < deadline
                if has_time and (turn := self._turn(slot, group, numbering)):
                    turns.append(turn)
            if time.monotonic() >= deadline:
                break
        return turns

    def _admit(self, names: list[str], flush: int | None) -> Ints:
        """A refusal holds for the rest of its flush, or points would count whose rows had been dropped."""
        if flush is None:
            return self.roster.admit(names)
        turned_away = self._ledger.turned_away
        slots = self.roster.admit(names, barred=turned_away.get(flush, ()))
        if refused := np.flatnonzero(slots == NO_SLOT).tolist():
            turned_away.setdefault(flush, set()).update(names[place] for place in refused)
        return slots

    def _turn(self, slot: int, group: Group, numbering: Numbering) -> Turn | None:
        name = group.entry.name
        group.owes_snapshot = name in self.owing
        self.owing.discard(name)
        snapshot = group.cluster(numbering)
        self.schedule.served(slot, group.model.snapshot.micro_clusters)
        group.entry.wake_at = group.wake_at(min(_FADING_A_GROUP * len(self.roster.entries), _MOST_FADING))
        if group.is_over:
            self.residents.erase(name)
            self.roster.remove(slot)
            self.dropped.append(name)
        return Turn(name, snapshot) if snapshot else None

    def _catch_up(self, slots: Ints) -> None:
        for _ in self._caught_up(slots):
            pass

    def _caught_up(self, slots: Ints) -> Iterator[tuple[int, Group]]:
        """Each group in turn, once it has its rows and the stream's time. The caller must go through all."""
        for start in range(0, len(slots), _AT_ONCE):
            some = slots[start : start + _AT_ONCE]
            portions = dict(self.inbox.take(some).portions(self._plan.blank.micro_clusters))
            self.residents.fetch(self.roster.entries[slot].name for slot in some.tolist())
            for slot in some.tolist():
                group = self._use(entry := self.roster.entries[slot])
                if entry.name in portions:
                    group.merge(portions.pop(entry.name))
                group.advance(self._ledger.now)
                yield slot, group

    def _use(self, entry: Entry) -> Group:
        entry.wake_at = -math.inf  # until its turn, so that the next master knows too
        return self.residents.use(entry, self._plan.budget_for(self.roster.share(entry), entry.budget))

    def _survey(self) -> None:
        width = self._plan.blank.micro_clusters.width
        self.busiest = self.roster.survey(max(1, min(_GUIDES, _GUIDE_VALUES // width)))
