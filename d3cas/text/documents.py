"""Texts as workers hand them on: counted, signed and cut short."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from ..arrays import Floats, Hashes, Ints
from ..results import Example
from .signatures import sign
from .tokens import tokenise
from .vectors import Vectors

EXCERPT = 500  # characters of a text that are kept to show it
MAX_TERMS = 2_000  # distinct ones of a text; the most frequent stay

DocumentId = str | int | float | None


@dataclass(frozen=True, eq=False)
class Documents:
    """In order of arrival."""

    counts: Vectors
    signatures: Hashes  # a row for each, which near copies mostly share
    excerpts: list[str]
    ids: list[DocumentId]
    times: Floats

    def __post_init__(self) -> None:
        sizes = {len(self.counts), len(self.signatures), len(self.excerpts), len(self.ids), self.times.size}
        if len(sizes) > 1 or self.signatures.ndim != 2 or self.times.ndim != 1:
            raise ValueError("the columns of the documents differ in shape")

    @classmethod
    def of(cls, texts: Sequence[str], times: Floats | float, ids: Sequence[DocumentId] | None = None) -> Self:
        tokens = tokenise(texts)
        counts = Vectors.counting(tokens)
        return cls(
            counts if counts.sizes.max(initial=0) <= MAX_TERMS else counts.strongest(MAX_TERMS),
            sign(tokens),
            # A lone surrogate could not be stored.
            [text[:EXCERPT].encode(errors="replace").decode() for text in texts],
            [None] * len(texts) if ids is None else list(ids),
            np.full(len(texts), times, dtype=np.float64),
        )

    @classmethod
    def join(cls, tables: Sequence[Self]) -> Self:
        if len(tables) <= 1:
            return tables[0] if tables else cls.of([], 0.0)
        return cls(
            Vectors.join([table.counts for table in tables]),
            np.concatenate([table.signatures for table in tables]),
            list(chain.from_iterable(table.excerpts for table in tables)),
            list(chain.from_iterable(table.ids for table in tables)),
            np.concatenate([table.times for table in tables]),
        )

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Ints) -> Self:
        chosen = rows.tolist()
        excerpts, ids = [self.excerpts[row] for row in chosen], [self.ids[row] for row in chosen]
        return type(self)(self.counts[rows], self.signatures[rows], excerpts, ids, self.times[rows])

    def example(self, row: int) -> Example:
        return Example(self.excerpts[row], self.ids[row], float(self.times[row]))

    @property
    def sizes(self) -> Ints:
        """At most how many bytes each packs into."""
        characters = (len(text) + len(str(id_)) for text, id_ in zip(self.excerpts, self.ids, strict=True))
        fixed = 32 + self.signatures.itemsize * self.signatures.shape[1]
        return np.asarray(fixed + 8 * self.counts.sizes + 4 * np.fromiter(characters, np.int64, len(self)))
