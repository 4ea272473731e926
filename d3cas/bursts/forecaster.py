"""One AR(6) model for all keys, learnt online by least squares that slowly forgets.

It works on each key's deviations from its own mean, weighted by that key's variance, so a busy key teaches
no more than a quiet one.
"""

from math import isnan

import numpy as np

from ..arrays import Floats
from ..compiled import hot_kernel, step
from .baseline import flushed
from .keys import ORDER, Key, Keys

MEAN_MEMORY = 50  # buckets
VARIANCE_MEMORY = 2_000
FORGETTING = 1 - 1 / 20_000  # for each bucket
PRIOR = np.array([0.5, 0.15, 0.1, 0.05, 0.0, 0.0])  # the coefficients before any data
PRIOR_WEIGHT = 20.0  # in examples


@step
def teach(moments: Floats, key: Key, count: float) -> None:
    """Add an example to the normal equations, of shape (ORDER, ORDER + 1), with the targets last."""
    if isnan(count) or key.seen < ORDER:
        return
    target = count - key.mean
    energy = target * target
    for lag in range(ORDER):
        energy += (key.recent[lag] - key.mean) ** 2
    weight = 1.0 / (1.0 + key.variance + energy / 200)  # one wild count must not decide the model
    for lag in range(ORDER):
        weighted = weight * (key.recent[lag] - key.mean)
        moments[lag, ORDER] += weighted * target
        for other in range(ORDER):
            moments[lag, other] += weighted * (key.recent[other] - key.mean)


@step
def observe(key: Key, count: float) -> None:
    """Move the key's window on. The mean stands in for an unknown count."""
    if isnan(count):
        count = key.mean
    elif key.seen == 0:
        key.seen, key.mean = 1, count
        for lag in range(ORDER):
            key.recent[lag] = count
    else:
        key.seen = min(key.seen + 1, VARIANCE_MEMORY)
        deviation = count - key.mean
        key.mean = flushed(key.mean + deviation / min(key.seen, MEAN_MEMORY))
        key.variance = flushed(key.variance + (deviation * deviation - key.variance) / key.seen)
    for lag in range(ORDER - 1, 0, -1):
        key.recent[lag] = key.recent[lag - 1]
    key.recent[0] = count


def coefficients(moments: Floats) -> Floats:
    """Newest lag first. They are damped if need be, so that no forecast grows without end."""
    ridge = PRIOR_WEIGHT * np.eye(ORDER)
    solved = np.linalg.solve(moments[:, :ORDER] + ridge, moments[:, ORDER] + PRIOR_WEIGHT * PRIOR)
    if np.abs(solved).sum() > 1:
        solved /= max(1.0, np.abs(np.roots([1, *-solved])).max()) ** np.arange(1, ORDER + 1)
    return np.asarray(solved, dtype=np.float64)


def forecast(moments: Floats, keys: Keys, steps: int) -> Floats:
    """The next counts, of shape (keys, steps). Each step is fed the ones before it."""
    model, window = coefficients(moments), np.eye(ORDER)
    weights = np.empty((ORDER, steps))
    for ahead in range(steps):
        weights[:, ahead] = model @ window
        window = np.vstack([weights[:, ahead], window[:-1]])
    counts: Floats = np.empty((len(keys), steps))
    _apply(keys, weights, counts)
    return counts


@hot_kernel
def _apply(keys: Keys, weights: Floats, counts: Floats) -> None:
    for row in range(len(keys)):
        key: Key = keys[row]
        for ahead in range(weights.shape[1]):
            count = float(key.mean)
            for lag in range(ORDER):
                count += weights[lag, ahead] * (key.recent[lag] - key.mean)
            counts[row, ahead] = max(count, 0.0)
