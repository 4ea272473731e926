"""Sparse vectors over hashed terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Floats, Hashes, Ints, Mask, Singles
from ..compiled import kernel
from .tokens import Tokens


@dataclass(frozen=True, eq=False)
class Vectors:
    """Row n has the terms `ids[offsets[n] : offsets[n + 1]]`, each once, with those `values`."""

    offsets: Ints
    ids: Hashes
    values: Singles

    def __post_init__(self) -> None:
        # Kernels do not check bounds, so a table read from outside must be whole.
        offsets = self.offsets
        if not (
            offsets.ndim == 1
            and len(offsets)
            and offsets[0] == 0
            and self.ids.shape == self.values.shape == (offsets[-1],)
            and (self.sizes >= 0).all()
        ):
            raise ValueError("the columns of the vectors differ in shape")

    @classmethod
    def empty(cls, rows: int = 0) -> Self:
        return cls(np.zeros(rows + 1, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32))

    @classmethod
    def counting(cls, tokens: Tokens) -> Self:
        """How often each text has each of its terms."""
        return cls(*_count(tokens.offsets, tokens.ids))

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([[0], *(table.sizes for table in tables)]).cumsum(),
            np.concatenate([table.ids for table in tables]),
            np.concatenate([table.values for table in tables]),
        )

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice | Ints | Mask) -> Self:
        sizes = self.sizes[rows]
        offsets = np.concatenate([[0], sizes.cumsum()])
        places = np.arange(offsets[-1]) + np.repeat(self.offsets[:-1][rows] - offsets[:-1], sizes)
        return type(self)(offsets, self.ids[places], self.values[places])

    @property
    def columns(self) -> tuple[Ints, Hashes, Singles]:
        return self.offsets, self.ids, self.values

    @property
    def sizes(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def row_of(self) -> Ints:
        """For each value."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def lengths(self) -> Floats:
        return np.sqrt(np.bincount(self.row_of, np.square(self.values, dtype=np.float64), len(self)))

    def with_values(self, values: Floats | Singles) -> Self:
        return type(self)(self.offsets, self.ids, values.astype(np.float32))

    def scaled(self, factors: Floats) -> Self:
        """Each row times its factor."""
        return self.with_values(self.values * np.repeat(factors, self.sizes))

    def unit(self) -> Self:
        return self.scaled(1 / np.maximum(self.lengths, 1e-30))

    def strongest(self, count: int, share: float = 0.0) -> Self:
        """Each row's `count` greatest values that are above this share of its greatest, greatest first."""
        return type(self)(*_strongest(*self.columns, count, share))


@kernel
def _count(offsets: Ints, ids: Hashes) -> tuple[Ints, Hashes, Singles]:
    ends, distinct, counts = np.zeros_like(offsets), np.empty_like(ids), np.zeros(len(ids), np.float32)
    longest = 1
    for row in range(len(offsets) - 1):
        longest = max(longest, offsets[row + 1] - offsets[row])
    table, size = np.full(4 * longest, -1), 0  # open addressing; what earlier rows left counts as empty
    for row in range(len(offsets) - 1):
        for term in ids[offsets[row] : offsets[row + 1]]:
            slot = int(np.int64(term) * len(table) >> 32)
            while table[slot] >= ends[row] and distinct[table[slot]] != term:
                slot = slot + 1 if slot + 1 < len(table) else 0
            if table[slot] < ends[row]:
                table[slot], distinct[size], size = size, term, size + 1
            counts[table[slot]] += 1
        ends[row + 1] = size
    return ends, distinct[:size].copy(), counts[:size].copy()


@kernel
def _strongest(
    offsets: Ints, ids: Hashes, values: Singles, count: int, share: float
) -> tuple[Ints, Hashes, Singles]:
    ends, kept, greatest = np.zeros_like(offsets), np.empty_like(ids), np.empty_like(values)
    for row in range(len(offsets) - 1):
        start = end = ends[row]
        for place in range(offsets[row], offsets[row + 1]):
            if values[place] <= (greatest[end - 1] if end - start == count else 0):
                continue
            end = min(end + 1, start + count)
            rank = end - 1
            while rank > start and greatest[rank - 1] < values[place]:
                kept[rank], greatest[rank], rank = kept[rank - 1], greatest[rank - 1], rank - 1
            kept[rank], greatest[rank] = ids[place], values[place]
        while end > start and greatest[end - 1] <= share * greatest[start]:
            end -= 1
        ends[row + 1] = end
    return ends, kept[: ends[-1]].copy(), greatest[: ends[-1]].copy()
