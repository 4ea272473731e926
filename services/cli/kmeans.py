"""The `kmeans` command."""

from pathlib import Path
from typing import Annotated

import typer

from .files.settings import GROUPING, KMeansSettings
from .loading import loading
from .options import with_settings

_UNUSED = {"lat", "lon", "metric", "time", "time_unit", "date_order", *GROUPING}
_FILE = typer.Argument(metavar="FILE", help="A UCI bag-of-words file, texts, or a table or array of numbers.")


@with_settings(KMeansSettings, hide=_UNUSED)
def kmeans(settings: KMeansSettings, file: Annotated[Path, _FILE]) -> None:
    """Share documents among k clusters by the cosine.

    It prints them as CSV, or writes them to --output, with `cluster` and `score` added.

    \b
    Example:
      d3cas kmeans news.csv -k 20 > labelled.csv
      mpirun -n 4 d3cas kmeans docword.kos.txt.gz -k 25
    """
    with loading():
        from .files.k_clusters import cluster_into_k

    cluster_into_k(file, settings)
