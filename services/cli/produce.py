"""The `produce` command."""

from .files.settings import FileArgument, ProduceSettings
from .loading import loading
from .options import OTHER_TOPICS, with_settings


@with_settings(ProduceSettings, hide={*OTHER_TOPICS, "max_groups"})
def produce(settings: ProduceSettings, file: FileArgument) -> None:
    """Send a file's rows to Kafka or to an API.

    \b
    Example:
      d3cas produce points.csv --api http://localhost:8000 --rate 200
      d3cas produce points.csv --kafka localhost:9092
    """
    with loading():
        from .files.producing import produce_file

    produce_file(file, settings)
