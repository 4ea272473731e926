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
    days = DAY / (ROUND_BUCKETS if bucket is None else np.array([bucket]))
    return days[days >= 4]


@step
def remember(key: Key) -> None:
    """Keep the rise that has just ended, in place of the oldest."""
    for slot in range(REMEMBERED - 1, 0, -1):
        key.rise_times[slot], key.rise_peaks[slot] = key.rise_times[slot - 1], key.rise_peaks[slot - 1]
    key.rise_times[0], key.rise_peaks[0] = key.start, key.peak_count


@step
def habitual_peak(key: Key, days: Floats) -> float:
    """How high the key went at this time on two days of the past week, or on its only day. Else zero."""
    for day in days:
        slack = max(SLACK * day, 1.0 if day >= 24 else 0.5)
        matches, highest, second = 0, 0.0, 0.0
        for slot in range(REMEMBERED):
            ago, peak = key.age - key.rise_times[slot], key.rise_peaks[slot]
            whole = np.rint(ago / day)
            if peak > 0 and 1 <= whole <= 7 and abs(ago - whole * day) <= slack:
                matches += 1
                highest, second = max(highest, peak), max(second, min(highest, peak))
        if matches >= 2:
            return second
        if matches and key.age <= 2 * day + 8:
            return highest
    return 0.0
