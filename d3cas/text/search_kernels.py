"""Ranking by MaxScore: terms too weak to lift a new document among the best are only looked up."""

import math
from typing import NamedTuple

import numpy as np
from numba.typed import List
from numpy.typing import NDArray

from ..arrays import Floats, Hashes, Ints, Singles
from ..compiled import hot_kernel, kernel, step

Starts = NDArray[np.int32]
Rows = NDArray[np.uint16]
Counts = NDArray[np.uint8]
Values = NDArray[np.uint16]  # as parts of _ONE
Space = tuple[Singles, Rows]  # a sum for each row, zero between searches; and room to list one row more

_ONE = 65_535
_SLACK = 8.0  # so that rounding never rules out a document
_PROBE_COST = 40  # postings that can be read in the time of one look-up
_FIRST_REACH = 32


class Weighed(NamedTuple):
    """A segment's index, what `weigh` made of it, its first document's number, and how many it has."""

    terms: Hashes
    starts: Starts
    rows: Rows
    values: Values
    peaks: Values
    first: int
    size: int


class _Best(NamedTuple):
    scores: Floats
    numbers: Ints
    oldest: int  # the first number that may be among them


@kernel
def weigh(starts: Starts, rows: Rows, counts: Counts, rarity: Floats, size: int) -> tuple[Values, Values]:
    """Each posting's value in its document's unit vector, and each term's greatest."""
    squares, values, peaks = np.zeros(size), np.empty(len(rows), np.uint16), np.zeros(len(rarity), np.uint16)
    for term in range(len(rarity)):
        for place in range(starts[term], starts[term + 1]):
            squares[rows[place]] += (counts[place] * rarity[term]) ** 2
    for term in range(len(rarity)):
        for place in range(starts[term], starts[term + 1]):
            values[place] = max(
                round(_ONE * counts[place] * rarity[term] / math.sqrt(squares[rows[place]])), 1
            )
            peaks[term] = max(peaks[term], values[place])
    return values, peaks


@kernel
def list_of(first: Weighed) -> list[Weighed]:
    """Numba's own list, which kernels take at no cost. Made in Python, each process would compile it anew."""
    segments: list[Weighed] = List()
    segments.append(first)
    return segments


@kernel
def append(segments: list[Weighed], segment: Weighed) -> None:
    segments.append(segment)


@kernel
def rarity_of(frequencies: Floats, documents: int) -> Floats:
    """The inverse document frequency, as scikit-learn has it."""
    return np.asarray(np.log((1 + documents) / (1 + frequencies)) + 1)


@kernel
def best_of(
    segments: list[Weighed], terms: Hashes, counts: Singles, oldest: int, limit: int, space: Space
) -> tuple[Floats, Ints]:
    """The best documents' scores and numbers. Small segments should come first: they set a bar cheaply."""
    places, frequencies, documents = _locate(segments, terms)
    query = counts * rarity_of(frequencies, documents) * (frequencies > 0)
    order = np.argsort(-query)
    query = query[order] / max(math.sqrt((query * query).sum()), 1.0)
    best = _Best(np.zeros(limit), np.full(limit, -1), oldest)
    for n, segment in enumerate(segments):
        found = places[n][order]
        _score(segment, found, query, _most_to_gain(found, query, segment.peaks), space, best)
    count = (best.numbers >= 0).sum()
    return np.minimum(best.scores[:count] / _ONE, 1.0), best.numbers[:count]


@kernel
def _locate(segments: list[Weighed], terms: Hashes) -> tuple[Ints, Floats, int]:
    """Where each term is in each segment, or -1; in how many documents it is; and how many there are."""
    places, frequencies, documents = np.full((len(segments), len(terms)), -1), np.zeros(len(terms)), 0
    for row, segment in enumerate(segments):
        documents += segment.size
        for n, term in enumerate(terms):
            place = _place_of(segment.terms, term, 1 << 32)
            if place >= 0:
                places[row, n] = place
                frequencies[n] += segment.starts[place + 1] - segment.starts[place]
    return places, frequencies, documents


@hot_kernel
def _score(segment: Weighed, places: Ints, query: Floats, rest: Floats, space: Space, best: _Best) -> None:
    """The query's terms come strongest first, and `rest` is the most that they can add from each on."""
    (sums, met), count, least = space, 0, best.scores[-1] - _SLACK
    for n, term in enumerate(places):
        if term < 0:
            continue
        span, weight = slice(segment.starts[term], segment.starts[term + 1]), np.float32(query[n])
        rows, values = segment.rows[span], segment.values[span]
        if rest[n] < least and len(rows) > count:
            count = _sift(met[:count], sums, least - rest[n])
        if rest[n] < least and len(rows) > _PROBE_COST * count:
            _look_up(rows, values, weight, sums, met[:count], segment.size)
        else:
            entry = np.float32(np.inf if rest[n] < least else least - rest[n + 1])
            count = _read(rows, values, weight, entry, space, count)
    for row in met[:count]:
        value, sums[row] = sums[row], 0
        if value >= best.scores[-1] and segment.first + row >= best.oldest:
            _enter(best.scores, best.numbers, value, segment.first + row)


@kernel
def _most_to_gain(places: Ints, query: Floats, peaks: Values) -> Floats:
    """From each term on: no more than the terms' peaks, nor than the length of that part of the query."""
    rest, total, squares = np.zeros(len(places) + 1), 0.0, 0.0
    for n in range(len(places) - 1, -1, -1):
        if places[n] >= 0:
            total += query[n] * peaks[places[n]]
            squares += query[n] ** 2
        rest[n] = min(total, _ONE * math.sqrt(squares))
    return rest


@step
def _read(rows: Rows, values: Values, weight: np.float32, entry: np.float32, space: Space, count: int) -> int:
    """Add a term to the documents in the running, and let in those to which it gives `entry`."""
    sums, met = space
    for place in range(len(rows)):
        row, gain = rows[place], weight * np.float32(values[place])
        is_in, gets_in = sums[row] > 0, gain >= entry
        met[np.uint64(count)] = row
        count += gets_in > is_in
        sums[row] += gain * np.float32(is_in | gets_in)
    return count


@step
def _look_up(rows: Rows, values: Values, weight: np.float32, sums: Singles, met: Rows, size: int) -> None:
    for row in met:
        place = _place_of(rows, row, size)
        if place >= 0:
            sums[row] += weight * np.float32(values[place])


@step
def _sift(met: Rows, sums: Singles, least: float) -> int:
    count = 0
    for row in met:
        stays = sums[row] >= least
        met[count] = row
        sums[row] *= np.float32(stays)
        count += stays
    return count


@step
def _place_of(values: Hashes | Rows, value: int, top: int) -> int:
    """Or -1. The values are in order and spread below `top`, so a guess saves most reads of cold memory."""
    size = len(values)
    guess, reach = min(int(np.int64(value) * size // top), size - 1), _FIRST_REACH
    low, high = max(guess - reach, 0), min(guess + reach, size)
    while low > 0 and values[low] > value:
        low, high, reach = max(low - 2 * reach, 0), low, 2 * reach
    while high < size and values[high - 1] < value:
        low, high, reach = high, min(high + 2 * reach, size), 2 * reach
    count = high - low
    while count > 1:
        half = count >> 1
        low += half * (values[np.uint64(low + half)] <= value)
        count -= half
    return int(low) if count and values[low] == value else -1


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
