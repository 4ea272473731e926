"""One group's model, with its members, its past, its counts and its events."""

import math
import zlib
from dataclasses import replace

import msgspec

from d3cas.errors import StateError
from d3cas.fading import FORGOTTEN_AFTER
from d3cas.model import ModelState
from d3cas.results import Event
from d3cas.snapshot import Snapshot
from d3cas.summary import Guide

from ...common import wire
from ...common.judging.anomalies import thin_anomalies
from ...common.state.catalogue import Brief, Catalogue
from ...common.state.entry import Entry
from ...common.state.shelf import Shelf
from ...common.state.store import Changes, Readable
from ...common.wire.bundle import Portion
from ...common.wire.records import Records
from .alerts import KEPT_EVENTS, may_be_forgotten, newest, with_alerts
from .history import History, HistoryState
from .members import MAX_LISTED, MemberPool
from .numbering import Numbering
from .plan import Plan
from .rates import ONLY_COUNTS, Rates, RatesState

LOADED = ("state", "snapshot", "events", "catalogue", "shelf")
_SILENT_SECONDS = 86_400.0  # for a group that may only be slow


class GroupState(msgspec.Struct, frozen=True):
    model: ModelState  # with a blank snapshot, since the real one has a part of its own
    labelled: Records
    unlabelled: Records
    past: HistoryState
    alerts: list[Event]
    rates: RatesState
    heard: float  # the time of its newest record
    names: dict[int, str | None]  # that no snapshot has shown yet


class Group:
    """`store` has this group's parts, and `saved` the `LOADED` ones. It keeps its `entry` up to date.

    Without `trusted`, it checks its segments and counts, which another master wrote under other settings.
    """

    def __init__(self, entry: Entry, plan: Plan, store: Readable, saved: Readable, *, trusted: bool) -> None:
        self.entry, self._plan = entry, plan
        self.owes_snapshot = False  # readers need a new one, whether or not anything changes
        self.unsaved = self.must_be_saved = False
        share = entry.budget / plan.budget
        if (state := saved.decode("state", GroupState) if entry.size else None) is None and entry.size:
            raise StateError(f"the state in {store.name} is missing")
        self.model = plan.model(entry.budget, state.model if state else None, saved.snapshot())
        self._unwritten: Changes = {}
        self._events, self._kept_events = saved.events(), max(32, round(share * KEPT_EVENTS))
        self._alerts = list(state.alerts) if state else []  # for the next snapshot
        self._names = dict(state.names) if state else {}
        for cluster, name in self._names.items():
            self.model.rename(cluster, name)
        self._heard = state.heard if state else -math.inf
        records = (state.labelled, state.unlabelled) if state else (Records.empty(self.model.dimensions),) * 2
        self._pool = MemberPool(
            plan.meaning.metric, *records, MAX_LISTED if share == 1 else entry.budget // 2
        )
        self._shelf, past = Shelf(store, saved.segment_names()), state.past if state else HistoryState()
        if not trusted:
            self._shelf.check()
        self._saved_segments = past.segments
        self._catalogue = saved.decode("catalogue", Catalogue) or Catalogue()
        self._history = History(self.model, plan.settings, self._shelf, past, self._catalogue, share)
        self._rates = Rates(plan.settings, state.rates if state else None)
        if not trusted and (state or entry.rates or not entry.name):
            self._stage_rates(unless=store.read("rates"))

    @property
    def guide(self) -> Guide:
        return replace(self.model.guide, budget=self._plan.smaller_bag(self.entry.budget))

    def merge(self, portion: Portion) -> None:
        summary, records, keys = portion
        self.model.merge(summary)
        self._history.add(summary)
        self._rates.add_summary(summary, self.model.snapshot)
        if keys is not None:
            self._rates.add_keys(keys)
        if records is not None:
            self._pool.add(records)
            self.model.note_texts(records.texts or ())
        self._heard, self.unsaved = max(self._heard, portion.newest), True

    def rename(self, cluster: int, name: str | None) -> None:
        """Name a cluster, or the one that it has just merged into, from the next snapshot on."""
        for event in self._events:
            if event.kind == "merge" and cluster in event.ids:
                cluster = event.ids[0]
        self.model.rename(cluster, name)
        self._names[cluster], self.unsaved = name, True

    def alert(self, event: Event, *, replaying: bool) -> None:
        """Tell of an anomaly with the next snapshot, which gives it its sequence and version."""
        if not (replaying and may_be_forgotten(event, self._events, self._kept_events)):
            self._alerts.append(event)
            self.unsaved = True

    def advance(self, now: float) -> None:
        """Move the clock, never back, and take in the rows that are due. Call it after merging."""
        if max(now, self.model.now) > -math.inf:
            self.model.advance(now)
            if self._history.advance(self.model):
                self._shelf.discard_new_except(self._history.segments)
                self.unsaved = True

    def cluster(self, numbering: Numbering) -> Snapshot | None:
        """A new snapshot for the next commit, or None if it would show nothing new."""
        is_due = self.model.needs_clustering or self.owes_snapshot or self._alerts
        snapshot = self._clustered(numbering) if is_due else None
        self._watch_rates(snapshot.events if snapshot else [])
        if not (snapshot or self._alerts):
            return None
        snapshot = with_alerts(
            snapshot or self._clustered(numbering), thin_anomalies(self._alerts), self._events
        )
        if self.entry.name and snapshot.events:
            snapshot = snapshot.relabelled(
                events=[replace(one, group=self.entry.name) for one in snapshot.events]
            )
        if self._plan.meaning.fields == ():
            snapshot = snapshot.relabelled(notes=[ONLY_COUNTS])
        numbering.move_past(snapshot)
        self.model.snapshot, self._alerts, self._names = snapshot, [], {}
        self.stage()
        self._history.record(self.model, snapshot)
        self.unsaved, self.owes_snapshot = True, False
        return snapshot

    def stage(self) -> None:
        """Make ready all that readers must get together with the snapshot."""
        snapshot = self.model.snapshot
        parts: dict[str, object] = {
            "snapshot": snapshot,
            "brief": Brief.of(snapshot),
            "members": self._pool.label(snapshot),
        }
        if snapshot.events:
            self._events = parts["events"] = newest(self._events + snapshot.events, self._kept_events)
        self._unwritten |= {part: wire.encode(value) for part, value in parts.items()}
        self.entry.show(snapshot)

    def wake_at(self, fading: float) -> float:
        """When it next needs a turn if nothing comes. Its weights may age by `fading` half-lives."""
        snapshot, soon = self.model.snapshot, math.nextafter(self.model.now, math.inf)
        times = [
            soon if self.model.waits else math.inf,
            self._rates.due_at,
            self._history.expiry,
            self._over_at,
        ]
        if snapshot.as_of is not None and snapshot.parameters.half_life and not snapshot.is_empty:
            times.append(snapshot.as_of + fading * snapshot.parameters.half_life)
        return max(soon, min(times))

    @property
    def is_over(self) -> bool:
        """Whether it has faded away, and readers have been told."""
        return self.model.now > self._over_at and not self.model.snapshot.clusters

    def hand_over(self, *, save: bool) -> Changes:
        """What the next commit must write of it. From here on, that counts as written."""
        self._history.index(self.model)
        changes, self._unwritten = self._unwritten, {}
        if save and self.unsaved:
            changes["state"] = data = wire.encode(state := self._state())
            self.entry.size, self._saved_segments = len(data), state.past.segments
            self.unsaved = self.must_be_saved = False
        if (catalogue := self._history.catalogue) != self._catalogue:
            changes["catalogue"], self._catalogue = wire.encode(catalogue), catalogue
        # The saved state may be older than the catalogue, so the segments of both must stay.
        return changes | self._shelf.change_to(self._history.segments | self._saved_segments)

    @property
    def _over_at(self) -> float:
        half_life = self.model.guide.half_life
        if not (self.entry.name and self.model.is_faded):
            return math.inf
        if half_life is None:
            return math.inf if self.model.points_seen or self._heard > -math.inf else -math.inf
        may_be_slow = not self.model.knows_pace or self._plan.settings.count_by
        return self._heard + max(FORGOTTEN_AFTER * half_life, _SILENT_SECONDS if may_be_slow else 0)

    def _clustered(self, numbering: Numbering) -> Snapshot:
        self.model.snapshot = numbering.ahead_of(self.model.snapshot)
        return self.model.cluster()

    def _state(self) -> GroupState:
        model, pool = replace(self.model.state(), snapshot=self._plan.blank), self._pool
        past, rates = self._history.state(), self._rates.state()
        records = pool.labelled, pool.unlabelled
        return GroupState(model, *records, past, self._alerts, rates, self._heard, self._names)

    def _watch_rates(self, changes: list[Event]) -> None:
        if bursts := self._rates.advance(self.model.snapshot, self._events + changes, self.model.now):
            self._alerts += bursts
            self.must_be_saved = True  # saved with its event, a burst cannot start anew after a failover
        if self._rates.changed:
            self._stage_rates()
            self.unsaved, self._rates.changed = True, False

    def _stage_rates(self, unless: bytes | None = None) -> None:
        self.entry.rates = zlib.crc32(data := wire.encode(self._rates.watched()))
        if data != unless:
            self._unwritten["rates"] = data
