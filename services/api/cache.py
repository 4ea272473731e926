"""Keeps the newest snapshot and status in the process, so that no request waits for the store."""

import threading

from d3cas.errors import D3CASError, StateError
from d3cas.parameters import Parameters
from d3cas.snapshot import Snapshot

from ..common.decoding import Layout
from ..common.lifecycle import wait_for
from ..common.rates import Watched
from ..common.store import Status, Store, StoreUnavailableError
from ..common.wire import Meaning
from .view import View

_POLL_SECONDS = 0.03


class SnapshotCache:
    def __init__(self, store: Store, layout: Layout) -> None:
        self._store = store
        self._layout = layout
        self._refreshing = threading.Lock()
        self.view: View | None = None  # None until the store has answered once
        self.status = Status()
        self._watched: tuple[int, Watched | None] = (0, None)  # with its checksum
        self.has_master = False
        self.missing: str | None = "the first answer of the store"

    def current(self) -> View:
        """The last snapshot read, even if the store has since gone away."""
        if self.view is None:  # "no clusters" could be untrue
            raise StoreUnavailableError(f"waiting for {self.missing}")
        return self.view

    def watched(self) -> Watched | None:
        """The counts. They are large, so they are read only on request: this may block."""
        self.current()
        known, watched = self._watched
        if (wanted := sum(entry.rates for entry in self._store.groups())) != known:
            try:
                self._watched = wanted, self._store.decode("rates", Watched) if wanted else None
            except StoreUnavailableError:
                if watched is None:  # or else the last ones must do
                    raise
        return self._watched[1]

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
        if self.view is not None and status.precedes(self.status):
            self.has_master = False  # the store has lost data: the last snapshot is better, but stale
            return
        if self.view is None or status.version != self.view.snapshot.version:
            stored = self._store.snapshot() if status.meaning else None  # never one that is unchecked
            # Read after the snapshot, so that they are never older than it.
            beside = (self._store.events(), self._store.members()) if stored else ([], None)
            self.view = View(stored or self._blank(), self._layout, *beside)
        self.status, self.has_master = status, self._store.has_writer()

    def _check(self, stored: Meaning | None) -> None:
        """Under other features, predictions and named centres would be wrong and look right."""
        if stored is None:
            return
        if differences := stored.differences(self._meaning(stored.scale, stored.time)):
            self.view = None
            raise StateError(f"it was built with {differences}: give this API the same settings")

    def _blank(self) -> Snapshot:
        layout, model_class = self._layout, self._meaning().model_class
        return model_class(Parameters(metric=layout.metric), layout.dimensions, layout.fields).snapshot

    def _meaning(self, scale: str = "auto", time: str | None = None) -> Meaning:
        layout = self._layout
        return Meaning(
            layout.fields, layout.dimensions, layout.metric, scale, time, layout.text, layout.group_by
        )
