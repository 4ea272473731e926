"""The past that a master keeps, and the segments that each commit must leave in the store."""

import math
from typing import NamedTuple

from d3cas.model import Model
from d3cas.snapshot import Snapshot
from d3cas.summary import Summary
from d3cas.text.archive import Archive, Contents

from ...common.settings import EngineSettings
from ...common.state.catalogue import Catalogue, FrameEntry
from ...common.state.shelf import Shelf
from .buckets import Buckets, BucketsState
from .frames import frame_of, thinned

_LOOSE_VALUES = 500_000


class HistoryState(NamedTuple):
    points: BucketsState = BucketsState()
    documents: Contents = Contents()

    @property
    def segments(self) -> frozenset[str]:
        return self.documents.segments | {one.segment for one in self.points.buckets if one.segment}


class History:
    """Buckets and documents are saved with the model, so nothing is in them twice.

    Frames are what readers really got. A group with a `share` of the usual budget keeps less of each.
    """

    def __init__(
        self,
        model: Model,
        settings: EngineSettings,
        shelf: Shelf,
        state: HistoryState,
        published: Catalogue,
        share: float,
    ) -> None:
        retention = settings.retention
        self._parameters, self._retention, self._shelf = model.parameters, retention, shelf
        self._buckets = Buckets(model.parameters, model.dimensions, retention, shelf, state.points, share)
        self._share = share
        self._archive = Archive(shelf, state.documents, math.ceil(share * settings.searchable), retention)
        self._frames = tuple(frame for frame in published.frames if frame.segment in shelf)

    @property
    def catalogue(self) -> Catalogue:
        kept = (self._frames, self._buckets.buckets, self._archive.contents)
        return Catalogue(self._parameters, self._retention, *kept)

    @property
    def segments(self) -> frozenset[str]:
        return frozenset(frame.segment for frame in self._frames) | self.state().segments

    @property
    def expiry(self) -> float:
        """The time after which something is past the retention."""
        oldest = min((entry.closed for entry in self._archive.contents.entries), default=math.inf)
        return min(self._buckets.expiry, oldest + self._retention)

    def state(self) -> HistoryState:
        """Call `index` first, or the newest documents are left out."""
        return HistoryState(self._buckets.state(), self._archive.contents)

    def add(self, summary: Summary) -> None:
        self._buckets.add(summary.micro_clusters)
        self._archive.add(summary.documents)

    def index(self, model: Model) -> None:
        """Put the documents that have come into segments."""
        self._archive.settle(model.now)

    def advance(self, model: Model) -> bool:
        """Bound the memory of a backlog, and keep to the retention. Says whether that changed anything."""
        is_due = self._buckets.loose_values > _LOOSE_VALUES or model.now > self._buckets.expiry
        if is_due and model.now > -math.inf:
            self._settle(model, model.now)
        if must_index := self._archive.is_due(model.now):
            self.index(model)
        return is_due or must_index

    def record(self, model: Model, snapshot: Snapshot) -> None:
        """Keep a snapshot that is about to be served."""
        rows = snapshot.micro_clusters
        if snapshot.as_of is None and len(rows) == 0:
            return
        as_of = float(rows.last_seen.min()) if snapshot.as_of is None else snapshot.as_of
        entry = FrameEntry(snapshot.version, as_of, self._shelf.put(frame_of(snapshot, as_of)))
        self._frames = (*(frame for frame in self._frames if frame.as_of < as_of), entry)
        self._settle(model, as_of)

    def _settle(self, model: Model, now: float) -> None:
        self._buckets.settle(now, model.guide.scale)
        self._frames = thinned(self._frames, now, self._retention, self._share)
