"""The model of one group of a file's rows, be they points or texts."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.base_engine import BaseEngine
from d3cas.snapshot import Snapshot

from ...common.tables import PointReader, Points


class Kind(Protocol):
    """What differs between points and texts. `content` is an array with an item for each usable row."""

    reader: PointReader
    block: int  # the rows that an engine is given at once

    def content(self, points: Points) -> np.ndarray: ...

    def engine(self) -> BaseEngine: ...

    def add(self, engine: Any, content: np.ndarray, times: Floats | None, weights: Floats | None) -> None: ...

    def assign(self, snapshot: Snapshot, content: np.ndarray) -> tuple[Ints, Floats]: ...


class Learner:
    """Feeds an engine whole blocks, so the result does not depend on what stood between the group's rows.

    An engine is large, and most groups are small: theirs is made only at the end, one at a time.
    """

    def __init__(self, kind: Kind, *, fades: bool) -> None:
        self._kind, self._fades = kind, fades
        self._engine: BaseEngine | None = None
        self._held: list[np.ndarray] = []  # the content, and the times and weights if there are any
        self._count = self._fed = 0

    def add(self, columns: list[np.ndarray]) -> None:
        start, block = 0, self._kind.block
        while start < len(columns[0]):
            count = min(len(columns[0]) - start, block - self._count)
            self._hold([column[start : start + count] for column in columns])
            start += count
            if self._count == block:
                self._feed()

    def finish(self) -> Snapshot:
        snapshot, self._engine = self._feed().snapshot(), None
        return snapshot

    def _hold(self, columns: list[np.ndarray]) -> None:
        start, end = self._count, self._count + len(columns[0])
        if not self._held or end > len(self._held[0]):
            room = min(2 * end, self._kind.block)
            larger = [np.empty((room, *column.shape[1:]), column.dtype) for column in columns]
            for new, old in zip(larger, self._held, strict=False):
                new[:start] = old[:start]
            self._held = larger
        for held, column in zip(self._held, columns, strict=True):
            held[start:end] = column
        self._count = end

    def _feed(self) -> BaseEngine:
        self._engine = self._engine or self._kind.engine()
        if count := self._count:
            content, *others = (column[:count] for column in self._held)
            weights = None if self._kind.reader.weight is None else others.pop()
            times = others[0] if others else np.arange(self._fed, self._fed + count, dtype=np.float64)
            self._kind.add(self._engine, content, times if self._fades else None, weights)
        self._held, self._count, self._fed = [], 0, self._fed + count
        return self._engine


@dataclass(frozen=True)
class Found:
    """A group's clusters. In the output, their ids begin at `first_id`, so that no two groups share one."""

    name: str | None
    snapshot: Snapshot
    first_id: int
    sizes: Counter[int] = field(default_factory=Counter)  # labelled rows, by the id in the output

    def label(self, kind: Kind, content: np.ndarray) -> tuple[Ints, Floats]:
        labels, scores = kind.assign(self.snapshot, content)
        counts = np.bincount(labels + 1).tolist()
        for label, count in enumerate(counts, -1):
            if count:
                self.sizes[label + self.first_id if label >= 0 else label] += count
        return np.where(labels < 0, labels, labels + self.first_id), scores
