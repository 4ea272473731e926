"""What has come for any number of groups, in one table of each kind, so that many cost little more."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.counts.tally import KeyCounts
from d3cas.micro_clusters import MicroClusters
from d3cas.packing import runs_within
from d3cas.summary import Summary
from d3cas.text.documents import Documents

from ..groups import UNGROUPED
from .records import Records

Table = Any  # of any kind below: it has a length, and takes an array of rows as an index
Owned = dict[str, tuple[Table, Ints]]  # tables by kind, each with the place of every row's group
KINDS = ("micro_clusters", "evicted", "sample", "documents", "records", "keys")
_BYTES_A_GROUP = 24  # in a message, besides its name


class Portion(NamedTuple):
    """One group's part of a bundle."""

    summary: Summary
    records: Records | None
    keys: KeyCounts | None

    @property
    def newest(self) -> float:
        """The time of its last record, as near as it tells."""
        summary, keys = self.summary, self.keys
        times = [summary.micro_clusters.last_seen]
        times += [summary.documents.times] if summary.documents else []
        times += [keys.buckets.astype(np.float64) * keys.seconds] if keys else []
        return max(float(one.max(initial=-np.inf)) for one in times)


@dataclass(frozen=True, eq=False)
class Bundle:
    """Each table is in the order of `groups`, and within a group in order of arrival, or None for no rows."""

    groups: list[str] = field(default_factory=list)
    points: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # accepted, for each group
    lengths: dict[str, Ints] = field(default_factory=dict)  # for each table, how many rows each group has
    micro_clusters: MicroClusters | None = None
    evicted: MicroClusters | None = None
    sample: Floats | None = None
    documents: Documents | None = None
    records: Records | None = None
    keys: KeyCounts | None = None

    def __post_init__(self) -> None:
        counts = (self.points, *self.lengths.values())
        fits_groups = all(one.shape == (len(self.groups),) and one.min(initial=0) >= 0 for one in counts)
        rows = {kind: len(table) for kind, table in self.tables.items()}
        if not fits_groups or rows != {kind: lengths.sum() for kind, lengths in self.lengths.items()}:
            raise ValueError("the tables of the bundle do not match its groups")

    @classmethod
    def of(
        cls,
        summary: Summary,
        records: Records | None = None,
        keys: KeyCounts | None = None,
        group: str = UNGROUPED,
    ) -> Self:
        """The bundle of one group."""
        own = (summary.micro_clusters, summary.evicted, summary.sample, summary.documents, records, keys)
        tables: dict[str, Table] = dict(zip(KINDS, own, strict=True))
        tables = {kind: table for kind, table in tables.items() if table is not None and len(table)}
        if not (tables or summary.points):
            return cls()
        lengths = {kind: np.array([len(table)]) for kind, table in tables.items()}
        return cls([group], np.array([summary.points]), lengths, **tables)

    @classmethod
    def gather(cls, groups: list[str], points: Ints, owned: Owned) -> Self:
        """From tables whose rows are in any order of group."""
        tables, lengths = {}, {}
        for kind, (table, owners) in owned.items():
            if len(table):
                is_sorted = bool((owners[1:] >= owners[:-1]).all())
                tables[kind] = table if is_sorted else _rows_of(table, order_by_group(owners, len(groups)))
                lengths[kind] = np.bincount(owners, minlength=len(groups))
        return cls(groups, points, lengths, **tables)

    @classmethod
    def join(cls, bundles: Sequence[Self]) -> Self:
        if len(bundles := [bundle for bundle in bundles if bundle.groups]) <= 1:
            return bundles[0] if bundles else cls()
        place_of: defaultdict[str, int] = defaultdict(count().__next__)
        places = [np.fromiter(map(place_of.__getitem__, one.groups), np.int64) for one in bundles]
        points = np.zeros(len(place_of), np.int64)
        np.add.at(points, np.concatenate(places), np.concatenate([one.points for one in bundles]))
        owned = {}
        for kind in KINDS:
            if having := [pair for pair in zip(bundles, places, strict=True) if kind in pair[0].lengths]:
                owners = np.concatenate([own.repeat(one.lengths[kind]) for one, own in having])
                owned[kind] = join_tables([getattr(one, kind) for one, _ in having]), owners
        return cls.gather(list(place_of), points, owned)

    @property
    def tables(self) -> dict[str, Table]:
        return {kind: table for kind in KINDS if (table := getattr(self, kind)) is not None}

    @property
    def accepted(self) -> int:
        return int(self.points.sum())

    @property
    def sizes(self) -> Floats:
        """About how many bytes each group has."""
        sizes = np.full(len(self.groups), float(_BYTES_A_GROUP))
        for kind, table in self.tables.items():
            sizes += self.lengths[kind] * _row_sizes(table).mean()
        return sizes

    def only(self, places: Ints) -> Self:
        """The groups at these places, which are in order."""
        if len(places) == len(self.groups):
            return self
        tables, lengths = {}, {}
        for kind, every in self.lengths.items():
            if total := int((own := every[places]).sum()):
                rows = np.arange(total) + (every.cumsum()[places] - own.cumsum()).repeat(own)
                tables[kind], lengths[kind] = _rows_of(getattr(self, kind), rows), own
        return type(self)(
            [self.groups[place] for place in places.tolist()], self.points[places], lengths, **tables
        )

    def without(self, kind: str) -> Self:
        tables = {other: table for other, table in self.tables.items() if other != kind}
        return type(self)(
            self.groups, self.points, {other: self.lengths[other] for other in tables}, **tables
        )

    def summary(self, nothing: MicroClusters) -> Summary:
        """Of all its groups together. `nothing` stands in for micro-clusters if it has none."""
        rows, evicted = self.micro_clusters or nothing, self.evicted or nothing
        return Summary(self.accepted, rows, evicted, self.documents, self.sample)

    def portions(self, nothing: MicroClusters) -> Iterator[tuple[str, Portion]]:
        edges = {kind: [0, *lengths.cumsum().tolist()] for kind, lengths in self.lengths.items()}
        tables = self.tables
        for place, (group, points) in enumerate(zip(self.groups, self.points.tolist(), strict=True)):
            own = {
                kind: _rows_of(table, np.arange(edges[kind][place], edges[kind][place + 1]))
                if len(self.groups) > 1
                else table
                for kind, table in tables.items()
                if edges[kind][place] < edges[kind][place + 1]
            }
            rows, evicted = own.get("micro_clusters", nothing), own.get("evicted", nothing)
            summary = Summary(points, rows, evicted, own.get("documents"), own.get("sample"))
            yield group, Portion(summary, own.get("records"), own.get("keys"))

    def split(self, max_bytes: int) -> list[Self]:
        """Parts that each pack into `max_bytes` and can be merged alone. The counts come last."""
        names = _BYTES_A_GROUP + np.fromiter(map(len, map(str.encode, self.groups)), np.int64)
        max_bytes -= len(self.keys.field.encode()) if self.keys else 0
        parts = []
        for kind, table in self.tables.items():
            lengths = self.lengths[kind]
            owners, sizes = np.arange(len(lengths)).repeat(lengths), _row_sizes(table).copy()
            sizes[(lengths.cumsum() - lengths)[lengths > 0]] += names[lengths > 0]
            # A group that goes on in the next part has its name there too.
            for rows in runs_within(sizes, max_bytes - int(names.max())):
                places = owners[rows[0]] + np.flatnonzero(own := np.bincount(owners[rows] - owners[rows[0]]))
                groups = [self.groups[place] for place in places.tolist()]
                part = table if len(rows) == len(table) else _rows_of(table, rows)
                parts.append(type(self)(groups, 0 * places, {kind: own[own > 0]}, **{kind: part}))
        counts = type(self)(self.groups, self.points)
        return parts + [counts.only(places) for places in runs_within(names, max_bytes)]


def order_by_group(owners: Ints, groups: int) -> Ints:
    """The rows in order of group, and within one as they were."""
    return np.argsort(owners.astype(np.min_scalar_type(groups)), kind="stable")  # narrow types sort by radix


def _rows_of(table: Table, rows: Ints) -> Table:
    if isinstance(table, MicroClusters):  # `take` is several times as fast as an index
        return MicroClusters(table.metric, *(column.take(rows, axis=0) for column in table.columns))
    return table[rows]


def join_tables(tables: list[Table]) -> Table:
    return np.concatenate(tables) if isinstance(tables[0], np.ndarray) else type(tables[0]).join(tables)


def _row_sizes(table: Table) -> Ints:
    """The bytes that each row packs into."""
    if isinstance(table, MicroClusters):
        return np.full(len(table), 8 * (3 + 2 * table.width))
    return np.full(len(table), table[0].nbytes) if isinstance(table, np.ndarray) else np.asarray(table.sizes)
