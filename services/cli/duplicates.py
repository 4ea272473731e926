"""The `duplicates` command."""

from pathlib import Path
from typing import Annotated

import typer

from .files.settings import GROUPING, DuplicatesSettings
from .loading import loading
from .options import with_settings

_FOR_POINTS = {"fields", "dimensions", "lat", "lon", "metric", "weight", "time"}
_PATH = typer.Argument(
    metavar="PATH", help="A table, a file of lines, a folder, an mbox, or a tar or zip; - for standard input."
)


@with_settings(DuplicatesSettings, hide=_FOR_POINTS | GROUPING)
def duplicates(settings: DuplicatesSettings, path: Annotated[Path, _PATH]) -> None:
    """Print texts or mails as CSV, or write them to --output, with the group of near copies of each."""
    with loading():
        from .files.copies import group_copies

    group_copies(path, settings)
