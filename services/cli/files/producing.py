"""`d3cas produce`: send a file's rows, oldest first and at a steady rate."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from shlex import quote

from d3cas.errors import InputError

from ...common.tables import PointReader
from ...common.tables.features import likely_time
from .destinations import ApiDestination, KafkaDestination
from .messages import MessageMaker, Messages, oldest_first
from .passes import with_progress
from .reading import open_points, open_texts
from .report import Faults, counted, say
from .settings import ProduceSettings

_SHORTEST_PAUSE = 0.02


def produce_file(path: Path, settings: ProduceSettings) -> None:
    rejected = Faults()
    with _open(path, settings) as reader:
        batches = with_progress(reader, "Reading", reader.table.expected_rows)
        messages = MessageMaker(reader, settings).messages(batches, rejected)
        if reader.time is not None:
            # In the file's order, a newest-first file would arrive late from its second row on.
            say(f"Sending the rows oldest first, by {reader.table.names[reader.time]}.")
            messages = oldest_first(messages)
        elif name := likely_time(reader.table):
            say(f"Sending the rows in the file's order. To send them oldest first, add --time {quote(name)}.")
        destination = (ApiDestination if settings.api else KafkaDestination)(settings, rejected)
        try:
            with closing(destination):
                for batch in paced(messages, settings.rate) if settings.rate else messages:
                    destination.send(batch)
        finally:  # after a failure or Ctrl-C too, the user needs to know how far it got
            rejected.report("rejected", reader.table)
            accepted = counted(destination.accepted, "row")
            say(f"{accepted} accepted by {destination}, {rejected.count:,} rejected.")
    if not destination.accepted:
        raise InputError("no row was accepted")


@contextmanager
def _open(path: Path, settings: ProduceSettings) -> Iterator[PointReader]:
    if settings.text:
        with open_texts(path, settings, settings.carried) as texts:
            yield texts.reader
    else:
        needs_features = settings.dimensions is not None
        with open_points(path, settings, needs_features=needs_features, carried=settings.carried) as reader:
            yield reader


def paced(batches: Iterable[Messages], rate: float) -> Iterator[Messages]:
    """Cut the batches so that the nth row leaves n / rate seconds after the first."""
    sent, start = 0, 0.0
    for batch in batches:
        start = start or time.monotonic()
        while len(batch):
            due = min(int((time.monotonic() - start) * rate) + 1 - sent, len(batch))
            if due > 0:
                yield batch[:due]
                batch, sent = batch[due:], sent + due
            if len(batch):
                time.sleep(_SHORTEST_PAUSE)
