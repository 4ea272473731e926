"""Weighted DBSCAN at a given eps (Ester, Kriegel, Sander and Xu), with micro-clusters as its points."""

import numpy as np

from ..arrays import Floats, Ints, Mask, Singles
from ..bag.build import build_index
from ..bag.index import Index
from ..bag.merge import find_root
from ..bag.queries import nearest, within
from ..compiled import kernel
from ..order import distinct
from .regions import Regions

WEIGHT_TO_STAY = 0.75
_REACH = 1 + 1e-5  # eps is the unit of the coordinates; a point at exactly eps must survive rounding


def default_min_weight(total_weight: float) -> float:
    """Follows the weight in the bag, so that a faster stream gives the same picture."""
    return max(5.0, total_weight / 1_000)


def dbscan(coordinates: Singles, weight: Floats, min_weight: float, before: Ints | None) -> Regions:
    """Cluster at eps = 1. `before` is each row's cluster id in the last pass, or -1, if clusters should hold.

    A cluster that would just vanish or break up is then kept at a lower threshold, and does not flicker.
    """
    count = len(weight)
    index = build_index(coordinates, np.zeros(count, np.float32))
    needed = np.full(count, min_weight * (1 - 1e-9))
    core, labels = _label(index, coordinates, weight, needed)
    if before is not None:
        former = distinct(before).searchsorted(before)
        pieces = np.bincount(distinct((former * count + labels)[core]) // count, minlength=count)
        threatened = (before >= 0) & (pieces[former] != 1)
        if threatened.any():
            needed[threatened] *= WEIGHT_TO_STAY
            core, labels = _label(index, coordinates, weight, needed)
    bias = np.where(core | ~core.any(), 0, np.inf).astype(np.float32)
    ones = np.ones(count)
    return Regions(labels, bias, level=ones, reach=_REACH**2 * ones, base=np.zeros(count), unit=ones)


def _label(index: Index, coordinates: Singles, weight: Floats, needed: Floats) -> tuple[Mask, Ints]:
    """A border row goes to its nearest core, so the order of the rows does not matter."""
    core, root = _link_cores(index, coordinates, weight, needed)
    labels = np.full(len(weight), -1)
    if core.any():
        labels[core] = distinct(root[core]).searchsorted(root[core])
        cores = build_index(coordinates[core], np.zeros(core.sum(), np.float32))
        closest, squared = nearest(cores, coordinates[~core])
        labels[~core] = np.where(squared <= _REACH**2, labels[core][closest], -1)
    return core, labels


@kernel
def _link_cores(index: Index, coordinates: Singles, weight: Floats, needed: Floats) -> tuple[Mask, Ints]:
    """Which rows are cores, and a root that connected cores share. One pass, with no list of edges."""
    core, root = np.zeros(len(weight), np.bool_), np.arange(len(weight))
    found = np.empty(len(weight), np.int64)
    for row in range(len(weight)):
        neighbours = found[: within(index, coordinates[row], _REACH, found)]
        total = 0.0
        for other in neighbours:
            total += weight[other]
        if total >= needed[row]:
            core[row] = True
            for other in neighbours:
                if core[other]:
                    root[find_root(root, row)] = find_root(root, other)
    for row in range(len(weight)):
        root[row] = find_root(root, row)
    return core, root
