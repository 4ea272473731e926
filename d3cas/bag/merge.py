"""Making room in a full bag: average linkage among neighbours, closest pair first."""

import heapq

import numpy as np

from ..arrays import Floats, Ints, Mask, Singles
from ..compiled import kernel, step
from ..micro_clusters import MicroClusters
from .build import build_index
from .frame import FAR, Frame
from .index import PROBES
from .neighbours import nearest_several
from .rows import Rows, merge_in_place
from .slots import HORIZON

NEIGHBOURS = 6
BELOW_FULL = 0.8  # merging stops short of the full weight, or the next row would undo it
STRANGER = 4.0  # a row does not merge with one this many times further, squared, than its neighbours


def merge_closest(
    rows: MicroClusters,
    reach: Floats,
    frame: Frame,
    target: int,
    full_weight: float,
    squared_limit: float | None,
) -> tuple[MicroClusters, Floats, Ints, float]:
    """Merge towards `target` rows. With a limit it may fall short; without, it gets at least half way.

    Overwrites `rows`. Returns the rows, each one's reach, the row that each given one is now in, and the
    largest mean squared distance that was merged.
    """
    enough, leniency, largest = (target + len(rows)) // 2, 1.0, 0.0
    reach, pool, now_in = reach.copy(), np.arange(len(rows)), np.arange(len(rows))
    while True:
        part = rows[pool] if len(pool) < len(rows) else rows
        coordinates, variance = frame.coordinates(part.mean), frame.variance(part)
        horizon = HORIZON if leniency == 1 and squared_limit is None else np.inf
        index = build_index(coordinates, variance, reach[pool] + 2 * variance, horizon)
        near, distances = nearest_several(index, coordinates, NEIGHBOURS, PROBES)
        reach[pool] = _reach_factor(rows.width) * np.minimum(distances[:, 2], FAR**2)
        snubbed = np.zeros(len(rows), dtype=bool)
        limits, snubbed[pool] = _limits(
            near, distances, variance, squared_limit or 0.0, leniency**4 * STRANGER
        )
        heaviest = leniency * BELOW_FULL * full_weight
        homes, widest = _plan(
            coordinates, variance, part.weight.copy(), near, len(rows) - target, heaviest, limits
        )
        home, largest = np.arange(len(rows)), max(largest, widest)
        home[pool] = pool[homes]
        survivors = _follow(home, reach, now_in)
        rows, reach = rows[: merge_in_place(Rows(*rows.columns), home)], reach[survivors]
        if squared_limit is not None or len(rows) <= enough:
            return rows, reach, now_in, largest
        # Let the snubbed look among themselves. Only if that cannot help, relax the rules for all.
        before, pool = len(pool), np.flatnonzero(snubbed[survivors])
        if not NEIGHBOURS <= len(pool) < 0.9 * before:
            pool, leniency = np.arange(len(rows)), 1.5 * leniency


def _reach_factor(width: int) -> float:
    """A row's reach, as a multiple of the squared distance to its second neighbour.

    In many dimensions a new point is as far away as the neighbours are. In few, a short reach keeps edges
    sharp.
    """
    return 0.75 if width <= 4 else 1.5


@kernel
def _limits(
    near: Ints, distances: Singles, variance: Singles, fixed: float, stranger: float
) -> tuple[Floats, Mask]:
    """How far each row merges, which is `fixed` unless that is 0, and whether half its neighbours refuse it.

    A noise point's nearest neighbours are often in a cluster, which must not be dragged out to it.
    """
    limits, snubbed = np.empty(len(near)), np.empty(len(near), np.bool_)
    for row in range(len(near)):
        limits[row] = fixed if fixed else stranger * (np.float64(distances[row, 2]) + variance[row])
    for row in range(len(near)):
        refusals = 0
        for rank, other in enumerate(near[row]):
            refusals += np.float64(distances[row, rank]) + variance[row] > limits[other]
        snubbed[row] = refusals >= NEIGHBOURS // 2
    return limits, snubbed


@kernel
def _follow(home: Ints, reach: Floats, now_in: Ints) -> Mask:
    """Give each home the longest reach of its rows, and point `now_in` at the homes. Says which are homes."""
    survivors, number, count = np.empty(len(home), np.bool_), np.empty(len(home), np.int64), 0
    for row in range(len(home)):
        reach[home[row]] = max(reach[home[row]], reach[row])
        survivors[row], number[row] = home[row] == row, count
        count += home[row] == row
    for place in range(len(now_in)):
        now_in[place] = number[home[now_in[place]]]
    return survivors


@kernel
def _plan(
    coordinates: Singles,
    variance: Singles,
    weight: Floats,
    neighbours: Ints,
    wanted: int,
    full_weight: float,
    limits: Floats,
) -> tuple[Ints, float]:
    """Choose up to `wanted` merges, none heavier than `full_weight` or past either row's squared limit.

    Mutates the first three arguments and `limits`. Returns, for each row, the row that it ends up in, and
    the largest mean squared distance that was merged.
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
        if row == other or weight[row] + weight[other] > full_weight:
            continue
        distance = _distance(coordinates, variance, row, other)
        if distance > min(limits[row], limits[other]):
            continue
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
        parent[other], limits[row] = row, max(limits[row], limits[other])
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
