"""Weighted k-means over a bag."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from .arrays import Floats, Ints
from .seeding import seeds
from .team import Team

_MAX_STEPS = 100
_MAX_STARTS = 8
_WORK = 20_000_000  # rows * width * k, summed over the starts: a large job gets fewer of them


def kmeans(points: Floats, weight: Floats, k: int) -> Ints:
    """Labels from 0 without gaps, the same on every call. Too few distinct points give fewer than k."""
    random = np.random.default_rng(0)
    starts = min(_MAX_STARTS, 1 + _WORK // (points.size * k))
    firsts = (
        seeds(points.__getitem__, partial(_apart, points), weight, k, random, Team()) for _ in range(starts)
    )
    runs = (_settle(points, weight, centres) for centres in firsts)
    return min(runs, key=lambda run: run[1])[0]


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


def _apart(points: Floats, others: Floats) -> Floats:
    """Squared distances, with rounding taken for zero, so that a copy of a seed is never drawn."""
    squared = _squared_between(points, others)
    return np.where(squared > 1e-13 * _squared_norms(others), squared, 0)


def _squared_norms(vectors: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", vectors, vectors))
