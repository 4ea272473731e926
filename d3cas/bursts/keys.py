"""What is kept for each key, as one packed record."""

from typing import Any, TypeAlias

import numpy as np

ORDER = 6  # counts that a forecast is made from
REMEMBERED = 6  # earlier rises, in which a daily habit is looked for
CALM, HABIT, BURST = range(3)  # a key's state; a habit is a rise that comes every day

Key: TypeAlias = Any  # one record, inside a kernel
Keys: TypeAlias = np.ndarray[Any, np.dtype[np.void]]

KEY = np.dtype(
    [
        ("recent", "<f4", ORDER),  # newest first
        ("mean", "<f4"),  # what forecasts return to
        ("variance", "<f4"),
        ("covariance", "<f4"),  # of one count with the next
        ("seen", "<i4"),
        ("level", "<f4", 3),  # the quick, the slow and the long baseline
        ("square", "<f4", 3),  # mean second and fourth powers of the surprises above each
        ("fourth", "<f4", 3),
        ("smooth", "<f4"),  # the count, smoothed over a few buckets
        ("top", "<f4"),  # the highest recent baseline
        ("learnt", "<i4"),  # buckets that the baselines have learnt from
        ("age", "<i4"),  # the key's own clock, in buckets; the times below are on it
        ("gap", "<i4"),  # buckets since the key was last heard properly
        ("state", "<i4"),
        ("previous", "<f4"),  # the last count, as a share of the way to the threshold
        ("start", "<i4"),
        ("peak", "<i4"),
        ("end", "<i4"),
        ("size", "<f4"),
        ("peak_count", "<f4"),
        ("expected", "<f4"),
        ("floor", "<f4"),  # a rise lasts while counts pass this
        ("ceiling", "<f4"),  # a habit that passes this is a burst after all
        ("rise_times", "<i4", REMEMBERED),
        ("rise_peaks", "<f4", REMEMBERED),
    ]
)
