"""The master's model and its commits, with no Kafka: `d3cas up` calls it directly."""

import time
from collections.abc import Mapping
from dataclasses import replace

import msgspec

from d3cas.errors import StateError
from d3cas.model import Model, ModelState
from d3cas.packing import pack
from d3cas.snapshot import Snapshot
from d3cas.summary import Summary

from ..common import wire
from ..common.records import Records
from ..common.settings import ModelSettings
from ..common.store import Part, Status, Store
from .members import MemberPool

_KEPT_EVENTS = 1000
_STATE_BYTES_A_SECOND = 1_000_000
_LONGEST_UNSAVED_SECONDS = 60


class State(msgspec.Struct, frozen=True):
    meaning: wire.Meaning
    model: ModelState
    rejected: int
    bookmarks: dict[str, bytes]
    labelled: Records
    unlabelled: Records


class Master:
    """Merge, advance, cluster, commit. The store must be acquired first; not for use on two threads at once.

    `bookmarks` say where the model stands in its input. They are saved in the write that saves the model.
    """

    def __init__(self, settings: ModelSettings, store: Store) -> None:
        self.meaning = wire.Meaning.of(settings)
        self.status = store.status()
        self._store = store
        self._unwritten: dict[Part, bytes] = {}
        self._events = store.events()
        self._unsaved = False
        self._save_due = 0.0
        self.model = Model(settings.parameters(), self.meaning.dimensions, self.meaning.fields)
        self.rejected = 0
        self.bookmarks: Mapping[str, bytes] = {}
        self._blank = self.model.snapshot
        none = Records.empty(self.meaning.dimensions)
        self._pool = MemberPool(self.meaning.metric, none, none)
        if (saved := store.read("state")) is None:
            self._stage(self._blank)
        else:
            self._restore(wire.decode(saved, State))

    def merge(self, summary: Summary | None, rejected: int = 0, records: Records | None = None) -> None:
        if summary is not None:
            self.model.merge(summary)
        if records is not None:
            self._pool.add(records)
        self.rejected += rejected
        self._unsaved = True

    def advance(self, now: float) -> None:
        """Move the clock, never back. Call it after merging."""
        if now > self.model.now:
            self.model.advance(now)

    def cluster(self) -> Snapshot | None:
        """A new snapshot for the next commit, or None if it would show nothing new."""
        if not self.model.needs_clustering:
            return None
        self._stage(self.model.cluster())
        self._unsaved = True
        return self.model.snapshot

    def commit(self, *, replayable: bool = False, lag: int = 0) -> bool:
        """Write what has changed, in one step, and say whether anything had. If it raises, call it again.

        With `replayable`, the summaries can be read again from the bookmarks, so a large model is saved less
        often than its snapshots.
        """
        parts = dict(self._unwritten)
        if self._unsaved and (not replayable or time.monotonic() >= self._save_due):
            parts["state"] = self._packed_state()
        counts = (self.model.points_seen, self.rejected, lag)
        if not parts and counts == (self.status.points_seen, self.status.points_rejected, self.status.lag):
            return False
        status = self._status_now(lag)
        parts["status"] = pack(status)
        self._store.write(parts)
        self.status, self._unwritten = status, {}
        if "state" in parts:
            pause = min(len(parts["state"]) / _STATE_BYTES_A_SECOND, _LONGEST_UNSAVED_SECONDS)
            self._unsaved, self._save_due = False, time.monotonic() + pause
        return True

    @property
    def behind(self) -> bool:
        """Whether the saved model is older than the counts that readers have already seen."""
        return self.model.points_seen + self.rejected < self.status.points_seen + self.status.points_rejected

    def _stage(self, snapshot: Snapshot) -> None:
        """Make ready all that readers must get together with this snapshot."""
        self._unwritten["snapshot"] = pack(snapshot)
        self._unwritten["version"] = str(snapshot.version).encode()
        self._unwritten["members"] = pack(self._pool.label(snapshot))
        if snapshot.events:
            self._events = (self._events + snapshot.events)[-_KEPT_EVENTS:]
            self._unwritten["events"] = pack(self._events)

    def _status_now(self, lag: int) -> Status:
        return Status(
            version=self.model.snapshot.version,
            points_seen=self.model.points_seen,
            points_rejected=self.rejected,
            clock=self.model.now if self.model.now > float("-inf") else None,
            committed_at=time.time(),
            lag=lag,
            meaning=self.meaning,
        )

    def _packed_state(self) -> bytes:
        model = replace(self.model.state(), snapshot=self._blank)  # the snapshot has a part of its own
        records = (self._pool.labelled, self._pool.unlabelled)
        return wire.encode(State(self.meaning, model, self.rejected, dict(self.bookmarks), *records))

    def _restore(self, state: State) -> None:
        if differences := state.meaning.differences(self.meaning):
            raise StateError(
                f"the saved model was built with {differences}: use those settings, or start a new model "
                "under another --name or --state-dir"
            )
        # Ids, versions and events go on from the last snapshot that readers saw, which may be the newer.
        model = replace(state.model, snapshot=self._store.snapshot() or self._blank)
        self.model = Model.restore(self.model.parameters, model, self.meaning.fields)
        self.rejected, self.bookmarks = state.rejected, state.bookmarks
        self._pool = MemberPool(self.meaning.metric, state.labelled, state.unlabelled)
