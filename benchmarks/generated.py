"""Generated labelled point sets, of the kinds that clustering benchmarks use. Noise is labelled -1."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from d3cas.arrays import Floats, Ints

Labelled = tuple[Floats, Ints]


def stack(parts: list[Floats], noise: Floats | None = None) -> Labelled:
    labels = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    if noise is None:
        return np.vstack(parts), labels
    return np.vstack([*parts, noise]), np.concatenate([labels, np.full(len(noise), -1)])


def blobs(random: Generator, count: int, dimensions: int, clusters: int, noise: float = 0.0) -> Labelled:
    """Shuffled unit Gaussians at least eight apart, and uniform noise in a box ten times wider."""
    side = 16 * clusters ** (1 / min(dimensions, 4))
    centres = random.uniform(0, side, (1, dimensions))
    while len(centres) < clusters:
        candidate = random.uniform(0, side, dimensions)
        if np.linalg.norm(centres - candidate, axis=1).min() >= 8:
            centres = np.vstack([centres, candidate])
    labels = random.integers(clusters, size=count)
    points = centres[labels] + random.normal(size=(count, dimensions))
    scattered = random.random(count) < noise
    points[scattered] = random.uniform(-4.5 * side, 5.5 * side, (int(scattered.sum()), dimensions))
    return points, np.where(scattered, -1, labels)


def resample(random: Generator, points: Floats, count: int, jitter: float) -> tuple[Floats, Ints]:
    """Draws with replacement, moved by `jitter` times the median gap to a neighbour; and their rows."""
    gap = np.median(KDTree(points).query(points, k=2)[0][:, 1])
    rows = random.integers(len(points), size=count)
    return points[rows] + jitter * gap * random.normal(size=(count, points.shape[1])), rows


def shape_kinds(seed: int) -> dict[str, Labelled]:
    random = np.random.default_rng(seed)

    def gauss(count: int, centre: tuple[float, ...], deviation: float | tuple[float, ...] = 1.0) -> Floats:
        return np.asarray(centre + np.multiply(deviation, random.normal(size=(count, len(centre)))))

    def box(count: int, low: tuple[float, ...], high: tuple[float, ...]) -> Floats:
        return random.uniform(low, high, (count, len(low)))

    def turned(points: Floats, angle: float) -> Floats:
        return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def polar(angle: Floats, radius: Floats | float, blur: float = 0.0) -> Floats:
        circle = np.column_stack([np.cos(angle), np.sin(angle)])
        return np.reshape(radius, (-1, 1)) * circle + gauss(len(angle), (0, 0), blur)

    def arc(count: int, radius: float, blur: float, start: float = 0, end: float = 2) -> Floats:
        return polar(np.pi * random.uniform(start, end, count), radius, blur)

    def disc(count: int, centre: tuple[float, float], radius: float) -> Floats:
        return polar(random.uniform(0, 2 * np.pi, count), radius * np.sqrt(random.random(count))) + centre

    def spirals(arms: int, count: int, turns: float) -> Labelled:
        along = np.linspace(0.15, 1, count)
        return stack([polar(2 * np.pi * (turns * along + arm / arms), along, 0.002) for arm in range(arms)])

    def lattice(side: int, count: int, apart: float, make: Callable[[int], Floats]) -> list[Floats]:
        return [
            make(count) + apart * (np.array(at) + random.uniform(-0.1, 0.1, 2))
            for at in np.ndindex(side, side)
        ]

    def streak(count: int) -> Floats:
        count = int(count * random.uniform(0.3, 1.7))
        return turned(
            gauss(count, (0, 0), (random.uniform(0.8, 2), random.uniform(0.2, 0.8))), random.uniform(0, 3)
        )

    shell = gauss(400, (0, 0, 0))
    shell *= random.uniform(9, 10, (400, 1)) / np.linalg.norm(shell, axis=1, keepdims=True)
    corners = np.vstack([np.eye(3), -np.eye(3), np.zeros((1, 3))])
    comb = np.vstack([box(500, (0, 0), (10, 1)), *(box(200, (x, 1), (x + 1, 5)) for x in (0, 4.5, 9))])
    return {
        "moons": stack([arc(500, 1, 0.07, 0, 1), arc(500, 1, 0.07, 1, 2) + np.array([1, 0.5])]),
        "uneven-moons": stack([arc(100, 1, 0.09, 0, 1), arc(280, 1, 0.07, 1, 2) + np.array([1, 0.3])]),
        "rings": stack([arc(500, radius, 0.04) for radius in (0.5, 1, 1.5)]),
        "dartboard": stack([polar(np.arange(250) * np.pi / 125, radius) for radius in (1, 2, 3, 4)]),
        "two-spirals": spirals(2, 500, 2),
        "three-spirals": spirals(3, 104, 1.1),
        "smile": stack(
            [arc(250, 5, 0.05), arc(250, 3, 0.1, 1.2, 1.8), gauss(250, (-2, 2), 0.2), gauss(250, (2, 2), 0.2)]
        ),
        "target": stack([gauss(400, (0, 0), 0.22), arc(370, 1.6, 0.1)]),
        "atom": stack([gauss(400, (0, 0, 0)), shell]),
        "seven-small": stack([gauss(30, tuple(3 * corner), 0.35) for corner in corners]),
        "bars-and-blob": stack(
            [box(200, (0, 0), (4, 1)), box(100, (0.5, 1.8), (1.2, 5.5)), gauss(100, (3, 3), 0.35)]
        ),
        "two-diamonds": stack(
            [turned(box(400, (0, 0), (1, 1)), np.pi / 4) + np.array([x, 0]) for x in (0, 1.42)]
        ),
        "near-slabs": stack([box(500, (0, 0), (1.35, 3)), box(500, (1.65, 0), (3, 3))]),
        "long-pair": stack([gauss(500, (0, y), (1, 0.1)) for y in (0, 1)]),
        "four-touching": stack([gauss(250, centre) for centre in ((0, 0), (0, 5), (5, 0), (5, 5))]),
        "sixteen-small": stack(lattice(4, 40, 6.5, lambda count: gauss(count, (0, 0)))),
        "sixteen-touching": stack(lattice(4, 320, 5.5, lambda count: gauss(count, (0, 0)))),
        "streaks": stack(lattice(3, 300, 10, streak)),
        "three-wide": stack([gauss(900, (10, 10), 10), gauss(1150, (40, 60), 10), gauss(950, (70, -10), 10)]),
        "unequal-spreads": stack([gauss(500, (0, 0), 1), gauss(500, (9, 3), 2.5), gauss(500, (18, 7), 0.5)]),
        "tenfold": stack([gauss(1000, (0, 0), 0.1), gauss(1000, (5, 0), 1)]),
        "discs": stack(
            [
                disc(1100, (0, 0), 1),
                disc(200, (1.5, 0.4), 0.15),
                disc(200, (1.5, -0.4), 0.15),
                disc(500, (0, 1.7), 0.5),
            ]
        ),
        "blobs-in-noise": stack(
            lattice(2, 120, 12, lambda count: gauss(count, (0, 0))), box(140, (-12, -12), (24, 24))
        ),
        "combs-in-noise": stack(
            [comb, np.array([12.25, 7]) - comb, comb + np.array([0, 8.2])], box(300, (-2, -2), (14, 15))
        ),
    }
