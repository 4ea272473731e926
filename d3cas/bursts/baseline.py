"""A key's usual count, and how far above it a count must be to start a burst.

There are three baselines, and each learns how wild the key's surprises are. The quick one follows a daily
rhythm, so a burst at night stands out. The slow one is steadier. The long one is compared with smoothed
counts: it finds a burst that builds up gradually, or that only its length tells from the key's usual spikes.
"""

from math import sqrt

from ..compiled import step
from .keys import Key

QUICK, SLOW, LONG = range(3)
RATES = (0.25, 0.02, 0.001)
SMOOTHING = 0.15
MEMORY = 2_000  # buckets over which the spread is learnt
MARGIN = 4.0  # the threshold, in spreads
CLIP = 2.5  # one surprise teaches no more than this many spreads
MIN_SPREAD = 1.3  # that of Poisson counts
MIN_EXCESS = 12.0
MIN_RATIO = 2.0
SWELL_MARGIN = 2.5  # the same three for smoothed counts
SWELL_CLIP = 2.0
MIN_SWELL = 4.0
SETTLING = 4  # the first buckets may be part-filled, so only their highest count is learnt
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
    if which == LONG:
        poisson *= sqrt(SMOOTHING / (2.0 - SMOOTHING))
    untried = 1.5 * level / _unit(level) / sqrt(key.learnt + 1.0)  # a young key may yet prove wild
    # With no floor, the first surprise after a flat past would be the whole spread.
    return max(poisson, untried, sqrt(key.fourth[which] / max(key.square[which], 0.1 * poisson * poisson)))


@step
def _threshold(key: Key, which: int, margin: float, least: float) -> float:
    level: float = key.level[which]
    excess = margin * (1.0 + DOUBT / max(key.learnt, 1)) * _spread(key, which) * _unit(level)
    return max(level + max(excess, least), MIN_RATIO * level)


@step
def threshold(key: Key) -> float:
    """What one count must reach."""
    return min(_threshold(key, QUICK, MARGIN, MIN_EXCESS), _threshold(key, SLOW, MARGIN, MIN_EXCESS))


@step
def swell_threshold(key: Key) -> float:
    """What the smoothed count must reach."""
    return _threshold(key, LONG, SWELL_MARGIN, MIN_SWELL)


@step
def learn(key: Key, count: float) -> None:
    key.learnt = min(key.learnt + 1, MEMORY)
    weight = 1.0 / key.learnt
    if key.learnt <= SETTLING:
        settle(key, max(count, key.level[SLOW]))
        return
    for which in range(3):
        level, value = key.level[which], key.smooth if which == LONG else count
        unit, clip = _unit(level), SWELL_CLIP if which == LONG else CLIP
        surprise = min((value - level) / unit, clip * (1.0 + DOUBT * weight) * _spread(key, which))
        if count > 0 or level > 0.1:  # silence says nothing about the spread
            square = max(surprise, 0.0) ** 2
            key.square[which] += weight * (square - key.square[which])
            key.fourth[which] += weight * (square * square - key.fourth[which])
        key.level[which] = flushed(level + max(RATES[which], weight) * surprise * unit)
    key.top = flushed(max(key.top * (1.0 - 0.2 / MEMORY), key.level[QUICK]))


@step
def lift(key: Key, level: float) -> None:
    """Take `level` as usual, unless more already is."""
    for which in range(3):
        key.level[which] = max(key.level[which], level)


@step
def settle(key: Key, level: float) -> None:
    key.smooth = key.level[QUICK] = key.level[SLOW] = key.level[LONG] = level


@step
def flushed(value: float) -> float:
    """Zero for what has all but faded, as arithmetic on subnormal numbers is slow."""
    return value if value > 1e-9 else 0.0
