"""Bursts and forecasts of one series of counts."""

from datetime import timedelta
from numbers import Real

from numpy.typing import ArrayLike

from ..arrays import Floats
from ..errors import InputError
from ..timestamps import duration_seconds
from .watch import Span, Watch


class BurstDetector:
    """Finds the bursts in evenly spaced counts, with nothing to tune. NaN marks a gap."""

    def detect(self, counts: ArrayLike, bucket: float | timedelta | None = None) -> list[Span]:
        """The bursts, in order, each start decided from the past alone.

        `bucket` is the seconds between counts. Without it, daily habits are looked for at every round size.
        """
        return _watch_one(bucket).replay(counts)

    def forecast(self, counts: ArrayLike, steps: int = 1) -> Floats:
        """The `steps` counts that are expected to follow."""
        watch = _watch_one(None)
        watch.replay(counts)
        return watch.forecast(steps).ravel()


def _watch_one(bucket: float | timedelta | None) -> Watch:
    seconds = duration_seconds(bucket)
    if not isinstance(seconds, Real | None):
        raise InputError(f"bucket must be seconds or a timedelta, not {bucket!r}")
    watch = Watch(None if seconds is None else float(seconds))
    watch.add(1)
    return watch
