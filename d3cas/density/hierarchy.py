"""DBSCAN at every eps at once. As eps rises, peaks of density grow and meet; which meetings are real?"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..bag.merge import find_root
from ..compiled import kernel
from .landscape import Landscape
from .separation import Judge, Saddle


class Group(NamedTuple):
    """A cluster and the noise around it."""

    rows: Ints  # densest first
    border: float  # the lowest level at which it touches another group


def separate_groups(land: Landscape, judge: Judge) -> list[Group]:
    """Share all rows among groups that are clearly apart."""
    owner = _climb(land.weight, land.near, land.distance, land.level, land.smoothing)
    densest_first, rank = np.argsort(land.level, kind="stable"), np.empty(len(owner), np.int64)
    rank[densest_first] = np.arange(len(owner))
    ordered = np.argsort(owner * len(owner) + rank)
    saddles = _saddles(land, owner, ordered)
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
            groups[kept] = densest_first[np.sort(rank[rows])]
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


@kernel
def _climb(weight: Floats, near: Ints, distance: Floats, level: Floats, smoothing: float) -> Ints:
    """For each row, the peak that it reaches by stepping to its nearest denser neighbour."""
    peak = np.arange(len(weight))
    for row in range(len(weight)):
        passed = 0.0
        for rank, other in enumerate(near[row]):
            is_close = passed < smoothing or (rank < 4 and distance[row, rank] < 16 * level[row])
            if is_close and (level[other] < level[row] or (level[other] == level[row] and other < row)):
                peak[row] = other
                break
            passed += weight[other]
    for row in range(len(peak)):
        peak[row] = find_root(peak, row)
    return peak


def _saddles(land: Landscape, peak: Ints, by_peak: Ints) -> list[Saddle]:
    """One for each pair of neighbouring peaks, in the order in which a rising eps reaches them."""
    # A level is a mean over a neighbourhood, whose farthest member is 1 + growth times as far, squared.
    shrink = 1 / (1 + land.growth_of(by_peak))
    left, right, level, cost = _best_links(land.near, land.distance, land.level, peak, by_peak, shrink)
    order = np.argsort(cost, kind="stable")
    pair = np.minimum(peak[left], peak[right]) * len(peak) + np.maximum(peak[left], peak[right])
    firsts = order[np.sort(np.unique(pair[order], return_index=True)[1])]
    return list(map(Saddle, left[firsts].tolist(), right[firsts].tolist(), level[firsts].tolist()))


@kernel
def _best_links(
    near: Ints, distance: Floats, level: Floats, peak: Ints, by_peak: Ints, shrink: float
) -> tuple[Ints, Ints, Floats, Floats]:
    """From each peak's rows, the cheapest link to each other peak: its two rows, its level and its cost."""
    left, right = np.empty(near.size, np.int64), np.empty(near.size, np.int64)
    levels, costs = np.empty(near.size), np.empty(near.size)
    link_to, count = np.full(len(peak), -1), 0
    for row in by_peak:
        for rank, other in enumerate(near[row]):
            if peak[other] == peak[row]:
                continue
            height = max(level[row], level[other], shrink * distance[row, rank])
            cost = height + distance[row, rank] / 2  # of equally dense links, the short ones cross no gap
            link = link_to[peak[other]]
            if link < 0 or peak[left[link]] != peak[row]:
                link, link_to[peak[other]], count = count, count, count + 1
            elif cost >= costs[link]:
                continue
            left[link], right[link], levels[link], costs[link] = row, other, height, cost
    return left[:count], right[:count], levels[:count], costs[:count]
