"""The master's model and its commits, with no Kafka: `d3cas up` calls it directly."""

import math
import time
import zlib
from collections.abc import Mapping
from dataclasses import replace

import msgspec

from d3cas.bursts.counting import KeyCounts
from d3cas.errors import StateError
from d3cas.model import ModelState
from d3cas.results import Event
from d3cas.snapshot import Snapshot
from d3cas.summary import Summary

from ..common import wire
from ..common.anomalies import few
from ..common.catalogue import Catalogue
from ..common.records import Records
from ..common.settings import EngineSettings
from ..common.shelf import Shelf
from ..common.store import Part, Parts, Segments, Skipped, Status, Store
from .alerts import may_be_forgotten, newest, with_alerts
from .history import History, HistoryState
from .members import MemberPool
from .rates import ONLY_COUNTS, Rates, RatesState

_STATE_BYTES_A_SECOND = 1_000_000
_LONGEST_UNSAVED_SECONDS = 60


class State(msgspec.Struct, frozen=True):
    meaning: wire.Meaning
    model: ModelState
    rejected: int
    bookmarks: dict[str, bytes]
    labelled: Records
    unlabelled: Records
    skipped: Skipped = Skipped()
    past: HistoryState = msgspec.field(default_factory=HistoryState)
    alerts: list[Event] = []
    rates: RatesState | None = None


class Master:
    """Merge, advance, cluster, commit. The store must be acquired first; not for use on two threads at once.

    `bookmarks` say where the model stands in its input. They are saved in the write that saves the model.
    `newer` holds the parts of a checkpoint that take the place of the store's.
    """

    def __init__(
        self, settings: EngineSettings, store: Store, newer: Mapping[Part, bytes] | None = None
    ) -> None:
        saved = Parts({**store.read_all(), **(newer or {})}, store.name)
        self.meaning = wire.Meaning.of(settings)
        self.status = saved.status()
        self.recovery = self.status.recovery
        self._store = store
        self._unwritten: dict[Part, bytes] = dict(newer or {})
        self._events = saved.events()
        self._alerts: list[Event] = []  # for the next snapshot
        self._unsaved = False
        self._save_due = 0.0
        self.owes_snapshot = bool(newer)  # readers need a new one, whether or not anything changes
        self.model = self.meaning.model_class(
            settings.parameters(), self.meaning.dimensions, self.meaning.axes
        )
        self.rejected, self.skipped = 0, Skipped()
        self.bookmarks: Mapping[str, bytes] = {}
        self._blank = self.model.snapshot
        none = Records.empty(self.meaning.dimensions)
        self._pool = MemberPool(self.meaning.metric, none, none)
        state, self._shelf = saved.decode("state", State), Shelf(store)
        past = state.past if state else HistoryState()
        self._saved_segments = past.segments
        self._catalogue = saved.decode("catalogue", Catalogue) or Catalogue()
        self._history = History(self.model, settings, self._shelf, past, self._catalogue)
        if state is None:
            self._stage(self._blank)
        else:
            self._restore(state, saved.snapshot() or self._blank)
        self._rates = Rates(settings, state.rates if state and self.model.points_seen else None)
        self._stage_rates()
        if self._unwritten["rates"] == saved.read("rates") and self._rates_checksum == self.status.rates:
            del self._unwritten["rates"]

    def merge(
        self,
        summary: Summary | None,
        rejected: int = 0,
        records: Records | None = None,
        keys: KeyCounts | None = None,
    ) -> None:
        if summary is not None:
            self.model.merge(summary)
            self._history.add(summary)
            self._rates.add_summary(summary, self.model.snapshot)
        if keys is not None:
            self._rates.add_keys(keys)
        if records is not None:
            self._pool.add(records)
            self.model.note_texts(records.texts or ())
        self.rejected += rejected
        self._unsaved = True

    def rename(self, cluster: int, name: str | None) -> None:
        """Name a cluster, or the one that it has just merged into, from the next snapshot on."""
        for event in self._events:
            if event.kind == "merge" and cluster in event.ids:
                cluster = event.ids[0]
        self.model.rename(cluster, name)

    def alert(self, event: Event) -> None:
        """Tell of a burst or an anomaly with the next snapshot, which gives it its sequence and version."""
        if not (self.behind and may_be_forgotten(event, self._events)):  # it is behind while it replays
            self._alerts.append(event)
            self._unsaved = True

    def skip(self, *, offsets: int = 0, summaries: int = 0) -> None:
        """Count what Kafka dropped before it was read."""
        self.skipped = Skipped(self.skipped.offsets + offsets, self.skipped.summaries + summaries)
        self._unsaved = True

    def advance(self, now: float) -> None:
        """Move the clock, never back, and take in the rows that are due. Call it after merging."""
        if max(now, self.model.now) > -math.inf:
            self.model.advance(now)
            if self._history.advance(self.model):
                self._shelf.discard_new_except(self._history.segments)
                self._unsaved = True

    def cluster(self) -> Snapshot | None:
        """A new snapshot for the next commit, or None if it would show nothing new."""
        is_due = self.model.needs_clustering or self.owes_snapshot or self._alerts
        snapshot = self.model.cluster() if is_due else None
        self._watch_rates(snapshot.events if snapshot else [])
        if not (snapshot or self._alerts):
            return None
        self.model.snapshot = with_alerts(snapshot or self.model.cluster(), few(self._alerts), self._events)
        self._alerts = []
        if self.meaning.fields == ():
            self.model.snapshot = replace(self.model.snapshot, notes=[ONLY_COUNTS])
        self._stage(self.model.snapshot)
        self._history.record(self.model, self.model.snapshot)
        self._unsaved, self.owes_snapshot = True, False
        return self.model.snapshot

    def commit(self, *, replayable: bool = False, lag: int = 0) -> bool:
        """Write what has changed, in one step, and say whether anything had. If it raises, call it again."""
        if parts := self.changes(replayable=replayable, lag=lag):
            self.write(parts)
        return bool(parts)

    def changes(self, *, replayable: bool = False, lag: int = 0, whole: bool = False) -> dict[Part, bytes]:
        """What the next commit must write, if anything; with `whole`, all that a checkpoint needs.

        With `replayable`, the summaries can be read again from the bookmarks, so a large model is saved less
        often than its snapshots.
        """
        self._history.index(self.model)
        parts = dict(self._unwritten)
        if whole or (self._unsaved and (not replayable or time.monotonic() >= self._save_due)):
            parts["state"] = wire.encode(self.state())
        if whole:
            parts |= {"snapshot": wire.encode(self.model.snapshot), "events": wire.encode(self._events)}
        if (catalogue := self._history.catalogue) != self._catalogue:
            parts["catalogue"] = wire.encode(catalogue)
        told = (self.status.points_seen, self.status.points_rejected, self.status.skipped, self.status.lag)
        if parts or told != (self.model.points_seen, self.rejected, self.skipped, lag):
            parts["status"] = wire.encode(self._status_now(lag))
        return parts

    def segment_changes(self, parts: Mapping[Part, bytes]) -> Segments:
        """The saved state may be older than the catalogue, so the segments of both must stay."""
        saved = frozenset() if "state" in parts else self._saved_segments
        return self._shelf.change_to(self._history.segments | saved)

    def write(self, parts: Mapping[Part, bytes]) -> None:
        """Commit what `changes` gave."""
        self._store.write(parts, segments := self.segment_changes(parts))
        self._shelf.committed(segments)
        self._shelf.discard_new_except(())
        self._catalogue = self._history.catalogue
        self.status, self._unwritten = wire.decode(parts["status"], Status), {}
        if "state" in parts:
            pause = min(len(parts["state"]) / _STATE_BYTES_A_SECOND, _LONGEST_UNSAVED_SECONDS)
            self._unsaved, self._save_due = False, time.monotonic() + pause
            self._saved_segments = self._history.state().segments

    @property
    def behind(self) -> bool:
        """Whether the saved model is older than the counts that readers have already seen."""
        return self.model.points_seen + self.rejected < self.status.points_seen + self.status.points_rejected

    def state(self) -> State:
        self._history.index(self.model)
        model = replace(self.model.state(), snapshot=self._blank)  # the snapshot has a part of its own
        records = (self._pool.labelled, self._pool.unlabelled)
        return State(
            self.meaning,
            model,
            self.rejected,
            dict(self.bookmarks),
            *records,
            self.skipped,
            self._history.state(),
            list(self._alerts),
            self._rates.state(),
        )

    def _watch_rates(self, changes: list[Event]) -> None:
        if bursts := self._rates.advance(self.model.snapshot, self._events + changes, self.model.now):
            self._alerts += bursts
            self._save_due = 0.0  # saved with its event, a burst cannot start anew after a failover
        if self._rates.changed:
            self._stage_rates()
            self._unsaved, self._rates.changed = True, False

    def _stage_rates(self) -> None:
        self._unwritten["rates"] = wire.encode(self._rates.watched())
        self._rates_checksum = zlib.crc32(self._unwritten["rates"])

    def _stage(self, snapshot: Snapshot) -> None:
        """Make ready all that readers must get together with this snapshot."""
        self._unwritten["snapshot"] = wire.encode(snapshot)
        self._unwritten["version"] = str(snapshot.version).encode()
        self._unwritten["members"] = wire.encode(self._pool.label(snapshot))
        if snapshot.events:
            self._events = newest(self._events + snapshot.events)
            self._unwritten["events"] = wire.encode(self._events)

    def _status_now(self, lag: int) -> Status:
        snapshot = self.model.snapshot
        return Status(
            version=snapshot.version,
            points_seen=self.model.points_seen,
            points_rejected=self.rejected,
            clock=self.model.now if self.model.now > float("-inf") else None,
            committed_at=time.time(),
            lag=lag,
            meaning=self.meaning,
            serial=self.status.serial + 1,
            next_id=snapshot.next_id,
            next_event=snapshot.next_event,
            skipped=self.skipped,
            recovery=self.recovery,
            rates=self._rates_checksum,
        )

    def _restore(self, state: State, snapshot: Snapshot) -> None:
        self._alerts = list(state.alerts)
        self.rejected, self.skipped, self.bookmarks = state.rejected, state.skipped, state.bookmarks
        if differences := state.meaning.differences(self.meaning):
            if state.model.points_seen or self.status.points_seen:
                raise StateError(
                    f"the saved model was built with {differences}: use those settings, or start a new model "
                    "with `d3cas reset`, or under another --name or --state-dir"
                )
            self.model.snapshot, self.owes_snapshot = following(self._blank, self.status), True
            return
        # Ids, versions and events go on from the last that readers saw, which may be newer than the model.
        model = replace(state.model, snapshot=following(snapshot, self.status))
        self.model = self.model.restore(self.model.parameters, model, self.meaning.axes)
        self._pool = MemberPool(self.meaning.metric, state.labelled, state.unlabelled)
        self.owes_snapshot &= self.status.version > 0
        if not self.status.version and self._unwritten:
            self._stage(self._blank)


def following(snapshot: Snapshot, published: Status) -> Snapshot:
    """The same clusters, with counters from which no version, id or sequence number can come twice."""
    return replace(
        snapshot,
        version=max(snapshot.version, published.version),
        next_id=max(snapshot.next_id, published.next_id),
        next_event=max(snapshot.next_event, published.next_event),
    )
