"""Sharp rises that come at the same time every day, such as opening time or a nightly job."""

import numpy as np

from ..arrays import Floats
from ..compiled import step
from .keys import REMEMBERED, Key

DAY = 86_400.0
_SECONDS, _MINUTES, _HOURS = (1, 2, 5, 10, 15, 20, 30), (1, 2, 3, 5, 10, 15, 20, 30), (1, 2, 3, 4)
ROUND_BUCKETS = np.concatenate([_SECONDS, np.multiply(_MINUTES, 60), np.multiply(_HOURS, 3_600)])
SLACK = 0.015  # of a day, about twenty minutes


def day_lengths(bucket: float | None) -> Floats:
    """The buckets in a day: without a bucket size, for every round one. Long buckets have no time of day."""
    days: Floats = DAY / (ROUND_BUCKETS if bucket is None else np.array([bucket]))
    return days[days >= 4]


@step
def remember(key: Key) -> None:
    """Keep the rise that has just ended, in place of the oldest."""
    for slot in range(REMEMBERED - 1, 0, -1):
        key.rise_times[slot], key.rise_peaks[slot] = key.rise_times[slot - 1], key.rise_peaks[slot - 1]
    key.rise_times[0], key.rise_peaks[0] = key.start, key.peak_count


@step
def habitual_peak(key: Key, days: Floats) -> float:
    """How high the key usually goes at this time of day, or zero if it has no such habit."""
    known = len(days) == 1
    for day in days:
        peak = _on_two_days(key, day)
        # On the second day one match must do. Among all round sizes, a brief one would too often be chance.
        if peak == 0 and key.age <= 2 * day + 8 and (known or _lasted(key, day)):
            peak = _peak(key, day, 1)
        if peak > 0:
            return peak
    since = float(key.age - key.start)  # an odd bucket size shows in the rises themselves
    return _on_two_days(key, since) if not known and _lasted(key, since) else 0.0


@step
def _on_two_days(key: Key, day: float) -> float:
    """The lower peak of the last two days, which may lie before a weekend."""
    one, two, three, four = _peak(key, day, 1), _peak(key, day, 2), _peak(key, day, 3), _peak(key, day, 4)
    return max(min(one, two), min(one, four), min(three, four))


@step
def _peak(key: Key, day: float, days_ago: int) -> float:
    slack, peak = max(SLACK * day, 1.0 if day >= 24 else 0.5), 0.0
    for slot in range(REMEMBERED):
        if abs(key.age - key.rise_times[slot] - days_ago * day) <= slack:
            peak = max(peak, key.rise_peaks[slot])
    return peak


@step
def _lasted(key: Key, day: float) -> bool:
    """Whether the last rise was more like a working day than a spike."""
    return bool(key.end - key.start >= min(max(day / 6, 3), 100))
