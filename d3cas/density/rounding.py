"""Rounded columns, such as ages or ratings. The gaps between their values are not gaps in the data."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints
from ..micro_clusters import MicroClusters

LEAST_VALUES = 4  # fewer, as in a flag, name categories
LEAST_REPEATS = 8  # weight for each value; with less, the rounding is too fine to matter
PIECES = 2_000


def unrounded(rows: MicroClusters) -> tuple[MicroClusters, Ints]:
    """Spread rounded values over the intervals that they stand for, cutting heavy rows into pieces.

    Returns the pieces, in the order of their rows, and how many each row became.
    """
    steps = _steps(rows)
    if not steps.any():
        return rows, np.ones(len(rows), np.int64)
    counts = np.ceil(rows.weight / max(1.0, float(rows.weight.sum()) / PIECES)).astype(np.int64)
    source = np.repeat(np.arange(len(rows)), counts)
    pieces = rows[source].faded(1 / counts[source])
    offsets = np.random.default_rng(0).uniform(-0.5, 0.5, pieces.mean.shape) * steps
    own_spread = pieces.weight[:, None] * steps**2 / 12 / counts[source, None] ** 2 / 16
    return replace(pieces, mean=pieces.mean + offsets, scatter=pieces.scatter + own_spread), counts


def _steps(rows: MicroClusters) -> Floats:
    """For each column, the step that it was rounded to, or 0."""
    steps, total = np.zeros(rows.width), float(rows.weight.sum())
    sample = np.sort(rows.sample(128).mean, axis=0)
    for column in np.flatnonzero((np.diff(sample, axis=0) == 0).mean(axis=0) > 0.1):
        is_exact = rows.scatter[:, column] == 0
        values = np.unique(rows.mean[is_exact, column])
        if LEAST_VALUES <= len(values) <= total / LEAST_REPEATS and rows.weight[is_exact].sum() > total / 2:
            gaps = np.diff(values)
            is_even = np.isclose(gaps, gaps.min(), rtol=1e-3)
            if is_even.sum() >= max(LEAST_VALUES - 1, len(gaps) / 2):
                steps[column] = gaps.min()
    return steps
