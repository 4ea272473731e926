"""When a key's burst starts and ends."""

from math import isnan

from ..arrays import Floats
from ..compiled import step
from .baseline import (
    LONG,
    MIN_EXCESS,
    MIN_RATIO,
    MIN_SWELL,
    QUICK,
    SLOW,
    SMOOTHING,
    flushed,
    learn,
    lift,
    settle,
    swell_threshold,
    threshold,
)
from .habits import habitual_peak, remember
from .keys import BURST, CALM, HABIT, Key

STARTED, ENDED = 1, 2
WARM_UP = 8  # buckets learnt before a key may alarm
SWELL_WARM_UP, SWELL_GROWN = 30, 500
YOUNG_RATIO = 4.0  # between those, a slow rise may be the key's first morning, so it must go further
AFTERMATH = 24  # buckets after a rise in which only a jump starts another
QUIET = 6  # buckets that end a rise
LONGEST = 120  # a rise that lasts longer is the new level
SUSTAINED = 0.75  # two buckets in a row need only get this far towards the threshold
LASTING = 0.4  # and a rise lasts while they get this far
HABIT_ROOM = 2.0  # times its usual peak that a habit may reach
BUSY = 3.0  # from this level on, silence is an outage
LONGEST_DIP = 60  # buckets at under a tenth of the level, after which that is the level


@step
def advance(key: Key, count: float, days: Floats) -> int:
    """Take the key's next count, NaN if unknown. Returns STARTED, ENDED or 0."""
    key.age += 1
    if key.state != CALM:
        return _follow(key, count)
    if _is_gap(key, count):
        key.gap += 1
        key.previous = 0.0
        return 0
    if key.gap and _resume(key, count):
        return 0
    key.smooth = flushed(key.smooth + SMOOTHING * (count - key.smooth))
    if not (_jumps(key, count) or _swells(key, count)):
        learn(key, count)
        return 0
    key.ceiling = HABIT_ROOM * habitual_peak(key, days)
    _begin(key, count)
    return STARTED if key.state == BURST else 0


@step
def _jumps(key: Key, count: float) -> bool:
    """Whether the count, alone or with the one before it, starts a rise. If so, sets what that expects."""
    limit = threshold(key)
    expected = min(key.level[SLOW], limit / MIN_RATIO)
    share, previous = (count - expected) / (limit - expected), key.previous
    key.previous = share
    if key.learnt < WARM_UP or (share < 1 and min(share, previous) < SUSTAINED):
        return False
    key.expected, key.floor = expected, expected + LASTING * (limit - expected)
    return True


@step
def _swells(key: Key, count: float) -> bool:
    """The same for the smoothed count."""
    if key.learnt < SWELL_WARM_UP or key.age - key.end < AFTERMATH or key.smooth < MIN_SWELL:
        return False
    limit = swell_threshold(key)
    if key.learnt < SWELL_GROWN:
        limit = YOUNG_RATIO * key.level[LONG] + MIN_EXCESS
    if min(key.smooth, count) < limit:
        return False
    key.expected, key.floor = key.level[LONG], limit
    return True


@step
def _is_gap(key: Key, count: float) -> bool:
    level = key.level[SLOW]
    if isnan(count) or (count == 0 and max(level, key.level[LONG]) >= BUSY):
        return True
    return bool(count < 0.1 * min(level, key.level[QUICK]) - 1 and key.gap < LONGEST_DIP)


@step
def _resume(key: Key, count: float) -> bool:
    """Whether to pass over the first count after a gap, which may hold what was held back."""
    gap, key.gap = key.gap, 0
    if gap >= LONGEST_DIP and count < 0.1 * key.level[QUICK]:
        settle(key, count)
    elif gap >= QUIET:
        lift(key, min(count, 2 * key.top))  # the time of day has moved on
    return bool(key.learnt and gap * key.level[SLOW] >= 4 * BUSY)


@step
def _begin(key: Key, count: float) -> None:
    key.state = BURST if count > key.ceiling else HABIT
    key.start = key.peak = key.end = key.age
    key.size, key.peak_count = count - key.expected, count


@step
def _follow(key: Key, count: float) -> int:
    if key.state == HABIT and count > key.ceiling:
        remember(key)
        _begin(key, count)
        return STARTED
    if count > key.floor:
        key.end = key.age
        key.size += count - key.expected
        if count > key.peak_count:
            key.peak, key.peak_count = key.age, count
    key.gap = key.gap + 1 if _is_gap(key, count) else 0
    if key.end - key.start >= LONGEST:
        lift(key, max(key.mean, count))
    elif key.age - key.end < QUIET:
        return 0
    was, key.state = key.state, CALM
    key.smooth, key.previous = key.level[SLOW], 0.0
    remember(key)
    return ENDED if was == BURST else 0
