"""Which group each row of a file belongs to. Without --group-by, there is one group, whose name is None."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from d3cas.arrays import Ints

from ...common.tables import Points


@dataclass(frozen=True)
class Grouped:
    points: Points
    parts: list[tuple[int, Ints | slice]]  # each group's number, and its places among the usable rows


class Groups:
    """Numbers the groups as they first appear, so every pass over a file admits the same ones."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._numbers: dict[str | None, int] = {}

    @property
    def names(self) -> list[str | None]:
        return list(self._numbers)

    def split(self, batches: Iterable[Points]) -> Iterator[Grouped]:
        for points in batches:
            if points.groups is not None:
                yield self._split(points, points.groups)
            elif len(points.faults) < len(points.rows):
                yield Grouped(points, [(self._numbers.setdefault(None, 0), slice(None))])
            else:
                yield Grouped(points, [])

    def _split(self, points: Points, groups: np.ndarray) -> Grouped:
        names = points.of_usable(groups).tolist()
        for name in dict.fromkeys(names):
            if len(self._numbers) < self._limit:
                self._numbers.setdefault(name, len(self._numbers))
        numbers = np.fromiter(map(self._numbers.get, names, repeat(-1)), np.int64, len(names))
        refused = np.flatnonzero(points.usable)[numbers < 0].tolist()
        faults = points.faults | dict.fromkeys(refused, f"no room after --max-groups {self._limit}")
        faults = {
            row: f"{why} (group {groups[row]!r})" if groups[row] else why for row, why in faults.items()
        }
        return Grouped(replace(points, faults=faults), _parts(numbers[numbers >= 0]))


def _parts(numbers: Ints) -> list[tuple[int, Ints | slice]]:
    order = np.argsort(numbers, kind="stable")
    present, starts = np.unique(numbers[order], return_index=True)
    return list(zip(present.tolist(), np.split(order, starts)[1:], strict=True))
