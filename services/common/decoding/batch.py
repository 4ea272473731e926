"""What decoding gives: the usable rows, and why the others are not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from d3cas.arrays import Floats, Ints, Mask, Points

from ..layout import Layout
from .named import Named, ReadNamed

Objects = NDArray[np.object_]
_COLUMNS = ("points", "times", "source", "place", "weights", "texts", "ids", "keys", "groups")


def objects(values: Sequence[object]) -> Objects:
    return np.fromiter(values, object, len(values))


@dataclass(frozen=True, slots=True)
class Rejection:
    """A message, or some rows of a packed one, that could not be used."""

    index: int  # of the message
    reason: str
    points: int = 1
    group: str | None = None  # if its rows were read far enough to tell, and are all of one


@dataclass(frozen=True)
class Batch:
    """Rows in the order of their messages."""

    points: Points  # (n, d); of texts or of keys alone, (n, 0)
    times: Floats | None  # (n,) epoch seconds; None without a time field
    source: Ints  # (n,) the index of each row's message
    rejected: list[Rejection]
    place: Ints | None = None  # (n,) in its message; None while no row has been taken out
    read_named: ReadNamed | None = None
    weights: Floats | None = None  # (n,); None if each row counts as one point
    passed_over: int = 0  # tombstones, and records that --where left out
    texts: Objects | None = None  # (n,) of a text stream
    ids: Objects | None = None  # (n,) of a text stream with --id
    keys: Objects | None = None  # (n,) with --count-by; None for a row that has no key
    groups: Objects | None = None  # (n,) with --group-by: never empty; None only in a prediction

    @classmethod
    def empty(cls, layout: Layout, rejected: Sequence[Rejection] = ()) -> "Batch":
        times = None if layout.time is None else np.empty(0)
        width, texts = layout.dimensions * layout.has_points, objects([]) if layout.text else None
        groups, source = objects([]) if layout.group_by else None, np.empty(0, np.int64)
        return cls(np.empty((0, width)), times, source, list(rejected), texts=texts, groups=groups)

    @classmethod
    def join(cls, layout: Layout, parts: Sequence["Batch"]) -> "Batch":
        """Join batches read from different messages of one list."""
        rejected = sorted((one for part in parts for one in part.rejected), key=attrgetter("index"))
        filled = [part for part in parts if len(part.source)] or [cls.empty(layout)]
        if layout.group_by:  # some formats have no place for one
            filled = [replace(part, groups=part._or_none(part.groups)) for part in filled]
        joined = filled[0] if len(filled) == 1 else cls._in_order(filled)
        return replace(joined, rejected=rejected, passed_over=sum(part.passed_over for part in parts))

    @classmethod
    def _in_order(cls, parts: Sequence["Batch"]) -> "Batch":
        placed = any(part.place is not None for part in parts)
        keyed = any(part.keys is not None for part in parts)
        with np.errstate(invalid="ignore"):  # a signalling NaN, whose row will be rejected
            joined = cls(
                _joined([part.points for part in parts]),  # float32 beside float64 widens
                _joined([part.times for part in parts]),
                _joined([part.source for part in parts]),
                [],
                _joined([part.places(np.arange(len(part.source))) for part in parts]) if placed else None,
                weights=_joined([part.weights for part in parts]),
                texts=_joined([part.texts for part in parts]),
                keys=_joined([part.all_keys for part in parts]) if keyed else None,
                groups=_joined([part.groups for part in parts]),
            )
        if (np.diff(joined.source) >= 0).all():
            return joined
        return joined._take(np.argsort(joined.source, kind="stable"))

    @property
    def all_keys(self) -> Objects:
        """Also of a format that has no place for them."""
        return self._or_none(self.keys)

    def _or_none(self, column: Objects | None) -> Objects:
        return np.full(len(self.source), None) if column is None else column

    @property
    def size(self) -> int:
        """About how many bytes its points, texts, keys and groups take."""
        words = [column for column in (self.texts, self.keys) if column is not None]
        size = self.points.nbytes + sum(sum(map(len, filter(None, one))) + 64 * len(one) for one in words)
        return size if self.groups is None else size + 80 * len(self.groups)  # names are short

    def runs(self, step: int) -> Iterator[tuple[slice, "Batch"]]:
        for start in range(0, len(self.source), step):
            yield (rows := slice(start, start + step)), self._take(rows)

    def at(self, rows: Ints) -> "Batch":
        """These rows, which are in order."""
        return self if len(rows) == len(self.source) else replace(self._take(rows), place=self.places(rows))

    def places(self, rows: Ints) -> Ints:
        """Where these rows stood in their messages, from 0."""
        if self.place is not None:
            return self.place[rows]
        return np.asarray(rows - np.searchsorted(self.source, self.source[rows]))

    def named(self, rows: Ints) -> list[Named]:
        """The id and kept fields of these rows. They are decoded only now."""
        if self.read_named is None:
            return [{}] * len(rows)
        named = []
        pairs = zip(self.source[rows].tolist(), self.places(rows).tolist(), strict=True)
        for index, group in groupby(pairs, itemgetter(0)):
            named += self.read_named(index, [place for _, place in group])
        return named

    def without(self, faults: dict[int, str]) -> "Batch":
        """Reject these rows. Rows of one message that share a reason share a rejection."""
        if not faults:
            return self
        groups: dict[tuple[int, str], list[int]] = defaultdict(list)
        for row in sorted(faults):
            groups[int(self.source[row]), faults[row]].append(row)
        added = [self._rejection(index, reason, rows) for (index, reason), rows in groups.items()]
        kept = np.delete(np.arange(len(self.source)), list(faults))
        rejected = sorted(self.rejected + added, key=attrgetter("index"))
        return replace(self._take(kept), rejected=rejected, place=self.places(kept))

    def in_group(self, group: str) -> "Batch":
        """Give it to the rows that have none."""
        if not group:
            return self
        groups = self._or_none(self.groups).copy()
        groups[np.equal(groups, objects([None]))] = objects([group])  # a NumPy string would lose a last NUL
        return replace(self, groups=groups)

    def only(self, wanted: Mask) -> "Batch":
        """Pass over the other rows."""
        kept = np.flatnonzero(wanted)
        passed_over = self.passed_over + len(wanted) - len(kept)
        return replace(self._take(kept), place=self.places(kept), passed_over=passed_over)

    def _rejection(self, index: int, reason: str, rows: list[int]) -> Rejection:
        start, end = np.searchsorted(self.source, [index, index + 1])
        places = self.places(np.array(rows[:5])).tolist()
        if end - start > 1 or places[0]:
            listed = ", ".join(map(str, places)) + (", ..." if len(rows) > 5 else "")
            reason = f"{'rows' if len(rows) > 1 else 'row'} {listed}: {reason}"
        names = set() if self.groups is None else set(self.groups[rows].tolist())
        return Rejection(index, reason, len(rows), (names.pop() or None) if len(names) == 1 else None)

    def _take(self, rows: Ints | slice) -> "Batch":
        columns = {name: getattr(self, name) for name in _COLUMNS}
        return replace(self, **{name: one[rows] for name, one in columns.items() if one is not None})


def _joined(columns: list[Any]) -> Any:
    return None if columns[0] is None else np.concatenate(columns)
