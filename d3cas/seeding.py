"""Starts for k-means, as in Arthur and Vassilvitskii, "k-means++: The Advantages of Careful Seeding"."""

import math
from collections.abc import Callable

import numpy as np

from .arrays import Floats, Ints
from .team import Team


def seeds(
    rows_at: Callable[[Ints], Floats],
    costs_to: Callable[[Floats], Floats],
    weight: Floats,
    k: int,
    random: np.random.Generator,
    team: Team,
) -> Floats:
    """Up to k rows that lie far apart, each the best of a few draws. Too few distinct rows give fewer.

    `rows_at` gives this rank's rows as dense vectors, and `costs_to` each row's cost at each of some vectors.
    With the same `random`, the answer does not depend on how the rows are shared.
    """
    chosen: list[Floats] = []
    cost, odds = np.full(len(weight), np.inf), weight
    while len(chosen) < k:
        drawn = _draw(rows_at, odds, random.random(2 + int(math.log(k)) if chosen else 1), team)
        if drawn is None:
            break
        costs = np.minimum(cost[:, None], costs_to(drawn))
        best = int(team.sum(weight @ costs).argmin())
        chosen.append(drawn[best])
        cost = costs[:, best]
        odds = weight * cost
    return np.array(chosen)


def _draw(rows_at: Callable[[Ints], Floats], odds: Floats, lots: Floats, team: Team) -> Floats | None:
    running = np.cumsum(odds)
    ends = np.cumsum([0.0, *team.gather(float(running[-1]) if len(running) else 0.0)])
    if ends[-1] <= 0:
        return None
    marks = np.sort(lots) * ends[-1]
    own = marks[(ends[team.rank] <= marks) & (marks < ends[team.rank + 1])] - ends[team.rank]
    rows = np.minimum(np.searchsorted(running, own, side="right"), len(odds) - 1)
    return np.concatenate(team.gather(rows_at(rows)))
