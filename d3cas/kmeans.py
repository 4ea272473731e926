"""Weighted k-means, seeded as in Arthur and Vassilvitskii, "k-means++: The Advantages of Careful Seeding"."""

import math

import numpy as np
from scipy.sparse import csr_array

from .arrays import Floats, Ints

_MAX_STEPS = 100
_MAX_STARTS = 8
_WORK = 20_000_000  # rows * width * k, summed over the starts: a large job gets fewer of them


def kmeans(points: Floats, weight: Floats, k: int) -> Ints:
    """Labels from 0 without gaps, the same on every call. Too few distinct points give fewer than k."""
    random = np.random.default_rng(0)
    starts = min(_MAX_STARTS, 1 + _WORK // (points.size * k))
    runs = (_settle(points, weight, points[seeds(points, weight, k, random)]) for _ in range(starts))
    return min(runs, key=lambda run: run[1])[0]


def seeds(points: Floats, weight: Floats, k: int, random: np.random.Generator) -> Ints:
    """Up to k rows that lie far apart. Each is the best of a few draws."""
    chosen = [int(random.choice(len(points), p=weight / weight.sum()))]
    squared = _squared_to(points, chosen[0])
    while len(chosen) < k and (cost := weight * squared).any():
        drawn = random.choice(len(points), 2 + int(math.log(k)), p=cost / cost.sum())
        costs = weight @ np.minimum(squared[:, None], _squared_between(points, points[drawn]))
        chosen.append(int(drawn[costs.argmin()]))
        squared = np.minimum(squared, _squared_to(points, chosen[-1]))
    return np.array(chosen)


def means(points: Floats, weight: Floats, labels: Ints) -> Floats:
    """The weighted mean of each label, from 0 without gaps."""
    shares = weight / np.bincount(labels, weight)[labels]
    return np.asarray(csr_array((shares, (labels, np.arange(len(labels))))) @ points)


def nearest(points: Floats, centres: Floats) -> Ints:
    """Each point's nearest centre, numbered among the centres that got a point."""
    return np.unique(_squared_between(points, centres).argmin(axis=1), return_inverse=True)[1]


def _settle(points: Floats, weight: Floats, centres: Floats) -> tuple[Ints, float]:
    """Lloyd's steps until no label changes: the labels, and their cost."""
    labels = nearest(points, centres)
    for _ in range(_MAX_STEPS):
        before, labels = labels, nearest(points, means(points, weight, labels))
        if np.array_equal(before, labels):
            break
    return labels, float(weight @ _squared_norms(points - means(points, weight, labels)[labels]))


def _squared_between(points: Floats, others: Floats) -> Floats:
    return np.asarray(_squared_norms(points)[:, None] - 2 * (points @ others.T) + _squared_norms(others))


def _squared_to(points: Floats, row: int) -> Floats:
    """Exact, so that a copy of a seed is never drawn."""
    return _squared_norms(points - points[row])


def _squared_norms(vectors: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))
