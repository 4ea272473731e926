"""The `cluster` command."""

from .files.settings import ClusterSettings, FileArgument
from .loading import loading
from .options import with_settings


@with_settings(ClusterSettings, hide={"dimensions"})
def cluster(settings: ClusterSettings, file: FileArgument) -> None:
    """Label a file's rows with their clusters.

    It prints them as CSV, or writes them to --output, with `cluster` (-1 is noise) and `score` added.

    \b
    Example:
      d3cas cluster points.csv --fields x,y > labelled.csv
      d3cas cluster news.csv --text title
    """
    with loading():
        if settings.text:
            from .files.topics import cluster_texts as cluster_file
        else:
            from .files.clustering import cluster_file

    cluster_file(file, settings)
