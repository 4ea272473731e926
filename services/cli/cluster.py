"""The `cluster` command."""

from .files.settings import ClusterSettings, FileArgument
from .loading import loading
from .options import with_settings


@with_settings(ClusterSettings, hide={"dimensions"})
def cluster(settings: ClusterSettings, file: FileArgument) -> None:
    """Print a file's rows as CSV, or write them to --output, with the cluster and the score of each."""
    with loading():
        if settings.text:
            from .files.topics import cluster_texts as cluster_file
        else:
            from .files.clustering import cluster_file

    cluster_file(file, settings)
