"""Which group each row of a table belongs to, and how groups share a bounded sample."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np

from d3cas.arrays import Ints

from ..decoding import Batch
from ..groups import UNGROUPED
from ..wire.bundle import order_by_group


class Grouping:
    """`owners` has the place of each row's group in a list of `groups` names."""

    def __init__(self, owners: Ints, groups: int) -> None:
        self.owners = owners
        self.counts = np.bincount(owners, minlength=groups) if groups != 1 else np.array([len(owners)])

    @classmethod
    def of_one(cls, rows: int) -> Self:
        return cls(np.broadcast_to(np.int64(0), rows), 1)

    def rows_of(self, place: int) -> Ints:
        if len(self.counts) == 1:
            return np.arange(len(self.owners))
        return self._order[self._starts[place] : self._starts[place] + self.counts[place]]

    def sample(self, wanted: Ints) -> Ints:
        """Up to `wanted` rows of each group: one by chance from each of as many runs of its rows."""
        if not (wanted := np.minimum(wanted, self.counts)).any():
            return np.zeros(0, np.int64)
        owners = np.arange(len(wanted)).repeat(wanted)
        run = np.arange(len(owners)) - (wanted.cumsum() - wanted)[owners]
        first, end = (edge * self.counts[owners] // wanted[owners] for edge in (run, run + 1))
        chosen = np.random.default_rng(len(self.owners)).integers(first, end)
        return np.asarray(self._order[self._starts[owners] + chosen])

    @cached_property
    def _order(self) -> Ints:
        return order_by_group(self.owners, len(self.counts))

    @cached_property
    def _starts(self) -> Ints:
        return np.asarray(self.counts.cumsum() - self.counts)


class Places(defaultdict[str, int]):
    """Gives names their places, from 0, in the order in which they come. No Python code runs for a name."""

    def __init__(self) -> None:
        super().__init__(count().__next__)

    def clear(self) -> None:
        super().clear()
        self.default_factory = count().__next__

    def number(self, names: list[Any]) -> Ints:
        return np.fromiter(map(self.__getitem__, names), np.int64, len(names))

    def grouping(self, batch: Batch) -> Grouping:
        if batch.groups is None:
            self.setdefault(UNGROUPED, 0)
            return Grouping.of_one(len(batch.source))
        return Grouping(self.number(batch.groups.tolist()), len(self))


def each_group(batch: Batch) -> Iterator[tuple[str, Ints]]:
    """Each group's name, with its rows of the batch."""
    grouping = (places := Places()).grouping(batch)
    return ((name, grouping.rows_of(place)) for name, place in places.items())


def fair_share(counts: Ints, total: int) -> int:
    """The most that each may keep so that all keep at most `total`. It is never less than one."""
    if counts.sum() <= total:
        return total
    ordered = np.sort(counts)
    # What is left for each, if all the smaller ones keep everything.
    shares = (total - (ordered.cumsum() - ordered)) // np.arange(len(ordered), 0, -1)
    return max(1, int(shares.max()))


def padded(counts: Ints, groups: int) -> Ints:
    """The counts, with zeros for the groups that have come since they were taken."""
    return counts if len(counts) == groups else np.append(counts, np.zeros(groups - len(counts), np.int64))
