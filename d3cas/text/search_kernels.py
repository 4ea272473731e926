"""Scoring one segment. Terms too weak to lift a new document into the best are only looked up (MaxScore)."""

import math

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Hashes, Ints, Singles
from ..compiled import hot_kernel, kernel, step

Starts, Rows, Counts = NDArray[np.int32], NDArray[np.uint16], NDArray[np.uint8]

_SLACK = 1.00001  # so that rounding never rules out a document
_PROBE_COST = 24  # postings that can be read in the time of one binary search


@kernel
def weigh(starts: Starts, rows: Rows, counts: Counts, rarity: Floats, size: int) -> tuple[Singles, Singles]:
    """One over each document's length, and each term's greatest count over length."""
    squares, peaks = np.zeros(size), np.zeros(len(rarity), np.float32)
    for term in range(len(rarity)):
        for place in range(starts[term], starts[term + 1]):
            squares[rows[place]] += (counts[place] * rarity[term]) ** 2
    scales = np.zeros(size, np.float32)
    for row in range(size):
        scales[row] = 1 / math.sqrt(squares[row]) if squares[row] else 0
    for term in range(len(rarity)):
        for place in range(starts[term], starts[term + 1]):
            peaks[term] = max(peaks[term], counts[place] * scales[rows[place]])
    return scales, peaks


@hot_kernel
def locate(terms: Hashes, starts: Starts, wanted: Hashes, places: Ints, frequencies: Floats) -> None:
    """Note where each wanted term is, or -1, and add its documents to `frequencies`."""
    for n, term in enumerate(wanted):
        place = _first_from(terms, 0, len(terms), term)
        places[n] = place if place < len(terms) and terms[place] == term else -1
        if places[n] >= 0:
            frequencies[n] += starts[place + 1] - starts[place]


@kernel
def score(  # noqa: PLR0913, PLR0917 (bare arrays cost least to pass, and each search passes them many times)
    starts: Starts,
    rows: Rows,
    counts: Counts,
    scales: Singles,
    peaks: Singles,
    first: int,
    oldest: int,
    places: Ints,
    query: Floats,
    sums: Singles,
    met: Rows,
    best: Floats,
    numbers: Ints,
) -> None:
    """Enter the segment's documents, numbered from `first`, into `best` and `numbers`.

    `query` has a column for each term, strongest first: its value in the unit query, and that times its rarity.
    `sums` is zero between calls, and `met` has room for one more than `sums`.
    """
    rest, count, least = _most_to_gain(places, query, peaks), 0, best[-1] / _SLACK
    for n, term in enumerate(places):
        if term < 0:
            continue
        start, end, weight = starts[term], starts[term + 1], np.float32(query[1, n])
        if rest[n] >= least:
            count = _meet(rows[start:end], counts[start:end], weight, sums, met, count)
        else:
            count = _sift(met[:count], sums, scales, least - rest[n])
            _top_up(rows[start:end], counts[start:end], weight, sums, met[:count])
    for row in met[:count]:
        value, sums[row] = sums[row] * scales[row], 0
        if value >= best[-1] and first + row >= oldest:
            _enter(best, numbers, value, first + row)


@kernel
def _most_to_gain(places: Ints, query: Floats, peaks: Singles) -> Floats:
    """From each term on: no more than the terms' peaks, nor than the length of that part of the query."""
    rest, total, squares = np.empty(len(places)), 0.0, 0.0
    for n in range(len(places) - 1, -1, -1):
        if places[n] >= 0:
            total += query[1, n] * peaks[places[n]]
            squares += query[0, n] ** 2
        rest[n] = min(total, math.sqrt(squares))
    return rest


@step
def _meet(rows: Rows, counts: Counts, weight: np.float32, sums: Singles, met: Rows, count: int) -> int:
    for place, row in enumerate(rows):
        met[count] = row
        count += sums[row] == 0
        sums[row] += weight * counts[place]
    return count


@step
def _sift(met: Rows, sums: Singles, scales: Singles, least: float) -> int:
    count = 0
    for row in met:
        stays = sums[row] * scales[row] >= least
        met[count] = row
        sums[row] *= stays
        count += stays
    return count


@step
def _top_up(rows: Rows, counts: Counts, weight: np.float32, sums: Singles, met: Rows) -> None:
    """Add a term to the documents that are still in the running."""
    if len(rows) < _PROBE_COST * len(met):
        for place, row in enumerate(rows):
            sums[row] += weight * counts[place] * (sums[row] > 0)
        return
    for row in met:
        place = _first_from(rows, 0, len(rows), row)
        if place < len(rows) and rows[place] == row:
            sums[row] += weight * counts[place]


@step
def _first_from(values: Hashes | Rows, start: int, count: int, value: int) -> int:
    """A binary search without branches."""
    while count > 1:
        half = count >> 1
        start += half * (values[np.uint64(start + half - 1)] < value)
        count -= half
    return start + (1 if count and values[start] < value else 0)


@step
def _enter(best: Floats, numbers: Ints, value: float, number: int) -> None:
    """Keep both in order, best first, and of equals the newest."""
    rank = len(best)
    while rank and (value > best[rank - 1] or (value == best[rank - 1] and number > numbers[rank - 1])):
        if rank < len(best):
            best[rank], numbers[rank] = best[rank - 1], numbers[rank - 1]
        rank -= 1
    if rank < len(best):
        best[rank], numbers[rank] = value, number
