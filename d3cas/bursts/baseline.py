"""A key's usual count, and how far above it a count must be to start a burst.

There are two baselines. The quick one follows a daily rhythm, so a burst at night stands out; the slow one
does not follow a burst that builds up gradually. Each learns how wild the key's surprises are.
"""

from math import sqrt

from ..compiled import step
from .keys import Key

QUICK, SLOW = 0, 1
RATES = (0.25, 0.02)
MEMORY = 2_000  # buckets over which the spread is learnt
MARGIN = 4.0  # the threshold, in spreads
CLIP = 3.0  # one surprise teaches no more than this many spreads
MIN_SPREAD = 1.3  # that of Poisson counts
MIN_EXCESS = 12.0
MIN_RATIO = 2.0
DOUBT = 8.0  # buckets of history at which the threshold is twice its final height


@step
def _unit(level: float) -> float:
    """Counting noise, and for a busy key some of the noise that grows with the count."""
    return sqrt(1.0 + level + 0.01 * level * level)


@step
def _spread(key: Key, which: int) -> float:
    """The size of the key's larger surprises, in units. The rarer and wilder they are, the larger it is."""
    level = key.level[which]
    poisson = MIN_SPREAD * sqrt(1.0 + level) / _unit(level)
    return max(poisson, sqrt(key.fourth[which] / (key.square[which] + 1e-9)))


@step
def _threshold(key: Key, which: int) -> float:
    level: float = key.level[which]
    margin = MARGIN * (1.0 + DOUBT / max(key.learnt, 1))
    return level + max(margin * _spread(key, which) * _unit(level), MIN_EXCESS, (MIN_RATIO - 1.0) * level)


@step
def threshold(key: Key) -> float:
    return min(_threshold(key, QUICK), _threshold(key, SLOW))


@step
def learn(key: Key, count: float) -> None:
    key.learnt = min(key.learnt + 1, MEMORY)
    weight = 1.0 / key.learnt
    for which in (QUICK, SLOW):
        level = key.level[which]
        if key.learnt == 1:
            key.level[which] = count
            continue
        unit = _unit(level)
        surprise = min((count - level) / unit, CLIP * (1.0 + DOUBT * weight) * _spread(key, which))
        if count > 0 or level > 0.1:  # silence says nothing about the spread
            square = max(surprise, 0.0) ** 2
            key.square[which] += weight * (square - key.square[which])
            key.fourth[which] += weight * (square * square - key.fourth[which])
        key.level[which] = flushed(level + max(RATES[which], weight) * surprise * unit)
    key.top = flushed(max(key.top * (1.0 - 0.2 / MEMORY), key.level[QUICK]))


@step
def lift(key: Key, level: float) -> None:
    """Take `level` as usual, unless more already is."""
    for which in (QUICK, SLOW):
        key.level[which] = max(key.level[which], level)


@step
def flushed(value: float) -> float:
    """Zero for what has all but faded, as arithmetic on subnormal numbers is slow."""
    return value if value > 1e-9 else 0.0
