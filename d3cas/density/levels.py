"""The measure of density: the mean distance to a given weight of neighbours."""

import numpy as np

from ..arrays import Floats, Ints
from ..compiled import kernel


@kernel
def level_at(weight: Floats, near: Ints, distance: Floats, mass: float) -> Floats:
    """For each list of neighbours, the mean distance to its first `mass` of weight."""
    levels = np.empty(len(near))
    for row in range(len(near)):
        taken, total = 0.0, 0.0
        for rank in range(near.shape[1]):
            share = min(weight[near[row, rank]], mass - taken)
            if share <= 0:
                break
            taken, total = taken + share, total + share * distance[row, rank]
        # Copies of one point are infinitely dense; far denser than their surroundings says the same.
        levels[row] = max(total / taken, 1e-6 * distance[row, min(1, near.shape[1] - 1)], 1e-30)
    return levels
