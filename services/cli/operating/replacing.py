"""The commit that puts another model in the place of the current one."""

import math
import time
from dataclasses import replace

import msgspec
import numpy as np

from d3cas.parameters import Parameters
from d3cas.results import Event
from d3cas.snapshot import Snapshot

from ...common import wire
from ...common.groups import UNGROUPED
from ...common.state.catalogue import Brief
from ...common.state.entry import Entry
from ...common.state.status import Status
from ...common.state.store import SEGMENT, Changes, Parts, key_of, part_and_group
from ...common.wire.records import Records
from ...offline_master.ledger import Ledger, bundle_key
from ...offline_master.per_group.alerts import newest
from ...offline_master.per_group.group import GroupState
from ...offline_master.per_group.members import MemberPool
from ...offline_master.per_group.numbering import Numbering
from ...offline_master.rebuild import as_date
from ...offline_master.turns.groups import Turn


class Replacement:
    """`model` has the parts that `ledger` names. `first_id` is added to the ids of its clusters."""

    def __init__(self, current: Parts, ledger: Ledger, model: Parts, first_id: int = 0) -> None:
        self.turns: list[Turn] = []  # what `changes` has to publish
        self._current, self._ledger, self._model, self._first_id = current, ledger, model, first_id
        self._published, theirs, meaning = current.status(), model.status(), ledger.meaning
        self._numbering = Numbering(
            max(self._published.version, theirs.version),
            max(self._published.next_id, theirs.next_id + first_id),
            max(self._published.next_event, theirs.next_event),
        )
        # Where nothing was ever told, the model brings its own past.
        self._brings_past = not self._published.next_event and bool(model.events())
        parameters = msgspec.convert({"metric": meaning.metric, "scale": meaning.scale}, Parameters)
        self._blank = meaning.model_class(parameters, meaning.dimensions, meaning.axes).snapshot

    def changes(self, note: str) -> Changes:
        ledger, serial, now = self._ledger, self._published.serial + 1, time.time()
        if not (ledger.meaning.group_by or ledger.entries):
            ledger.entries = [Entry(UNGROUPED)]
        changes: Changes = dict.fromkeys(self._current.held)
        changes |= self._model.fetch(list(map(bundle_key, ledger.bundles))).held
        kept = {entry.name for entry in ledger.entries}
        shown = (group for part, group in map(part_and_group, changes) if part == "snapshot")
        for name in sorted(set(shown) - kept):
            self._tell(name, self._blank)
        for entry in ledger.entries:
            entry.changed, entry.rates, entry.wake_at = serial, 0, -math.inf
            changes |= {key_of(part, entry.name): data for part, data in self._parts_of(entry).items()}
        status = Status(
            **vars(self._numbering),
            points_seen=ledger.points_seen,
            points_rejected=ledger.rejected,
            clock=ledger.now if ledger.now > -math.inf else None,
            committed_at=now,
            meaning=ledger.meaning,
            serial=serial,
            skipped=ledger.skipped,
            recovery=f"{as_date(now)}: {note}",
            max_groups=max(self._published.max_groups, self._model.status().max_groups),
        )
        events = self._past(UNGROUPED, [event for turn in self.turns for event in turn.snapshot.events])
        parts = {"ledger": ledger, "groups": ledger.entries, "events": events, "status": status}
        return changes | {key: wire.encode(part) for key, part in parts.items()}

    def _parts_of(self, entry: Entry) -> Changes:
        own, none = self._model.of(entry.name), Records.empty(self._ledger.meaning.dimensions)
        state = own.decode("state", GroupState) if entry.size else None
        entry.show(
            snapshot := self._tell(entry.name, _renumbered(own.snapshot() or self._blank, self._first_id))
        )
        records = (state.labelled, state.unlabelled) if state else (none, none)
        names = sorted(state.past.segments) if state else []
        segments = {name: data for name, data in zip(names, own.read_segments(names), strict=True) if data}
        parts = {
            "snapshot": snapshot,
            "brief": Brief.of(snapshot),
            "events": self._past(entry.name, snapshot.events),
            "members": MemberPool(self._ledger.meaning.metric, *records).label(snapshot),
            "shelf": sorted(segments),
        }
        changes: Changes = {part: wire.encode(value) for part, value in parts.items()}
        return (
            changes | {"state": own.read("state")} | {SEGMENT + name: data for name, data in segments.items()}
        )

    def _tell(self, group: str, new: Snapshot) -> Snapshot:
        """With deaths and births, so that those who follow the events still know which clusters there are."""
        new, old = self._numbering.ahead_of(new), self._current.of(group).snapshot()
        before, after = ({one.id: one.weight for one in side.clusters} if side else {} for side in (old, new))
        changed, version = [] if self._brings_past else sorted(before.keys() ^ after.keys()), new.version + 1
        events = [
            Event(
                sequence,
                version,
                "birth" if id_ in after else "death",
                [id_],
                new.as_of or time.time(),
                (before | after)[id_],
                group=group or None,
            )
            for sequence, id_ in enumerate(changed, new.next_event)
        ]
        new = new.relabelled(version=version, events=events, next_event=new.next_event + len(events))
        self._numbering.move_past(new)
        self.turns.append(Turn(group, new))
        return new

    def _past(self, group: str, news: list[Event]) -> list[Event]:
        return newest((self._model if self._brings_past else self._current).of(group).events() + news)


def _renumbered(snapshot: Snapshot, first: int) -> Snapshot:
    labels = np.where(snapshot.labels < 0, -1, snapshot.labels + first)
    return replace(
        snapshot,
        clusters=[replace(cluster, id=cluster.id + first) for cluster in snapshot.clusters],
        regions=replace(snapshot.regions, labels=labels),
        topics=snapshot.topics and replace(snapshot.topics, labels=labels),
    )
