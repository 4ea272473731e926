"""Sparse documents against dense centres.

Centres are laid out by term, sixteen to a cache line, so each value of a document costs one load and one
vector product for sixteen of them. That runs in float32, and a close call is made again in float64.
"""

from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..bag.lanes import LANES, add, load, multiply, splat, store
from ..compiled import hot_kernel, kernel, step

_ROWS_AT_ONCE = 2_048  # so that a block of centres stays in the cache for many documents
_ROUNDING = 2.0**-22  # of float32, for each product in a sum, with room to spare


class Csr(NamedTuple):
    offsets: Ints
    terms: np.ndarray
    values: Floats
    inverse_length: Floats  # 0 for an empty document


@hot_kernel
def lay_out(centres: Floats, table: Singles, first: int, last: int) -> None:
    """Copy the terms from `first` to `last` into `table`, which is (blocks, terms, 16)."""
    for start in range(first, last, 256):
        for centre in range(len(centres)):
            for term in range(np.uint64(start), np.uint64(min(start + 256, last))):
                table[centre // LANES, term, centre % LANES] = centres[centre, term]


@hot_kernel
def cosines(rows: Csr, units: Singles, table: Singles, first: int, out: Singles) -> None:
    """Fill `out`, which is (documents, 16 * blocks), for the documents from `first` on."""
    for block in range(len(table)):
        for row in range(len(out)):
            lanes = _products(
                rows.terms, units, rows.offsets[first + row], rows.offsets[first + row + 1], table[block]
            )
            store(out[row], block * LANES, lanes)


@step
def _products(terms: np.ndarray, units: Singles, start: int, end: int, table: Singles) -> Any:
    even = odd = splat(0)  # two sums, so that one need not wait for the other
    for pair in range((end - start) >> 1):
        place = np.uint64(start + 2 * pair)
        even = add(even, multiply(load(table, terms[place] * LANES), splat(units[place])))
        place += np.uint64(1)
        odd = add(odd, multiply(load(table, terms[place] * LANES), splat(units[place])))
    if (end - start) & 1:
        even = add(even, multiply(load(table, terms[end - 1] * LANES), splat(units[end - 1])))
    return add(even, odd)


@kernel
def assign(
    rows: Csr,
    units: Singles,
    table: Singles,
    centres: Floats,
    first: int,
    last: int,
    labels: Ints,
    best: Floats,
) -> None:
    """Write each document's most similar centre, the first among equals, and that cosine."""
    scores = np.empty((min(_ROWS_AT_ONCE, last - first), len(table) * LANES), np.float32)
    for start in range(first, last, _ROWS_AT_ONCE):
        part = scores[: min(_ROWS_AT_ONCE, last - start)]
        cosines(rows, units, table, start, part)
        _choose(rows, centres, part, start, labels, best)


@hot_kernel
def _choose(rows: Csr, centres: Floats, scores: Singles, first: int, labels: Ints, best: Floats) -> None:
    for place in range(len(scores)):
        row, own = first + place, scores[place]
        label, top, second = 0, own[0], np.float32(-2)
        for centre in range(1, len(centres)):
            score = own[centre]
            lower = top if score > top else score
            label = centre if score > top else label
            top = score if score > top else top
            second = lower if lower > second else second
        labels[row], best[row] = label, top
        close = top - _ROUNDING * (4 + rows.offsets[row + 1] - rows.offsets[row])
        if second >= close:
            best[row] = -2
            for centre in range(len(centres)):
                cosine = exact_cosine(rows, row, centres[centre]) if own[centre] >= close else -2.0
                if cosine > best[row]:
                    labels[row], best[row] = centre, cosine


@step
def exact_cosine(rows: Csr, row: int, centre: Floats) -> float:
    total = 0.0
    for place in range(rows.offsets[row], rows.offsets[row + 1]):
        total += rows.values[place] * centre[rows.terms[place]]
    return float(total * rows.inverse_length[row])


@hot_kernel
def add_rows(rows: Csr, chosen: Ints, weights: Floats, homes: Ints, sums: Floats) -> None:
    """Add the unit vectors of the `chosen` documents, times their weights, to those rows of `sums`."""
    for turn in range(len(chosen)):
        row, total = chosen[turn], sums[homes[turn]]
        factor = weights[turn] * rows.inverse_length[row]
        for place in range(np.uint64(rows.offsets[row]), np.uint64(rows.offsets[row + 1])):
            total[np.uint64(rows.terms[place])] += factor * rows.values[place]


@hot_kernel
def measure(rows: Csr, units: Singles, first: int, last: int) -> None:
    """Fill `rows.inverse_length` and `units`. A value that is not finite makes the first a NaN."""
    for row in range(first, last):
        values, squares = rows.values[rows.offsets[row] : rows.offsets[row + 1]], 0.0
        for place in range(len(values)):
            squares += values[place] * values[place]
        inverse = 0.0 if squares == 0 else squares**-0.5 if squares < np.inf else np.nan
        rows.inverse_length[row], own = inverse, units[rows.offsets[row] :]
        for place in range(len(values)):
            own[place] = values[place] * inverse
