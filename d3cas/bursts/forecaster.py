"""AR(6) pooled over keys, learnt online by least squares that slowly forgets.

It works on each key's deviations from its own mean, weighted by that key's variance, so a busy key teaches
no more than a quiet one. Keys share a model with those whose surprises last about as long, or that are in
the same phase of a burst: a single model would chase the noise of steady keys and lag behind bursts.
"""

from math import isnan

import numpy as np

from ..arrays import Floats
from ..compiled import hot_kernel, step
from .baseline import flushed
from .keys import ORDER, Key, Keys

MEAN_MEMORY = 2_000  # buckets
VARIANCE_MEMORY = 2_000
FORGETTING = 1 - 1 / 20_000  # for each bucket
TEMPER = 30.0  # the most examples that one can be worth
BANDS = 4  # of the correlation of one count with the next
HIGH = 5.0  # times the mean
FALL = 0.8  # of the count before
JUMPED, HOLDING, FALLING = range(BANDS, BANDS + 3)  # the pools of high counts follow those of the bands

# Before any data a pool is AR(1), with its band's correlation or, for high counts, a slow decay. That is
# worth many examples for high counts, where a handful of bursts would otherwise decide the model.
PRIORS = np.r_[(np.arange(BANDS) + 0.5) / BANDS, [0.8] * 3][:, None] * np.eye(ORDER)[0]
PRIOR_WEIGHTS = np.array([20.0] * BANDS + [2_000.0] * 3)[:, None]
MOMENTS = (len(PRIORS), ORDER, ORDER + 1)  # each pool's normal equations, with the targets last


@step
def _pool(key: Key) -> int:
    last, before, high = key.recent[0], key.recent[1], HIGH * (key.mean + 1.0)
    if last <= high:
        return int(min(max(BANDS * key.covariance / (key.variance + 1e-6), 0.0), BANDS - 1.0))
    if before <= high:
        return JUMPED
    return HOLDING if last >= FALL * before else FALLING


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


def coefficients(moments: Floats) -> Floats:
    """A row for each pool, newest lag first. Damped if need be, so that no forecast grows without end."""
    products = moments[..., :ORDER] + PRIOR_WEIGHTS[..., None] * np.eye(ORDER)
    targets = moments[..., ORDER] + PRIOR_WEIGHTS * PRIORS
    models = np.linalg.solve(products, targets[..., None])[..., 0].astype(np.float64)
    for model in models:
        if np.abs(model).sum() > 1:
            model /= max(1.0, np.abs(np.roots([1, *-model])).max()) ** np.arange(1, ORDER + 1)
    return models


def forecast(moments: Floats, keys: Keys, steps: int) -> Floats:
    """The next counts, of shape (keys, steps). Each step is fed the ones before it."""
    counts: Floats = np.empty((len(keys), steps))
    _apply(keys, coefficients(moments), np.empty(ORDER), counts)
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
