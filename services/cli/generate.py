"""`d3cas generate`: the demo's stream, for a deployment that has no data yet."""

import threading
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from d3cas.errors import D3CASError

from ..common.lifecycle import configure_logging, stop_on_signals
from ..common.settings import KafkaSettings, Settings
from .options import with_settings

if TYPE_CHECKING:
    from d3cas.arrays import Floats

_STEP_SECONDS = 0.1
_DELIVERY_MILLISECONDS = 20_000
_OTHER_TOPICS = {name for name in KafkaSettings.model_fields if "topic" in name} - {"points_topic"}


class StreamSettings(Settings):
    """The generated stream."""

    rate: int = Field(2000, gt=0, le=10_000_000, description="Points a second.")
    seed: int = Field(0, ge=0, description="Which stream to generate.")


class GenerateSettings(KafkaSettings, StreamSettings):
    """`d3cas generate`"""

    to: Literal["stdout", "kafka"] = Field("stdout", description="Where the points go.")
    count: int | None = Field(None, gt=0, description="Stop after this many points. Default: never.")


@with_settings(GenerateSettings, hide=_OTHER_TOPICS)
def generate(settings: GenerateSettings) -> None:
    """Make the demo's drifting stream, as JSON with fields x and y.

    \b
    Example:
      d3cas generate --count 10000 --rate 10000 > points.jsonl
      d3cas generate --to kafka --kafka localhost:9092
    """
    configure_logging(settings.log_level)
    stop = stop_on_signals()
    points = (point for batch in live_points(settings, stop) for point in batch.tolist())
    records = (f'{{"x":{x},"y":{y}}}' for x, y in islice(points, settings.count))
    if settings.to == "kafka":
        _send(records, settings, stop)
    else:
        for record in records:
            print(record, flush=True)


def live_points(settings: StreamSettings, stop: threading.Event) -> Iterator["Floats"]:
    """The stream's points as they fall due, until told to stop."""
    from d3cas.synthetic import drifting_stream

    stream, started, made = drifting_stream(settings.seed), time.monotonic(), 0
    while not stop.wait(_STEP_SECONDS):
        seconds = time.monotonic() - started
        due = int(seconds * settings.rate)
        count, made = min(due - made, settings.rate), due  # after a pause, skip ahead rather than catch up
        yield stream.sample(count, seconds)


def _send(records: Iterable[str], settings: KafkaSettings, stop: threading.Event) -> None:
    from ..common.kafka import make_producer, send, wait_for_kafka

    def fail(error: object, _message: object) -> None:
        raise D3CASError(f"Kafka at {settings.kafka} did not take a point: {error}")

    if not wait_for_kafka(settings, stop, "points"):
        return
    reports = {"on_delivery": fail, "delivery.report.only.error": True}
    producer = make_producer(settings, reports | {"message.timeout.ms": _DELIVERY_MILLISECONDS})
    for record in records:
        send(producer, settings.topic("points"), record.encode())
        producer.poll(0)
    producer.flush()
