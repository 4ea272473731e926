"""A generated stream in which clusters move, meet, part, appear and vanish."""

import numpy as np

from .arrays import Floats

PERIOD = 240.0  # seconds after which the story repeats
NOISE_SHARE = 0.04


class DriftingStream:
    """Two-dimensional points in a square of side 100: a ring, an arc, three blobs and some noise."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def sample(self, count: int, seconds: float) -> Floats:
        """`count` points as they fall `seconds` after the start."""
        random, turn = self._random, 2 * np.pi * seconds / PERIOD
        apart = 10 * (1 + np.cos(turn))
        angle = random.uniform(0, 2 * np.pi, count)
        circle = np.column_stack([np.cos(angle), np.sin(angle)])
        arc = np.column_stack([np.cos(angle / 2), np.sin(angle / 2)])
        sources = [  # share, centres, standard deviation
            (3.0, np.array([25, 72]) + 15 * circle, 1.0),
            (2.0, np.array([72, 62 + 6 * np.sin(turn)]) + 18 * arc, 1.0),
            (1.5, np.array([50 - apart, 25]), 2.5),
            (1.5, np.array([50 + apart, 25]), 2.5),
            (1.0 if np.sin(turn) > 0 else 0.0, np.array([25, 72]), 1.5),
        ]
        shares = np.array([share for share, _, _ in sources])
        chosen = random.choice(len(sources), size=count, p=shares / shares.sum())
        points = random.normal(size=(count, 2))
        for number, (_, centres, deviation) in enumerate(sources):
            points = np.where((chosen == number)[:, None], centres + deviation * points, points)
        noise = random.random(count) < NOISE_SHARE
        points[noise] = random.uniform(0, 100, (int(noise.sum()), 2))
        return points


def drifting_stream(seed: int = 0) -> DriftingStream:
    return DriftingStream(seed)
