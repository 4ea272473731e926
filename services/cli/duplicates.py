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
    """Find the near copies among texts or mails.

    It prints them as CSV, or writes them to --output, with `campaign` added: a number that copies share,
    or -1 for a text with no copy.

    \b
    Example:
      d3cas duplicates inbox.mbox > copies.csv
      d3cas duplicates tickets.csv --text body
    """
    with loading():
        from .files.copies import label_copies

    label_copies(path, settings)
