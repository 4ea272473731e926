"""The `bursts` command."""

from .files.settings import GROUPING, BurstsSettings, FileArgument
from .loading import loading
from .options import with_settings


@with_settings(BurstsSettings, hide={"dimensions", "lat", "lon", "metric", "text", "weight", *GROUPING})
def bursts(settings: BurstsSettings, file: FileArgument) -> None:
    """Print a row of CSV for each burst in a series of counts, or in a log of events."""
    with loading():
        from .files.counts.finding import find_bursts

    find_bursts(file, settings)
