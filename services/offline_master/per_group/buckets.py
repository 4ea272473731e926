"""The unfaded points of the past, in buckets that widen with age."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from d3cas.bag.bag import Bag, BagState
from d3cas.micro_clusters import MicroClusters
from d3cas.parameters import MIN_BUDGET, Parameters
from d3cas.pyramid import FINEST_SPAN, cells_of

from ...common.state.catalogue import Bucket
from ...common.state.shelf import Shelf

DEPTH = 8  # a bucket is at most an eighth as wide as it is old
_BUCKET_VALUES, _LEAST_ROWS = 32_768, 256
_WARM_BAGS, _FEW_ROWS = 2, 300
_EARLY_VALUES = 2_000_000

Cell = tuple[float, float]  # a start and a width


class BucketsState(NamedTuple):
    buckets: tuple[Bucket, ...] = ()
    loose: tuple[MicroClusters, ...] = ()  # rows that are in no bucket yet


class Buckets:
    def __init__(
        self,
        parameters: Parameters,
        dimensions: int,
        retention: float,
        shelf: Shelf,
        state: BucketsState,
        share: float = 1.0,
    ) -> None:
        self._depth = max(1, round(share * DEPTH))
        self._dimensions, self._retention, self._shelf = dimensions, retention, shelf
        rows = min(parameters.budget(dimensions) // 2, max(_LEAST_ROWS, _BUCKET_VALUES // dimensions))
        # With no fixed radius, a full bag merges and never evicts.
        self._parameters = replace(
            parameters,
            eps=None,
            radius=None,
            scale="none" if parameters.eps or parameters.radius else parameters.scale,
            max_micro_clusters=max(rows, MIN_BUDGET),
        )
        self.buckets = tuple(
            bucket if bucket.segment and bucket.segment in shelf else bucket._replace(segment=None)
            for bucket in state.buckets
        )
        self._loose, self._early_values = list(state.loose), 0
        self._warm: dict[str, Bag] = {}  # the bags behind the newest segments, which get most rows

    @property
    def loose_values(self) -> int:
        """Of the rows that came since they were last settled."""
        return sum(rows.mean.size for rows in self._loose) - self._early_values

    def state(self) -> BucketsState:
        return BucketsState(self.buckets, tuple(self._loose))

    def add(self, rows: MicroClusters) -> None:
        if len(rows):
            self._loose.append(rows)

    @property
    def expiry(self) -> float:
        """The time after which the oldest bucket is past the retention."""
        return min((bucket.last for bucket in self.buckets), default=math.inf) + self._retention

    def settle(self, now: float, scale: list[float] | None) -> None:
        """Put the loose rows in their buckets, join the buckets that have aged, and drop the expired."""
        kept = [bucket for bucket in self.buckets if bucket.last >= now - self._retention]
        cells = cells_of(np.array([bucket.start for bucket in kept]), now, FINEST_SPAN, self._depth)
        held: defaultdict[Cell, list[Bucket]] = defaultdict(list)
        for bucket, start, width in zip(kept, *(column.tolist() for column in cells), strict=True):
            held[(start, width) if width > bucket.width else (bucket.start, bucket.width)].append(bucket)
        arrived, buckets = self._sort_loose(now), []
        for cell in sorted(held.keys() | arrived.keys()):
            whole = [bucket for bucket in held[cell] if bucket.segment]
            if lost := [bucket for bucket in held[cell] if not bucket.segment]:
                buckets.append(Bucket(*cell, min(b.first for b in lost), max(b.last for b in lost), None))
            if len(whole) == 1 and cell not in arrived:
                buckets.append(whole[0]._replace(start=cell[0], width=cell[1]))
            elif whole or cell in arrived:
                buckets.append(self._joined(cell, whole, arrived.get(cell), scale))
        self.buckets = tuple(buckets)

    def _sort_loose(self, now: float) -> dict[Cell, MicroClusters]:
        if not self._loose:
            return {}
        rows, self._loose = MicroClusters.join(self._loose), []
        # Rows ahead of the clock wait for it, or they would stay in the wide cells of the far future.
        early, self._early_values = rows.time > now + FINEST_SPAN, 0
        if 0 < early.sum() * rows.width <= _EARLY_VALUES:
            self._loose, rows = [rows[early]], rows[~early]
            self._early_values = self._loose[0].mean.size
        starts, widths = cells_of(rows.time, now, FINEST_SPAN, self._depth)
        order = np.argsort(starts, kind="stable")
        order = order[rows.last_seen[order] >= now - self._retention]
        runs = np.split(order, np.flatnonzero(np.diff(starts[order])) + 1)
        return {(float(starts[run[0]]), float(widths[run[0]])): rows[run] for run in runs if len(run)}

    def _joined(
        self, cell: Cell, buckets: list[Bucket], arrived: MicroClusters | None, scale: list[float] | None
    ) -> Bucket:
        names = [bucket.segment for bucket in buckets if bucket.segment]
        bag = self._warm.pop(names[0], None) if names else None
        tables = [self._shelf.get(name, MicroClusters) for name in names[bag is not None :]]
        rows = MicroClusters.join(tables if arrived is None else [*tables, arrived])
        if bag is None and len(rows) > self._parameters.budget(self._dimensions):
            if scale is None and len(rows) <= _FEW_ROWS:  # merging them all at once is quicker than filling
                state = BagState(rows, np.zeros(len(rows)), np.ones(rows.width), 0.0, rows[:0])
                rows = Bag(self._parameters, self._dimensions, state).rows
            else:
                bag = Bag(self._parameters, self._dimensions)
        if bag is not None:
            bag.follow_scale(None if scale is None else np.array(scale))
            bag.add(rows)
            rows = bag.rows
        name = self._shelf.put(rows)
        if bag is not None and arrived is not None:
            self._warm = dict([*self._warm.items(), (name, bag)][-_WARM_BAGS:])
        return Bucket(*cell, float(rows.first_seen.min()), float(rows.last_seen.max()), name)
