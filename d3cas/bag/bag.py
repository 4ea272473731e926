"""A bounded set of micro-clusters. Summarisers fill one with points, and the model one with summaries.

Without `eps` or `radius`, nothing is ever thrown away. A full bag merges its closest pairs, and the radius
follows. Noise can push that radius up, but it cannot blur clusters, because of two local rules: no
micro-cluster grows past a small share of the weight, and none reaches much further than its neighbours lie.

With `eps` or `radius`, the radius keeps within fixed bounds, and a bag that cannot merge evicts.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints, Mask, read_only
from ..metrics import METRICS
from ..micro_clusters import MicroClusters
from ..order import median
from ..parameters import Parameters
from ..scale import column_scale
from .absorber import Absorber
from .frame import Frame
from .merge import merge_closest
from .rows import Rows
from .slots import HORIZON, Rules

ROOM = 0.25  # the share of the budget that a full bag frees
FULL_SHARES = 3.0  # a micro-cluster is full at this many times an even share of the weight
REVIEW_AFTER = 0.25  # new weight, as a share of the bag's, after which the rules are renewed
REFIT_AFTER = 2  # the frame is fitted again once the bag has taken this many times as many rows
RADIUS_SLACK = 1.3  # the squared radius, over the largest squared distance merged
CHUNK_VALUES, LEAST_CHUNK = 1 << 17, 4_096
EPS_RADII = (1 / 16, 1 / 2)  # the radius as a share of eps: at first, and at most


@dataclass(frozen=True)
class BagState:
    micro_clusters: MicroClusters
    reach: Floats
    scale: Floats
    squared_radius: float
    evicted: MicroClusters


class Bag:
    _count: int
    _indexed: int  # the count when the index was last renewed
    _until_review: float  # weight that may still be absorbed under the present rules

    def __init__(self, parameters: Parameters, dimensions: int, state: BagState | None = None) -> None:
        metric = METRICS[parameters.metric]
        width = metric.width(dimensions)
        self.budget = parameters.budget(dimensions)
        self._chunk = min(16_384, max(LEAST_CHUNK, CHUNK_VALUES // width))
        self._given_scale: Floats | None = None
        self._one_unit = parameters.scale == "none" or parameters.metric != "euclidean"
        # A length that the user gave is in the data's own units, and becomes the unit of the index.
        length = parameters.eps or parameters.radius
        self._adaptive = length is None
        self._radius_bounds = (0.0, math.inf)
        if length is not None:
            unit = metric.chord(length)
            self._radius_bounds = (
                (float(metric.chord(parameters.radius) / unit),) * 2 if parameters.radius else EPS_RADII
            )
        if state is None:
            nothing = MicroClusters.zeros(parameters.metric, width)
            state = BagState(nothing, np.zeros(0), np.ones(width), 0.0, nothing)
        scale = state.scale if length is None else np.full(width, float(unit))
        self.frame = Frame(np.zeros(width), scale)
        self.evicted = state.evicted  # one row that pools all that was evicted, or none
        self._squared_radius = state.squared_radius if scale.tolist() == state.scale.tolist() else 0.0
        self._table = MicroClusters.zeros(parameters.metric, width, max(self.budget, len(state.reach)))
        self._reach = np.zeros(len(self._table))
        self._taken = self._taken_at_fit = 0
        self._expected = 0.0  # the weight at the last drain, which the rules are made for until it is passed
        self._rows = self._table
        self._absorber = Absorber(self._table, self._reach, HORIZON if self._adaptive else math.inf)
        self._hold(state.micro_clusters, state.reach)
        self._review(reindex=True)

    def __len__(self) -> int:
        return self._count

    @property
    def rows(self) -> MicroClusters:
        """A view, which the next change overwrites."""
        self._absorber.close_tallies(self._count)
        if len(self._rows) != self._count:
            self._rows = self._table[: self._count]
        return self._rows

    @property
    def radius(self) -> float:
        """In the index's coordinates."""
        least, most = self._radius_bounds
        return min(max(math.sqrt(self._squared_radius), least), most)

    def state(self) -> BagState:
        reach = self._reach[: self._count].copy()
        return BagState(self.rows.copy(), reach, self.frame.scale, self._squared_radius, self.evicted)

    def follow_scale(self, scale: Floats | None) -> None:
        """Use another bag's scale from the next fit on, or with None find its own.

        If the columns' proportions change, the bag is refitted at once, and a drained one loses its places.
        """
        self._given_scale = scale
        if scale is not None and self._adaptive and self._count:
            change = scale / self.frame.scale
            if change.max() > 1.01 * change.min():
                self.refit()

    def add_points(self, positions: Floats, times: Floats, weights: Floats) -> None:
        """`times` and `weights` have one value for each position, or one for all. Weights are positive."""
        self._absorb(weights, positions, positions[:0], times, times)

    def add(self, rows: MicroClusters) -> None:
        self._absorb(*rows.columns)

    def count_evicted(self, rows: MicroClusters) -> None:
        self.evicted = MicroClusters.join([self.evicted, rows]).pooled()

    def fade(self, factor: float, negligible: float) -> None:
        """Multiply every weight by `factor`, and drop what is then no heavier than `negligible`."""
        rows = self.rows
        rows.weight[:] *= factor
        rows.scatter[:] *= factor
        if len(self.evicted):
            self.evicted = self.evicted.faded(factor)
            self.evicted = self.evicted[self.evicted.weight > negligible]
        kept = rows.weight > negligible
        if kept.all():
            self._absorber.fade(factor)
            self._until_review *= factor
        else:
            self._keep(kept)
            self.refit()

    def drain(self) -> tuple[MicroClusters, MicroClusters]:
        """Hand over the rows and what was evicted. Their places stay, empty, for the next points to fill.

        A stream seldom changes much between two flushes, so this spares the search for those places.
        """
        self._expected = 0.0
        self._review(reindex=True)
        rows, evicted = self.rows.copy(), self.evicted
        self._expected, self.evicted = float(rows.weight.sum()), evicted[:0]
        self._until_review = self._expected
        self._absorber.keep_places(self._count)
        self._table.weight[:] = 0
        return rows, evicted

    def refit(self) -> None:
        """Fit the frame to what the bag holds now."""
        self._taken = self._taken_at_fit = 0
        self._review(reindex=True)

    def _absorb(self, *columns: Floats) -> None:
        rows, start = Rows(*map(read_only, columns)), 0
        count, mean_weight = len(rows.mean), float(rows.weight.sum()) / max(len(rows.weight), 1)
        while start < count:
            # A chunk is small enough to stay in the cache, and ends about when the rules are due for review.
            size = int(min(count - start, self._chunk, max(16, self._until_review / mean_weight + 1)))
            self._taken += size
            self._absorb_chunk(rows, start, np.arange(start, start + size))
            weights = rows.weight[start : start + size]
            self._until_review -= size * mean_weight if len(rows.weight) == 1 else float(weights.sum())
            if self._until_review <= 0:
                self._review(reindex=False)
            start += size

    def _absorb_chunk(self, rows: Rows, start: int, todo: Ints) -> None:
        if len(rows.scatter) == 0:
            todo = self._absorber.take_remembered(self._count, rows, start, todo)
        while len(todo):
            self._count, todo = self._absorber.take_searched(self._count, rows, todo)
            if len(todo):
                self._review(reindex=True, make_room=self._count >= self.budget)

    def _review(self, *, reindex: bool, make_room: bool = False) -> None:
        """Renew the rules for the bag's present weight, and the index if it has gone stale."""
        if reindex or (self._count > 1.2 * self._indexed and self.radius > 0):
            if not (filled := self.rows.weight > 0).all():
                self._keep(filled)
            self._fit_frame()
            if (make_room and self._count > (1 - ROOM) * self.budget) or self._count > self.budget:
                self._make_room()
            self._absorber.reindex(self.frame)
            self._indexed = self._count
        elif self._count < self.budget / 2:
            self._squared_radius *= 0.8  # there is room for finer detail
        total = max(float(self.rows.weight.sum()), self._expected)
        self._until_review = max(REVIEW_AFTER * total, 64 * total / max(self._count, 1))
        rules = Rules(
            # The frame of a nearly empty bag may be centred on a wild point, so it merges only copies.
            squared_radius=self.radius**2 if self._indexed >= 8 else 0.0,
            full_weight=self._full_weight(total),
            local=self._adaptive,
            stop_count=min(self.budget, 6 * self._indexed + 16),
        )
        self._absorber.follow(rules)

    def _full_weight(self, total: float) -> float:
        return FULL_SHARES * total / self.budget if self._adaptive else math.inf

    def _fit_frame(self) -> None:
        if self._count == 0 or self._taken < REFIT_AFTER * self._taken_at_fit:
            return
        self._taken_at_fit = self._taken if self._count > self.budget / 2 else 0
        rows, scale = self.rows, self.frame.scale
        if self._adaptive:
            given = self._given_scale
            scale = column_scale(rows, scale, one_unit=self._one_unit) if given is None else given
        if scale is not self.frame.scale:
            shrink = float(median(self.frame.scale / scale)) ** 2
            self._squared_radius *= shrink
            self._reach *= shrink
        self.frame = Frame(median(rows.mean[:: 1 + self._count // 64]), scale)

    def _make_room(self) -> None:
        target = int((1 - ROOM) * self.budget)
        limit = None if self._adaptive else self._radius_bounds[1] ** 2
        full_weight = self._full_weight(float(self.rows.weight.sum()))
        rows, reach, now_in, largest = merge_closest(
            self.rows, self._reach[: self._count], self.frame, target, full_weight, limit
        )
        self._hold(rows, reach)
        self._absorber.renumber(now_in)
        self._squared_radius = RADIUS_SLACK * largest
        if self._count > (target + self.budget) // 2 and self._adaptive:
            self._make_room()  # the budget has been lowered
        elif self._count > (target + self.budget) // 2:
            self._squared_radius = self._radius_bounds[1] ** 2
            self._evict(self._count - target)

    def _evict(self, count: int) -> None:
        """Evict the lightest. The newest are spared, so that a newborn has time to grow."""
        weight = self.rows.weight.copy()
        weight[-count:][weight[-count:] > weight.min()] = np.inf
        kept = np.ones(self._count, dtype=bool)
        # Ties go by lot, which thins all clusters alike; by age, a whole cluster could go.
        lots = np.random.default_rng(int(self.evicted.weight.sum()) % 2**32).random(self._count)
        kept[np.lexsort((lots, weight))[:count]] = False
        self.count_evicted(self.rows[~kept])
        self._keep(kept)

    def _keep(self, kept: Mask) -> None:
        self._hold(self.rows[kept], self._reach[: self._count][kept])
        self._absorber.renumber(np.where(kept, kept.cumsum() - 1, 0))

    def _hold(self, rows: MicroClusters, reach: Floats) -> None:
        self._count = len(rows)
        for column, values in zip(self._table.columns, rows.columns, strict=True):
            column[: len(rows)] = values
        self._reach[: len(rows)] = reach
