"""The offline phase: summaries in, snapshots out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .anomalies.baseline import Baseline, Picture
from .anomalies.watch import ScoreWatch
from .arrays import Ints
from .checks import check_dimensions
from .density import dbscan
from .density.automatic import automatic
from .density.regions import Regions
from .describe import Describer
from .errors import InputError, StateError
from .fading_bag import FadingBag, FadingState
from .metrics import METRICS
from .micro_clusters import MicroClusters
from .notes import notes_on
from .parameters import Parameters
from .snapshot import Snapshot
from .summary import Guide, Summary
from .text.state import TextState
from .tracking import track, with_names

_NOTICEABLE_FADING = 1 / 64  # half-lives


@dataclass(frozen=True)
class ModelState:
    """All that a model needs to carry on. The first three give the rest its meaning."""

    dimensions: int
    metric: str
    scale: str
    points_seen: int
    weight_seen: float
    memory: FadingState
    snapshot: Snapshot
    text: TextState | None = None

    def fault_beside(self, empty: MicroClusters) -> str | None:
        """Kernels do not check bounds, so state must be sound before it reaches them."""
        bag = self.memory.bag
        for table in (bag.micro_clusters, bag.evicted, self.memory.waiting, self.snapshot.micro_clusters):
            if fault := table.fault_beside(empty):
                return fault
        if (bag.reach.shape, bag.scale.shape) != ((len(bag.micro_clusters),), (empty.width,)):
            return "parts that differ in shape"
        positive = [*bag.scale.tolist(), *self.snapshot.frame.scale.tolist(), self.memory.half_life or 1]
        others = (bag.squared_radius, self.weight_seen, self.points_seen)
        if not (all(0 < value < math.inf for value in positive) and all(value >= 0 for value in others)):
            return "impossible values"
        return None if self.memory.now < math.inf else "an impossible time"


class Model:
    """Merges summaries into one fading bag, and clusters it on request. Give a `state` through `restore`."""

    def __init__(
        self,
        parameters: Parameters,
        dimensions: int,
        fields: Sequence[str] | None = None,
        state: ModelState | None = None,
    ) -> None:
        check_dimensions(dimensions, parameters.metric)
        self.parameters, self.dimensions, self.fields = parameters, dimensions, fields
        self.points_seen, self._weight_seen = (state.points_seen, state.weight_seen) if state else (0, 0.0)
        self._memory = FadingBag(parameters, dimensions, state.memory if state else None)
        self._changed = self.points_seen > 0  # the parameters may be new
        self.snapshot = state.snapshot if state else self._take_snapshot(previous=None)
        self._watch = ScoreWatch(self.snapshot.micro_clusters.width)

    @classmethod
    def restore(cls, parameters: Parameters, state: ModelState, fields: Sequence[str] | None = None) -> Self:
        cls._check_kind(state)
        for name in ("metric", "scale"):
            stored, given = getattr(state, name), getattr(parameters, name)
            if stored != given:
                raise StateError(f"the stored model was made with {name} {stored}, not {given}")
        try:
            check_dimensions(state.dimensions, parameters.metric)
        except InputError as error:
            raise StateError(f"the stored model is damaged: {error}") from error
        width = METRICS[parameters.metric].width(state.dimensions)
        if fault := state.fault_beside(MicroClusters.zeros(parameters.metric, width)):
            raise StateError(f"the stored model has {fault}")
        return cls(parameters, state.dimensions, fields, state)

    @staticmethod
    def _check_kind(state: ModelState) -> None:
        if state.text is not None:
            raise StateError("the stored model was made of texts, not of points")

    def state(self) -> ModelState:
        return ModelState(
            dimensions=self.dimensions,
            metric=self.parameters.metric,
            scale=self.parameters.scale,
            points_seen=self.points_seen,
            weight_seen=self._weight_seen,
            memory=self._memory.state(),
            snapshot=self.snapshot,
        )

    @property
    def now(self) -> float:
        """The clock, in seconds; minus infinity until it is first advanced."""
        return self._memory.now

    @property
    def micro_clusters(self) -> MicroClusters:
        return self._memory.bag.rows.copy()

    @property
    def guide(self) -> Guide:
        bag = self._memory.bag
        # A scale is worth following once it rests on a fair number of distinct points.
        return Guide(self._memory.half_life, bag.frame.scale.tolist() if len(bag) >= 256 else None)

    @property
    def waits(self) -> bool:
        """Whether anything that was merged is still waiting for the clock."""
        return self._memory.waits

    @property
    def is_faded(self) -> bool:
        """Whether nothing is held, evicted or waiting."""
        bag = self._memory.bag
        return not (len(bag) or len(bag.evicted) or self.waits)

    @property
    def knows_pace(self) -> bool:
        """False only while an automatic half-life has seen too few points to be stretched."""
        return self._memory.knows_pace

    @property
    def needs_clustering(self) -> bool:
        """False while nothing has arrived and fading has not yet changed the picture."""
        half_life, as_of = self._memory.half_life, self.snapshot.as_of
        if self._changed or half_life is None or as_of is None or self.snapshot.is_empty:
            return self._changed
        return self.now - as_of >= _NOTICEABLE_FADING * half_life

    def check(self, summary: Summary) -> None:
        """Raises InputError unless the summary can be merged."""
        for table in (summary.micro_clusters, summary.evicted):
            if fault := table.fault_beside(self.snapshot.micro_clusters):
                raise InputError(f"a summary has {fault}")
        self._watch.check(summary.sample)

    def merge(self, summary: Summary) -> None:
        """Take a summary. Call `advance` afterwards: with a half-life, rows wait for the clock."""
        self.check(summary)
        rows = summary.micro_clusters
        self._watch.add(summary.sample)
        self.points_seen += summary.points
        self._weight_seen += sum(float(table.weight.sum()) for table in (rows, summary.evicted) if len(table))
        self._memory.add(rows, summary.evicted)
        self._changed |= summary.points > 0 or len(rows) > 0

    def note_texts(self, texts: Sequence[str]) -> None:
        """Take a sample of the texts being merged, for percentiles. A summary brings its own of points."""
        self._watch.add_texts(texts)

    def advance(self, now: float) -> None:
        """Move the clock to `now`, if that is forward, and fade."""
        self._changed |= self._memory.advance(now, self._point_weight)

    def rename(self, cluster: int, name: str | None) -> None:
        clusters = [replace(one, name=name) if one.id == cluster else one for one in self.snapshot.clusters]
        self.snapshot, self._changed = replace(self.snapshot, clusters=clusters), True

    def cluster(self) -> Snapshot:
        self.advance(self.now)
        self._memory.bag.refit()
        snapshot = self._take_snapshot(self.snapshot)
        recent = self._watch.recent(self.snapshot, snapshot)
        self.snapshot, self._changed = snapshot.relabelled(recent=recent), False
        return self.snapshot

    @property
    def _point_weight(self) -> float:
        """What one point weighs: 1, unless the user's weights are smaller."""
        return min(1.0, self._weight_seen / max(self.points_seen, 1)) or 1.0

    def _take_snapshot(self, previous: Snapshot | None) -> Snapshot:
        bag, rows = self._memory.bag, self.micro_clusters
        as_of = self.now if self.now > -math.inf else None
        before = previous.label(rows.mean) if previous and previous.clusters else np.full(len(rows), -1)
        regions, min_weight = self._find_regions(rows, before if previous and self._holds(previous) else None)
        lineage = track(
            previous, rows.weight, before, regions.labels, as_of or float(rows.last_seen.max(initial=0))
        )
        if lineage.labels is not regions.labels:
            regions = replace(regions, labels=lineage.labels)
        describer = Describer(rows, regions, bag.frame, self.fields)
        known = previous.clusters if previous else []
        snapshot = Snapshot(
            version=previous.version + 1 if previous else 0,
            as_of=as_of,
            points_seen=self.points_seen,
            clusters=with_names(
                describer.clusters(known, self.now, self._memory.half_life), known, lineage.events
            ),
            noise=describer.noise(float(bag.evicted.weight.sum())),
            parameters=describer.chosen(self.parameters, min_weight, self._memory.half_life, bag.budget),
            notes=[],
            events=lineage.events,
            micro_clusters=rows,
            frame=bag.frame,
            regions=regions,
            next_id=lineage.next_id,
            next_event=lineage.next_event,
            baseline=self._baseline(rows, regions.labels, previous),
        )
        snapshot.notes.extend(
            notes_on(snapshot, self._weight_seen, self._memory.waiting_weight, self._memory.newest_were_late)
        )
        return snapshot

    def _baseline(self, rows: MicroClusters, labels: Ints, previous: Snapshot | None) -> Baseline | None:
        if not len(rows):
            return None
        time = self.now if self.now > -math.inf else float(rows.last_seen.max())
        now = Picture.of(rows, labels, self._weight_seen, self.points_seen, time)
        fresh = Baseline.of(now, rows, self._memory.bag.frame, has_eps=self.parameters.eps is not None)
        if previous is None or previous.baseline is None:
            return fresh
        return fresh.after(previous.baseline, rows, self._memory.half_life)

    def _holds(self, previous: Snapshot) -> bool:
        """Whether the last pass's verdicts deserve the benefit of the doubt."""
        given, then = self.parameters, previous.parameters
        if given.eps != then.eps or given.min_weight not in (None, then.min_weight):
            return False
        if given.eps is not None:
            return self._memory.half_life is not None  # without fading nothing flickers, and DBSCAN is exact
        # Verdicts on much less data say little.
        return bool(previous.micro_clusters.weight.sum() > self._memory.bag.rows.weight.sum() / 2)

    def _find_regions(self, rows: MicroClusters, before: Ints | None) -> tuple[Regions, float]:
        """The regions, and the minimum weight that they were found with."""
        frame, unit, given = self._memory.bag.frame, self._point_weight, self.parameters.min_weight
        if self.parameters.eps is None and len(rows) > 1:
            in_points = rows if unit == 1 else rows.faded(1 / unit)
            regions, lightest = automatic(in_points, frame, given and given / unit, before)
            return regions, given or lightest * unit
        min_weight = given or unit * dbscan.default_min_weight(float(rows.weight.sum()) / unit)
        return dbscan.dbscan(frame.coordinates(rows.mean), rows.weight, min_weight, before), min_weight
