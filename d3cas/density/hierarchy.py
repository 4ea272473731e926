"""DBSCAN at every eps at once. As eps rises, peaks of density grow and meet; which meetings are real?"""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from .landscape import Landscape
from .separation import Judge, Saddle


class Group(NamedTuple):
    """A cluster and the noise around it."""

    rows: Ints  # densest first
    border: float  # the lowest level at which it touches another group


def separate_groups(land: Landscape, judge: Judge) -> list[Group]:
    """Share all rows among groups that are clearly apart."""
    owner = _climb(land)
    saddles = _saddles(land, owner)
    rank = np.argsort(np.argsort(land.level, kind="stable"))
    ordered = np.lexsort((rank, owner))
    groups = {
        int(owner[rows[0]]): rows for rows in np.split(ordered, np.flatnonzero(np.diff(owner[ordered])) + 1)
    }
    # For each group, its neighbours, and the number of the densest saddle that it shares with each.
    touching: dict[int, dict[int, int]] = {name: {} for name in groups}
    for number, (left, right, _) in enumerate(saddles):
        touching[owner[left]][owner[right]] = touching[owner[right]][owner[left]] = number
    apart, count = set(), 0
    while count != len(groups):  # two groups are judged again whenever one of them has grown
        count = len(groups)
        for number, saddle in enumerate(saddles):
            kept, other = sorted((int(owner[saddle.left]), int(owner[saddle.right])))
            trial = (number, len(groups[kept]) + len(groups[other]))
            if touching[kept].get(other) != number or trial in apart:
                continue
            if judge.are_apart(groups[kept], groups[other], saddle):
                apart.add(trial)
                continue
            owner[groups[other]] = kept
            rows = np.concatenate([groups[kept], groups.pop(other)])
            groups[kept] = rows[np.argsort(rank[rows], kind="stable")]
            _hand_over(touching, other, kept)
    borders = {
        name: min((saddles[n].level for n in touching[name].values()), default=np.inf) for name in groups
    }
    return [Group(rows, borders[name]) for name, rows in groups.items()]


def _hand_over(touching: dict[int, dict[int, int]], absorbed: int, kept: int) -> None:
    for neighbour, number in touching.pop(absorbed).items():
        del touching[neighbour][absorbed]
        if neighbour != kept:
            touching[kept][neighbour] = touching[neighbour][kept] = min(
                number, touching[kept].get(neighbour, number)
            )


def _climb(land: Landscape) -> Ints:
    """For each row, the peak that it reaches by stepping to its nearest denser neighbour."""
    rows, near, level = np.arange(len(land.weight)), land.near, land.level
    close = np.cumsum(land.weight[near], axis=1) - land.weight[near] < land.smoothing
    close[:, :4] |= land.distance[:, :4] < 16 * level[:, None]
    is_tie = (level[near] == level[:, None]) & (near < rows[:, None])
    denser = close & ((level[near] < level[:, None]) | is_tie)
    peak = np.where(denser.any(axis=1), near[rows, denser.argmax(axis=1)], rows)
    while not np.array_equal(peak[peak], peak):
        peak = peak[peak]
    return peak


def _saddles(land: Landscape, peak: Ints) -> list[Saddle]:
    """One for each pair of neighbouring peaks, in the order in which a rising eps reaches them."""
    left, place = np.nonzero(peak[land.near] != peak[:, None])
    right, distance = land.near[left, place], land.distance[left, place]
    # A level is a mean over a neighbourhood, whose farthest member is 1 + growth times as far, squared.
    across = distance / (1 + land.growth_of(np.arange(len(peak))))
    level = np.maximum(np.maximum(land.level[left], land.level[right]), across)
    order = np.argsort(level + distance / 2)  # of equally dense links, the short ones cross no gap
    pair = np.minimum(peak[left], peak[right]) * len(peak) + np.maximum(peak[left], peak[right])
    firsts = order[np.sort(np.unique(pair[order], return_index=True)[1])]
    return list(map(Saddle, left[firsts].tolist(), right[firsts].tolist(), level[firsts].tolist()))
