"""The metrics. Each maps points into a space where straight-line distance ranks neighbours as it does."""

import math

import numpy as np

from .arrays import Floats, Points, read_only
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

    def box(self, positions: Floats, margins: Floats, center: Floats) -> tuple[Floats, Floats]:
        """The corners, in the user's units, of a box around positions that have a margin on each axis."""
        return (positions - margins).min(axis=0), (positions + margins).max(axis=0)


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

    def box(self, positions: Floats, margins: Floats, center: Floats) -> tuple[Floats, Floats]:
        offsets = _wrapped(self.points(positions) - center)
        margin = np.degrees(np.linalg.norm(margins, axis=1, keepdims=True) / math.sqrt(2) / EARTH_RADIUS)
        margin = margin / [1, max(math.cos(math.radians(center[0])), 1e-6)]
        low, high = center + (offsets - margin).min(axis=0), center + (offsets + margin).max(axis=0)
        west, east = (-180, 180) if high[1] - low[1] >= 360 else _wrapped(np.array([low[1], high[1]]))
        return np.array([max(low[0], -90), west], float), np.array([min(high[0], 90), east], float)


def _wrapped(degrees: Floats) -> Floats:
    return (degrees + 180) % 360 - 180


METRICS: dict[str, Euclidean] = {"euclidean": Euclidean(), "cosine": Cosine(), "geo": Geo()}
