"""Keeps the model in the process, so that few requests wait for the store.

A commit costs one read of the status. The one group of an ungrouped stream is read along with it, so no
request for that ever waits. Named groups are read when they are asked for: call those methods through `soon`.
"""

import threading
from functools import cached_property, partial

from fastapi import HTTPException

from d3cas.errors import D3CASError, StateError
from d3cas.parameters import Parameters
from d3cas.results import Event
from d3cas.snapshot import Snapshot

from ..common.decoding import Layout
from ..common.decoding.groups import MAX_GROUP
from ..common.groups import UNGROUPED
from ..common.lifecycle import wait_for
from ..common.state.entry import Entry
from ..common.state.rates import Watched
from ..common.state.status import Status
from ..common.state.store import Parts, Store, StoreUnavailableError
from ..common.wire import Meaning
from .held import Held
from .listing import Listing, mark_of
from .overview import Overview
from .readers import Readers
from .rendered import Rendered
from .view import View

MAX_VIEW_BYTES, MAX_RATES_BYTES = 128 << 20, 32 << 20  # as they are in the store

_POLL_SECONDS = 0.03


class SnapshotCache:
    """Wherever a `group` is taken, the empty name stands for none."""

    def __init__(self, store: Store, layout: Layout) -> None:
        self._store, self._layout, self.group_by = store, layout, layout.group_by
        self._refreshing = threading.Lock()
        self.status, self.readers = Status(), Readers()
        self.has_master = False
        self.missing: str | None = "the first answer of the store"
        self.is_known = False  # "no clusters" could be untrue until the store has answered
        self._has_lost_data = False
        self._ungrouped: tuple[Listing, View] | None = None
        self._listing, self._feed = Held[Listing](self._away), Held[list[Event]](self._away)
        self._overview = Held[Overview](self._away)
        self._last_overview: Overview | None = None
        self._views = Held[View](self._away, MAX_VIEW_BYTES)
        self._watched = Held[Watched | None](self._away, MAX_RATES_BYTES)

    def listing(self) -> Listing:
        if not self.is_known:
            raise StoreUnavailableError(f"waiting for {self.missing}")
        if self._ungrouped:
            return self._ungrouped[0]
        return self._listing.get("", self.status, lambda: (self._read_listing(), 0))

    def entry(self, group: str) -> Entry:
        """Refuses a request that must name a group and does not, or names one that is not there."""
        self.allow(group)
        if self.group_by and not group:
            raise HTTPException(
                400, f"each {self.group_by} has a model of its own: add ?group=NAME; /v1/groups lists them"
            )
        if (entry := self.listing().entries.get(group)) is None and group:
            raise HTTPException(404, no_such_group(group))
        self.readers.note(entry := entry or Entry(group))
        return entry

    def allow(self, group: str) -> None:
        if group and not self.group_by:
            raise HTTPException(
                400, "this stream has no groups: drop ?group=, or start d3cas with --group-by"
            )

    def current(self, group: str = UNGROUPED) -> View:
        """The last snapshot read, even if the store has since gone away."""
        if not group and (ungrouped := self._ungrouped):
            return ungrouped[1]
        entry = self.entry(group)
        return self._views.get(group, mark_of(entry), partial(self._read_view, entry))

    def clusters(self, group: str) -> Rendered:
        return self._all().clusters if self.group_by and not group else self.current(group).clusters

    def home_of(self, cluster: int, group: str) -> View:
        """The group that has or had this cluster, unless one is named."""
        if group or not self.group_by:
            return self.current(group)
        told = (event.group for event in self.events("") if cluster in event.ids)
        found = self._all().owners.get(cluster) or next(told, None)
        if found is None:
            raise HTTPException(404, f"no group has a cluster {cluster}")
        return self.current(found)

    def events(self, group: str) -> list[Event]:
        """Oldest first. The feed of all groups still has those of a group that was dropped."""
        self.allow(group)
        if not self.group_by:
            return self.current().kept_events
        listing = self.listing()
        mark = listing.status.next_event, listing.status.recovery
        feed = self._feed.get("", mark, lambda: (self._store.events(), 0))
        if not group:
            return feed
        events = {event.sequence: event for event in feed if event.group == group}
        if group in listing.entries or not events:
            events |= {event.sequence: event for event in self.current(group).kept_events}
        return [events[sequence] for sequence in sorted(events)]

    def watched(self, group: str = UNGROUPED) -> Watched | None:
        """The counts. They are large, so even those of an ungrouped stream are read only on request."""

        def load() -> tuple[Watched | None, int]:
            parts = self._store.of(group).fetch(["rates"] if checksum else [])
            return parts.decode("rates", Watched), _size(parts)

        checksum = self.entry(group).rates
        return self._watched.get(group, checksum, load)

    def follow(self, stop: threading.Event) -> None:
        """Refresh until told to stop."""
        while wait_for(self.refresh, stop):
            stop.wait(_POLL_SECONDS)

    def refresh(self) -> str | None:
        """Read what has changed. Says what is missing, if anything."""
        with self._refreshing:
            try:
                self._read()
                self.missing = None
            except D3CASError as error:
                self.has_master, self.missing = False, f"the model: {error}"
            return self.missing

    def _read(self) -> None:
        status = self._store.status()
        self._check(status.meaning)
        self._has_lost_data = self.is_known and status.precedes(self.status)
        if self._has_lost_data:  # the last snapshot is better, but stale
            self.has_master = False
            return
        if not self.group_by and not (self._ungrouped and status == self.status):
            listing, view = self._read_listing(), self._ungrouped and self._ungrouped[1]
            if not view or listing.status.version != view.snapshot.version:
                view = self._read_view(listing.entries.get(UNGROUPED))[0]
            self._ungrouped = listing, view
        self.status, self.has_master, self.is_known = status, self._store.has_writer(), True

    def _away(self) -> str | None:
        return self.missing or ("a master to rebuild the store" if self._has_lost_data else None)

    def _read_listing(self) -> Listing:
        parts = self._store.fetch(["status", "groups"])
        self._check((status := parts.status()).meaning)
        if self.is_known and status.precedes(self.status):
            raise StoreUnavailableError(f"{self._store.name} has lost data")
        return Listing(status, parts.groups() if status.meaning else [])

    def _read_view(self, entry: Entry | None) -> tuple[View, int]:
        group = entry.name if entry else UNGROUPED
        parts = self._store.of(group).fetch(["snapshot", "events", "members"] if entry else [])
        if (snapshot := parts.snapshot()) is None and entry and entry.version:
            raise StoreUnavailableError(f"the snapshot in {parts.name} has just gone")
        view = View(snapshot or self._blank, self._layout, parts.events(), parts.members, group)
        return view, _size(parts)

    def _all(self) -> Overview:
        def load() -> tuple[Overview, int]:
            self._last_overview = Overview(self._store, listing, self._last_overview)
            return self._last_overview, 0

        listing = self.listing()
        return self._overview.get("", (listing.status.version, listing.count, listing.status.recovery), load)

    def _check(self, stored: Meaning | None) -> None:
        """Under other features, predictions and named centres would be wrong and look right."""
        if stored and (differences := stored.differences(self._meaning(stored.scale, stored.time))):
            self.is_known, self._ungrouped = False, None
            raise StateError(f"it was built with {differences}: give this API the same settings")

    @cached_property
    def _blank(self) -> Snapshot:
        layout, model_class = self._layout, self._meaning().model_class
        return model_class(Parameters(metric=layout.metric), layout.dimensions, layout.fields).snapshot

    def _meaning(self, scale: str = "auto", time: str | None = None) -> Meaning:
        layout = self._layout
        return Meaning(
            layout.fields, layout.dimensions, layout.metric, scale, time, layout.text, layout.group_by
        )


def no_such_group(group: str) -> str:
    return f"there is no group {group[:MAX_GROUP]!r}: it has had no points, or has faded away; see /v1/groups"


def _size(parts: Parts) -> int:
    return sum(len(data or b"") for data in parts.held.values())
