"""Rounded columns, such as ages or ratings. The gaps between their values are not gaps in the data."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats, Ints, Mask
from ..metrics import METRICS
from ..micro_clusters import MicroClusters
from ..order import distinct, even_steps

LEAST_VALUES = 4  # fewer, as in a flag, name categories
LEAST_REPEATS = 8  # weight for each value; with less, the rounding is too fine to matter
PIECES = 2_000


def unrounded(rows: MicroClusters) -> tuple[MicroClusters, Ints] | None:
    """Spread rounded values over the intervals that they stand for, cutting heavy rows into pieces.

    Returns the pieces, in the order of their rows, and how many each row became; None if nothing is rounded.
    """
    if rows.metric == "cosine" or (total := float(rows.weight.sum())) < LEAST_VALUES * LEAST_REPEATS:
        return None
    values, is_exact = rows.mean, rows.scatter == 0
    if (rows.weight @ is_exact).max() <= total / 2:
        return None
    if rows.metric == "geo":  # the rounding is in degrees, which come back with an error in the last digits
        values, is_exact = rows.center.round(9), is_exact.all(axis=1, keepdims=True).repeat(2, axis=1)
    steps = _steps(values, is_exact, rows.weight)
    if not steps.any():
        return None
    counts = np.ceil(rows.weight / max(1.0, total / PIECES)).astype(np.int64)
    source = np.repeat(np.arange(len(rows)), counts)
    offsets = np.random.default_rng(0).uniform(-0.5, 0.5, (len(source), len(steps))) * steps
    positions = METRICS[rows.metric].positions(values[source] + offsets)
    return replace(rows[source].faded(1 / counts[source]), mean=positions), counts


def _steps(values: Floats, is_exact: Mask, weight: Floats) -> Floats:
    """For each column, the step that it was rounded to, or 0."""
    steps, total = np.zeros(values.shape[1]), float(weight.sum())
    sample = np.sort(values[even_steps(weight, 128)], axis=0)
    for column in ((sample[1:] == sample[:-1]).sum(axis=0) > 0.1 * (len(sample) - 1)).nonzero()[0]:
        exact = is_exact[:, column]
        seen = distinct(values[exact, column])
        if LEAST_VALUES <= len(seen) <= total / LEAST_REPEATS and weight[exact].sum() > total / 2:
            gaps = np.diff(seen)
            is_even = np.isclose(gaps, gaps.min(), rtol=1e-3, atol=0)
            # A count that is nearly always zero would be all spread, and drown the other columns.
            varies = np.cov(values[:, column], aweights=weight, ddof=0) > gaps.min() ** 2 / 6
            if varies and is_even.sum() >= max(LEAST_VALUES - 1, len(gaps) / 2):
                steps[column] = gaps.min()
    return steps
