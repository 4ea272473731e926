"""The tables of a cluster tree."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Ints
from ..results import Example
from .documents import Documents
from .vectors import Vectors
from .weighting import Frequencies, TermTable


class _Table:
    """Columns of one length, each of which can be indexed by an array or is a list."""

    def __post_init__(self) -> None:
        if len(set(map(len, self._columns))) > 1:
            raise ValueError(f"the columns of the {type(self).__name__.lower()} differ in shape")

    @property
    def _columns(self) -> list[Any]:
        return [getattr(self, column.name) for column in fields(self)]  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self._columns[0])

    def __getitem__(self, rows: Ints) -> Self:
        columns = self._columns
        return type(self)(
            *([one[row] for row in rows] if isinstance(one, list) else one[rows] for one in columns)
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(_joined, self._columns, other._columns))


def _joined(first: Any, second: Any) -> Any:
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second])
    return first + second if isinstance(first, list) else type(first).join([first, second])


@dataclass(eq=False)
class Leaves(_Table):
    """The paper's document clusters, oldest first. Its super clusters are the topics."""

    centroids: Vectors
    weight: Floats
    first_seen: Floats
    last_seen: Floats
    topic: Ints  # a number that the leaves of one topic share; -1 until it has one
    label: Ints  # the topic's id in the last snapshot, or -1
    examples: list[list[Example]]

    @classmethod
    def new(cls, count: int) -> Self:
        return cls(
            Vectors.empty(count),
            np.zeros(count),
            np.full(count, np.inf),
            np.full(count, -np.inf),
            np.full(count, -1),
            np.full(count, -1),
            [[] for _ in range(count)],
        )


@dataclass(eq=False)
class Recent(_Table):
    """The newest documents, which can still change leaf."""

    documents: Documents
    vectors: Vectors  # as they were added to their leaves
    weight: Floats
    leaf: Ints  # a row of the leaves, or -1
    similarity: Floats


@dataclass(frozen=True, eq=False)
class TreeState:
    leaves: Leaves
    recent: Recent
    frequencies: Frequencies
    spread: TermTable
    words: dict[int, str]  # for the leaves' strongest terms
    unrefined: int
    evicted_weight: float = 0.0

    def __post_init__(self) -> None:
        if max(self.recent.leaf.max(initial=-1), self.leaves.topic.max(initial=-1)) >= len(self.leaves):
            raise ValueError("the tree names a leaf or a topic that it does not have")


@dataclass(frozen=True, eq=False)
class TextState:
    tree: TreeState
    waiting: Documents
