"""A table of whole records: what workers sample, and what a cluster's members are chosen from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from d3cas.arrays import Floats, Ints

_BYTES_BESIDE = 16  # a record's time, and the packing of its two texts


@dataclass(frozen=True, eq=False)
class Records:
    """In order of arrival. Each of `ids` is a JSON value, and each of `fields` a JSON object."""

    points: Floats
    times: Floats
    ids: list[bytes]
    fields: list[bytes]
    texts: list[str] | None = None  # the start of each, in a text stream; its points have no columns

    def __post_init__(self) -> None:
        columns = (self.points, self.times, self.fields, self.ids if self.texts is None else self.texts)
        if self.points.ndim != 2 or any(len(column) != len(self) for column in columns):
            raise ValueError("the columns of the records differ in shape")

    @classmethod
    def empty(cls, dimensions: int) -> Self:
        return cls(np.empty((0, dimensions)), np.empty(0), [], [])

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        tables = [table for table in tables if len(table)] or tables[:1]
        return cls(
            np.concatenate([table.points for table in tables]),
            np.concatenate([table.times for table in tables]),
            list(chain.from_iterable(table.ids for table in tables)),
            list(chain.from_iterable(table.fields for table in tables)),
            list(chain.from_iterable(table.texts or () for table in tables)) or None,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Ints) -> Self:
        chosen = rows.tolist()
        ids, fields = [self.ids[row] for row in chosen], [self.fields[row] for row in chosen]
        texts = self.texts and [self.texts[row] for row in chosen]
        return type(self)(self.points[rows], self.times[rows], ids, fields, texts)

    @property
    def sizes(self) -> Ints:
        """The bytes that each packs into."""
        ids, fields = (np.fromiter(map(len, texts), np.int64, len(self)) for texts in (self.ids, self.fields))
        texts = np.array([len(text.encode()) + 3 for text in self.texts]) if self.texts else 0
        return np.asarray(ids + fields + texts + 8 * self.points.shape[1] + _BYTES_BESIDE)
