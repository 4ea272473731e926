"""The metrics. Each maps points into a space where straight-line distance ranks neighbours as it does."""

import math

import numpy as np

from .arrays import Floats, Ints, Points, read_only
from .sphere import on_sphere

EARTH_RADIUS = 6_371_008.8  # metres, the mean radius


class Euclidean:
    """Points are their own positions."""

    def width(self, dimensions: int) -> int:
        """How many coordinates a position has."""
        return dimensions

    def positions(self, points: Points) -> Floats:
        return np.ascontiguousarray(points, dtype=np.float64)

    def points(self, positions: Floats) -> Floats:
        """Positions, or means of them, in the user's units."""
        return positions

    def chord(self, distance: float) -> float:
        """The straight-line distance between positions that are `distance` apart for the user."""
        return distance

    def distance(self, chord: Floats) -> Floats:
        """The inverse of `chord`."""
        return chord

    def boxes(
        self, positions: Floats, margins: Floats, centers: Floats, sizes: Ints
    ) -> tuple[Floats, Floats]:
        """The corners, in the user's units, of boxes around positions that have a margin on each axis.

        Each box is around the next `sizes` positions, and has a row of `centers`.
        """
        return _corners(positions, margins, sizes)


class Cosine(Euclidean):
    """Directions, as unit vectors. The user's distance is one minus the cosine."""

    def positions(self, points: Points) -> Floats:
        return self.points(super().positions(points))

    def points(self, positions: Floats) -> Floats:
        squares = np.einsum("ij,ij->i", positions, positions)
        if squares.min(initial=1.0) < 1e-200:  # so small that squaring loses them
            largest = np.abs(positions).max(axis=1, keepdims=True)
            positions = positions / np.where(largest > 0, largest, 1.0)
            squares = np.maximum(np.einsum("ij,ij->i", positions, positions), 1.0)
        return np.asarray(positions * (squares**-0.5)[:, None])

    def chord(self, distance: float) -> float:
        return math.sqrt(2 * distance)

    def distance(self, chord: Floats) -> Floats:
        return chord**2 / 2


class Geo(Euclidean):
    """Latitude and longitude in degrees, as metres from the Earth's centre: no seam and no poles."""

    def width(self, dimensions: int) -> int:
        return 3

    def positions(self, points: Points) -> Floats:
        return on_sphere(read_only(super().positions(points)).reshape(-1), EARTH_RADIUS)

    def points(self, positions: Floats) -> Floats:
        x, y, z = positions.T
        return np.asarray(np.degrees(np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])))

    def chord(self, distance: float) -> float:
        return 2 * EARTH_RADIUS * math.sin(min(distance / EARTH_RADIUS, math.pi) / 2)

    def distance(self, chord: Floats) -> Floats:
        return np.asarray(2 * EARTH_RADIUS * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS), 1.0)))

    def boxes(
        self, positions: Floats, margins: Floats, centers: Floats, sizes: Ints
    ) -> tuple[Floats, Floats]:
        own = centers.repeat(sizes, axis=0)
        margin = np.degrees(np.sqrt((margins**2).sum(axis=1) / 2) / EARTH_RADIUS)
        margins = np.column_stack([margin, margin / np.maximum(np.cos(np.radians(own[:, 0])), 1e-6)])
        low, high = (
            centers + each for each in _corners(_wrapped(self.points(positions) - own), margins, sizes)
        )
        all_round = high[:, 1] - low[:, 1] >= 360
        low[:, 0], low[:, 1] = np.maximum(low[:, 0], -90), np.where(all_round, -180, _wrapped(low[:, 1]))
        high[:, 0], high[:, 1] = np.minimum(high[:, 0], 90), np.where(all_round, 180, _wrapped(high[:, 1]))
        return low, high


def _corners(values: Floats, margins: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    starts = sizes.cumsum() - sizes
    return np.minimum.reduceat(values - margins, starts), np.maximum.reduceat(values + margins, starts)


def _wrapped(degrees: Floats) -> Floats:
    return (degrees + 180) % 360 - 180


METRICS: dict[str, Euclidean] = {"euclidean": Euclidean(), "cosine": Cosine(), "geo": Geo()}
