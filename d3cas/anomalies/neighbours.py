"""The part of a picture that lies nearest to a point."""

import numpy as np

from ..arrays import Floats, Ints, Shorts, Singles
from ..compiled import kernel, step

NEIGHBOURS = 0.05  # of the weight


@kernel
def pool_nearest(
    products: Floats, places: Floats, counts: Shorts, centres: Singles, variances: Floats
) -> None:
    """Fill in each query's neighbours' centre and variance, given its dot product with each place."""
    lengths, centre, drawn = np.zeros(len(places)), np.empty(places.shape[1]), 0
    for place in range(len(places)):
        drawn += counts[place]
        for value in places[place]:
            lengths[place] += value * value
    wanted = min(max(2, round(NEIGHBOURS * drawn)), drawn)
    near, distances, shares = np.empty(wanted + 1, np.int64), np.empty(wanted + 1), np.empty(wanted + 1)
    for query in range(len(products)):
        size = _list_nearest(products[query], lengths, counts, wanted, near, distances)
        left = wanted
        variance = 0.0
        centre[:] = 0
        for rank in range(size):
            shares[rank], left = min(counts[near[rank]], left), left - counts[near[rank]]
            for axis in range(len(centre)):
                centre[axis] += shares[rank] * places[near[rank], axis]
        for axis in range(len(centre)):
            centres[query, axis] = centre[axis] = centre[axis] / wanted
        for rank in range(size):
            for axis in range(len(centre)):
                variance += shares[rank] * (places[near[rank], axis] - centre[axis]) ** 2
        variances[query] = variance / wanted


@step
def _list_nearest(
    products: Floats, lengths: Floats, counts: Shorts, wanted: int, near: Ints, distances: Floats
) -> int:
    """List the fewest places, nearest first, that were drawn `wanted` times in all. Returns how many."""
    size = held = 0
    for place in range(len(lengths)):
        distance, rank = lengths[place] - 2 * products[place], size
        if held >= wanted and distance >= distances[size - 1]:
            continue
        while rank and distances[rank - 1] > distance:
            near[rank], distances[rank], rank = near[rank - 1], distances[rank - 1], rank - 1
        near[rank], distances[rank], size, held = place, distance, size + 1, held + counts[place]
        while held - counts[near[size - 1]] >= wanted:
            size, held = size - 1, held - counts[near[size - 1]]
    return size
