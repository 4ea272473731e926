"""The `bursts` command."""

from .files.settings import GROUPING, BurstsSettings, FileArgument
from .loading import loading
from .options import with_settings


@with_settings(BurstsSettings, hide={"dimensions", "lat", "lon", "metric", "text", "weight", *GROUPING})
def bursts(settings: BurstsSettings, file: FileArgument) -> None:
    """Find the bursts in a series of counts, or in a log of events.

    It prints a row of CSV for each.

    \b
    Example:
      d3cas bursts counts.csv --plot bursts.png
      d3cas bursts log.csv --count-by url --bucket 5m
    """
    with loading():
        from .files.counts.finding import find_bursts

    find_bursts(file, settings)
