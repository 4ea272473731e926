"""Points of any number of groups into rows: a busy group's are compressed, and the others' go as they are."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from d3cas.arrays import Floats, Ints, Points
from d3cas.fading import starting_half_life
from d3cas.metrics import METRICS
from d3cas.micro_clusters import MicroClusters
from d3cas.pyramid import FINEST_SPAN
from d3cas.summariser import Summariser
from d3cas.summary import Guide

from ..decoding import Batch
from ..decoding.message_keys import KeyOf
from ..groups import UNGROUPED
from ..settings import EngineSettings
from ..wire.bundle import Owned, Table, join_tables
from .grouping import Grouping, Places, fair_share

_MOST_SUMMARISERS, _SUMMARISERS_VALUES = 128, 8_000_000
_UNSORTED_NUMBERS = 1_000_000  # that wait before the busy groups' are taken out, so that calls are few
_SAMPLE_VALUES, _SAMPLE_OF_A_GROUP = 65_536, 1024  # for percentiles, of the rows that go as they are


class PointBatches:
    """Compressing gains nothing until a group has more points in a flush than its budget."""

    def __init__(self, settings: EngineSettings, places: Places) -> None:
        self._places = places
        self._parameters, self._dimensions = settings.parameters(), settings.layout().dimensions
        # A row must lie in one cell of the history, and in one bucket of the counts.
        self._tick = math.gcd(int(FINEST_SPAN), int(settings.bucket))
        self.row_width = self._dimensions + 8  # about how many numbers a summary's row holds
        self._budget = self._parameters.budget(self._dimensions)
        self._most = min(_MOST_SUMMARISERS, 1 + _SUMMARISERS_VALUES // (self._budget * self.row_width))
        self._default = Guide(starting_half_life(self._parameters))  # a group's own is never shorter
        self._guides: Mapping[str, Guide] = {}
        self._summarisers: dict[str, Summariser] = {}
        self._loose: list[tuple[Points, Floats, Floats, Ints]] = []  # with times, weights and owners
        self._quiet = 0  # how many of those are known to be of quiet groups
        self._unsorted = 0  # how many have come since `_sort_out`

    @property
    def numbers(self) -> int:
        """About how many numbers the next flush holds."""
        return (self._quiet + sum(one.rows for one in self._summarisers.values())) * self.row_width

    def follow(self, guides: Mapping[str, Guide]) -> None:
        self._guides = guides
        for name, summariser in self._summarisers.items():
            summariser.follow(guides.get(name, self._default))

    def add(self, batch: Batch, times: Floats, grouping: Grouping, key_of: KeyOf) -> None:
        if batch.groups is None:
            self._summariser_of(UNGROUPED).add(batch.points, times, batch.weights)
            return
        weights = np.ones(len(times)) if batch.weights is None else batch.weights
        columns = batch.points, times, weights, grouping.owners
        self._loose.append(columns if weights.all() else _rows_of(columns, np.flatnonzero(weights)))
        self._unsorted += len(times)
        if self._unsorted * self.row_width >= _UNSORTED_NUMBERS or len(self._loose) > 1000:
            self._sort_out()

    def flush(self) -> Owned:
        self._sort_out()
        parts: defaultdict[str, list[tuple[Table, Ints]]] = defaultdict(list)
        for name, summariser in list(self._summarisers.items()):
            summary, place = summariser.flush(), self._places.get(name, 0)
            for kind in ("micro_clusters", "evicted", "sample"):
                parts[kind].append((table := getattr(summary, kind), np.full(len(table), place)))
            budget = self._budget_of(name)
            if name != UNGROUPED and (summary.points <= budget or budget != summariser.budget):
                del self._summarisers[name]
        if self._quiet:
            for kind, part in self._as_they_are().items():
                parts[kind].append(part)
        self._loose, self._quiet = [], 0
        owned: Owned = {}
        for kind, pairs in parts.items():
            tables, owners = zip(*pairs, strict=True)
            owned[kind] = join_tables(list(tables)), np.concatenate(owners)
        return owned

    def _sort_out(self) -> None:
        """Hand the rows of busy groups to their summarisers."""
        if not self._unsorted:
            return
        places = self._places
        points, times, weights, owners = map(np.concatenate, zip(*self._loose, strict=True))
        grouping, is_busy = Grouping(owners, len(places)), np.zeros(len(places), bool)
        for name in self._busy(grouping.counts):
            rows, is_busy[places[name]] = grouping.rows_of(places[name]), True
            self._summariser_of(name).add(points.take(rows, axis=0), times[rows], weights[rows])
        quiet = np.flatnonzero(~is_busy[owners])
        self._loose = [_rows_of((points, times, weights, owners), quiet)]
        self._quiet, self._unsorted = len(quiet), 0

    def _busy(self, counts: Ints) -> list[str]:
        """The groups that have a summariser, and those that need one while there is room."""
        places = self._places
        names, over = list(places), np.flatnonzero(counts > self._budget)
        needing = [names[place] for place in over[np.argsort(-counts[over])].tolist()]
        needing += [
            name for name in self._guides if name in places and counts[places[name]] > self._budget_of(name)
        ]
        chosen = islice(dict.fromkeys([*self._summarisers, *needing]), self._most)
        return [name for name in chosen if name in places and counts[places[name]]]

    def _as_they_are(self) -> Owned:
        """A row for each point of the quiet groups, and a sample of those."""
        groups = len(self._places)
        [(points, times, weights, owners)] = self._loose
        metric, grouping = self._parameters.metric, Grouping(owners, groups)
        positions = METRICS[metric].positions(points)
        rows = MicroClusters.of_points(metric, positions, weights, times)
        share = min(fair_share(grouping.counts, _SAMPLE_VALUES // self._dimensions), _SAMPLE_OF_A_GROUP)
        sample = grouping.sample(np.full(groups, share))
        return {"micro_clusters": (rows, owners), "sample": (positions.take(sample, axis=0), owners[sample])}

    def _budget_of(self, name: str) -> int:
        return self._guides.get(name, self._default).budget or self._budget

    def _summariser_of(self, name: str) -> Summariser:
        if name not in self._summarisers:
            guide, parameters = self._guides.get(name, self._default), self._parameters
            if guide.budget:
                parameters = replace(parameters, max_micro_clusters=guide.budget)
            self._summarisers[name] = Summariser(parameters, self._dimensions, self._tick)
            self._summarisers[name].follow(guide)
        return self._summarisers[name]


def _rows_of(columns: tuple[Points, Floats, Floats, Ints], rows: Ints) -> tuple[Points, Floats, Floats, Ints]:
    points, times, weights, owners = columns
    return points.take(rows, axis=0), times[rows], weights[rows], owners[rows]
