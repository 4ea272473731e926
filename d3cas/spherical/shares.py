"""One rank's documents, sparse or dense, behind the few operations that k-means needs."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..arrays import Floats, Ints, Points, Singles, aligned_zeros, read_only
from ..bag.lanes import LANES
from ..compiled import hot_kernel
from ..errors import InputError
from . import sparse_kernels as kernels
from .threads import Threads

_SCORES_AT_ONCE = 1 << 17


class Share(ABC):
    """Documents count by their direction alone. They are neither changed nor made dense."""

    inverse_length: Floats  # 0 for an empty document
    same = 1e-5  # one minus a cosine, within which float32 cannot tell documents from copies

    def __init__(self, matrix: Any, threads: Threads) -> None:
        self._matrix, self._threads, self.width = matrix, threads, int(matrix.shape[1])

    def __len__(self) -> int:
        return len(self.inverse_length)

    @abstractmethod
    def nearest(self, centres: Floats) -> tuple[Ints, Floats]:
        """Each document's most similar of some unit vectors, and that cosine."""

    @abstractmethod
    def cosines(self, centres: Floats) -> Points:
        """For each document and each of some unit vectors."""

    @abstractmethod
    def _add(self, rows: Ints, weights: Floats, homes: Ints, sums: Floats) -> None:
        """Add unit vectors, times their weights, to those rows of `sums`. `homes` is sorted."""

    @abstractmethod
    def _sizes(self, rows: Ints) -> Ints:
        """How many values each holds."""

    def sums(self, rows: Ints, weights: Floats, homes: Ints, count: int) -> Floats:
        """For each of `count` homes, the weighted sum of the unit vectors of the rows that have it."""
        order, sums = np.argsort(homes, kind="stable"), np.zeros((count, self.width))
        rows, weights, homes = rows[order], weights[order], homes[order]
        starts = np.searchsorted(homes, np.arange(count + 1))

        # Each home belongs to one thread, so the order of its sum does not depend on their number.
        def add(first: int, last: int) -> None:
            run = slice(starts[first], starts[last])
            self._add(rows[run], weights[run], homes[run], sums)

        self._threads.share(add, np.concatenate([[0], np.cumsum(self._sizes(rows))])[starts])
        return sums

    def units(self, rows: Ints) -> Floats:
        return self.sums(rows, np.ones(len(rows)), np.arange(len(rows)), len(rows))

    def _check_lengths(self) -> None:
        if not (usable := np.isfinite(self.inverse_length)).all():
            raise InputError(
                f"row {np.argmin(usable)} has a value that is missing (NaN), infinite or too large"
            )


class SparseShare(Share):
    def __init__(self, matrix: Any, threads: Threads) -> None:
        super().__init__(matrix, threads)
        try:
            matrix.check_format()  # kernels do not check bounds
        except ValueError as error:
            raise InputError(f"the sparse matrix is damaged: {error}") from error
        if not matrix.has_canonical_format:  # a term that is listed twice would give a wrong length
            matrix = matrix.copy()
            matrix.sum_duplicates()
        self.inverse_length, self._units = np.empty(matrix.shape[0]), np.empty(matrix.nnz, np.float32)
        offsets, terms = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
        values = matrix.data.astype(np.float64, copy=False)
        self._laid_out = np.zeros(0, np.float32)  # kept, as fresh memory costs more than filling it
        self._rows = kernels.Csr(offsets, read_only(terms), read_only(values), self.inverse_length)
        threads.share(partial(kernels.measure, self._rows, self._units), offsets)
        self._check_lengths()

    def nearest(self, centres: Floats) -> tuple[Ints, Floats]:
        labels, best, table = np.empty(len(self), np.int64), np.empty(len(self)), self._table(centres)
        self._threads.share(
            lambda first, last: kernels.assign(
                self._rows, self._units, table, centres, first, last, labels, best
            ),
            self._rows.offsets * len(table),
        )
        return labels, best

    def cosines(self, centres: Floats) -> Singles:
        table = self._table(centres)
        out = np.empty((len(self), len(table) * LANES), np.float32)
        self._threads.share(
            lambda first, last: kernels.cosines(self._rows, self._units, table, first, out[first:last]),
            self._rows.offsets * len(table),
        )
        return out[:, : len(centres)]

    def _add(self, rows: Ints, weights: Floats, homes: Ints, sums: Floats) -> None:
        kernels.add_rows(self._rows, rows, weights, homes, sums)

    def _sizes(self, rows: Ints) -> Ints:
        return self._rows.offsets[rows + 1] - self._rows.offsets[rows]

    def _table(self, centres: Floats) -> Singles:
        if (blocks := -(-len(centres) // LANES)) != len(self._laid_out):
            self._laid_out = aligned_zeros((blocks, self.width, LANES))
        table = self._laid_out
        self._threads.share(
            partial(kernels.lay_out, centres, table), np.arange(self.width + 1) * len(centres)
        )
        return table


class DenseShare(Share):
    def __init__(self, matrix: Points, threads: Threads) -> None:
        super().__init__(matrix, threads)
        if matrix.dtype == np.float64:
            self.same = 1e-12
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            squares = np.einsum("ij,ij->i", matrix, matrix).astype(np.float64)
            self.inverse_length = np.where(squares == 0, 0, np.where(squares < np.inf, squares**-0.5, np.nan))
        self._check_lengths()

    def nearest(self, centres: Floats) -> tuple[Ints, Floats]:
        labels, best = np.empty(len(self), np.int64), np.empty(len(self))
        across, size = centres.T.astype(self._matrix.dtype), max(256, _SCORES_AT_ONCE // len(centres))

        def assign(first: int, last: int) -> None:
            for start in range(first, last, size):
                run = slice(start, min(start + size, last))
                scores = self._matrix[run] @ across
                labels[run] = scores.argmax(axis=1)
                best[run] = scores[np.arange(len(scores)), labels[run]]

        self._threads.share(assign, np.arange(len(self) + 1) * self.width)
        return labels, best * self.inverse_length

    def cosines(self, centres: Floats) -> Points:
        out = np.empty((len(self), len(centres)), self._matrix.dtype)
        across = centres.T.astype(self._matrix.dtype)
        self._threads.share(
            lambda first, last: np.matmul(self._matrix[first:last], across, out=out[first:last]),
            np.arange(len(self) + 1) * self.width,
        )
        return np.asarray(out * self.inverse_length[:, None].astype(out.dtype))

    def _add(self, rows: Ints, weights: Floats, homes: Ints, sums: Floats) -> None:
        _add_dense(read_only(self._matrix), rows, weights * self.inverse_length[rows], homes, sums)

    def _sizes(self, rows: Ints) -> Ints:
        return np.full(len(rows), self.width)


@hot_kernel
def _add_dense(matrix: Points, rows: Ints, factors: Floats, homes: Ints, sums: Floats) -> None:
    for turn in range(len(rows)):
        total, values = sums[homes[turn]], matrix[rows[turn]]
        for axis in range(len(total)):
            total[axis] += factors[turn] * values[axis]


def share_of(matrix: Any, threads: Threads) -> Share:
    """`matrix` is a CSR matrix, or an array of float32 or float64."""
    return (
        SparseShare(matrix, threads)
        if sparse.issparse(matrix)
        else DenseShare(np.ascontiguousarray(matrix), threads)
    )
