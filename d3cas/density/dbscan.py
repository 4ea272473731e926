"""Weighted DBSCAN at a given eps (Ester, Kriegel, Sander and Xu), with micro-clusters as its points."""

import numpy as np

from ..arrays import Floats, Ints, Mask, Singles
from ..bag.index import Index, build_index
from ..bag.merge import find_root
from ..bag.queries import nearest, within
from ..compiled import kernel
from .regions import Regions

_REACH = 1 + 1e-5  # eps is the unit of the coordinates; a point at exactly eps must survive rounding


def default_min_weight(total_weight: float) -> float:
    """Follows the weight in the bag, so that a faster stream gives the same picture."""
    return max(5.0, total_weight / 1_000)


def dbscan(coordinates: Singles, weight: Floats, min_weight: float) -> Regions:
    """Cluster at eps = 1. A border micro-cluster goes to its nearest core, so order does not matter."""
    count = len(weight)
    bias = np.zeros(count, np.float32)
    core, root = _link_cores(build_index(coordinates, bias), coordinates, weight, min_weight * (1 - 1e-9))
    labels = np.full(count, -1)
    if core.any():
        labels[core] = np.unique(root[core], return_inverse=True)[1]
        closest, squared = nearest(build_index(coordinates[core], bias[core]), coordinates[~core])
        labels[~core] = np.where(squared <= _REACH**2, labels[core][closest], -1)
        bias[~core] = np.inf
    return Regions(labels, bias, reach=np.full(count, _REACH**2), base=np.zeros(count), unit=np.ones(count))


@kernel
def _link_cores(index: Index, coordinates: Singles, weight: Floats, min_weight: float) -> tuple[Mask, Ints]:
    """Which rows are cores, and a root that connected cores share. One pass, with no list of edges."""
    core, root = np.zeros(len(weight), np.bool_), np.arange(len(weight))
    found = np.empty(len(weight), np.int64)
    for row in range(len(weight)):
        neighbours = found[: within(index, coordinates[row], _REACH, found)]
        total = 0.0
        for other in neighbours:
            total += weight[other]
        if total >= min_weight:
            core[row] = True
            for other in neighbours:
                if core[other]:
                    root[find_root(root, row)] = find_root(root, other)
    for row in range(len(weight)):
        root[row] = find_root(root, row)
    return core, root
