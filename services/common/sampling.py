"""The few records that travel whole: all of a slow stream, and of a fast one some from everywhere."""

from functools import cache

import msgspec
import numpy as np

from d3cas.arrays import Floats, Ints, Points
from d3cas.metrics import METRICS

from .decoding import Batch, Layout
from .decoding.named import as_json
from .records import Records
from .summarising import KeyOf, no_key

MAX_RECORDS = 1000
MAX_BYTES = 2_000_000
_LEAST_OF_A_BATCH = 32
_PIVOTS = 16
_TEXT_CHARACTERS = 2000  # enough to tell a topic by
# Of a flood, only so many rows are measured: for each that is wanted, or by their cost, whichever is more.
_MEASURED_EACH, _MEASURED_NUMBERS = 64, 50_000


class Sampler:
    """Holds a bounded sample between flushes."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._limit = min(MAX_RECORDS, MAX_BYTES // (8 * layout.dimensions + 64))
        self._parts = [Records.empty(layout.dimensions)]
        self._held = 0

    def add(self, batch: Batch, times: Floats, key_of: KeyOf = no_key) -> None:
        if self._layout.only_counts:
            return
        room = max(_LEAST_OF_A_BATCH, self._limit - self._held)
        rows = spread_sample(batch.points, room, self._layout.metric)
        named, keep = batch.named(rows), self._layout.keep
        key_as_json = cache(lambda index: as_json(key_of(index)))  # packed rows share a key
        ids = [
            bytes(one.get(self._layout.id or "") or key_as_json(index))
            for one, index in zip(named, batch.source[rows].tolist(), strict=True)
        ]
        fields = [msgspec.json.encode({name: one[name] for name in keep if name in one}) for one in named]
        texts = None if batch.texts is None else [text[:_TEXT_CHARACTERS] for text in batch.texts[rows]]
        self._parts.append(Records(batch.points[rows].astype(np.float64), times[rows], ids, fields, texts))
        self._held += len(rows)
        if self._held > 3 * self._limit:
            self._parts = [self.flush()]
            self._held = len(self._parts[0])

    def flush(self) -> Records:
        records = Records.join(self._parts)
        self._parts, self._held = [Records.empty(self._layout.dimensions)], 0
        return thinned(records, self._limit, MAX_BYTES, self._layout.metric)


def thinned(records: Records, count: int, max_bytes: int, metric: str) -> Records:
    """A spread sample within both bounds."""
    while len(records) > count or records.sizes.sum() > max_bytes:
        fit = len(records) * max_bytes // int(records.sizes.sum())
        records = records[spread_sample(records.points, min(count, fit), metric)]
    return records


def spread_sample(points: Points, count: int, metric: str) -> Ints:
    """Up to `count` rows, in order. Chance alone would miss a small cluster beside a busy one.

    So half are the newest and others by chance, a quarter are drawn by their distance from a few random
    pivots, and a quarter are the furthest from those.
    """
    total, quarter = len(points), count // 4
    if total <= count or not quarter:
        return np.arange(max(0, total - count), total)
    random = np.random.default_rng(total)
    if not points.shape[1]:  # texts have no place to spread over
        others = random.choice(total - quarter, count - quarter, replace=False)
        return np.union1d(others, np.arange(total - quarter, total))
    step = -(-total // max(_MEASURED_EACH * count, _MEASURED_NUMBERS // (points.shape[1] + 8)))
    measured = np.arange(0, total - step + 1, step) + random.integers(step, size=total // step)
    positions = METRICS[metric].positions(points.take(measured, axis=0))
    distances = _squared_distances(positions, random.integers(len(measured), size=_PIVOTS))
    reach = np.cumsum(distances)
    chosen = (
        np.arange(total - quarter // 2, total),
        random.integers(total, size=count - 2 * quarter - quarter // 2),
        measured[np.searchsorted(reach, random.random(quarter) * reach[-1])],
        measured[np.argpartition(distances, -quarter)[-quarter:]],
    )
    return np.unique(np.concatenate(chosen))


def _squared_distances(positions: Floats, pivots: Ints) -> Floats:
    """To the nearest pivot, with each axis in units of the pivots' own spread."""
    spread = np.ptp(positions[pivots], axis=0)
    axes = np.subtract(positions.T, positions[pivots[0], :, None], order="C")
    axes /= np.where(spread > 1e-100, spread, 1.0)[:, None]
    coordinates = np.clip(axes, -1e6, 1e6, out=axes).astype(np.float32)
    lengths = np.einsum("ij,ij->j", coordinates, coordinates)
    gaps = np.einsum("ip,ij->pj", -2 * coordinates[:, pivots], coordinates)
    gaps += lengths[pivots, None]
    return np.asarray(np.maximum(gaps.min(axis=0) + lengths, 0), np.float64)
