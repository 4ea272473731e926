"""DBSCAN at every eps at once. As eps rises, peaks of density grow and meet; which meetings are real?"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..bag.merge import find_root
from ..compiled import kernel
from ..order import distinct
from .landscape import Landscape
from .separation import Judge, Saddle


class Group(NamedTuple):
    """A cluster and the noise around it."""

    rows: Ints  # densest first
    border: float  # the lowest level at which it touches another group


def separate_groups(land: Landscape, judge: Judge) -> list[Group]:
    """Share all rows among groups that are clearly apart."""
    owner = _climb(land.weight, land.near, land.distance, land.level, land.smoothing)
    densest_first, rank = land.level.argsort(kind="stable"), np.empty(len(owner), np.int64)
    rank[densest_first] = np.arange(len(owner))
    ordered = (owner * len(owner) + rank).argsort()
    peaks = distinct(owner)
    edges = pairwise([*owner[ordered].searchsorted(peaks).tolist(), len(owner)])
    groups = {peak: ordered[start:end] for peak, (start, end) in zip(peaks.tolist(), edges, strict=True)}
    # For each group, its neighbours, and the number of the densest saddle that it shares with each.
    touching: dict[int, dict[int, int]] = {name: {} for name in groups}
    saddles = _saddles(land, owner, ordered, touching)
    apart, count = set(), 0
    while count != len(groups):  # two groups are judged again whenever one of them has grown
        count = len(groups)
        for number, saddle in enumerate(saddles):
            kept, other = owner.item(saddle.left), owner.item(saddle.right)
            if touching[kept].get(other) != number:
                continue
            kept, other = min(kept, other), max(kept, other)
            if (trial := (number, len(groups[kept]) + len(groups[other]))) in apart:
                continue
            if judge.are_apart(groups[kept], groups[other], saddle):
                apart.add(trial)
            else:
                groups[kept] = _joined(groups[kept], groups.pop(other), rank, owner)
                _hand_over(touching, other, kept)
    borders = {
        name: min((saddles[n].level for n in touching[name].values()), default=np.inf) for name in groups
    }
    return [Group(rows, borders[name]) for name, rows in groups.items()]


@kernel
def _joined(kept: Ints, other: Ints, rank: Ints, owner: Ints) -> Ints:
    """The rows of two groups, still in order of rank. Those of `other` get the owner of `kept`."""
    rows, taken = np.empty(len(kept) + len(other), np.int64), 0
    for place in range(len(rows)):
        left = place - taken
        if taken == len(other) or (left < len(kept) and rank[kept[left]] < rank[other[taken]]):
            rows[place] = kept[left]
        else:
            rows[place], owner[other[taken]] = other[taken], owner[kept[0]]
            taken += 1
    return rows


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


def _saddles(land: Landscape, peak: Ints, by_peak: Ints, touching: dict[int, dict[int, int]]) -> list[Saddle]:
    """One for each pair of neighbouring peaks, in the order in which a rising eps reaches them.

    Enters each one's number in `touching`.
    """
    # A level is a mean over a neighbourhood, whose farthest member is 1 + growth times as far, squared.
    shrink = 1 / (1 + land.growth_of(by_peak))
    left, right, level, cost = _best_links(land.near, land.distance, land.level, peak, by_peak, shrink)
    order, saddles = cost.argsort(kind="stable"), list[Saddle]()
    columns = (column[order].tolist() for column in (peak[left], peak[right], left, right, level))
    for one, other, left_row, right_row, height in zip(*columns, strict=True):
        if other not in touching[one]:
            touching[one][other] = touching[other][one] = len(saddles)
            saddles.append(Saddle(left_row, right_row, height))
    return saddles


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
