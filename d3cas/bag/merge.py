"""Making room in a full bag: average linkage among neighbours, closest pair first."""

import heapq

import numpy as np

from ..arrays import Floats, Ints, Singles
from ..compiled import kernel, step


@kernel
def plan_merges(
    coordinates: Singles,
    variance: Singles,
    weight: Floats,
    neighbours: Ints,
    wanted: int,
    full_weight: float,
    squared_limit: float,
) -> tuple[Ints, float]:
    """Choose up to `wanted` merges, none heavier than `full_weight` or further than `squared_limit`.

    Mutates its first three arguments. Returns, for each row, the row that it ends up in, and the largest
    mean squared distance that was merged.
    """
    parent = np.arange(len(weight))
    heap = [(0.0, 0, 0)]
    for row in range(len(weight)):
        for other in neighbours[row]:
            if other != row and weight[row] + weight[other] <= full_weight:
                heap.append((_distance(coordinates, variance, row, other), row, other))
    heapq.heapify(heap)
    largest = 0.0
    while heap and wanted > 0:
        listed, row, other = heapq.heappop(heap)
        row, other = find_root(parent, row), find_root(parent, other)
        if listed > squared_limit:
            break
        if row == other or weight[row] + weight[other] > full_weight:
            continue
        distance = _distance(coordinates, variance, row, other)
        if distance > listed:  # one of the two has grown since
            heapq.heappush(heap, (distance, row, other))
            continue
        row, other = min(row, other), max(row, other)
        share = weight[other] / (weight[row] + weight[other])
        between = max(distance - variance[row] - variance[other], 0.0)
        variance[row] += share * (variance[other] - variance[row] + (1 - share) * between)
        for axis in range(coordinates.shape[1]):
            coordinates[row, axis] += share * (coordinates[other, axis] - coordinates[row, axis])
        weight[row] += weight[other]
        parent[other] = row
        largest, wanted = max(largest, distance), wanted - 1
    for row in range(len(parent)):
        parent[row] = find_root(parent, row)
    return parent, largest


@step
def find_root(parent: Ints, node: int) -> int:
    """Union-find's lookup, which halves the path as it goes."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@step
def _distance(coordinates: Singles, variance: Singles, row: int, other: int) -> float:
    """The mean squared distance between the points of two micro-clusters."""
    total = variance[row] + variance[other]
    for axis in range(coordinates.shape[1]):
        gap = coordinates[row, axis] - coordinates[other, axis]
        total += gap * gap
    return np.float64(total)
