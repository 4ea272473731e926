"""`d3cas generate`: the demo's stream or an example file, for someone who has no data yet."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, field_validator, model_validator

from d3cas.errors import D3CASError

from ..common.lifecycle import configure_logging, stop_on_signals
from ..common.settings import KafkaSettings, Settings
from .examples import write_example
from .options import OTHER_TOPICS, with_settings

if TYPE_CHECKING:
    from d3cas.arrays import Floats

_GROUPS = ("north", "south", "west")
_STEP_SECONDS = 0.1
_BATCH_POINTS = 20_000  # keeps the memory small at any rate
_DELIVERY_MILLISECONDS = 20_000


class StreamSettings(Settings):
    """The generated stream."""

    rate: int = Field(2000, gt=0, le=10_000_000, description="Points a second.")
    seed: int = Field(0, ge=0, description="Which stream to generate.")


class GenerateSettings(KafkaSettings, StreamSettings):
    """`d3cas generate`"""

    to: Literal["stdout", "kafka"] = Field("stdout", description="Where the points go.")
    count: int | None = Field(None, gt=0, description="Stop after this many points. Default: never.")
    group_by: str | None = Field(None, description="Make three streams, and name each in this field.")
    example: Literal["requests", "connections", "news"] | None = Field(
        None, description="Write this guide's made-up file, in place of the stream."
    )

    @field_validator("group_by")
    @classmethod
    def _check_group(cls, name: str | None) -> str | None:
        if name and (name in ("x", "y") or not name.isprintable() or set(name) & set('"\\')):
            raise ValueError("give a plain name other than x and y, such as region")
        return name

    @model_validator(mode="after")
    def _check_example(self) -> Self:
        if self.example and self.model_fields_set & {"rate", "to", "count", "group_by"}:
            raise ValueError(
                "an example is a whole file, so it takes no --rate, --to, --count or --group-by: "
                "save it, and send it with `d3cas produce`"
            )
        return self


@with_settings(GenerateSettings, hide=OTHER_TOPICS)
def generate(settings: GenerateSettings) -> None:
    """Make a drifting stream, or an example file.

    The stream is the demo's, as JSON with fields x and y.

    \b
    Example:
      d3cas generate --count 10000 --rate 10000 > points.jsonl
      d3cas generate --to kafka --kafka localhost:9092
      d3cas generate --example requests > requests.csv
    """
    if settings.example:
        write_example(settings.example, settings.seed, sys.stdout)
        return
    configure_logging(settings.log_level)
    stop = stop_on_signals()
    texts = _json_lines(live_points(settings, stop, len(_GROUPS) if settings.group_by else 1), settings)
    if settings.to == "kafka":
        _send(texts, settings, stop)
    else:
        for text in texts:
            sys.stdout.buffer.write(text)
            sys.stdout.buffer.flush()


def _json_lines(batches: Iterable["Floats"], settings: GenerateSettings) -> Iterator[bytes]:
    """The first `count` points, many lines at a time. With groups, they take turns."""
    import msgspec

    keys = {"x": "x", "y": "y"} | ({"group": settings.group_by} if settings.group_by else {})
    point = msgspec.defstruct("Point", list(keys), gc=False, rename=keys)
    names = [cycle(_GROUPS)] if settings.group_by else []
    encode, left = msgspec.json.Encoder().encode_lines, settings.count or sys.maxsize
    for batch in batches:
        yield encode(list(map(point, *batch[:left].T.tolist(), *names)))
        if (left := left - len(batch)) <= 0:
            return


def live_points(settings: StreamSettings, stop: threading.Event, streams: int = 1) -> Iterator["Floats"]:
    """The points as they fall due, until told to stop. The rows of a batch come from each stream in turn."""
    import numpy as np

    from d3cas.synthetic import drifting_stream

    sources = [drifting_stream(settings.seed + number) for number in range(streams)]
    started, made = time.monotonic(), 0
    while not stop.wait(_STEP_SECONDS):
        seconds = time.monotonic() - started
        due = int(seconds * settings.rate / streams)
        count, made = min(due - made, settings.rate), due  # after a pause, skip ahead rather than catch up
        for start in range(0, count, _BATCH_POINTS):
            size = min(count - start, _BATCH_POINTS)
            yield np.hstack([source.sample(size, seconds) for source in sources]).reshape(-1, 2)


def _send(texts: Iterable[bytes], settings: KafkaSettings, stop: threading.Event) -> None:
    from ..common.kafka import make_producer, send, wait_for_kafka

    def fail(error: object, _message: object) -> None:
        raise D3CASError(f"Kafka at {settings.kafka} did not take a point: {error}")

    if not wait_for_kafka(settings, stop, "points"):
        return
    reports = {"on_delivery": fail, "delivery.report.only.error": True}
    producer = make_producer(settings, reports | {"message.timeout.ms": _DELIVERY_MILLISECONDS})
    topic = settings.topic("points")
    for text in texts:
        for record in text.splitlines():
            send(producer, topic, record)
        producer.poll(0)
    producer.flush()
