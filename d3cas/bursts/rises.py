"""When a key's burst starts and ends."""

from math import isnan

from ..arrays import Floats
from ..compiled import step
from .baseline import QUICK, SLOW, learn, lift, threshold
from .habits import habitual_peak, remember
from .keys import BURST, CALM, HABIT, Key

STARTED, ENDED = 1, 2
WARM_UP = 8  # buckets learnt before a key may alarm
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
    expected = min(key.level[QUICK], key.level[SLOW]) if count < key.level[SLOW] else key.level[SLOW]
    limit = threshold(key)
    expected = min(expected, limit / 2)
    share = (count - expected) / (limit - expected)
    rises = key.learnt >= WARM_UP and (share >= 1 or min(share, key.previous) >= SUSTAINED)
    key.previous = 0.0 if rises else share
    if not rises:
        learn(key, count)
        return 0
    key.expected, key.floor = expected, expected + LASTING * (limit - expected)
    key.ceiling = HABIT_ROOM * habitual_peak(key, days)
    _begin(key, count)
    return STARTED if key.state == BURST else 0


@step
def _is_gap(key: Key, count: float) -> bool:
    level = key.level[SLOW]
    if isnan(count) or (count == 0 and level >= BUSY and key.level[QUICK] >= BUSY / 2):
        return True
    return bool(count < 0.1 * min(level, key.level[QUICK]) - 1 and key.gap < LONGEST_DIP)


@step
def _resume(key: Key, count: float) -> bool:
    """Whether to pass over the first count after a gap, which may hold what was held back."""
    gap, key.gap = key.gap, 0
    if gap >= LONGEST_DIP and count < 0.1 * key.level[QUICK]:
        key.level[QUICK] = key.level[SLOW] = count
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
    return close(key)


@step
def close(key: Key) -> int:
    was, key.state = key.state, CALM
    remember(key)
    return ENDED if was == BURST else 0
