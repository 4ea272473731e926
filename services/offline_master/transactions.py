"""The master's one way into Kafka. Opening it shuts out every master that came before."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from d3cas.errors import D3CASError

from ..common import kafka
from ..common.settings import ConsumerSettings

log = logging.getLogger(__name__)

# Time for a checkpoint of gigabytes. A takeover does not wait for it: the next master aborts what is open.
_TIMEOUT_MS = 300_000
_UNREACHABLE = (KafkaError._ALL_BROKERS_DOWN, KafkaError._TRANSPORT)


class KafkaUnavailableError(D3CASError):
    """Kafka refused or did not answer. What was being written may or may not have been committed."""


@contextmanager
def reaching(settings: ConsumerSettings) -> Iterator[None]:
    try:
        with kafka.unmasking():
            yield
    except KafkaException as failure:
        error = failure.args[0]
        cause = "no broker answers; is it up, and is --kafka right?" if error.code() in _UNREACHABLE else None
        if error.code() == KafkaError._UNKNOWN_PARTITION:
            cause = f"a topic of {settings.name} is missing; has a master run, and is --name right?"
        raise KafkaUnavailableError(f"Kafka at {settings.kafka}: {cause or error.str()}") from failure


class Outlet:
    """All masters share a transactional id, so the broker refuses a paused one that wakes.

    `on_wait` is told every few seconds of a wait, and whether Kafka is still taking messages.
    """

    def __init__(
        self,
        settings: ConsumerSettings,
        stop: threading.Event,
        on_wait: Callable[[bool], object] = lambda _: None,
    ) -> None:
        self._settings, self._stop, self._on_wait = settings, stop, on_wait
        config = {"transactional.id": settings.master_id, "transaction.timeout.ms": _TIMEOUT_MS}
        self._producer = kafka.make_producer(settings, config | {"retry.backoff.ms": 20})

    def open(self) -> None:
        """Once this returns, the last master's transaction is settled and it can begin no other."""
        with reaching(self._settings):
            self._retry(self._producer.init_transactions)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """After an error, drop this outlet: opening the next aborts what is left."""
        with reaching(self._settings):
            self._producer.begin_transaction()
            yield
            self._retry(self._producer.commit_transaction)

    def send(self, topic: str, key: str, value: bytes | None, **options: Any) -> None:
        kafka.send(self._producer, topic, value, key=key, partition=kafka.ORDERED_PARTITION, **options)

    def close(self) -> None:
        self._producer.purge()

    def _retry(self, step: Callable[[float], object]) -> None:
        while True:
            queued = len(self._producer)
            try:
                step(2 * kafka.REQUEST_SECONDS)
                return
            except KafkaException as failure:
                if not failure.args[0].retriable() or self._stop.wait(kafka.POLL_SECONDS):
                    raise
                if not (is_moving := len(self._producer) < queued):
                    log.warning("waiting for Kafka at %s (%s)", self._settings.kafka, failure.args[0].str())
                self._on_wait(is_moving)
