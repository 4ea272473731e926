"""AR(6) pooled over keys, learnt online by least squares that slowly forgets.

It works on each key's deviations from its own mean, weighted by that key's variance, so a busy key teaches
no more than a quiet one. Keys share a model with those whose surprises last about as long: one model for all
would chase the noise of steady keys and lag behind the others' bursts.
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
TEMPER = 200.0  # the most examples that one can be worth
POOLS = 4
MOMENTS = (POOLS, ORDER, ORDER + 1)  # each pool's normal equations, with the targets last
PRIOR_WEIGHT = 20.0  # in examples


@step
def _pool(key: Key) -> int:
    """Chosen by the correlation of one count with the next."""
    return int(min(max(POOLS * key.covariance / (key.variance + 1e-6), 0.0), POOLS - 1.0))


@step
def forget(moments: Floats) -> None:
    for index in range(moments.size):
        moments.flat[index] *= FORGETTING


@step
def teach(moments: Floats, key: Key, count: float) -> None:
    """Add an example to the normal equations of the key's pool."""
    if isnan(count) or key.seen < ORDER:
        return
    pool, target = _pool(key), count - key.mean
    energy = target * target
    for lag in range(ORDER):
        energy += (key.recent[lag] - key.mean) ** 2
    weight = 1.0 / (1.0 + key.variance + energy / TEMPER)  # one wild count must not decide the model
    for lag in range(ORDER):
        weighted = weight * (key.recent[lag] - key.mean)
        moments[pool, lag, ORDER] += weighted * target
        for other in range(ORDER):
            moments[pool, lag, other] += weighted * (key.recent[other] - key.mean)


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
        product = deviation * (key.recent[0] - key.mean)
        key.covariance = flushed(key.covariance + (product - key.covariance) / key.seen)
        key.mean = flushed(key.mean + deviation / min(key.seen, MEAN_MEMORY))
        key.variance = flushed(key.variance + (deviation * deviation - key.variance) / key.seen)
    for lag in range(ORDER - 1, 0, -1):
        key.recent[lag] = key.recent[lag - 1]
    key.recent[0] = count


def coefficients(moments: Floats, pool: int) -> Floats:
    """Newest lag first. They are damped if need be, so that no forecast grows without end."""
    ridge = PRIOR_WEIGHT * np.eye(ORDER)
    prior = ridge[0] * (pool + 0.5) / POOLS  # before any data: AR(1) with the pool's correlation
    solved = np.linalg.solve(moments[pool, :, :ORDER] + ridge, moments[pool, :, ORDER] + prior)
    if np.abs(solved).sum() > 1:
        solved /= max(1.0, np.abs(np.roots([1, *-solved])).max()) ** np.arange(1, ORDER + 1)
    return np.asarray(solved, dtype=np.float64)


def forecast(moments: Floats, keys: Keys, steps: int) -> Floats:
    """The next counts, of shape (keys, steps). Each step is fed the ones before it."""
    models = np.array([coefficients(moments, pool) for pool in range(POOLS)])
    counts: Floats = np.empty((len(keys), steps))
    _apply(keys, models, np.empty(ORDER), counts)
    return counts


@hot_kernel
def _apply(keys: Keys, models: Floats, window: Floats, counts: Floats) -> None:
    for row in range(len(keys)):
        key: Key = keys[row]
        pool = _pool(key)
        for lag in range(ORDER):
            window[lag] = key.recent[lag] - key.mean
        for ahead in range(counts.shape[1]):
            deviation = 0.0
            for lag in range(ORDER):
                deviation += models[pool, lag] * window[lag]
            counts[row, ahead] = max(key.mean + deviation, 0.0)
            for lag in range(ORDER - 1, 0, -1):
                window[lag] = window[lag - 1]
            window[0] = deviation
