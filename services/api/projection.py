"""Two directions along which to draw many dimensions, which stay put while they still show the data."""

import numpy as np

from d3cas.arrays import Floats

_SAMPLE_ROWS = 256
_GOOD_ENOUGH = 0.75  # of the variance that the best two directions show


class Projection:
    def __init__(self) -> None:
        self._axes: Floats | None = None  # (dimensions, 2), in the user's units
        self._origin: Floats = np.zeros(1)
        self.generation = 0  # counts the changes of direction

    def follow(self, centers: Floats, scale: list[float] | None) -> None:
        """Take the principal components of these centres, unless the present axes are nearly as good."""
        if len(centers) == 0:
            return
        sample = centers[:: -(-len(centers) // _SAMPLE_ROWS)]
        origin, divisor = sample.mean(axis=0), np.reshape(scale or 1.0, (-1, 1))
        scaled = (sample - origin) / divisor.T
        # Rows of zeros change nothing, but give a lone centre two directions.
        padded = np.vstack([scaled, np.zeros((2, scaled.shape[1]))])
        best = np.linalg.svd(padded, full_matrices=False).Vh[:2].T
        if self._axes is not None:
            held = np.linalg.qr(self._axes * divisor).Q
            if np.square(scaled @ held).sum() >= _GOOD_ENOUGH * np.square(scaled @ best).sum():
                return
        signs = np.sign(best[np.abs(best).argmax(axis=0), [0, 1]])  # so that replicas mirror alike
        self._axes, self._origin = best * signs / divisor, origin
        self.generation += 1

    def apply(self, centers: Floats) -> Floats:
        return centers[:, :2] if self._axes is None else (centers - self._origin) @ self._axes
