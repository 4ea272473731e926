"""Which groups' new points look unlike their earlier ones. It decides only whose turn comes first.

Each group has a small grid that wraps round, over a projection of its space on a plane. Its new points and
its earlier ones are two histograms on that grid, and a chi-squared test compares them.
"""

import numpy as np

from d3cas.arrays import Floats, Ints
from d3cas.micro_clusters import MicroClusters

from ...common.wire.bundle import Bundle

_SIDE = 8  # cells; each is about half a standard deviation wide
_CELLS = _SIDE * _SIDE
_REMEMBERED = 2_000  # points, past which the earlier ones are halved at each turn
_FURTHEST = 2.0**52


class News:
    def __init__(self, capacity: int, width: int) -> None:
        random = np.random.default_rng(0)
        self._plane = np.eye(width, 2) if width <= 2 else random.normal(size=(width, 2))
        self._per_unit = np.zeros((capacity, 2))  # cells; 0 until the group has had a turn
        self._earlier, self._new = np.zeros((2, capacity, _CELLS))

    def note(self, bundle: Bundle, slots: Ints) -> None:
        if (rows := bundle.micro_clusters) is not None:
            owners = slots.repeat(bundle.lengths["micro_clusters"])
            cells = _cells(rows.mean @ self._plane * self._per_unit.take(owners, axis=0))
            np.add.at(self._new.reshape(-1), owners * _CELLS + cells, rows.weight)

    def settle(self, slot: int, rows: MicroClusters) -> None:
        """The group has had its turn, and now holds these rows."""
        earlier, new = self._earlier[slot], self._new[slot]
        earlier[:] = earlier / (2 if earlier.sum() > _REMEMBERED else 1) + new
        new[:] = 0
        if len(rows) < 2:
            earlier[:], self._per_unit[slot] = 0, 0
            return
        places, shares = rows.mean @ self._plane, rows.weight / rows.weight.sum()
        spread = np.sqrt(shares @ (places - shares @ places) ** 2)
        per_unit, old = np.divide(2, spread, out=np.zeros(2), where=spread > 1e-100), self._per_unit[slot]
        if ((per_unit > 2 * old) | (2 * per_unit < old)).any():
            self._per_unit[slot] = per_unit
            earlier[:] = np.bincount(_cells(places * per_unit), shares * len(rows), _CELLS)

    def surprise(self, slots: Ints) -> Floats:
        """In standard deviations above what chance would give."""
        earlier, new = self._earlier[slots], self._new[slots]
        before, since = (np.maximum(one.sum(axis=1, keepdims=True), 1e-9) for one in (earlier, new))
        gaps = (new * before - earlier * since) ** 2 / (before * since * np.maximum(earlier + new, 1e-9))
        freedom = np.maximum(np.count_nonzero(earlier + new, axis=1), 1)
        return np.asarray((gaps.sum(axis=1) - freedom) / np.sqrt(2 * freedom))


def _cells(places: Floats) -> Ints:
    steps = np.floor(np.clip(places, -_FURTHEST, _FURTHEST)).astype(np.int64) % _SIDE
    return np.asarray(steps[:, 0] * _SIDE + steps[:, 1])
