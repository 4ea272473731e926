"""What decoding gives: the usable rows, and why the others are not."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from d3cas.arrays import Floats, Ints, Points

from .layout import Layout
from .named import Named, ReadNamed


@dataclass(frozen=True, slots=True)
class Rejection:
    """A message, or some rows of a packed one, that could not be used."""

    index: int  # of the message
    reason: str
    points: int = 1


@dataclass(frozen=True)
class Batch:
    """Rows in the order of their messages."""

    points: Points  # (n, d)
    times: Floats | None  # (n,) epoch seconds; None without a time field
    source: Ints  # (n,) the index of each row's message
    rejected: list[Rejection]
    place: Ints | None = None  # (n,) in its message; None while no row has been taken out
    read_named: ReadNamed | None = None
    weights: Floats | None = None  # (n,); None if each row counts as one point

    @classmethod
    def empty(cls, layout: Layout, rejected: Sequence[Rejection] = ()) -> "Batch":
        times = None if layout.time is None else np.empty(0)
        return cls(np.empty((0, layout.dimensions)), times, np.empty(0, np.int64), list(rejected))

    @classmethod
    def join(cls, layout: Layout, parts: Sequence["Batch"]) -> "Batch":
        """Join batches read from different messages of one list."""
        rejected = sorted((one for part in parts for one in part.rejected), key=attrgetter("index"))
        filled = [part for part in parts if len(part.source)]
        if not filled:
            return cls.empty(layout, rejected)
        if len(filled) == 1:
            return cls(filled[0].points, filled[0].times, filled[0].source, rejected)
        times = [part.times for part in filled if part.times is not None]
        points: list[Any] = [part.points for part in filled]  # float32 beside float64 widens
        with np.errstate(invalid="ignore"):  # a signalling NaN, whose row will be rejected
            widened = np.concatenate(points)
        joined = cls(
            widened,
            np.concatenate(times) if times else None,
            np.concatenate([part.source for part in filled]),
            rejected,
        )
        if (np.diff(joined.source) >= 0).all():
            return joined
        return joined._take(np.argsort(joined.source, kind="stable"), rejected)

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
        rest = self._take(kept, sorted(self.rejected + added, key=attrgetter("index")))
        return replace(rest, place=self.places(kept))

    def _rejection(self, index: int, reason: str, rows: list[int]) -> Rejection:
        start, end = np.searchsorted(self.source, [index, index + 1])
        if end - start > 1:
            listed = ", ".join(str(row - start) for row in rows[:5]) + (", ..." if len(rows) > 5 else "")
            reason = f"{'rows' if len(rows) > 1 else 'row'} {listed}: {reason}"
        return Rejection(index, reason, len(rows))

    def _take(self, rows: Ints, rejected: list[Rejection]) -> "Batch":
        times = None if self.times is None else self.times[rows]
        return Batch(self.points[rows], times, self.source[rows], rejected)
