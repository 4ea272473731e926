"""The parallel k-means of Ungurean, Pentiuc, Găitan and Gherman. Every rank runs the same steps."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..seeding import seeds
from ..team import Team
from .shares import Share

Progress = Callable[[int, float], object]  # told each iteration's number, and the share that changed


class Fit(NamedTuple):
    centres: Floats  # unit vectors
    labels: Ints  # of this rank's documents; -1 for an empty one
    cosines: Floats  # of each to its centre
    inertia: float  # the weighted sum of one minus that, over all ranks
    iterations: int


def far_apart(share: Share, weight: Floats, k: int, random: np.random.Generator, team: Team) -> Floats:
    """k-means++ starts. With fewer than k distinct documents, the first is repeated."""

    def costs_to(vectors: Floats) -> Floats:
        costs = 1 - share.cosines(vectors).astype(np.float64)
        return np.where(costs > share.same, costs, 0)

    return _filled(seeds(share.units, costs_to, weight * (share.inverse_length > 0), k, random, team), k)


def at_random(share: Share, weight: Floats, k: int, random: np.random.Generator, team: Team) -> Floats:
    """The paper's starts: k documents by lot."""
    before = np.cumsum([0, *team.gather(len(share))])
    lots = random.exponential(size=before[-1])[before[team.rank] : before[team.rank + 1]]
    usable = np.flatnonzero(weight * share.inverse_length > 0)
    return _filled(_least(share, usable, lots[usable] / weight[usable], k, team), k)


def iterate(
    share: Share, weight: Floats, centres: Floats, max_iter: int, tol: float, team: Team, progress: Progress
) -> Fit:
    """Until no more than the share `tol` of the documents changes cluster. The labels fit the centres."""
    weight, centres = weight * (share.inverse_length > 0), centres.copy()
    counted = weight > 0
    sums, labels = np.zeros_like(centres), np.full(len(share), -1)
    documents, iteration, changed = team.sum(np.array([float(counted.sum())]))[0], 0, 1.0
    revived = 0
    while True:
        before, (labels, cosines) = labels, share.nearest(centres)
        if iteration == max_iter or (iteration and changed <= tol and not revived):
            break
        iteration += 1
        moved = np.flatnonzero((labels != before) & counted)
        tallies = [labels[counted], labels[moved], before[moved][before[moved] >= 0]]
        sizes, gained, lost = team.sum(
            np.array([np.bincount(one, minlength=len(sums)) for one in tallies], float)
        )
        progress(iteration, changed := gained.sum() / documents)
        if not changed:
            break
        # Only the documents that moved change a sum, and only the sums that changed are sent.
        touched, left = np.flatnonzero(gained + lost), moved[before[moved] >= 0]
        homes = np.searchsorted(touched, np.concatenate([labels[moved], before[left]]))
        rows, weights = np.concatenate([moved, left]), np.concatenate([weight[moved], -weight[left]])
        for cluster, change in zip(
            touched, team.sum(share.sums(rows, weights, homes, len(touched))), strict=True
        ):
            _move_centre(centres[cluster], sums[cluster], change, sizes[cluster])
        revived = 0
        if len(empty := np.flatnonzero(sizes == 0)):
            revived = _revive(
                share, centres, empty, np.flatnonzero(counted & (sizes[labels] > 1)), cosines, team
            )
    inertia = team.sum(np.array([weight @ np.maximum(1 - cosines, 0)]))[0]
    return Fit(centres, np.where(share.inverse_length > 0, labels, -1), cosines, float(inertia), iteration)


def _move_centre(centre: Floats, total: Floats, change: Floats, size: float) -> None:
    total += change
    if size == 0:
        total[:] = 0  # rounding leaves a little
    elif (length := np.linalg.norm(total)) > 0:
        np.multiply(total, 1 / length, out=centre)


def _revive(share: Share, centres: Floats, empty: Ints, spare: Ints, cosines: Floats, team: Team) -> int:
    """Empty clusters start again at the documents that fit their own worst. Gives how many did."""
    spare = spare[cosines[spare] < 1 - share.same]
    worst = _least(share, spare, cosines[spare], len(empty), team)
    centres[empty[: len(worst)]] = worst
    return len(worst)


def _least(share: Share, rows: Ints, keys: Floats, count: int, team: Team) -> Floats:
    """The unit vectors of the `count` rows with the least keys, of all ranks."""
    own = np.argsort(keys, kind="stable")[:count]
    offers = team.gather(keys[own])
    chosen = np.argsort(np.concatenate(offers), kind="stable")[:count]
    first = sum(map(len, offers[: team.rank]))
    taken = own[: np.count_nonzero((first <= chosen) & (chosen < first + len(own)))]
    return np.concatenate(team.gather(share.units(rows[taken])))[np.argsort(np.argsort(chosen))]


def _filled(starts: Floats, k: int) -> Floats:
    return starts[np.where(np.arange(k) < len(starts), np.arange(k), 0)]
