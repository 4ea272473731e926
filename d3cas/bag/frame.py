"""The coordinates in which searches run: centred and scaled, so that float32 is enough."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Singles, read_only
from ..compiled import kernel, step
from ..micro_clusters import MicroClusters

FAR = 1e15  # coordinates are clamped here, so that their squares fit in float32


@dataclass(frozen=True, eq=False)
class Frame:
    """Coordinates are (position - origin) / scale."""

    origin: Floats
    scale: Floats

    def coordinates(self, positions: Floats) -> Singles:
        return _coordinates(read_only(positions), self.origin, self._inverse_scale)

    def variances(self, rows: MicroClusters) -> Singles:
        """For each row and axis."""
        return np.minimum(rows.scatter / rows.weight[:, None] / self.scale**2, FAR**2).astype(np.float32)

    def variance(self, rows: MicroClusters) -> Singles:
        return _variance(read_only(rows.scatter), read_only(rows.weight), self._inverse_scale)

    @cached_property
    def _inverse_scale(self) -> Floats:
        return 1 / self.scale


@step
def locate(position: Floats, origin: Floats, inverse_scale: Floats, coordinates: Singles) -> None:
    for axis in range(len(coordinates)):
        coordinates[axis] = min(max((position[axis] - origin[axis]) * inverse_scale[axis], -FAR), FAR)


@kernel
def _coordinates(positions: Floats, origin: Floats, inverse_scale: Floats) -> Singles:
    coordinates = np.empty(positions.shape, np.float32)
    for row in range(len(positions)):
        locate(positions[row], origin, inverse_scale, coordinates[row])
    return coordinates


@step
def scaled_variance(scatter: Floats, weight: float, inverse_scale: Floats) -> float:
    total = 0.0
    for axis in range(len(inverse_scale)):
        total += scatter[axis] * inverse_scale[axis] ** 2
    return min(total / weight, FAR * FAR)


@kernel
def _variance(scatter: Floats, weight: Floats, inverse_scale: Floats) -> Singles:
    variance = np.empty(len(weight), np.float32)
    for row in range(len(weight)):
        variance[row] = scaled_variance(scatter[row], weight[row], inverse_scale)
    return variance
