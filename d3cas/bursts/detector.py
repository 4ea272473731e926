"""Bursts and forecasts of one series of counts."""

from numpy.typing import ArrayLike

from ..arrays import Floats
from .watch import Span, Watch


class BurstDetector:
    """Finds the bursts in evenly spaced counts, with nothing to tune. NaN marks a gap."""

    def detect(self, counts: ArrayLike, bucket: float | None = None) -> list[Span]:
        """The bursts, in order, each start decided from the past alone.

        `bucket` is the seconds between counts. Without it, daily habits are looked for at every round size.
        """
        return _watch_one(bucket).replay(counts)

    def forecast(self, counts: ArrayLike, steps: int = 1) -> Floats:
        """The `steps` counts that are expected to follow."""
        watch = _watch_one(None)
        watch.replay(counts)
        return watch.forecast(steps).ravel()


def _watch_one(bucket: float | None) -> Watch:
    watch = Watch(bucket)
    watch.add(1)
    return watch
