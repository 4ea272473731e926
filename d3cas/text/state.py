"""The tables of a cluster tree and of the campaigns beside it."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ..arrays import Floats, Hashes, Ints
from ..results import Example
from .documents import Documents
from .signatures import WIDTH
from .vectors import Vectors
from .weighting import Frequencies, TermTable

_ID_BITS = 48  # JavaScript reads them exactly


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

    def copy(self) -> Self:
        return self[np.arange(len(self))]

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
    focus: TermTable
    words: dict[int, str]  # for the leaves' strongest terms
    unrefined: int
    evicted_weight: float = 0.0

    def __post_init__(self) -> None:
        if max(self.recent.leaf.max(initial=-1), self.leaves.topic.max(initial=-1)) >= len(self.leaves):
            raise ValueError("the tree names a leaf or a topic that it does not have")


@dataclass(eq=False)
class Tallies(_Table):
    """What is known of groups of near copies."""

    id: Ints
    size: Ints
    weight: Floats
    first_seen: Floats
    last_seen: Floats
    counted: Floats  # when it last counted toward a topic

    @classmethod
    def of(cls, documents: Documents, weight: Floats) -> Self:
        """A group for each. Its id hashes the text and time, so a master that takes over gives the same."""
        words = np.column_stack([documents.times.astype(">f8").view("<u8"), documents.signatures])
        mixers = np.cumprod(np.full(1 + WIDTH, 0x9E3779B97F4A7C15, np.uint64))
        ids = (words @ mixers >> np.uint64(64 - _ID_BITS)).astype(np.int64)
        return cls(ids, np.ones(len(ids), np.int64), weight, *(documents.times.copy() for _ in range(3)))


@dataclass(frozen=True, eq=False)
class CampaignState:
    signatures: Hashes
    groups: Ints  # for each signature, the first row of its group
    tallies: Tallies
    examples: dict[int, list[Example]]  # by id

    def __post_init__(self) -> None:
        groups, rows = self.groups, len(self.tallies)
        if self.signatures.shape != (rows, WIDTH) or groups.shape != (rows,):
            raise ValueError("the columns of the campaigns differ in shape")
        if not ((groups >= 0) & (groups <= np.arange(rows))).all():
            raise ValueError("the campaigns name a group that they do not have")

    @classmethod
    def empty(cls) -> Self:
        nothing = Documents.join([])
        return cls(nothing.signatures, np.zeros(0, np.int64), Tallies.of(nothing, np.zeros(0)), {})


@dataclass(frozen=True, eq=False)
class TextState:
    tree: TreeState
    waiting: Documents
    campaigns: CampaignState
