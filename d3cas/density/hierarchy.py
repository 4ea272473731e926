"""DBSCAN at every eps at once: as eps rises, peaks of density grow and meet. Which meetings are real?"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from .landscape import Landscape
from .tune import T
from .valleys import Cloud, valley_evidence


class Saddle(NamedTuple):
    """The densest place where two peaks' slopes meet: a row on each side, and the level there."""

    left: int
    right: int
    level: float


class Group(NamedTuple):
    """A cluster and the noise around it."""

    rows: Ints  # densest first
    border: float  # the lowest level at which it touches another group


def separate_groups(land: Landscape, min_weight: float) -> list[Group]:
    """Share all rows among groups that are clearly apart. Each lists its rows densest first."""
    peak = _climb(land)
    by_level = np.argsort(land.level, kind="stable")
    rank = np.argsort(by_level)
    ordered = by_level[np.argsort(peak[by_level], kind="stable")]
    groups = {int(peak[rows[0]]): rows for rows in np.split(ordered, np.flatnonzero(np.diff(peak[ordered])) + 1)}
    owner, apart, saddles = peak.copy(), set(), _saddles(land, peak)
    while True:
        count = len(groups)
        for saddle in saddles:
            kept, other = sorted((int(owner[saddle.left]), int(owner[saddle.right])))
            if kept == other or (trial := (kept, other, len(groups[kept]) + len(groups[other]))) in apart:
                continue
            if _are_apart(land, groups[kept], groups[other], saddle, min_weight):
                apart.add(trial)  # until one of them grows
                continue
            owner[groups[other]] = kept
            rows = np.concatenate([groups[kept], groups.pop(other)])
            groups[kept] = rows[np.argsort(rank[rows], kind="stable")]
        if len(groups) == count:
            break
    border = dict.fromkeys(groups, np.inf)
    for saddle in saddles:
        if owner[saddle.left] != owner[saddle.right]:
            for side in (owner[saddle.left], owner[saddle.right]):
                border[side] = min(border[side], saddle.level)
    return [Group(rows, border[name]) for name, rows in groups.items()]


def _climb(land: Landscape) -> Ints:
    """For each row, the peak that it reaches by stepping to its nearest denser neighbour."""
    rows, near, level = np.arange(len(land.weight)), land.near, land.level
    close = np.cumsum(land.weight[near], axis=1) - land.weight[near] < land.smoothing * T.up
    close[:, :4] = True
    denser = close & ((level[near] < level[:, None]) | ((level[near] == level[:, None]) & (near < rows[:, None])))
    peak = np.where(denser.any(axis=1), near[rows, denser.argmax(axis=1)], rows)
    while not np.array_equal(peak[peak], peak):
        peak = peak[peak]
    return peak


def _saddles(land: Landscape, peak: Ints) -> list[Saddle]:
    """One for each pair of neighbouring peaks, in the order in which a rising eps reaches them."""
    left, place = np.nonzero(peak[land.near] != peak[:, None])
    right, distance = land.near[left, place], land.distance[left, place]
    growth = land.growth_of(np.arange(len(peak)))
    level = np.maximum(np.maximum(land.level[left], land.level[right]), T.lc * distance / (1 + growth))
    order = np.argsort(level + T.kd * distance)
    pair = np.minimum(peak[left], peak[right]) * len(peak) + np.maximum(peak[left], peak[right])
    firsts = order[np.sort(np.unique(pair[order], return_index=True)[1])]
    return list(map(Saddle, left[firsts].tolist(), right[firsts].tolist(), level[firsts].tolist()))


def _are_apart(land: Landscape, left: Ints, right: Ints, saddle: Saddle, min_weight: float) -> bool:
    if min(land.weight[left].sum(), land.weight[right].sum()) < min_weight:
        return False
    prominence = min(_prominence(land, rows, saddle.level, min_weight) for rows in (left, right))
    if prominence > T.d0:
        return True
    counts = land.weight / land.observation
    lighter = min(counts[left].sum(), counts[right].sum())
    height = min(_height(land, rows, saddle.level) for rows in (left, right))
    need = T.z - T.pm * height - T.sz * np.log(lighter / 100) + T.small / lighter
    if need < T.floor:
        return True
    if need > 2 * np.sqrt(T.theta * lighter):
        return False
    middle = (land.coordinates[saddle.left] + land.coordinates[saddle.right]) / 2
    Q = np.array([T.rel, T.theta, T.offp, T.offs, T.gel, T.win])
    return valley_evidence(Cloud(land.coordinates, land.variances, counts), left, right, middle, Q) > need


def _height(land: Landscape, rows: Ints, saddle_level: float) -> float:
    rows = rows[: max(1, np.searchsorted(land.level[rows], saddle_level * T.cut))]
    taken = np.cumsum(land.weight[rows])
    middle = rows[np.searchsorted(taken, taken[-1] * T.mq)]
    return float(np.log(saddle_level / land.level[middle]) / land.growth_of(rows))


def _prominence(land: Landscape, rows: Ints, saddle_level: float, min_weight: float) -> float:
    """By how much, in log density and beyond chance, the densest part of a group stands above the saddle."""
    weight = land.weight[rows]
    taken: Floats = np.cumsum(weight)
    height = np.cumsum(weight * np.log(saddle_level / land.level[rows])) / np.cumsum(weight * land.growth[rows])
    return float((height - T.d1 * np.sqrt(land.smoothing / taken))[taken >= min(min_weight, taken[-1])].max())
