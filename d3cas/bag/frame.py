"""The coordinates in which searches run: centred and scaled, so that float32 is enough."""

from dataclasses import dataclass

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
        return _coordinates(read_only(positions), self.origin, 1 / self.scale)

    def variances(self, rows: MicroClusters) -> Singles:
        """For each row and axis."""
        return np.minimum(rows.scatter / rows.weight[:, None] / self.scale**2, FAR**2).astype(np.float32)

    def variance(self, rows: MicroClusters) -> Singles:
        total = rows.scatter @ self.scale**-2.0 / rows.weight
        return np.asarray(np.minimum(total, FAR**2), dtype=np.float32)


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
