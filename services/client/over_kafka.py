"""Packed points into the points topic."""

from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, Message

from ..common import kafka
from ..common.settings import KafkaSettings
from .errors import SendError
from .packing import Part

_IN_FLIGHT = 16


class KafkaSender:
    def __init__(self, settings: KafkaSettings, timeout: float) -> None:
        self._settings, self._found = settings, False
        self._producer = kafka.make_producer(settings, {"message.timeout.ms": int(timeout * 1000)})

    def send(self, parts: Iterable[Part]) -> None:
        """Returns once Kafka has acknowledged every part."""
        if not self._found and (missing := kafka.ensure_topics(self._settings, "points")):
            raise SendError(f"cannot send without {missing}", 0, 0)
        self._found = True
        failures: list[tuple[int, KafkaError]] = []
        queued = 0
        try:
            for part in parts:
                while len(self._producer) >= _IN_FLIGHT:
                    self._producer.poll(kafka.POLL_SECONDS)
                if failures:
                    break
                self._queue(part, failures)
                queued += part.rows
        except KafkaException as error:
            failures.append((queued, error.args[0]))
        finally:
            self._producer.flush()
        if failures:
            sent, cause = min(failures, key=lambda failure: failure[0])
            raise SendError(f"Kafka at {self._settings.kafka} failed: {cause.str()}", sent, queued - sent)

    def _queue(self, part: Part, failures: list[tuple[int, KafkaError]]) -> None:
        start = part.start

        def note(error: KafkaError | None, _: Message) -> None:
            if error is not None:
                failures.append((start, error))

        kafka.send(self._producer, self._settings.topic("points"), part.data, on_delivery=note)
