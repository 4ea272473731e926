"""A run of documents with its inverted index. It never changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Hashes, Ints
from .documents import DocumentId, Documents

MAX_ROWS = 1 << 16
_MAX_COUNT = 255
_TERM_SHIFT, _ROW_SHIFT = 24, 8  # a posting sorts as one number: its term, its row, its count

_ENCODER = msgspec.msgpack.Encoder()
_DECODER = msgspec.msgpack.Decoder(tuple[DocumentId, float, str])


@dataclass(frozen=True, eq=False)
class Segment:
    """`terms[n]` is in the documents `rows[starts[n] : starts[n + 1]]`, in order, with those `counts`."""

    terms: Hashes  # in order
    starts: NDArray[np.int32]
    rows: NDArray[np.uint16]
    counts: NDArray[np.uint8]
    records: bytes  # each document's id, time and excerpt, packed: Python objects would take twice the room
    edges: NDArray[np.int32]  # of the records

    def __post_init__(self) -> None:
        # Kernels do not check bounds, so a segment read from outside must be whole.
        if not (
            self.terms.ndim == self.edges.ndim == 1
            and self.starts.shape == (len(self.terms) + 1,)
            and self.starts[0] == 0
            and self.rows.shape == self.counts.shape == (self.starts[-1],)
            and (self.starts[1:] > self.starts[:-1]).all()
            and self.rows.max(initial=0) < len(self) <= MAX_ROWS
            and self.counts.all()
        ):
            raise ValueError("the columns of the segment differ in shape")

    @classmethod
    def of(cls, documents: Documents) -> Self:
        counts, fields = documents.counts, (documents.ids, documents.times.tolist(), documents.excerpts)
        records = list(map(_ENCODER.encode, zip(*fields, strict=True)))
        postings = _postings(
            counts.ids, counts.row_of, np.minimum(counts.values, _MAX_COUNT).astype(np.uint8)
        )
        return cls._sorting(postings, b"".join(records), np.fromiter(map(len, records), np.int32))

    @classmethod
    def join(cls, segments: Sequence[Self]) -> Self:
        if len(segments) == 1:
            return segments[0]
        firsts = np.cumsum([0, *map(len, segments[:-1])])
        postings = [
            _postings(np.repeat(one.terms, one.frequencies), one.rows.astype(np.int64) + first, one.counts)
            for one, first in zip(segments, firsts, strict=True)
        ]
        sizes = np.concatenate([np.diff(one.edges) for one in segments])
        return cls._sorting(np.concatenate(postings), b"".join(one.records for one in segments), sizes)

    @classmethod
    def _sorting(cls, postings: Ints, records: bytes, sizes: NDArray[np.int32]) -> Self:
        postings.sort()
        terms = postings >> _TERM_SHIFT
        starts = np.flatnonzero(np.diff(terms, prepend=-1, append=-2))[: len(terms) + 1]
        return cls(
            terms[starts[:-1]].astype(np.uint32),
            starts.astype(np.int32),
            (postings >> _ROW_SHIFT).astype(np.uint16),
            postings.astype(np.uint8),
            records,
            np.append(0, sizes).cumsum(dtype=np.int32),
        )

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def size(self) -> int:
        """In bytes, with the weights that a search adds for each term and posting."""
        return len(self.records) + 5 * len(self.rows) + 10 * len(self.terms) + 4 * len(self)

    @property
    def frequencies(self) -> NDArray[np.int32]:
        """In how many documents each term is."""
        return np.diff(self.starts)

    def count_into(self, frequencies: Floats, terms: Hashes) -> None:
        """Add in how many documents each of `terms`, which are distinct and in order, is."""
        if len(terms) < len(self.terms):
            theirs, ours = _shared(terms, self.terms)
        else:
            ours, theirs = _shared(self.terms, terms)
        frequencies[theirs] += self.starts[ours + 1] - self.starts[ours]

    def record(self, row: int) -> tuple[DocumentId, float, str]:
        return _DECODER.decode(self.records[self.edges[row] : self.edges[row + 1]])


def _postings(terms: Hashes, rows: Ints, counts: NDArray[np.uint8]) -> Ints:
    return terms.astype(np.int64) << _TERM_SHIFT | rows << _ROW_SHIFT | counts


def _shared(few: Hashes, many: Hashes) -> tuple[Ints, Ints]:
    places = np.minimum(np.searchsorted(many, few), len(many) - 1)
    found = np.flatnonzero(many[places] == few)
    return found, places[found]
